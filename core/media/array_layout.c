#include "core/media/array_layout.h"

#include "core/media/y4m.h"

#include <assert.h>

static_assert((int)Y4M_LONGEST_HEADER <= NPY_HEADER_SIZE, "either header fits the layout");

bool array_layout_of(const struct picture_spec *spec, int64_t frames, struct array_layout *out,
                     struct error *err)
{
    assert(spec->format == PICTURE_NPY || spec->format == PICTURE_Y4M);
    if (spec->format == PICTURE_NPY) {
        npy_header(spec, frames, out->header);
        out->header_size = NPY_HEADER_SIZE;
        out->prefix = "";
    } else {
        out->header_size = y4m_header(spec, (char *)out->header);
        out->prefix = Y4M_FRAME_PREFIX;
    }
    out->prefix_size = (int64_t)strlen(out->prefix);
    out->pixel_bytes = picture_pixel_bytes(spec);
    out->frame_size = out->prefix_size + out->pixel_bytes;
    int64_t count = frames == NPY_ONE_FRAME ? 1 : frames;
    if (out->pixel_bytes <= 0 || count > (INT64_MAX - out->header_size) / out->frame_size)
        return error_set(err, EFBIG, "the array would be larger than a file can be");
    out->size = out->header_size + count * out->frame_size;
    return true;
}
