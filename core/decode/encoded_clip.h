/* A clip that is encoded anew, with its sound: an MP4 that holds nothing but its frames and plays
 * in a browser. It is made whole when its size or its bytes are first asked for, waits in the
 * cache, and is the same when it is made again. Thread-safe. */
#pragma once

#include "core/decode/decoder_pool.h"
#include "core/media/picture.h"
#include "core/video/choice.h"

struct encoded_clip {
    struct frames frames;     /* the stretch of the video: the last chosen frame lasts to its end */
    struct choice choice;     /* of frames in that stretch; not a list */
    struct picture_spec spec; /* its size, fit and crop count; a side may be 0 */
};

/* A clip past a limit is EFBIG, at once. Encoding doesn't count against the deadline. */
bool encoded_clip_size(struct request *req, struct decoder_pool *pool, struct video *video,
                       const struct encoded_clip *clip, int64_t *size);
/* `range` lies inside that size. */
bool encoded_clip_read(struct request *req, struct decoder_pool *pool, struct video *video,
                       const struct encoded_clip *clip, struct range range, void *out);
