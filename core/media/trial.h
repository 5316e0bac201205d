/* For codecs whose headers we don't read: finds out by decoding which packets give frames, in what
 * order, and where decoding can start. A keyframe counts only if a second decoder that starts there
 * makes the same pictures. For one thread at a time. */
#pragma once

#include "core/media/libav.h"
#include "core/media/picture_head.h"

/* Whether nothing but a trial tells this codec's keyframes, and there is a decoder for one. */
bool trial_is_needed(enum AVCodecID codec);

/* It borrows `codec`. */
struct trial *trial_new(const AVCodecParameters *codec, struct error *err);
/* Takes NULL too. */
void trial_free(struct trial *trial);

/* Takes the packet's content; NULL is the end. `palette` is the one in force, or empty. Receive all
 * that is ready before the next. */
bool trial_send(struct trial *trial, AVPacket *packet, struct cursor palette, struct error *err);
/* Gives the packets back in order, into the blank `packet`. False if none is ready. */
bool trial_receive(struct trial *trial, AVPacket *packet, struct picture_head *head);

/* Sets whether this packet gives a frame all by itself. */
bool trial_of_one(const AVCodecParameters *codec, const AVPacket *packet, bool *gives_frame,
                  struct error *err);

/* Sets whether `packet` makes the same picture by itself as after the keyframe `other`. */
bool trial_of_keyframe(const AVCodecParameters *codec, struct cursor other, struct cursor packet,
                       bool *is_keyframe, struct error *err);
