/* Encodes a series of pictures that have no times as an MP4: image files, or raw frames. */
#pragma once

#include "core/media/encoder.h"

struct stills {
    struct io *io;
    struct encoding encoding;
    AVRational frame_rate;
    int descriptor; /* of the MP4, so it can seek */
    /* Told of the bytes that each picture was read from, in order. */
    void (*progress)(void *context, int64_t bytes);
    void *context;
};

/* By extension, in any letter case. */
bool stills_is_image_name(const char *name);

/* Images become 8-bit RGB, upright, and must then all have one size. An error that is an image's
 * fault starts with its name, and any other with `name`. There is at least one. */
bool stills_encode_images(struct request *req, const struct stills *stills, const char *name,
                          struct source *const *images, int64_t count);

struct raw_layout {
    enum AVPixelFormat format;
    int width, height;
};

/* Takes ffmpeg's names. AV_PIX_FMT_NONE if raw frames cannot come in that format. */
enum AVPixelFormat stills_raw_format_named(const char *name);

/* Reads frames without padding from `input` until it ends, which must be between two frames. */
bool stills_encode_raw(struct request *req, const struct stills *stills, int input,
                       const struct raw_layout *layout);
