#include "core/codec/nal_edit.h"

enum { HEVC_BLA_W_LP = 16, HEVC_CRA = 21, HEVC_VPS = 32, HEVC_PPS = 34 };

static bool put_unit(const struct nal_config *config, struct cursor unit, struct buffer *out)
{
    buffer_put_be(out, unit.left, config->length_size);
    buffer_put(out, unit.data, unit.left);
    return (uint64_t)unit.left >> (8 * config->length_size) == 0;
}

/* Skips them without `out`. */
static bool put_units(const struct nal_config *config, struct cursor *record, uint64_t count,
                      struct buffer *out)
{
    for (; count && !record->failed; count--) {
        struct cursor unit = cursor_take(record, cursor_be(record, 2));
        if (!out)
            continue;
        if (!put_unit(config, unit, out))
            return false;
    }
    return true;
}

static bool put_h264_sets(const struct nal_config *config, struct buffer *out)
{
    struct cursor record = cursor_at(config->record, 5);
    unsigned sps_count = cursor_u8(&record) & 31;
    if (!put_units(config, &record, sps_count, out))
        return false;
    unsigned pps_count = cursor_u8(&record);
    return put_units(config, &record, pps_count, out);
}

static bool put_hevc_sets(const struct nal_config *config, struct buffer *out)
{
    struct cursor record = cursor_at(config->record, 22);
    for (unsigned arrays = cursor_u8(&record); arrays; arrays--) {
        unsigned type = cursor_u8(&record) & 63;
        uint64_t count = cursor_be(&record, 2);
        bool sets = type >= HEVC_VPS && type <= HEVC_PPS;
        if (!put_units(config, &record, count, sets ? out : NULL))
            return false;
    }
    return true;
}

bool nal_put_stored_sets(const struct nal_config *config, struct buffer *out)
{
    if (config->codec == NAL_H264)
        return put_h264_sets(config, out);
    return put_hevc_sets(config, out);
}

bool nal_put_delimited(const struct nal_config *config, struct cursor units, struct buffer *out)
{
    while (units.left) {
        const uint8_t *next = memmem(units.data, units.left, "\0\0\1", 3);
        struct cursor unit = cursor_take(&units, next ? (size_t)(next - units.data) : units.left);
        cursor_skip(&units, 3);
        while (unit.left && cursor_peek_be(unit, unit.left - 1, 1) == 0)
            cursor_take_last(&unit, 1);
        if (!unit.left)
            continue;
        if (!put_unit(config, unit, out))
            return false;
    }
    return true;
}

void nal_break_link(const struct nal_config *config, struct buffer *packet)
{
    for (struct cursor rest = buffer_cursor(packet); config->codec == NAL_HEVC && rest.left;) {
        struct cursor unit = cursor_take(&rest, cursor_be(&rest, config->length_size));
        uint64_t first = cursor_peek_be(unit, 0, 1);
        if (first >> 1 == HEVC_CRA)
            buffer_patch_be(packet, (size_t)(unit.data - packet->data),
                            HEVC_BLA_W_LP << 1 | (first & 1), 1);
    }
}
