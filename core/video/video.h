/* One video: its keyframes and sample tables, and what can be said about it. All functions are
 * thread-safe, and what they return is immutable. Errors don't name the video: callers add
 * video_name(). A frame or GOP that is out of range is ENOENT. */
#pragma once

#include "core/base/json.h"
#include "core/pack/keyframes.h"
#include "core/video/properties.h"

/* Where a video lies. It borrows its source, which is open. */
struct video_location {
    struct region bytes;
    struct region index; /* length 0: none */
    int64_t number;      /* in its pack or blob file; -1 for a file of its own */
};

/* "s3://lake/cam.video: video 3" */
struct video_name {
    char text[400];
};
struct video_name video_name(const struct video_location *place);

/* The extension that fits the stored bytes, without a dot. Reads only the first few of them. */
const char *video_extension(struct request *req, const struct video_location *place);

/* The same for a file that starts with `head`, or NULL if no video does. */
const char *video_extension_of(struct cursor head);

/* The keyframes that start the GOPs. With a usable stored index, that is all it reads. */
struct gop_list {
    struct cached cached;
    const struct keyframes *keyframes;
};
struct gop_list *gop_list_open(struct request *req, const struct video_location *place);

/* Release these, like a gop_list, with cache_release. */
struct video *video_open(struct request *req, const struct video_location *place);
/* The video if it is open already; never any I/O. */
struct video *video_peek(const struct video_location *place);

int64_t video_gop_count(const struct video *video);
bool video_gop(struct request *req, const struct video *video, int64_t gop, struct frames *out);
/* Seconds from the first frame to the start of `frame`, or for the count of frames to the end. */
double video_seconds(const struct video *video, int64_t frame);

/* Times are nanoseconds from the first frame. */
bool video_frame_at(const struct video *video, int64_t time, int64_t *frame, struct error *err);
/* The frames that start in [from, to); a `to` of -1 is the end. */
bool video_frames_between(const struct video *video, int64_t from, int64_t to, struct frames *out,
                          struct error *err);

/* `meta.json`. A video that is damaged or refused has `error` in it; any other failure fails. */
json_t *video_describe(struct request *req, const struct video_location *place);

/* `gops.jsonl` and `frames.json`. A read makes only the lines that it covers. */
enum video_listing { LISTING_GOPS, LISTING_FRAMES };
bool listing_size(const struct video *video, enum video_listing which, int64_t *size,
                  struct error *err);
bool listing_read(struct request *req, const struct video *video, enum video_listing which,
                  struct range range, void *out);

/* A standalone MP4 of some frames: a GOP, or with `audio` a clip. Its size takes no I/O. */
struct cut {
    struct frames frames;
    bool audio;
};
bool cut_size(struct request *req, const struct video *video, const struct cut *cut, int64_t *size);
/* `range` lies inside that size. */
bool cut_read(struct request *req, struct video *video, const struct cut *cut, struct range range,
              void *out);
