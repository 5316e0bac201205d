#include "core/codec/nal.h"

#include "core/codec/bits.h"

#include <assert.h>

enum { H264_IDR = 5, H264_SEI = 6, H264_SPS = 7, H264_PPS = 8 };
enum { HEVC_BLA = 16, HEVC_IDR = 19, HEVC_IDR_NO_LEADING = 20, HEVC_LAST_IRAP = 23 };
enum { HEVC_VPS = 32, HEVC_SPS = 33, HEVC_PPS = 34 };
enum { SEI_RECOVERY_POINT = 6, SLICE_HEADER_BYTES = 16, X264_NOTE_WITHIN = 48 };

struct nal_unit {
    struct cursor body;  /* cut short where the bytes end */
    struct cursor whole; /* with its length in front; empty if it shares that */
    unsigned type;
    bool complete, slice, set, sps;
};

static struct nal_unit unit_of(enum nal_codec codec, struct cursor body)
{
    unsigned first = (unsigned)cursor_peek_be(body, 0, 1);
    unsigned type = codec == NAL_H264 ? first & 31 : first >> 1 & 63;
    if (codec == NAL_H264)
        return (struct nal_unit){.body = body,
                                 .type = type,
                                 .slice = type >= 1 && type <= H264_IDR,
                                 .set = type == H264_SPS || type == H264_PPS,
                                 .sps = type == H264_SPS};
    return (struct nal_unit){.body = body,
                             .type = type,
                             .slice = body.left && type < HEVC_VPS,
                             .set = type >= HEVC_VPS && type <= HEVC_PPS,
                             .sps = type == HEVC_SPS};
}

/* Goes through a packet. Some cameras put several units under one length, with start codes between
 * them, as Samsung's do with a layer's prefix and its slice. */
struct nal_reader {
    const struct nal_config *config;
    struct cursor packet;
    struct cursor shared; /* what is left under the latest length */
    bool complete;        /* the packet has all of that */
};

static bool has_unit(const struct nal_reader *in)
{
    if (in->shared.left)
        return true;
    return in->config->codec != NAL_NONE && !in->packet.failed &&
           in->packet.left >= in->config->length_size;
}

/* Ends the unit at a start code, if it has one, and leaves the rest to the reader. */
static void split_unit(struct nal_reader *in, struct nal_unit *unit)
{
    struct cursor body = unit->body;
    const uint8_t *code = body.left ? memmem(body.data, body.left, "\0\0\1", 3) : NULL;
    if (!code)
        return;
    size_t size = (size_t)(code - body.data);
    in->shared = cursor_at(body, size + 3);
    while (size && cursor_peek_be(body, size - 1, 1) == 0)
        size--;
    *unit = unit_of(in->config->codec, cursor_take(&body, size));
    unit->complete = true;
}

/* Slices are long, and are not searched for further units. */
static struct nal_unit take_unit(struct nal_reader *in)
{
    assert(has_unit(in));
    struct cursor body = in->shared, whole = {0};
    in->shared = cursor_of(NULL, 0);
    if (!body.left) {
        struct cursor start = in->packet;
        uint64_t size = cursor_be(&in->packet, in->config->length_size);
        in->complete = size <= in->packet.left;
        body = cursor_take(&in->packet, in->complete ? size : in->packet.left);
        whole = cursor_take(&start, start.left - in->packet.left);
    }
    struct nal_unit unit = unit_of(in->config->codec, body);
    unit.whole = whole;
    unit.complete = in->complete;
    if (!unit.slice)
        split_unit(in, &unit);
    return unit;
}

static void add_units(struct cursor *record, uint64_t count, struct nal_config *config)
{
    for (; count && !record->failed; count--) {
        struct nal_unit unit = unit_of(config->codec, cursor_take(record, cursor_be(record, 2)));
        if (unit.set)
            config->sets_size += config->length_size + unit.body.left;
        if (!unit.sps || config->sps.width)
            continue;
        if (config->codec == NAL_H264)
            config->sps = sps_parse_h264(unit.body);
        else
            config->sps = sps_parse_hevc(unit.body);
    }
}

bool nal_config_parse(enum nal_codec codec, struct cursor record, struct nal_config *out,
                      struct error *err)
{
    assert(codec != NAL_NONE);
    *out = (struct nal_config){.codec = codec, .record = record};
    uint64_t profile = cursor_peek_be(record, 1, 1);
    cursor_skip(&record, codec == NAL_H264 ? 4 : 21);
    out->length_size = (cursor_u8(&record) & 3) + 1;
    if (codec == NAL_H264) {
        out->needs_x264_note = profile == 244 || profile == 44;
        add_units(&record, cursor_u8(&record) & 31, out);
        add_units(&record, cursor_u8(&record), out);
    } else {
        for (unsigned arrays = cursor_u8(&record); arrays; arrays--)
            add_units(&record, cursor_be(&record, 3) & 0xffff, out);
    }
    if (record.failed)
        return error_set(err, EDAMAGED, "%s is cut short", codec == NAL_H264 ? "avcC" : "hvcC");
    return true;
}

