/* What the codec's own headers say in a video's packets, which its container may not. Thread-safe.
 */
#pragma once

#include "core/codec/entry.h"
#include "core/video/packets.h"

/* Reads an H.264 or HEVC packet up to its first slice, into `bytes`, to which `head` then refers.
 * With `bytes` NULL nothing is kept, and `head` has no x264 note. */
bool packet_headers_read(struct request *req, struct video *video, const struct read_hint *hint,
                         int64_t packet, struct buffer *bytes, struct nal_head *head);

/* Whether decoding can start at a packet of any codec. */
bool packet_headers_entry(struct request *req, struct video *video, const struct read_hint *hint,
                          int64_t packet, enum entry *out);

/* What is learnt of sync packets is kept, so each is read once for all of these. The codec must be
 * one that entry.h can test. */

enum sync_kind { SYNC_UNREAD, SYNC_KEYFRAME, SYNC_REFRESH, SYNC_FALSE };
bool packet_headers_sync_kind(struct request *req, struct video *video, int64_t sync,
                              enum sync_kind *out);

/* The parameter sets that it carries. Foreign ones are not in its codec's configuration. */
enum sync_sets { SETS_NONE, SETS_NONE_AT_IDR, SETS_STORED, SETS_FOREIGN, SETS_FOREIGN_PPS };
bool packet_headers_sync_sets(struct request *req, struct video *video, int64_t sync,
                              enum sync_sets *out);

bool packet_headers_is_noted(const struct video *video, int64_t sync);
/* Reads many ahead of those questions, in parallel where that is faster. */
bool packet_headers_note_syncs(struct request *req, struct video *video, struct range syncs);

/* How many heads take no longer to read than one. */
int packet_headers_at_once(const struct video *video);
/* Whether a head may be read on a slight suspicion: the video is local, or its user pays. */
bool packet_headers_are_cheap(const struct video *video);

/* Refuses a video if, by their own headers, these packets are not shown in decode order. */
bool packet_headers_check_order(struct request *req, struct video *video,
                                const struct read_hint *hint, int64_t first, int64_t last);
