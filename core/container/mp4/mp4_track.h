/* The track of a plain MP4 or QuickTime file: its sample tables, as they are stored. */
#pragma once

#include "core/container/track.h"
#include "core/pack/keyframes.h"

/* As track_open, but `*out` is NULL, with no error, if the file is fragmented or is not made of
 * boxes. */
bool mp4_track_open(struct request *req, const struct region *bytes, const struct keyframes *index,
                    struct buffer *first_bytes, struct track **out);

/* The same for a moov's body that is in memory, and outlives the track. `media` needs no source
 * unless packets are to be read. */
bool mp4_track_of_moov(struct cursor moov, const struct region *media, struct track **out,
                       struct error *err);
