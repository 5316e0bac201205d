/* A cut that is ready to be read: what its extents stand for is fetched, decoded or made here. For
 * core/video alone. Immutable once cached, except where a member is atomic. */
#pragma once

#include "core/video/cut_layout.h"

enum { FREE_HEADER = 8 };

struct cut_file {
    struct cached cached;
    struct cut_setting setting;
    struct cut_layout layout;
    int64_t size;            /* what the layout leaves of it is a `free` box */
    struct read_hint *hints; /* one for each stretch of the media that is fetched together */
    size_t hint_count;
    _Atomic int64_t served;
};

/* The hint that holds a range of the media, or else the last. */
const struct read_hint *cut_file_hint(const struct cut_file *file, struct range range);

/* `range` lies inside the file's size. */
bool cut_file_read(struct request *req, struct video *video, const struct cut_file *file,
                   struct range range, uint8_t *out);
