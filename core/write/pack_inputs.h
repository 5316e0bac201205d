/* Finds what becomes the videos of a pack: files, folders of images, raw frames, or the videos of a
 * pack to reindex. */
#pragma once

#include "core/pack/pack.h"
#include "core/write/pack_request.h"

enum pack_input_kind { INPUT_VIDEO, INPUT_IMAGES, INPUT_RAW, INPUT_PACKED };

/* What becomes one video. */
struct pack_input {
    enum pack_input_kind kind;
    char *name;
    size_t first_file, file_count; /* in `files` */
    int64_t size;                  /* of those, or of a packed video */
    struct region video;           /* of INPUT_VIDEO and INPUT_PACKED */
};

/* All zeros is none. */
struct pack_inputs {
    struct pack_input *items;
    size_t count, capacity;
    struct source **files; /* open */
    size_t file_count, file_capacity;
    struct pack *old; /* the one to reindex */
};

/* Opens every file and walks every folder, in natural order, so that a mistyped name costs no time.
 * Free the inputs after a failure too. */
bool pack_inputs_find(struct request *req, const struct pack_request *how, struct pack_inputs *out);
void pack_inputs_free(struct pack_inputs *inputs);
