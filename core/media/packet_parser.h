/* What the headers of video packets say about their pictures. For one thread at a time. */
#pragma once

#include "core/codec/nal.h"

#include <libavcodec/avcodec.h>

struct packet_facts {
    bool entry;        /* decoding can start here */
    bool keyframe;     /* as a decoder sees it */
    bool idr;          /* even its leading pictures need nothing earlier */
    bool reference;    /* H.264: it counts towards a recovery */
    int recovery;      /* H.264: reference pictures until the first whole one */
    bool second_field; /* it completes the frame of the packet before */
    bool misordered;   /* its pts contradicts the order in which the codec shows pictures */
    /* A keyframe whose parameter sets came earlier, where core/video/random_access.c does not look.
     */
    bool hidden_sets;
};

struct packet_parser *packet_parser_new(const AVCodecParameters *codec, struct error *err);
/* Takes NULL too. */
void packet_parser_free(struct packet_parser *parser);

/* Takes a stream's packets in order. Where NAL units have start codes, as in MPEG-TS, finding them
 * is slow: there `reference` is known only with `thorough`. */
bool packet_parser_parse(struct packet_parser *parser, const AVPacket *packet, bool thorough,
                         struct packet_facts *out, struct error *err);
