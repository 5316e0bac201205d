/* The header of NumPy's `.npy` files. */
#pragma once

#include "core/media/picture.h"

/* `type` is NumPy's, such as "<f4". `shape` has up to four sizes, such as "48000, 2". */
void npy_write_header(const char *type, const char *shape, uint8_t out[NPY_HEADER_SIZE]);
