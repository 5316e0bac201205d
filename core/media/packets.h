/* Goes through a video from its start: the frames of its first video stream, as framing.h makes
 * them, and the packets of its first audio stream. Their times can only be made from all of them,
 * so a first pass notes them and a second gives them out. For one thread at a time. */
#pragma once

#include "core/media/frame_times.h"
#include "core/media/framing.h"

#define CURE_BY_ENCODING "; re-encode it with gopfs pack --codec"

struct packets {
    struct io *io;
    struct demux *demux;
    AVStream *video, *audio; /* `audio` may be NULL */
    struct framing *framing;

    struct framed *frame; /* the current one; NULL at audio */
    AVPacket *packet;     /* the current one, with times in its stream's time base */
    int64_t video_count, audio_count;
    int64_t position; /* in the file, of the latest frame that has one */

    const struct frame_times *times; /* of the first pass; NULL during that */
    size_t frame_capacity, audio_capacity;
    AVPacket *read;
    bool drained;
};

/* Takes over `demux`, which reads from `io` and may be NULL after a failure that has filled `err`.
 * Close it even if this fails. */
bool packets_open(struct packets *packets, struct io *io, struct demux *demux, bool with_audio,
                  struct error *err);
void packets_close(struct packets *packets);

/* Moves to the next packet, or sets `ended`. Each one extends the request's deadline. */
bool packets_next(struct request *req, struct packets *packets, bool *ended);

/* For the first pass: adds the current packet to `times`, which starts as all zeros. */
bool packets_note(struct packets *packets, struct frame_times *times, struct error *err);
/* At its end. A video without a frame is EDAMAGED. */
bool packets_make_times(const struct packets *packets, struct frame_times *times,
                        struct error *err);
void packets_free_times(struct frame_times *times);

/* Opens the second pass, which borrows `times`. Close it even if this fails. */
bool packets_replay(struct request *req, struct packets *packets, const struct region *video,
                    const struct frame_times *times);

struct audio_timing {
    int64_t last, rounding;
};
#define AUDIO_TIMING_START ((struct audio_timing){AV_NOPTS_VALUE, AV_NOPTS_VALUE})

/* Makes an audio packet's times count samples from the video's time `origin`. False if the packet
 * has no place after the last one. */
bool packets_time_audio(const struct packets *packets, struct audio_timing *timing, int64_t origin,
                        AVPacket *packet);
