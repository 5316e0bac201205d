#include "core/media/npy.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

void npy_write_header(const char *type, const char *shape, uint8_t out[NPY_HEADER_SIZE])
{
    static const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_SIZE - 10, 0};
    memcpy(out, start, sizeof start);
    size_t size = sizeof start;
    size += snprintf((char *)out + size, NPY_HEADER_SIZE - size,
                     "{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", type, shape);
    assert(size < NPY_HEADER_SIZE);
    memset(out + size, ' ', NPY_HEADER_SIZE - size);
    out[NPY_HEADER_SIZE - 1] = '\n';
}
