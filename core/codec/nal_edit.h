/* Builds and changes H.264 and HEVC packets, for joining two streams. No I/O. */
#pragma once

#include "core/codec/nal.h"

/* Appends the config's parameter sets as they would stand in a packet. False if a length
 * doesn't fit. */
bool nal_put_stored_sets(const struct nal_config *config, struct buffer *out);

/* Appends units that have start codes, with lengths instead. False if a length doesn't fit. */
bool nal_put_delimited(const struct nal_config *config, struct cursor units, struct buffer *out);

/* Makes an HEVC keyframe that continues a sequence (CRA) start a new one (BLA). */
void nal_break_link(const struct nal_config *config, struct buffer *packet);
