#include "core/media/jpeg.h"

#include <assert.h>
#include <stdlib.h>
#include <turbojpeg.h>

/* The lowest quality whose PSNR is no worse than that of `ffmpeg -q:v 2`. */
enum { QUALITY = 95 };
enum { LARGEST_SIDE = 65500 };

bool jpeg_put(const uint8_t *pixels, int width, int height, struct buffer *out, struct error *err)
{
    assert(width > 0 && height > 0);
    if (width > LARGEST_SIDE || height > LARGEST_SIDE)
        return error_set(err, EREFUSED, "cannot make a JPEG: %dx%d is too large", width, height);

    /* Of this worst case, only the pages that get written take memory. */
    unsigned long size = tjBufSize(width, height, TJSAMP_444);
    unsigned char *file = malloc(size);
    if (!file)
        return error_memory(err);
    int status = -1;
    tjhandle compressor = tjInitCompress();
    if (compressor) {
        status = tjCompress2(compressor, pixels, width, 0, height, TJPF_RGB, &file, &size,
                             TJSAMP_444, QUALITY, TJFLAG_NOREALLOC | TJFLAG_ACCURATEDCT);
        tjDestroy(compressor);
    }
    if (status == 0)
        buffer_put(out, file, size);
    free(file);
    /* With these arguments, the library can lack nothing else. */
    if (status != 0)
        return error_memory(err);
    return buffer_check(out, err);
}
