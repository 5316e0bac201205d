/* Goes from box to box of a fragmented file, collects the moofs and skips the payload. A fragment
 * usually takes one small read. Several walks may go through one file at once. */
#pragma once

#include "core/container/mp4/fragment_index.h"
#include "core/io/read.h"

/* Fragments that are smaller are not worth a read each. */
enum { SMALL_FRAGMENT = 4096, LARGEST_WALK_READ = 256 << 10 };

/* What the walks through a file share. Only `bytes` need be set. */
struct fragmented_file {
    const struct region *bytes;
    _Atomic int64_t fetched;   /* of a remote file, to be held to `scan_limit=` */
    _Atomic int64_t head_size; /* what reaches from a fragment's start to its payload, lately */
};

/* Set the first four. */
struct fragment_walk {
    struct fragmented_file *file;
    const struct read_hint *hint;
    struct fragment_index *index; /* takes the sidx boxes on the way; may be NULL */
    int64_t position;             /* of the next box; the file's length at the end */

    struct buffer moofs; /* for fragment_walk_take_moof */
    bool lost;           /* what stands at `position` is no box */
    bool in_fragment;    /* it has passed a moof, but not the mdat after it */
    int64_t lead;        /* the small boxes, such as styp, in front of the last moof, in bytes */

    /* The rest is private. */
    struct buffer window;
    int64_t window_start, head_size, payload_size;
};

/* Passes one box. A file that is cut off just ends. */
bool fragment_walk_step(struct request *req, struct fragment_walk *walk);

/* Goes on until it is past a fragment's end and at `limit` or beyond, or lost. It stops earlier if
 * `moofs` gets large. */
bool fragment_walk_to(struct request *req, struct fragment_walk *walk, int64_t limit);

/* Moves to the first thing before `limit` that looks like a moof, or else to `limit`. */
bool fragment_walk_search(struct request *req, struct fragment_walk *walk, int64_t limit);

/* Reads the fragment's head at `position` together with `lead` bytes before it, and gives those to
 * `before`, which can then pass them without a read. */
bool fragment_walk_read_lead(struct request *req, struct fragment_walk *walk, int64_t lead,
                             struct fragment_walk *before);

/* Takes the next of a walk's `moofs`: where it starts, and its body. False at their end. */
bool fragment_walk_take_moof(struct cursor *moofs, int64_t *offset, struct cursor *body);

void fragment_walk_free(struct fragment_walk *walk);
