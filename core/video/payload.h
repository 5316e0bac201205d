/* Reads an open video's samples. Offsets and plans count from the start of `video->media`. */
/* RETIRED: use packets.h */
#pragma once

#include "core/video/open_video.h"

enum { LARGEST_SAMPLE = 256 << 20 };

/* Fetches the samples from `first` to `last` together, and expects the next sync sample after. */
struct fetch_plan payload_plan(const struct video *video, int64_t first, int64_t last);

/* Changes the pieces' ranges. */
bool payload_read_pieces(struct request *req, struct video *video, const struct fetch_plan *plan,
                         struct piece *pieces, size_t count);

/* Appends the first `most` bytes of a sample. */
bool payload_read_sample(struct request *req, struct video *video, const struct fetch_plan *plan,
                         const struct sample *sample, int64_t most, struct buffer *out);

/* Reads an H.264 or HEVC sample up to its first slice, into `bytes`, to which `head` then refers.
 * Without a plan it is read as metadata, on its own. */
bool payload_read_head(struct request *req, struct video *video, const struct fetch_plan *plan,
                       int64_t sample, struct buffer *bytes, struct nal_head *head);

enum { HEAD_SIZE = 4096 };

/* Finds the sample at which an intra refresh that starts at `sample` is complete, or else the one
 * after `last`. */
bool payload_find_recovery(struct request *req, struct video *video, const struct fetch_plan *plan,
                           int64_t sample, int frames, int64_t last, int64_t *out);

/* Refuses a video if, by their own headers, these samples are not shown in the tables' order. */
bool payload_check_order(struct request *req, struct video *video, const struct fetch_plan *plan,
                         int64_t first, int64_t last);
