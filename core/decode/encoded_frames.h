/* The frames of an encoded clip, one after the other, as browsers take them: upright, in 8-bit
 * 4:2:0 of limited range, and with an odd side's last line doubled. For one thread at a time. */
#pragma once

#include "core/decode/decoder_pool.h"
#include "core/media/picture.h"
#include "core/video/choice.h"

struct AVFrame;

/* `spec` is resolved. With `square`, pixels lose the shape that they had. It borrows `choice`. */
struct encoded_frames *encoded_frames_new(struct decoder_pool *pool, struct video *video,
                                          const struct choice *choice,
                                          const struct picture_spec *spec, bool square,
                                          struct error *err);
/* Takes NULL too. */
void encoded_frames_free(struct encoded_frames *frames);

/* There must be one left. It is valid until the next call. */
const struct AVFrame *encoded_frames_next(struct request *req, struct encoded_frames *frames);
