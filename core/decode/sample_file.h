/* A sample as a file: an array of its frames, one picture, or a contact sheet. Thread-safe. */
#pragma once

#include "core/decode/sample.h"

/* It need last only for the call that it is given to. */
struct sample_file {
    struct digest id; /* equal only for files of equal bytes */
    struct sample sample;
    struct picture_spec spec; /* with its size settled */

    /* An array is `header`, and then for each frame `frame_mark` and its pixels. */
    struct cursor header, frame_mark;
    /* Any other file is made whole, by this. NULL for an array. */
    bool (*make)(struct request *req, struct decoder_pool *pool, const struct sample_file *file,
                 struct buffer *out);
    int64_t made_size; /* what `make` will append; 0 if only making it tells */
};

/* A `make` for the PNG or JPEG of a sample of one frame. */
bool sample_file_make_picture(struct request *req, struct decoder_pool *pool,
                              const struct sample_file *file, struct buffer *out);

/* It takes decoding only for a file that is made whole and has no `made_size`. */
bool sample_file_size(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, int64_t *size);
/* `range` lies inside that size. */
bool sample_file_read(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, struct range range, void *out);
/* Starts to fetch and decode an array that will soon be read from its start. It never waits, and
 * leaves failures for the read to meet. */
void sample_file_start(struct decoder_pool *pool, const struct sample_file *file);
