/* An open video as a decoder sees it: packets, their bytes and their codec's parameters. Packets
 * count from 0 in decode order, and those asked for must exist. random_access.h says which ones
 * some frames need. Thread-safe. */
#pragma once

#include "core/container/track.h"
#include "core/video/order.h"

struct video;

const struct track *video_track(const struct video *video);
int64_t video_packet_count(const struct video *video);
struct packet video_packet(const struct video *video, int64_t number);
/* The packet before the next sync packet, or else the last one. */
int64_t video_last_before_sync(const struct video *video, int64_t packet);

const struct order *video_order(const struct video *video);
int64_t video_display_index(const struct video *video, int64_t frame);

/* `codec` is a packet's. The result's `codec` is NAL_NONE unless that is H.264 or HEVC. */
const struct nal_config *video_nal(const struct video *video, int codec);
/* The unit with x264's version from the first keyframe, if `needs_x264_note`; else empty. */
struct cursor video_x264_note(const struct video *video);
/* Free the result with avcodec_parameters_free. */
struct AVCodecParameters *video_codec_parameters(struct request *req, const struct video *video,
                                                 int codec);
/* A digest that is equal, also across videos, where one decoder can serve after a restart. */
bool video_decoder_setup(const struct video *video, int codec, struct digest *out,
                         struct error *err);

/* Whether reading packets takes requests, which makes hints matter. */
bool video_is_remote(const struct video *video);
/* Fetches the packets from `first` to `last` together, and expects the next sync packet after. Its
 * offsets are those of the track's `media`, as the packets' are, so hints are joined by covering
 * their units. What that costs, or what to prefetch, is told by video_stored_range. */
struct read_hint video_hint(const struct video *video, int64_t first, int64_t last);
/* The bytes of the video's source that reads with this hint fetch together. */
struct region video_stored_range(const struct video *video, const struct read_hint *hint);

static inline bool hint_holds(const struct read_hint *hint, const struct packet *packet)
{
    return hint->unit.start <= packet->offset && packet->offset + packet->size <= hint->unit.end;
}

/* Appends a packet, or its first `most` bytes if it is longer. */
bool video_read_packet(struct request *req, struct video *video, const struct read_hint *hint,
                       const struct packet *packet, int64_t most, struct buffer *out);
/* Brings a packet into the cache, with all that the hint fetches together. */
bool video_fetch(struct request *req, struct video *video, const struct read_hint *hint,
                 int64_t number);
/* Reads stretches of the track's `media`, for a file that is made of them. */
bool video_read_media(struct request *req, struct video *video, const struct read_hint *hint,
                      const struct piece *pieces, size_t count);
