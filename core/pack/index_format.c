#include "core/pack/index_format.h"

#include <assert.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>

struct keyframe index_take_entry(struct cursor *in)
{
    struct keyframe entry;
    entry.frame = cursor_le64(in);
    entry.pts = cursor_le64(in);
    entry.position = cursor_le64(in);
    return entry;
}

void index_put_entries(struct buffer *out, const struct keyframe *entries, int64_t count)
{
    uint8_t *to = buffer_extend(out, (size_t)count * INDEX_ENTRY_SIZE);
    if (!to)
        return;
    for (int64_t i = 0; i < count; i++) {
        store_le(to, (uint64_t)entries[i].frame, 8);
        store_le(to + 8, (uint64_t)entries[i].pts, 8);
        store_le(to + 16, (uint64_t)entries[i].position, 8);
        to += INDEX_ENTRY_SIZE;
    }
}

uint32_t index_crc(struct cursor bytes)
{
    return libdeflate_crc32(0, bytes.data, bytes.left);
}

static const char *out_of_order(const struct keyframe *previous, const struct keyframe *entry)
{
    if (entry->frame <= previous->frame)
        return "frame number";
    if (entry->pts <= previous->pts)
        return "pts";
    return entry->position <= previous->position ? "position" : NULL;
}

bool index_check_entries(const struct keyframe *previous, const struct keyframe *entries,
                         int64_t count, int64_t video_length, struct error *err)
{
    assert(previous || count > 0);
    if (!previous && entries->frame != 0)
        return error_set(err, EDAMAGED, "the first keyframe is frame %" PRId64 ", not 0",
                         entries->frame);
    for (const struct keyframe *entry = entries; entry < entries + count; entry++) {
        const char *field = previous ? out_of_order(previous, entry) : NULL;
        if (field)
            return error_set(err, EDAMAGED,
                             "the keyframe at frame %" PRId64
                             " is out of order: its %s does not increase",
                             entry->frame, field);
        if (entry->position < 0 || entry->position >= video_length)
            return error_set(err, EDAMAGED,
                             "position %" PRId64 " lies outside the video's %" PRId64 " bytes",
                             entry->position, video_length);
        previous = entry;
    }
    return true;
}

bool index_check_ranges(const struct range *ranges, size_t count, int64_t video_length,
                        struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        int64_t earliest = i ? ranges[i - 1].end : 0;
        if (ranges[i].start < earliest || ranges[i].end <= ranges[i].start)
            return error_set(err, EDAMAGED, "metadata range %zu is empty or out of order", i);
        if (ranges[i].end > video_length)
            return error_set(err, EDAMAGED,
                             "metadata range %zu lies outside the video's %" PRId64 " bytes", i,
                             video_length);
    }
    return true;
}

static bool inflate_exactly(struct cursor in, uint8_t *out, size_t size, struct error *err)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return error_memory(err);
    size_t used;
    enum libdeflate_result result =
        libdeflate_zlib_decompress_ex(inflater, in.data, in.left, out, size, &used, NULL);
    libdeflate_free_decompressor(inflater);
    if (result == LIBDEFLATE_BAD_DATA)
        return error_set(err, EDAMAGED, "the zlib stream is damaged or fails its checksum");
    if (result != LIBDEFLATE_SUCCESS)
        return error_set(err, EDAMAGED,
                         "the zlib stream is damaged: it does not decode to %zu bytes", size);
    if (used != in.left)
        return error_set(err, EDAMAGED, "%zu bytes follow the zlib stream", in.left - used);
    return true;
}

/* `rows` may be `out` itself. */
static void take_rows(struct cursor rows, struct keyframe *out, int64_t count)
{
    _Static_assert(sizeof *out == INDEX_ENTRY_SIZE, "a keyframe is three packed numbers");
    if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        for (int64_t i = 0; i < count; i++)
            out[i] = index_take_entry(&rows);
    else if (rows.data != (const uint8_t *)out)
        memcpy(out, rows.data, (size_t)count * sizeof *out);
}

bool index_decode_rows(struct cursor in, struct keyframe *out, int64_t count, struct error *err)
{
    size_t size = (size_t)count * INDEX_ENTRY_SIZE;
    if (!inflate_exactly(in, (uint8_t *)out, size, err))
        return false;
    take_rows(cursor_of(out, size), out, count);
    return true;
}

/* Turns three columns of differences into rows. */
static void undo_deltas(const uint8_t *columns, uint8_t *rows, size_t size)
{
    size_t column_size = size / 3;
    uint64_t sums[3] = {0};
    for (size_t at = 0; at < column_size; at += 8) {
        for (size_t i = 0; i < 3; i++) {
            sums[i] += cursor_le(&(struct cursor){columns + i * column_size + at, 8}, 8);
            store_le(rows + 8 * i, sums[i], 8);
        }
        rows += INDEX_ENTRY_SIZE;
    }
}

static bool decode_deltas(struct cursor in, uint8_t *rows, size_t size, struct error *err)
{
    uint8_t *columns = malloc(size);
    if (!columns)
        return error_memory(err);
    bool ok = inflate_exactly(in, columns, size, err);
    if (ok)
        undo_deltas(columns, rows, size);
    free(columns);
    return ok;
}

static bool same_entry(const struct keyframe *a, const struct keyframe *b)
{
    return a->frame == b->frame && a->pts == b->pts && a->position == b->position;
}

static bool take_page(struct cursor rows, const struct index_record *record, struct keyframe *out,
                      int64_t count, struct error *err)
{
    if (rows.left != (size_t)count * INDEX_ENTRY_SIZE)
        return error_set(err, EDAMAGED, "%zu bytes do not hold %" PRId64 " entries", rows.left,
                         count);
    uint32_t crc = index_crc(rows);
    if (crc != record->crc)
        return error_set(err, EDAMAGED, "checksum %08x, expected %08x", crc, record->crc);
    take_rows(rows, out, count);
    if (!same_entry(&out[0], &record->first) || !same_entry(&out[count - 1], &record->last))
        return error_set(err, EDAMAGED, "its first or last entry differs from the directory's");
    return index_check_entries(out, out + 1, count - 1, INT64_MAX, err);
}

bool index_decode_page(struct cursor in, enum index_codec codec, const struct index_record *record,
                       struct keyframe *out, int64_t count, struct error *err)
{
    assert(count >= 1 && count <= KEYFRAMES_PER_PAGE);
    if (codec == INDEX_CODEC_NONE)
        return take_page(in, record, out, count, err);
    size_t size = (size_t)count * INDEX_ENTRY_SIZE;
    if (!decode_deltas(in, (uint8_t *)out, size, err))
        return false;
    return take_page(cursor_of(out, size), record, out, count, err);
}
