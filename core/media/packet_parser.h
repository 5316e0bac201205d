/* What a packet's headers say about its picture, as far as that decides whether it is shown. */
#pragma once

#include "core/codec/nal.h"

#include <libavcodec/avcodec.h>

struct packet_facts {
    bool entry;     /* decoding can start here */
    bool keyframe;  /* as a decoder sees it */
    bool idr;       /* even its leading pictures need nothing earlier */
    bool reference; /* H.264: it counts towards a recovery */
    int recovery;   /* H.264: reference pictures until the first whole one */
};
