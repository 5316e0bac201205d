/* Gives every frame of a video a pts of its own, in the order in which a decoder shows them. Times
 * that are sound stay as they are. Missing ones are derived, repeated ones moved apart, and where
 * a transport stream's clock jumps they go on without the jump. No I/O. Thread-safe. */
#pragma once

#include "core/media/demux.h"
#include "core/media/frame_facts.h"

/* What the times need to know of a stream. Plain data. */
struct stream_timing {
    AVRational time_base, audio_time_base;
    int64_t frame_duration; /* by the frame rate; 0 if unknown */
    bool stores_no_pts;     /* the demuxer only guesses them */
    bool may_jump;
    bool delayed; /* a frame that others refer to is shown when the next such frame is decoded */
};

/* `audio` may be NULL. */
struct stream_timing stream_timing_of(const struct demux *demux, const AVStream *audio);

struct audio_stamp {
    int64_t pts;           /* in the audio's time base */
    int64_t frames_before; /* how many frames had been received when the packet was read */
};

/* Both tables are in the order of the file. */
struct frame_times {
    struct frame_facts *frames;
    int64_t count; /* at least 1 */
    struct audio_stamp *audio;
    int64_t audio_count;

    /* Set it where libavformat plays an MP4's edit list of several edits. The times then stay as
     * they are, and those of discarded frames may repeat others. */
    bool several_edits;

    int64_t last_duration; /* a result: of the frame that is shown last; above 0 */
};

/* Rewrites each frame's `pts`, and settles its `sync`; its other facts are then of no use. The pts
 * are distinct, and can be multiplied by the time base's numerator and added. The audio's follow
 * the video over jumps, and become AV_NOPTS_VALUE where a packet has no place. It takes 16 bytes a
 * frame meanwhile. */
bool frame_times_make(const struct stream_timing *timing, struct frame_times *times,
                      struct error *err);
