/* Reads the heads of an H.264 or HEVC stream's packets in order, with start codes or with lengths.
 * It follows the parameter sets, so that each keyframe can be given those in force. For one thread
 * at a time. */
#pragma once

#include "core/media/libav.h"
#include "core/media/picture_head.h"

struct nal_heads *nal_heads_new(const AVCodecParameters *codec, struct error *err);
/* Takes NULL too. */
void nal_heads_free(struct nal_heads *heads);

/* New extradata is taken out of the packet's side data: it comes back as `sets`. */
bool nal_heads_read(struct nal_heads *heads, AVPacket *packet, struct picture_head *out,
                    struct error *err);
