/* Which of a stream's pictures are frames: those that a decoder can make when it is given the whole
 * stream, and that the container doesn't hide. A decoder leaves out what precedes the first entry
 * point, that picture's leading pictures unless it is an IDR, and what comes before an opening
 * intra refresh is complete.
 *
 * This is the one rule. A scan takes every packet through it. An open video takes only the first
 * few, since its track gives the order of the rest. */
#pragma once

#include "core/io/read.h"
#include "core/media/packet_parser.h"

struct video;

enum { PRESENTATION_MOST_WAITING = 16 };

/* A decoder's progress through a stream. All zeros is its start. */
struct presentation {
    enum { PRESENTATION_BEFORE_ENTRY, PRESENTATION_RECOVERING, PRESENTATION_SHOWING } stage;
    int references_left; /* while recovering */
    int64_t least;       /* pictures of an earlier time lead the first, and can't be made */
    /* The times of the latest pictures before the recovery, which may be shown before them. */
    int64_t waiting[PRESENTATION_MOST_WAITING];
    int64_t waiting_count;
};

struct presentation_step {
    bool whole;  /* a decoder can make this picture */
    int earlier; /* how many of those before it, not hidden, have now turned out to be whole too */
};

/* Takes the next picture in decode order. `time` is anything that orders pictures as they are
 * shown, or AV_NOPTS_VALUE. `hidden` says that the container hides it. */
struct presentation_step presentation_add(struct presentation *presentation,
                                          const struct packet_facts *facts, int64_t time,
                                          bool hidden);

/* For a decoder that starts at the sync packet `first`, which has `head`, and stops after `last`:
 * finds the lowest display index that it makes whole, or INT64_MAX. It reads further packets only
 * through an intra refresh. */
bool presentation_first_whole(struct request *req, struct video *video,
                              const struct read_hint *hint, int64_t first,
                              const struct nal_head *head, int64_t last, int64_t *out);

/* A step in opening a video, which costs an ordinary one a small read, or none. Sets its edits, the
 * times that follow from them, and what the first sync packet's headers say. `first_bytes` is what
 * is at hand of that packet. */
bool presentation_find_frames(struct request *req, struct video *video, struct cursor first_bytes);
