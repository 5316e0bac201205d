/* For the fuzzers whose input is MP4 boxes. */
#pragma once

#include "core/container/mp4/movie.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
/* Changes one box and keeps the sizes of those around it true, or else changes any bytes. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* Parses a cut of `size` bytes from its `head`, which reaches at least to the end of the moov, and
 * checks that it starts at a sync sample and shows just that many frames. The caller frees it. */
void check_cut(struct cursor head, int64_t size, int64_t frames, struct movie *out);
