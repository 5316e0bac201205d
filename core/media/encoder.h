/* Encodes frames as H.264, HEVC, AV1 or VP9, in closed GOPs of exactly one size; OpenH264, which
 * serves where x264 is missing, also starts one at a change of scene. Only SVT-AV1 prints anything,
 * unless the environment has SVT_LOG=0. For one thread at a time. */
#pragma once

#include "core/media/muxer.h"

#include <libavcodec/avcodec.h>

enum { DEFAULT_GOP = 30, LONGEST_GOP = 100000, DEFAULT_CRF = -1 };

struct encoding {
    enum AVCodecID codec;
    int gop; /* 1 to LONGEST_GOP */
    int crf; /* 0 to encoder_highest_crf(), or DEFAULT_CRF, which aims above 40 dB of PSNR */
};

#define ENCODER_NAMES "h264, hevc, av1 or vp9"
/* Takes aliases too ("x264", "H.265", "libsvtav1"). AV_CODEC_ID_NONE if it is none of the four. */
enum AVCodecID encoder_codec_named(const char *name);
/* 0 for a codec that is none of the four. */
int encoder_highest_crf(enum AVCodecID codec);

struct encoder_setup {
    struct encoding encoding;
    AVRational time_base;  /* of the frames' pts */
    AVRational frame_rate; /* the average */
    int descriptor;        /* an MP4 is written to it and read back, so it can seek */
    /* Optional, and borrowed until the encoder is freed: */
    const AVStream *like;  /* gives its rotation, aspect ratio and HDR metadata */
    const AVStream *audio; /* describes the packets for encoder_put_audio */
    /* Takes the packets, in decode order, in place of the file. Parameter sets of H.264 and HEVC
     * are then in `codec->extradata`; units have start codes. */
    bool (*take)(struct request *req, void *context, const AVCodecContext *codec, AVPacket *packet);
    void *context;
    bool in_order; /* no B-frames */
    /* Quick, in order, with the moov first, and the same bytes each time. The codec is H.264 if
     * this FFmpeg can encode that, and else VP9 or AV1. A GOP may be shorter than asked. */
    bool for_browsers;
};

struct encoder *encoder_new(const struct encoder_setup *setup, struct error *err);
/* Takes NULL too. */
void encoder_free(struct encoder *encoder);

/* The first frame sets the size, which all must have, and the colour tags. YUV and grey keep their
 * depth and range, and lose no chroma, or are EREFUSED. RGB becomes limited-range BT.709, in
 * 4:2:0, or 4:4:4 with `like` or an odd side. Alpha is dropped. Each pts is above the one before;
 * time 0 is where the file starts. A frame lasts until the next, and the last one for its
 * `duration`. */
bool encoder_put(struct request *req, struct encoder *encoder, const AVFrame *frame, int64_t pts,
                 int64_t duration);
/* After the first frame. Times count the audio's samples. Takes the packet's content. */
bool encoder_put_audio(struct encoder *encoder, AVPacket *packet, struct error *err);
/* Completes the file. Fails if there was no frame. */
bool encoder_finish(struct request *req, struct encoder *encoder);
