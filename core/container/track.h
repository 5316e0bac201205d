/* A video track, whatever its container: a table of packets, their bytes, and the parameters of
 * their codec. It says what the container says; core/video alone interprets that. track_open.h
 * makes one.
 *
 * Packets count from 0 in decode order. Sync packets, which the container marks as places to start
 * decoding, also have numbers of their own, from 0. Immutable once open, and thread-safe. Only the
 * operations that take a request may wait or fail. */
#pragma once

#include "core/codec/nal.h"
#include "core/io/read.h"
#include "core/media/packet_parts.h"
#include "core/media/picture.h"

#include <assert.h>

struct AVCodecParameters;
struct movie;
struct track;

enum {
    LARGEST_PACKET = 256 << 20,
    PACKET_HEAD_SIZE = 4096, /* nearly always holds the headers in front of a packet's picture */
};

struct packet {
    int64_t number;
    int64_t offset, size;       /* in the track's `media`. A damaged table may point past its end */
    int64_t dts, pts, duration; /* in the track's timescale */
    int codec;                  /* which of the track's `codecs` */
    bool sync;
};

/* One setting of the codec. A video that was joined from several may have more than one. */
struct track_codec {
    struct nal_config nal; /* its `codec` is NAL_NONE unless that is H.264 or HEVC */
    int width, height;     /* as the container states them */
    struct digest setup;   /* of all that a decoder is told */
    bool restartable;      /* a decoder keeps nothing of the packets across a restart */
};

struct track_parameters {
    struct AVCodecParameters *codec; /* the caller frees it, with avcodec_parameters_free */
    struct orientation orientation;
    bool skewed; /* the display matrix is no quarter turn */
};

/* The numbers of packets, sync packets and codecs are in range. */
struct track_ops {
    void (*packets)(const struct track *track, int64_t first, int64_t count, struct packet *out);
    /* Single columns of that table, for what goes through all of it at open. */
    void (*pts)(const struct track *track, int64_t first, int64_t count, int64_t *out);
    int64_t (*size)(const struct track *track, int64_t packet);

    /* Optional, if every packet is an ordinary one. */
    struct packet_parts (*parts)(const struct track *track, int64_t packet);

    /* Which packet a sync packet is. */
    int64_t (*sync)(const struct track *track, int64_t sync);
    /* The number of the last sync packet at or before `packet`, or -1. */
    int64_t (*sync_before)(const struct track *track, int64_t packet);
    /* Where a sync packet lies in the video's stored bytes, as libavformat reports it. */
    int64_t (*position)(const struct track *track, int64_t sync);

    /* The pts that are to be shown. An open end is INT64_MIN or INT64_MAX. */
    struct range (*edit)(const struct track *track);

    /* Fills `out` with the first `size` bytes of a packet, which has at least so many. */
    bool (*read)(struct request *req, const struct track *track, const struct read_hint *hint,
                 const struct packet *packet, int64_t size, uint8_t *out);

    /* Both or neither, for a track whose `media` is not stored as it is: track_read_media, for
     * pieces that lie in the hint's unit, and track_stored_range. */
    bool (*read_media)(struct request *req, const struct track *track, const struct read_hint *hint,
                       const struct piece *pieces, size_t count);
    struct range (*stored_range)(const struct track *track, struct range media);

    bool (*parameters)(struct request *req, const struct track *track, int codec,
                       struct track_parameters *out);
    /* Only if `has_audio`. The caller frees them. */
    struct AVCodecParameters *(*audio_parameters)(struct request *req, const struct track *track);

    void (*free)(struct track *track);
};

/* For the stored bytes, libavformat reports the track's `time` as (time - origin) / tick + base. */
struct track_clock {
    int64_t origin, tick, base;
    bool from_edit; /* the origin is instead the first pts that lies in the edit */
};

/* The first member of every container's own structure. */
struct track {
    const struct track_ops *ops;
    size_t cost;               /* against the memory budget */
    int64_t count, sync_count; /* at least 1 */
    int64_t timescale;
    struct track_clock clock;
    bool in_order; /* it is known without a look at each packet that the pts never fall */

    const struct track_codec *codecs;
    int codec_count; /* at least 1 */

