/* The packets that a stream copy takes: those of the first video stream from its first keyframe on,
 * each with a pts that can be trusted, and those of the first audio stream. Where a transport
 * stream's clock jumps, the times go on without the jump. For one thread at a time. */
#pragma once

#include "core/media/demux.h"

#define CURE_BY_ENCODING "; re-encode it with gopfs pack --codec"

struct packets {
    struct io *io;
    struct demux *demux;
    AVStream *video, *audio; /* `audio` may be NULL */
    AVPacket *packet;        /* the current one, with times in its stream's time base */
    bool for_decoding;       /* set it to take what can't be copied: a pts may then be a dts */
    int64_t video_count;
    int64_t position;      /* in the file, of the latest video packet that has one */
    int64_t highest_pts;   /* of the video so far */
    int64_t last_duration; /* of the frame that has that pts; above 0 */
    struct stream_clock {
        int64_t last;   /* the latest dts, with the offset */
        int64_t offset; /* added to every time, in the video's time base */
    } video_clock, audio_clock;
};

/* Close it even if this fails. */
bool packets_open(struct request *req, struct packets *packets, const struct region *video);
void packets_close(struct packets *packets);

/* Moves to the next packet, or sets `ended`. Each one extends the request's deadline. */
bool packets_next(struct request *req, struct packets *packets, bool *ended);

struct audio_timing {
    int64_t last, rounding;
};
#define AUDIO_TIMING_START ((struct audio_timing){AV_NOPTS_VALUE, AV_NOPTS_VALUE})

/* Makes an audio packet's times count samples from the video's time `origin`. False if the packet
 * has no place after the last one. */
bool packets_time_audio(const struct packets *packets, struct audio_timing *timing, int64_t origin,
                        AVPacket *packet);

static inline bool packets_at_video(const struct packets *packets)
{
    return packets->packet->stream_index == packets->video->index;
}
