/* Lets a scan go on where an earlier one was cut off. A demuxer can't be stored, so a new one seeks
 * to a frame some way back. Its packets count only after the last known one of their stream has
 * come again, which also tells how the seek has moved their times. For one thread at a time.
 *
 * Where that fails, the scan is `lost`, and has to start from the beginning. */
#pragma once

#include "core/media/framing.h"

/* Tells a packet from the others of its stream. */
struct packet_mark {
    int64_t position; /* the latest that the demuxer has given */
    int64_t ordinal;  /* how many packets before it had that position */
    uint64_t fingerprint;
    int64_t pts, dts;
};

struct restart_point {
    int64_t frame, position;
    /* The demuxer's index entry, from which it gets there. Its position may be -1. */
    int64_t index_time, index_position;
    int index_size;
};

/* What a checkpoint keeps. Plain data. */
struct checkpoint_marks {
    struct restart_point restart; /* its frame is 0 if there is none */
    int64_t frames;               /* that are known */
    bool has_audio;
    struct packet_mark video, audio; /* the last that are known */
};

struct resume {
    struct checkpoint_marks *marks;
    struct demux *demux;
    int64_t frames;                  /* the number of the next frame */
    struct packet_mark video, audio; /* the latest that were seen */
    bool lost;

    /* The rest is private. */
    bool has_audio_stream, seeking, audio_is_behind;
    int64_t pts_shift, dts_shift, audio_shift;
    struct restart_point candidate;
    int audio_positions; /* that were seen after the candidate */
    int64_t frames_at_audio;
};

/* For a demuxer that has just been opened. Without a restart point, the marks must be zeros. */
bool resume_begin(struct request *req, struct resume *resume, struct demux *demux,
                  bool has_audio_stream, struct checkpoint_marks *marks);

enum resume_verdict { RESUME_NEW, RESUME_KNOWN, RESUME_LOST };

/* Each is told of all that comes. The last two correct the times of what is new. */
enum resume_verdict resume_see_video(struct resume *resume, const AVPacket *packet);
enum resume_verdict resume_see_frame(struct resume *resume, struct framed *frame);
enum resume_verdict resume_see_audio(struct resume *resume, AVPacket *packet);

/* Say that what was last seen to be new is now in the record. */
void resume_keep_frame(struct resume *resume);
void resume_keep_audio(struct resume *resume);

/* Whether all that was known has come again. */
bool resume_has_caught_up(const struct resume *resume);
