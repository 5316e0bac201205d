/* Where the bytes of a `.npy` or `.y4m` file lie: a header, then for each frame a prefix and its
 * pixels, as converter_pixels writes them. Thread-safe. */
#pragma once

#include "core/media/picture.h"

struct array_layout {
    uint8_t header[NPY_HEADER_SIZE];
    int64_t header_size;
    const char *prefix; /* static */
    int64_t prefix_size, pixel_bytes;
    int64_t frame_size; /* the sum of those two */
    int64_t size;       /* of the file */
};

/* `spec` is resolved. `frames` may be NPY_ONE_FRAME. Fails if no file can be that large. */
bool array_layout_of(const struct picture_spec *spec, int64_t frames, struct array_layout *out,
                     struct error *err);
