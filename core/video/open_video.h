/* The inside of an open video, for the files of this layer. Immutable once open, except where a
 * member is atomic. */
/* RETIRED outside core/video, with every member of struct video: use video.h and properties.h
 * (video_id, video_io, video_picture, video_audio), packets.h and random_access.h. */
#pragma once

#include "core/container/mp4/movie.h"
#include "core/io/read.h"
#include "core/media/picture.h"
#include "core/media/remux.h"
#include "core/video/packets.h"
#include "core/video/selection.h"
#include "core/video/video.h"

/* The keyframes that the sample tables give. */
struct table_keyframes {
    struct keyframes base;
    const struct video *video;
    int64_t first_sync;
    int64_t *chosen; /* numbers of sync samples, where not all from `first_sync` on are keyframes */
    bool lead_in;    /* frame 0 is no keyframe, and yet starts a GOP */
};

struct video {
    struct cached cached;
    struct video_location place;
    struct digest id;
    struct error *failure; /* why it can't be cut, or NULL; then the rest may be incomplete */

    struct region media;   /* where the samples lie: the stored bytes, or their copy as an MP4 */
    struct remux_map *map; /* for a copy */
    struct buffer moov;
    struct movie movie;
    struct order order;
    struct range shown; /* the ranks of the frames */

    struct gop_list *stored; /* the stored index, or NULL */
    struct table_keyframes tables;
    const struct keyframes *keyframes; /* one of those two */

    struct video_picture picture;
    const char *codec;
    int width, height; /* as stored */
    struct orientation orientation;
    bool skewed; /* its matrix is no quarter turn */
    /* libavformat's pts are (the tables' - origin) / tick + base. */
    int64_t pts_origin, pts_tick, pts_base;

    /* What its H.264 or HEVC headers said: */
    bool starts_with_idr, starts_with_sps;
    bool may_refresh;    /* sync samples that are no keyframes may start an intra refresh */
    bool order_unproven; /* the tables show no reordering, and nothing rules it out */
    struct buffer x264_note;
    _Atomic uint8_t *sync_notes; /* what is known of each sync sample's parameter sets */
};

/* Like video_open, but a video that is damaged or refused comes back, with `failure` set. */
struct video *video_open_any(struct request *req, const struct video_location *place);

static inline const struct samples *video_samples(const struct video *video)
{
    return &video->movie.video.samples;
}

/* The stored index, whose `keyframes` is NULL if there is none that we can read. */
struct gop_list *stored_index_open(struct request *req, const struct video_location *place);

/* Sets up `tables`, taking over `chosen`, which may be NULL. */
void table_keyframes_init(struct video *video, int64_t *chosen, int64_t chosen_count);

/* What an index should say of `frame`. Fails if that is no sync sample. */
bool video_keyframe_of_tables(const struct video *video, int64_t frame, struct keyframe *out,
                              struct error *err);
/* Whether a sync sample is one of the keyframes that start the GOPs. */
bool video_is_keyframe(struct request *req, const struct video *video, int64_t sample, bool *out);

/* A time of the tables, as libavformat reports it for the stored bytes. */
int64_t video_pts(const struct video *video, int64_t table_time);

/* The most frames that a cut's edit list hides. */
bool cut_hidden(struct request *req, const struct video *video, struct frames frames,
                int64_t *hidden);
