/* The track of an MP4 or QuickTime file: its sample tables as they are stored, or those that its
 * fragments add up to. */
#pragma once

#include "core/container/track.h"
#include "core/pack/keyframes.h"

/* As track_open, but `*out` is NULL, with no error, if the file is not made of boxes or its
 * fragments are irregular. */
bool mp4_track_open(struct request *req, const struct region *bytes, const struct keyframes *index,
                    struct buffer *first_bytes, struct track **out);

/* The same for a moov's body that is in memory, and outlives the track. `media` needs no source
 * unless packets are to be read. `*out` is NULL if the moov announces fragments. */
bool mp4_track_of_moov(struct cursor moov, const struct region *media, struct track **out,
                       struct error *err);

/* The same for a body from header_write_tables, which the track takes over, even if this fails.
 * Until the track is shared, its maker may correct its members, such as `clock`. */
struct track *mp4_track_of_tables(struct buffer *moov, const struct region *media,
                                  struct error *err);
