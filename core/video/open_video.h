/* The inside of an open video, for the files of core/video alone. Immutable once open, except where
 * a member is atomic. */
#pragma once

#include "core/codec/entry.h"
#include "core/container/track.h"
#include "core/pack/keyframes.h"
#include "core/video/edits.h"
#include "core/video/location.h"
#include "core/video/order.h"
#include "core/video/video_picture.h"

/* The keyframes that the track's sync packets give. */
struct track_keyframes {
    struct keyframes base;
    const struct video *video;
    int64_t first_sync;
    int64_t *chosen; /* numbers of sync packets, where not all from `first_sync` on are keyframes */
    bool lead_in;    /* frame 0 is no keyframe, and yet starts a GOP */
};

/* Those of the whole video's keyframes that a window's frames follow. */
struct window_keyframes {
    struct keyframes base;
    const struct video *video;
    int64_t first_gop;
};

struct video {
    struct cached cached;
    struct video_location location;
    struct digest id;
    /* Why it can't be cut, or NULL. With one it has no track, and only `stored` and `picture` are
     * of use; the picture's codec may be NULL. */
    struct error *failure;

    /* Of a window: */
    struct video *whole;
    struct shown_edit window_edit;
    struct window_keyframes window_gops;

    /* A window starts with a copy of the members from here up to `bare_syncs`, and owns none. */
    struct track *track;
    enum AVCodecID codec_id;
    struct order order;
    struct edits edits;
    struct range shown; /* their cover: with one edit, the display indexes of the frames */
    int64_t first_pts;  /* frame 0's played time, in the track's timescale */
    int64_t pts_origin; /* of the track's clock */
    struct video_picture picture;

    struct gop_list *stored; /* the stored index, or NULL */
    struct track_keyframes syncs;
    const struct keyframes *keyframes; /* one of those two, or those of several edits */

    bool marks_are_wrong; /* and only those: a scan would make better GOPs of the same frames */
    bool tables_replaced; /* it is an MP4 or QuickTime file, but its track comes from a scan */
    bool may_refresh;     /* sync packets that start no GOP may start an intra refresh */
    bool false_marks;     /* they are no place to start at all, as the stored index shows */
    bool order_unproven;  /* the track shows no reordering, and nothing rules it out */
    _Atomic uint8_t *sync_notes; /* what packet_headers.c has learnt of each sync packet */

    /* Of H.264 and HEVC: */
    bool starts_with_idr, starts_with_sps, starts_with_field;
    bool sets_may_hide; /* any keyframe may have the parameter sets for all after it */
    struct buffer x264_note;
    _Atomic int64_t bare_syncs; /* so many from the first on are known to bring no new sets */
};
