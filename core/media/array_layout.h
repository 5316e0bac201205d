/* Where the bytes of a `.npy` or `.y4m` file lie: a header, then for each frame a prefix and its
 * pixels, as converter_pixels writes them. Thread-safe. */
#pragma once

#include "core/media/picture.h"

enum { NPY_ONE_FRAME = -1 }; /* an array without the axis of frames */

struct array_layout {
    uint8_t header[NPY_HEADER_SIZE];
    size_t header_size;
    const char *prefix; /* static */
};

/* `spec` is resolved. `frames` may be NPY_ONE_FRAME. */
bool array_layout_of(const struct picture_spec *spec, int64_t frames, struct array_layout *out,
                     struct error *err);
