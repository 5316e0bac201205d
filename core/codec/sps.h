/* Sequence parameter sets of H.264 and HEVC: the picture's size, and whether frames are reordered.
 */
#pragma once

#include "core/codec/nal.h"

/* `unit` is the whole NAL unit. All zeros if it doesn't parse. */
struct sps sps_parse(enum nal_codec codec, struct cursor unit);
