/* Asks a packet's own headers whether decoding can start at it, which a container's marks may get
 * wrong. No I/O, no allocation. */
#pragma once

#include "core/codec/nal.h"

#include <libavcodec/codec_id.h>

enum entry {
    /* The codec is none of those known here, the bytes end too soon, or it depends on the packets
     * that follow: an H.264 intra refresh, or an I picture that promises nothing. */
    ENTRY_UNKNOWN,
    ENTRY_NO,
    ENTRY_YES, /* its picture and all that are shown after it need no earlier packet */
};

/* Whether entry_test can tell anything of this codec. */
bool entry_is_testable(enum AVCodecID codec);

/* `packet` may be the start of one. `nal` matters only for H.264 and HEVC, whose units must have
 * lengths in front. */
enum entry entry_test(enum AVCodecID codec, const struct nal_config *nal, struct cursor packet);

/* Whether a keyframe of MPEG-1 or 2 says that even the B-frames which lead it need nothing earlier.
 */
bool entry_starts_closed_gop(struct cursor packet);

/* Whether a whole packet of VP8 or VP9 has only a picture that is not shown. */
bool entry_is_hidden(enum AVCodecID codec, struct cursor packet);

/* Whether it is one of the headers of Theora, which start each link of a chained Ogg file. */
bool entry_is_header(enum AVCodecID codec, struct cursor packet);
