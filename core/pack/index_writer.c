#include "core/pack/index_writer.h"

#include "core/pack/index_format.h"

#include <inttypes.h>
#include <zlib.h>

enum { V1_LEVEL = Z_DEFAULT_COMPRESSION, V2_LEVEL = 1 };

struct index_writer {
    enum index_format format;
    int64_t video_length;
    struct buffer *out;
    size_t start, directory_at; /* in `out` */
    struct keyframe previous;
    struct buffer rows, scratch;
    z_stream stream;
};

/* One stream serves every page: setting one up takes as long as compressing a regular page. */
static int start_stream(struct index_writer *writer)
{
    if (writer->stream.state)
        return deflateReset(&writer->stream);
    return deflateInit(&writer->stream, writer->format == INDEX_V1 ? V1_LEVEL : V2_LEVEL);
}

static bool put_deflated(struct index_writer *writer, const struct buffer *plain, struct error *err)
{
    struct buffer *out = writer->out;
    uLong room = compressBound(plain->size);
    uint8_t *to = buffer_extend(out, room);
    if (!to || plain->failed)
        return error_memory(err);
    if (start_stream(writer) != Z_OK)
        return error_memory(err);
    z_stream *stream = &writer->stream;
    stream->next_in = plain->data;
    stream->avail_in = (uInt)plain->size;
    stream->next_out = to;
    stream->avail_out = (uInt)room;
    if (deflate(stream, Z_FINISH) != Z_STREAM_END)
        return error_memory(err);
    out->size -= stream->avail_out;
    out->data[out->size] = 0;
    return true;
}

static void put_delta_columns(struct buffer *out, const struct keyframe_span *span)
{
    size_t column = (size_t)span->count * 8;
    uint8_t *to = buffer_extend(out, 3 * column);
    if (!to)
        return;
    struct keyframe previous = {0};
    for (int64_t i = 0; i < span->count; i++) {
        struct keyframe entry = span->entries[i];
        store_le(to, (uint64_t)entry.frame - (uint64_t)previous.frame, 8);
        store_le(to + column, (uint64_t)entry.pts - (uint64_t)previous.pts, 8);
        store_le(to + 2 * column, (uint64_t)entry.position - (uint64_t)previous.position, 8);
        previous = entry;
        to += 8;
    }
}

/* Fills in the directory's record of the page that runs from `page_at` to the end. */
static bool record_page(struct index_writer *writer, const struct keyframe_span *span,
                        size_t page_at, struct error *err)
{
    struct buffer *record = &writer->scratch;
    buffer_clear(record);
    buffer_put_le(record, page_at - writer->start, 8);
    buffer_put_le(record, writer->out->size - page_at, 4);
    buffer_put_le(record, index_crc(buffer_cursor(&writer->rows)), 4);
    index_put_entries(record, &span->entries[0], 1);
    index_put_entries(record, &span->entries[span->count - 1], 1);
    buffer_put_le(record, index_crc(buffer_cursor(record)), 4);
    if (!buffer_check(record, err))
        return false;
    if (!buffer_check(writer->out, err))
        return false;
    size_t at = writer->directory_at + (size_t)span->gop / KEYFRAMES_PER_PAGE * INDEX_RECORD_SIZE;
    memcpy(writer->out->data + at, record->data, INDEX_RECORD_SIZE);
    return true;
}

static bool put_page(struct index_writer *writer, const struct keyframe_span *span,
                     struct error *err)
{
    size_t page_at = writer->out->size;
    if (writer->format == INDEX_V2_RAW) {
        buffer_put(writer->out, writer->rows.data, writer->rows.size);
    } else {
        buffer_clear(&writer->scratch);
        put_delta_columns(&writer->scratch, span);
        if (!put_deflated(writer, &writer->scratch, err))
            return false;
    }
    bool ok = record_page(writer, span, page_at, err);
    buffer_clear(&writer->rows);
    return ok;
}

static bool put_span(struct request *req, void *context, const struct keyframe_span *span)
{
    struct index_writer *writer = context;
    if (!index_check_entries(span->gop ? &writer->previous : NULL, span->entries, span->count,
                             writer->video_length, &req->error))
        return false;
    writer->previous = span->entries[span->count - 1];
    index_put_entries(&writer->rows, span->entries, span->count);
    if (!buffer_check(&writer->rows, &req->error))
        return false;
    /* Version 1 has all rows in one stream, which is written last. */
    if (writer->format == INDEX_V1)
        return true;
    return put_page(writer, span, &req->error);
}

static void put_header(struct index_writer *writer, const struct keyframes *keyframes)
{
    struct buffer *out = writer->out;
    bool paged = writer->format != INDEX_V1;
    buffer_put_le(out, paged ? 2 : 1, 1);
    buffer_put_le(out, INDEX_MAGIC, 8);
    buffer_put_le(out, keyframes->metadata_count, 4);
    buffer_put_le(out, (uint64_t)keyframes->count, paged ? 8 : 4);
    if (paged)
        buffer_put_le(
            out, writer->format == INDEX_V2_RAW ? INDEX_CODEC_NONE : INDEX_CODEC_DELTA_ZLIB, 1);
    for (size_t i = 0; i < keyframes->metadata_count; i++) {
        buffer_put_le(out, (uint64_t)keyframes->metadata[i].start, 8);
        buffer_put_le(out, (uint64_t)range_length(keyframes->metadata[i]), 8);
    }
    writer->directory_at = out->size;
    if (paged)
        buffer_put_zeros(out, (size_t)divide_up(keyframes->count, KEYFRAMES_PER_PAGE) *
                                  INDEX_RECORD_SIZE);
}

static bool check_limits(const struct keyframes *keyframes, enum index_format format,
                         struct error *err)
{
    if (format == INDEX_V1 && keyframes->count > INDEX_V1_MOST_ENTRIES)
        return error_set(err, EREFUSED,
                         "it has %" PRId64 " keyframes, but a v1 index holds at most %d; "
                         "use --index v2, or --index none for Paimon 2.1.0",
                         keyframes->count, INDEX_V1_MOST_ENTRIES);
    if (keyframes->metadata_count > INDEX_MOST_RANGES)
        return error_set(err, EREFUSED, "it has %zu metadata ranges, but an index holds at most %d",
                         keyframes->metadata_count, INDEX_MOST_RANGES);
    return true;
}

bool index_write(struct request *req, const struct keyframes *keyframes, int64_t video_length,
                 enum index_format format, struct buffer *out)
{
    if (format == INDEX_NONE)
        return true;
    if (!check_limits(keyframes, format, &req->error))
        return false;
    if (!index_check_ranges(keyframes->metadata, keyframes->metadata_count, video_length,
                            &req->error))
        return false;
    struct index_writer writer = {
        .format = format, .video_length = video_length, .out = out, .start = out->size};
    put_header(&writer, keyframes);
    bool ok = keyframes_visit(req, keyframes, put_span, &writer);
    if (ok && format == INDEX_V1)
        ok = put_deflated(&writer, &writer.rows, &req->error);
    deflateEnd(&writer.stream);
    buffer_free(&writer.rows);
    buffer_free(&writer.scratch);
    return ok;
}