static uint64_t sei_number(struct bits *in)
{
    for (uint64_t value = 0;; value += 255) {
        uint32_t byte = bits_take(in, 8);
        if (byte != 255)
            return value + byte;
    }
}

static void read_sei(const struct nal_unit *unit, struct nal_head *head)
{
    size_t near = unit->body.left < X264_NOTE_WITHIN ? unit->body.left : X264_NOTE_WITHIN;
    if (memmem(unit->body.data, near, "x264 - core", 11)) {
        head->x264_note = unit->whole;
        return;
    }
    struct bits in = {.bytes = cursor_at(unit->body, 1)};
    while (in.bytes.left > 2) {
        uint64_t type = sei_number(&in);
        uint64_t size = sei_number(&in);
        if (type == SEI_RECOVERY_POINT) {
            head->recovery = (int)(bits_number(&in) & 0xffff);
            return;
        }
        bits_take(&in, 8 * size);
    }
}

/* Returns whether the slice is the first of its picture. */
static bool read_h264_slice(const struct sps *sps, const struct nal_unit *unit,
                            struct nal_head *head)
{
    struct bits in = {.bytes = unit->body};
    head->reference = bits_take(&in, 8) & 0x60;
    bool first = bits_number(&in) == 0;
    uint32_t type = bits_number(&in) % 5;
    bits_number(&in);
    bits_take(&in, sps->separate_planes ? 2 : 0);
    head->frame_num = bits_take(&in, sps->frame_num_bits);
    head->field = bits_take(&in, sps->fields);
    head->idr = unit->type == H264_IDR;
    head->bipredictive = type == 1;
    head->entry = head->idr || head->recovery >= 0 || type == 2 || type == 4;
    bits_take(&in, head->field);
    uint32_t order = bits_take(&in, sps->order_bits);
    head->age = sps->order_bits ? order / 2 : head->frame_num;
    head->age_period = 1U << (sps->order_bits ? sps->order_bits - 1 : sps->frame_num_bits);
    return first;
}

static void read_hevc_slice(const struct sps *sps, const struct nal_unit *unit,
                            struct nal_head *head)
{
    head->idr = unit->type == HEVC_IDR || unit->type == HEVC_IDR_NO_LEADING;
    head->entry = unit->type >= HEVC_BLA && unit->type <= HEVC_LAST_IRAP;
    head->reference = unit->type >= HEVC_BLA || unit->type % 2;
    struct bits in = {.bytes = cursor_at(unit->body, 2)};
    bits_take(&in, 2);
    bits_skip_numbers(&in, 2);
    head->age = bits_take(&in, sps->order_bits);
    head->age_period = 1U << sps->order_bits;
}

struct nal_head nal_head_parse(const struct nal_config *config, struct cursor packet)
{
    struct nal_head head = {.recovery = -1, .reference = true};
    struct nal_reader in = {.config = config, .packet = packet};
    while (!head.found && has_unit(&in)) {
        struct nal_unit unit = take_unit(&in);
        if (!unit.complete && !(unit.slice && unit.body.left >= SLICE_HEADER_BYTES))
            break;
        head.found = unit.slice;
        head.has_sps |= unit.sps;
        head.has_sets |= unit.set;
        if (unit.set)
            head.foreign_sets |=
                !config->record.left ||
                !memmem(config->record.data, config->record.left, unit.body.data, unit.body.left);
        if (config->codec == NAL_H264 && unit.type == H264_SEI) {
            read_sei(&unit, &head);
        } else if (config->codec == NAL_H264 && unit.slice) {
            read_h264_slice(&config->sps, &unit, &head);
        } else if (unit.slice) {
            read_hevc_slice(&config->sps, &unit, &head);
        }
    }
    return head;
}

void nal_put_sets(const struct nal_config *config, struct cursor packet, struct buffer *out)
{
    struct nal_reader in = {.config = config, .packet = packet};
    while (has_unit(&in)) {
        struct nal_unit unit = take_unit(&in);
        if (!unit.complete || unit.slice)
            break;
        if (!unit.set)
            continue;
        buffer_put_be(out, unit.body.left, config->length_size);
        buffer_put(out, unit.body.data, unit.body.left);
    }
}

bool nal_lacks_picture(const struct nal_config *config, struct cursor packet)
{
    struct nal_reader in = {.config = config, .packet = packet};
    while (has_unit(&in)) {
        struct nal_unit unit = take_unit(&in);
        if (unit.slice || !unit.complete || unit.type == 0)
            return false;
    }
    return in.packet.left == 0;
}

bool nal_is_lone_field(const struct nal_config *config, struct cursor packet)
{
    int fields = 0;
    struct nal_reader in = {.config = config, .packet = packet};
    while (config->sps.fields && has_unit(&in)) {
        struct nal_unit unit = take_unit(&in);
        if (!unit.slice)
            continue;
        struct nal_head head = {0};
        bool starts_picture = read_h264_slice(&config->sps, &unit, &head);
        fields += starts_picture && head.field;
    }
    return fields == 1;
}
