/* The edits of a track: stretches of its media that are played one after another, in any order and
 * perhaps more than once. Nearly every track has just one. No I/O; thread-safe.
 *
 * A played time is a time of the media plus its edit's `shift`. The first edit has none, so with
 * one edit the two are the same. Played times rise from edit to edit. */
#pragma once

#include "core/container/edit.h"
#include "core/container/track.h"

/* At least 1. */
int edit_list_count(const struct track *track);
/* In the video's timescale. */
struct edit edit_list_get(const struct track *track, int number);

/* The first of the audio's edits that ends after the played `time`, or else the last. All of it is
 * counted in `rate` ticks a second. What lies in no edit is silence. */
struct edit edit_list_audio_from(const struct track *track, int64_t time, int64_t rate);
