/* Turns a demuxer's video packets into packets that are one frame each, in decode order. It joins
 * fields and hidden pictures to their frame, splits packed B-frames, leaves out what gives no
 * frame, and asks the bitstream where decoding can start. Times are left to frame_times.h.
 *
 * Like a bitstream filter: send a packet, then receive until nothing comes. The common codecs cost
 * a look at each packet's head, and come out at most one packet late. The others are decoded, and
 * may be 32 late. No I/O; for one thread at a time. */
#pragma once

#include "core/media/demux.h"
#include "core/media/frame_facts.h"
#include "core/media/packet_parser.h"
#include "core/media/packet_parts.h"

struct framed {
    /* Pieces of the packets that were sent, in their own form: start codes stay. Not from their
     * data are a palette, the index of a VP9 superframe, and the H.264 or HEVC parameter sets that
     * a keyframe gets in front where the extradata's are not in force. `pos` is that of the first
     * piece, or -1. Alpha stays in the side data, and is not in `parts`. */
    AVPacket *packet;
    struct packet_parts parts;
    struct frame_facts facts;
    struct packet_facts picture;
    bool has_sps;    /* of its own */
    bool given_sets; /* it has got parameter sets in front */
    /* This frame and all later ones come out the same from a new filter that is `resumed`, and is
     * sent the packets from the one at `packet->pos` on, which this frame starts. */
    bool restart;
};

/* For `demux->video`, opened with DEMUX_STREAM_INFO and without DEMUX_GENERATE_PTS. It keeps
 * nothing of `demux`. */
struct framing *framing_new(const struct demux *demux, bool resumed, struct error *err);
/* Takes NULL too. */
void framing_free(struct framing *framing);

/* Takes the packet's content. NULL is the end of the stream. */
bool framing_send(struct framing *framing, AVPacket *packet, struct error *err);
/* NULL if no frame is ready. The caller may change it, until the next call of either function. */
struct framed *framing_receive(struct framing *framing);

/* Whether, since the first frame, a packet was split, joined to another, or left out. */
bool framing_has_regrouped(const struct framing *framing);
