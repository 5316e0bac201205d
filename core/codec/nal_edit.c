#include "core/codec/nal_edit.h"

enum { HEVC_BLA_W_LP = 16, HEVC_CRA = 21 };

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
        if (out && !put_unit(config, unit, out))
            return false;
    }
    return true;
}

bool nal_put_stored_sets(const struct nal_config *config, struct buffer *out)
{
    struct cursor record = cursor_at(config->record, config->codec == NAL_H264 ? 5 : 22);
    if (config->codec == NAL_H264)
        return put_units(config, &record, cursor_u8(&record) & 31, out) &&
               put_units(config, &record, cursor_u8(&record), out);
    enum { HEVC_VPS = 32, HEVC_PPS = 34 };
    for (unsigned arrays = cursor_u8(&record); arrays; arrays--) {
        unsigned type = cursor_u8(&record) & 63;
        if (!put_units(config, &record, cursor_be(&record, 2),
                       type >= HEVC_VPS && type <= HEVC_PPS ? out : NULL))
            return false;
    }
    return true;
}

bool nal_put_delimited(const struct nal_config *config, struct cursor units, struct buffer *out)
{
    while (units.left) {
        const uint8_t *next = memmem(units.data, units.left, "\0\0\1", 3);
        struct cursor unit = cursor_take(&units, next ? (size_t)(next - units.data) : units.left);
        cursor_skip(&units, 3);
        while (unit.left && cursor_peek_be(unit, unit.left - 1, 1) == 0)
            cursor_take_last(&unit, 1);
        if (unit.left && !put_unit(config, unit, out))
            return false;
    }
    return true;
}

void nal_break_link(const struct nal_config *config, struct buffer *sample)
{
    for (struct cursor rest = buffer_cursor(sample); config->codec == NAL_HEVC && rest.left;) {
        struct cursor unit = cursor_take(&rest, cursor_be(&rest, config->length_size));
        uint64_t first = cursor_peek_be(unit, 0, 1);
        if (first >> 1 == HEVC_CRA)
            buffer_patch_be(sample, (size_t)(unit.data - sample->data),
                            HEVC_BLA_W_LP << 1 | (first & 1), 1);
    }
}
