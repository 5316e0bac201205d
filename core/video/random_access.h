/* Where decoding can start for some frames, and what a decoder must be told first. */
#pragma once

#include "core/video/open_video.h"

/* From the tables and the index alone. It steps back over what may start an intra refresh. */
bool start_select(struct request *req, const struct video *video, struct frames frames,
                  struct selection *out);

/* The most bytes that `prefix` may take in a cut that starts so. */
int64_t start_room(const struct video *video, const struct selection *selection);

struct start {
    bool usable; /* the wanted frames come out right from here */
    bool idr;
    int64_t whole_from;   /* the first rank that does */
    struct buffer prefix; /* units that earlier samples carry, to go in front of the first */
};

/* Reads the selection's first sample, and earlier ones if it must. Free `prefix` in any case. */
bool start_read(struct request *req, struct video *video, const struct fetch_plan *plan,
                const struct selection *selection, struct start *out);

/* Where the tables' order is unproven, tests it at both ends of the wanted frames. */
bool start_check_order(struct request *req, struct video *video, const struct fetch_plan *plan,
                       const struct selection *selection, bool idr);

/* The last sample that reading and checking a selection takes. */
int64_t start_last_needed(const struct video *video, const struct selection *selection);
