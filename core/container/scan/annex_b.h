/* Turns H.264 and HEVC with start codes into what MP4 and Matroska store: each NAL unit after its
 * length, in four bytes. What stands before the first start code is left out. No I/O. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/numbers.h"

int64_t annex_b_converted_size(struct cursor packet);

/* Fills `out` with the part `wanted` of the converted packet. False if that is shorter. */
bool annex_b_convert(struct cursor packet, struct range wanted, uint8_t *out);
