/* A video decoder that takes packets by a label and gives frames back with it, and that reports
 * damage instead of hiding it. For one thread at a time. */
#pragma once

#include "core/base/buffer.h"
#include "core/media/packet_parts.h"

struct AVCodecContext;
struct AVCodecParameters;
struct AVFrame;

enum { LARGEST_PICTURE = 16384 * 8192 }; /* pixels */

/* For those who drive libavcodec themselves: a context with the limits that every decoder has, to
 * adjust and then open. The caller frees it, also if opening fails. */
struct AVCodecContext *decoder_context_new(const struct AVCodecParameters *parameters,
                                           struct error *err);
bool decoder_context_open(struct AVCodecContext *context, struct error *err);

/* `depth` is how many frames the stream reorders. */
struct decoder *decoder_new(const struct AVCodecParameters *parameters, int depth,
                            struct error *err);
/* Takes NULL too. */
void decoder_free(struct decoder *decoder);

/* Forgets all pictures, to start at another keyframe. */
void decoder_restart(struct decoder *decoder);

/* Take every frame that is ready before each of these. The packet is copied. */
bool decoder_send(struct decoder *decoder, struct cursor packet, const struct packet_parts *parts,
                  int64_t label, bool keyframe, struct error *err);
/* No packet follows until a restart, so the frames that are held back come out. */
bool decoder_drain(struct decoder *decoder, struct error *err);

struct decoder_output {
    const struct AVFrame *frame; /* NULL if none is ready; else valid until the next one is */
    int64_t label;
    bool damaged;
};

bool decoder_receive(struct decoder *decoder, struct decoder_output *out, struct error *err);
/* Keeps the frame received last, until the next one is kept. */
const struct AVFrame *decoder_keep(struct decoder *decoder);
