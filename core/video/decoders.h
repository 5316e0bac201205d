/* Exact frames by number. As many decode at once as there are cores, and a decoder is kept for the
 * frames that follow. Thread-safe. */
#pragma once

#include "core/media/picture.h"
#include "core/video/video.h"

struct decoders *decoders_new(struct io *io, struct error *err);
/* Takes NULL too. Free it before `io`. */
void decoders_free(struct decoders *decoders);

/* A frame on loan, with a painter to convert it. */
struct decoded {
    const struct AVFrame *frame;
    const struct orientation *orientation;
    struct painter *painter;
};

/* Decodes `frame` and shows it to `use`, which must not decode another. A frame that fails to
 * decode is an error, never its neighbour. If all frames up to `array_end` will follow, say so;
 * else pass 0. */
bool decoders_run(struct decoders *decoders, struct video *video, int64_t frame, int64_t array_end,
                  bool (*use)(void *context, const struct decoded *decoded, struct error *err),
                  void *context, struct error *err);