    /* Where the packets lie. Of a scanned track it is a view that is put together from the stored
     * bytes as it is read: only track_read_media knows what to do with a hint then. */
    struct region media;
    struct region stored; /* what such a view is made of; else all zeros. See track_stored */
    /* The stored bytes are an MP4 with all its packets in one moov. Only then does a keyframe index
     * describe them, and is a packet's position its offset. */
    bool plain_mp4;
    bool
        scanned; /* its table comes from the packets themselves, not from what a container claims */
    /* Part of `media` is in the cache directory. After EIO that is gone: open the track again. */
    bool in_cache;

    /* What an MP4 can't hold, so that cuts are Matroska. Without a codec of its own `movie` has a
     * placeholder for a description, and only `parameters` tells the truth. */
    bool foreign_codec;
    bool has_alpha; /* beside the packets: see struct packet_parts */

    /* The first audio track, which goes into clips. */
    bool has_audio;
    /* An MP4 of this video can't hold it. `movie` has its packets, whole and with their times, but
     * a placeholder for a description: only `audio_parameters` tells the truth. */
    bool foreign_audio;
    const char *audio_problem; /* why audio that is there can't be cut, or NULL */
    bool audio_needs_scan;     /* which would mend that */

    /* What an MP4 that is made of these packets takes over: sample descriptions, matrices and the
     * audio's tables. Only the writers of MP4 look inside. */
    const struct movie *movie;
};

static inline void track_packets(const struct track *track, int64_t first, int64_t count,
                                 struct packet *out)
{
    assert(first >= 0 && count > 0 && count <= track->count - first);
    track->ops->packets(track, first, count, out);
}

static inline struct packet track_packet(const struct track *track, int64_t number)
{
    struct packet packet;
    track_packets(track, number, 1, &packet);
    return packet;
}

static inline void track_pts(const struct track *track, int64_t first, int64_t count, int64_t *out)
{
    assert(first >= 0 && count > 0 && count <= track->count - first);
    track->ops->pts(track, first, count, out);
}

static inline int64_t track_size(const struct track *track, int64_t packet)
{
    assert(packet >= 0 && packet < track->count);
    return track->ops->size(track, packet);
}

static inline struct packet_parts track_parts(const struct track *track, int64_t packet)
{
    assert(packet >= 0 && packet < track->count);
    return track->ops->parts ? track->ops->parts(track, packet) : (struct packet_parts){0};
}

static inline int64_t track_sync(const struct track *track, int64_t sync)
{
    assert(sync >= 0 && sync < track->sync_count);
    return track->ops->sync(track, sync);
}

static inline int64_t track_sync_before(const struct track *track, int64_t packet)
{
    assert(packet >= 0 && packet < track->count);
    return track->ops->sync_before(track, packet);
}

static inline int64_t track_position(const struct track *track, int64_t sync)
{
    assert(sync >= 0 && sync < track->sync_count);
    return track->ops->position(track, sync);
}

static inline bool track_is_all_sync(const struct track *track)
{
    return track->sync_count == track->count;
}

/* The bytes that reads go to. */
static inline const struct region *track_stored(const struct track *track)
{
    return track->stored.source ? &track->stored : &track->media;
}

/* The part of those that is fetched for a range of `media`. It never starts earlier for a range
 * that starts later, nor ends earlier for one that ends later. */
struct range track_stored_range(const struct track *track, struct range media);
/* A hint in offsets of `media` as one for reads of track_stored. */
struct read_hint track_stored_hint(const struct track *track, const struct read_hint *hint);

bool track_is_sync(const struct track *track, int64_t packet);
/* The codec of a sync packet. */
int track_sync_codec(const struct track *track, int64_t sync);
/* The bytes from the lowest to the highest of the packets from `first` to `last`. */
struct range track_cover(const struct track *track, int64_t first, int64_t last);

/* Appends a packet, or its first `most` bytes if it is longer. */
bool track_read(struct request *req, const struct track *track, const struct read_hint *hint,
                const struct packet *packet, int64_t most, struct buffer *out);
/* Reads from `media`. Payload that lies outside the hint's unit is fetched on its own. */
bool track_read_media(struct request *req, const struct track *track, const struct read_hint *hint,
                      const struct piece *pieces, size_t count);

/* Takes NULL too. */
void track_free(struct track *track);
