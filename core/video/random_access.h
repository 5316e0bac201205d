/* Where decoding can start for some frames, and what a decoder must be told first. Thread-safe. */
#pragma once

#include "core/io/read.h"
#include "core/video/properties.h"
#include "core/video/selection.h"

/* The packets that some frames need, from the packet table and the keyframe index alone. It steps
 * back over what may start an intra refresh. Frames that are out of range are ENOENT. */
bool video_select(struct request *req, const struct video *video, struct frames frames,
                  struct selection *out);

/* Whether sync packets that are no keyframes may start an intra refresh, or are marked
 * falsely. Then a selection may span several of them. */
bool video_may_refresh(const struct video *video);

/* The most bytes that `prefix` may take in a cut that starts so. */
int64_t random_access_room(const struct video *video, const struct selection *selection);

/* What the headers of a selection's first packets say. */
struct random_access {
    bool usable; /* the wanted frames come out right from here */
    bool idr;
    int64_t whole_from;   /* the first display index that does */
    struct buffer prefix; /* units that earlier packets carry, to go in front of the first */
};

/* Reads the selection's first packet, and others if it must. Free `prefix` in any case. */
bool random_access_read(struct request *req, struct video *video, const struct read_hint *hint,
                        const struct selection *selection, struct random_access *out);

/* Where the container's order of frames is unproven, tests it at both ends of the wanted ones.
 * `idr` says that the first packet is known to be one. */
bool random_access_check_order(struct request *req, struct video *video,
                               const struct read_hint *hint, const struct selection *selection,
                               bool idr);

/* The last packet that reading and checking a selection takes. */
int64_t random_access_last_needed(const struct video *video, const struct selection *selection);

/* The last step in opening a video: decides how far back parameter sets are looked for. */
void random_access_prepare(struct video *video);
