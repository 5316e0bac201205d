#include "core/media/array_layout.h"

#include "core/media/npy.h"
#include "core/media/y4m.h"

#include <assert.h>
#include <stdio.h>

static_assert((int)Y4M_LONGEST_HEADER <= NPY_HEADER_SIZE, "either header fits the layout");

static void npy_header(const struct picture_spec *spec, int64_t frames, uint8_t *out)
{
    char count[24] = "", shape[64];
    if (frames != NPY_ONE_FRAME)
        snprintf(count, sizeof count, "%lld, ", (long long)frames);
    snprintf(shape, sizeof shape, "%s%d, %d%s", count, spec->height, spec->width,
             spec->pixels == PIXELS_LUMA ? "" : ", 3");
    npy_write_header(spec->pixels == PIXELS_RGB24 ? "|u1" : "<u2", shape, out);
}

bool array_layout_of(const struct picture_spec *spec, int64_t frames, struct array_layout *out,
                     struct error *err)
{
    assert(spec->format == PICTURE_NPY || spec->format == PICTURE_Y4M);
    if (picture_pixel_bytes(spec) <= 0)
        return error_set(err, EFBIG, "a picture of %dx%d is too large", spec->width, spec->height);
    if (spec->format == PICTURE_NPY) {
        npy_header(spec, frames, out->header);
        out->header_size = NPY_HEADER_SIZE;
        out->prefix = "";
    } else {
        out->header_size = (size_t)y4m_header(spec, (char *)out->header);
        out->prefix = Y4M_FRAME_PREFIX;
    }
    return true;
}
