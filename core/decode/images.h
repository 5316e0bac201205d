/* Decoded files: one frame, an array of frames, or a contact sheet. Thread-safe. */
#pragma once

#include "core/decode/decoder_pool.h"
#include "core/media/picture.h"
#include "core/video/properties.h"

struct image {
    enum { IMAGE_FRAME, IMAGE_ARRAY, IMAGE_SHEET } kind;
    struct frames frames;     /* one, for a frame; unused for a sheet */
    struct picture_spec spec; /* a width and height of 0 mean the natural size */
};

/* Checks the range. Only a JPEG's size takes decoding. */
bool image_size(struct request *req, struct decoder_pool *pool, struct video *video,
                const struct image *image, int64_t *size);
/* `range` lies inside that size. */
bool image_read(struct request *req, struct decoder_pool *pool, struct video *video,
                const struct image *image, struct range range, void *out);
