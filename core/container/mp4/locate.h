/* Finds a video's moov in as few requests as it can. */
#pragma once

#include "core/pack/keyframes.h"

/* The bytes at the start of a video that tell its container. */
struct range locate_head(const struct region *video);

/* Whether a file that starts with these bytes is made of boxes. */
bool locate_is_mp4(struct cursor head);

/* What was read on the way, which often holds the start of the first sample. */
struct locate_window {
    int64_t start;
    struct buffer bytes;
};

struct located {
    struct locate_window head, latest;
    struct cursor moov; /* its body, in a window; failed if the file is not made of boxes */
    int64_t moov_end;
};

/* Whether the index says that the moov is in front, so that what follows it is read along. */
bool locate_brings_first_sample(const struct keyframes *index);

/* `index` may be NULL. Free the result even if this fails. */
bool locate_moov(struct request *req, const struct region *video, const struct keyframes *index,
                 struct located *out);
void located_free(struct located *located);

/* The bytes from `offset` on that were read, which may be none. */
struct cursor located_bytes(const struct located *located, int64_t offset);
