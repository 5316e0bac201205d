/* Exact frames by number. As many decode at once as there are cores, and a decoder is kept for the
 * frames that follow. Thread-safe. */
#pragma once

#include "core/media/converter.h"
#include "core/video/video.h"

struct decoder_pool *decoder_pool_new(struct io *io, struct error *err);
/* Takes NULL too. Free it before `io`. */
void decoder_pool_free(struct decoder_pool *decoders);

/* A frame on loan, with a converter to convert it. */
struct decoded {
    const struct AVFrame *frame;
    const struct orientation *orientation;
    struct converter *converter;
};

/* Decodes `frame` and shows it to `use`, which must not decode another. A frame that fails to
 * decode is an error, never its neighbour. If all frames up to `array_end` will follow, say so;
 * else pass 0. */
bool decoder_pool_run(struct request *req, struct decoder_pool *decoders, struct video *video,
                      int64_t frame, int64_t array_end,
                      bool (*use)(struct request *req, void *context,
                                  const struct decoded *decoded),
                      void *context);
