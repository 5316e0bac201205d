/* What is heard while some of a video is shown, from the tables and edit lists of both tracks. The
 * track must have audio. Audio packets count from 0, and their times are in the audio's timescale.
 * No I/O; thread-safe. */
#pragma once

#include "core/container/track.h"

struct audio_stretch {
    struct range times;   /* the video's, on the audio's time line; it may reach past both ends */
    struct range heard;   /* the part of that from its first sound to its last */
    struct range packets; /* what a decoder needs for it: a pre-roll, then those that are heard */
    int64_t first;        /* the first packet that is heard */
    int64_t into;         /* how far into that one `heard` starts */
};

/* Whether its packets play right from a cut in MP4. Those of Vorbis don't: the first one gives no
 * sound, so decoders skip too far. */
bool audio_can_be_copied(const struct track *track);

/* `shown` is pts of the video's packets. False if there is only silence; `times` is still set. */
bool audio_stretch_of(const struct track *track, struct range shown, struct audio_stretch *out);

/* A played time of the video as one of the audio (edit_list.h), counted in `rate` ticks a second.
 */
int64_t audio_time_of(const struct track *track, int64_t pts, int64_t rate);
/* Where the last packet ends. The first starts at 0. */
int64_t audio_duration(const struct track *track);

int64_t audio_timescale(const struct track *track);
int64_t audio_packet_count(const struct track *track);
struct packet audio_packet(const struct track *track, int64_t number);
int64_t audio_packet_size(const struct track *track, int64_t number);
/* The last packet that starts at `time` or earlier, or else the first. */
int64_t audio_packet_at(const struct track *track, int64_t time);
/* How many packets from this one on lie back to back and differ in nothing, as those of PCM do. */
int64_t audio_packets_alike(const struct track *track, int64_t number);
/* How long a packet sounds, which is less than its duration if a gap follows it. */
int64_t audio_sounding_time(const struct track *track, int64_t number);
