/* What the codec's own headers say in a video's packets, which its container may not. Thread-safe.
 */
#pragma once

#include "core/video/packets.h"

/* Reads an H.264 or HEVC packet up to its first slice, into `bytes`, to which `head` then refers.
 * With `bytes` NULL nothing is kept, and `head` has no x264 note. */
bool packet_headers_read(struct request *req, struct video *video, const struct read_hint *hint,
                         int64_t packet, struct buffer *bytes, struct nal_head *head);

/* How many heads are worth reading in parallel. */
int packet_headers_at_once(const struct video *video);

/* Refuses a video if, by their own headers, these packets are not shown in decode order. */
bool packet_headers_check_order(struct request *req, struct video *video,
                                const struct read_hint *hint, int64_t first, int64_t last);
