/* The NAL units of H.264 and HEVC packets, as far as cutting needs them. No I/O, no allocation. */
#pragma once

#include "core/base/buffer.h"
#include "core/codec/sps.h"

enum nal_codec { NAL_NONE, NAL_H264, NAL_HEVC };

/* An avcC or hvcC record. It borrows the record's bytes. */
struct nal_config {
    enum nal_codec codec;
    struct cursor record;
    unsigned length_size; /* of the number in front of each unit */
    size_t sets_size;     /* of its parameter sets, as they would stand in a packet */
    bool needs_x264_note; /* 4:4:4 H.264, which decodes by the encoder's version */
    struct sps sps;       /* the first that parses; else all zeros */
};

/* `codec` is not NAL_NONE. */
bool nal_config_parse(enum nal_codec codec, struct cursor record, struct nal_config *out,
                      struct error *err);

/* What a packet says up to its first slice. */
struct nal_head {
    bool found; /* the bytes reached a slice; if not, the rest is incomplete */
    bool idr;
    bool entry;         /* decoding can start here: IDR, IRAP, an I slice or a recovery point */
    bool reference;     /* other pictures of its temporal layer may refer to it */
    bool bipredictive;  /* H.264: it is a B slice */
    bool field;         /* H.264: the slice belongs to a single field */
    int recovery;       /* H.264: frames until a recovery point's picture is whole; -1 for none */
    unsigned frame_num; /* H.264 */
    /* For a keyframe that is no IDR: the frames shown since the last IDR, modulo `age_period`, if
     * the encoder counts as x264 and x265 do. A hint only. */
    unsigned age, age_period;
    bool has_sets, has_sps;
    bool foreign_sets;       /* a parameter set that is not in the config */
    struct cursor x264_note; /* the SEI with x264's version, with its length in front */
};

/* `packet` may be the start of one. */
struct nal_head nal_head_parse(const struct nal_config *config, struct cursor packet);

/* As a decoder sees it: the start of an intra refresh is no keyframe. */
static inline bool nal_is_keyframe(const struct nal_config *config, const struct nal_head *head)
{
    return config->codec == NAL_HEVC ? head->entry : head->idr || head->recovery == 0;
}

/* Appends the parameter sets that stand before the packet's first slice, lengths included. */
void nal_put_sets(const struct nal_config *config, struct cursor packet, struct buffer *out);

/* Whether a whole H.264 packet holds just one field of a frame. */
bool nal_is_lone_field(const struct nal_config *config, struct cursor packet);
/* Whether a whole packet has sound units, but no slice: only sets, notes or the stream's end. */
bool nal_lacks_picture(const struct nal_config *config, struct cursor packet);
