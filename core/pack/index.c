#include "core/pack/index.h"

#include "core/pack/index_paged.h"
#include "core/pack/pack.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    LEAST_HEAD = 20480,     /* holds the directory of a million keyframes */
    HEAD_SHARE = 128,       /* a directory is seldom more than this share of a larger index */
    LARGEST_HEAD = 1 << 24, /* what is read before the pages: all of version 1 */
};

static bool take_counts(struct cursor *in, struct index_header *header, struct error *err)
{
    header->version = cursor_u8(in);
    int64_t magic = cursor_le64(in);
    if (magic != INDEX_MAGIC)
        return error_set(err, EDAMAGED, "%s", in->failed ? "truncated" : "wrong magic number");
    if (header->version != 1 && header->version != 2)
        return error_set(err, EREFUSED, "unknown version %d", header->version);
    header->range_count = cursor_le32(in);
    int codec = INDEX_CODEC_NONE;
    if (header->version == 1) {
        header->count = cursor_le32(in);
    } else {
        header->count = cursor_le64(in);
        codec = cursor_u8(in);
    }
    if (in->failed)
        return error_set(err, EDAMAGED, "truncated");
    if (codec != INDEX_CODEC_NONE && codec != INDEX_CODEC_DELTA_ZLIB)
        return error_set(err, EREFUSED, "unknown codec %d", codec);
    header->codec = (enum index_codec)codec;
    return true;
}

/* The bytes from the start that opening takes. */
static int64_t head_size(const struct index_header *header)
{
    return header->version == 1 ? header->region.length : header->entries_at;
}

static bool read_header(struct cursor bytes, struct index_header *header, struct error *err)
{
    struct cursor in = bytes;
    if (!take_counts(&in, header, err))
        return false;
    if (header->range_count > INDEX_MOST_RANGES)
        return error_set(err, EDAMAGED, "it claims %" PRId64 " metadata ranges",
                         header->range_count);
    int64_t most = header->version == 1 ? INDEX_V1_MOST_ENTRIES : INT64_MAX - KEYFRAMES_PER_PAGE;
    if (header->count < 1 || header->count > most)
        return error_set(err, EDAMAGED, "it claims %" PRId64 " keyframes", header->count);

    header->ranges_at = (int64_t)(bytes.left - in.left);
    header->ranges_end = header->ranges_at + header->range_count * INDEX_RANGE_SIZE;
    header->entries_at = header->ranges_end;
    if (header->version == 2)
        header->entries_at += divide_up(header->count, KEYFRAMES_PER_PAGE) * INDEX_RECORD_SIZE;
    if (header->entries_at >= header->region.length || head_size(header) > LARGEST_HEAD)
        return error_set(err, EDAMAGED,
                         "%" PRId64 " ranges and %" PRId64 " keyframes do not match its %" PRId64
                         " bytes",
                         header->range_count, header->count, header->region.length);
    return true;
}

static struct range *read_ranges(const struct index_header *header, struct cursor bytes,
                                 struct error *err)
{
    size_t count = (size_t)header->range_count;
    struct range *ranges = allocate(count, sizeof *ranges, err);
    if (!ranges)
        return NULL;
    struct cursor in = cursor_at(bytes, (uint64_t)header->ranges_at);
    for (size_t i = 0; i < count; i++) {
        ranges[i].start = cursor_le64(&in);
        /* A sum that wraps around is out of order. */
        ranges[i].end = (int64_t)((uint64_t)ranges[i].start + cursor_le(&in, 8));
    }
    if (index_check_ranges(ranges, count, header->video_length, err))
        return ranges;
    free(ranges);
    return NULL;
}

static struct keyframe *decode_v1(const struct index_header *header, struct cursor bytes,
                                  struct error *err)
{
    struct keyframe *entries = allocate((size_t)header->count, sizeof *entries, err);
    if (!entries)
        return NULL;
    struct cursor stream = cursor_at(bytes, (uint64_t)header->entries_at);
    if (!index_decode_rows(stream, entries, header->count, err))
        goto fail;
    if (!index_check_entries(NULL, entries, header->count, header->video_length, err))
        goto fail;
    return entries;
fail:
    free(entries);
    return NULL;
}

/* Takes over `ranges`, even if it fails. */
static struct keyframes *open_v1(const struct index_header *header, struct cursor bytes,
                                 struct range *ranges, struct error *err)
{
    struct keyframe *entries = decode_v1(header, bytes, err);
    if (!entries) {
        free(ranges);
        return NULL;
    }
    struct keyframes *index =
        keyframes_of_array(entries, header->count, ranges, (size_t)header->range_count, err);
    if (!index)
        return NULL;
    index->version = 1;
    index->compression = "zlib";
    return index;
}

static struct keyframes *open_head(struct request *req, const struct index_header *header,
                                   struct cursor bytes)
{
    assert((int64_t)bytes.left >= head_size(header));
    struct range *ranges = read_ranges(header, bytes, &req->error);
    if (!ranges)
        return NULL;
    if (header->version == 1)
        return open_v1(header, bytes, ranges, &req->error);
    struct keyframes *index = index_paged_new(header, bytes, ranges, &req->error);
    if (!index || header->region.length > INDEX_SMALL)
        return index;
    if (!keyframes_check(req, index)) {
        keyframes_free(index);
        return NULL;
    }
    return index;
}

struct keyframes *index_open_bytes(struct request *req, const struct region *index,
                                   struct cursor bytes, int64_t video_length)
{
    assert((int64_t)bytes.left == index->length);
    struct index_header header = {.region = *index, .video_length = video_length};
    struct keyframes *keyframes = NULL;
    if (read_header(bytes, &header, &req->error))
        keyframes = open_head(req, &header, bytes);
    if (!keyframes)
        error_prefix(&req->error, "keyframe index");
    return keyframes;
}

static bool read_up_to(struct request *req, const struct region *index, int64_t end,
                       struct buffer *head)
{
    struct range missing = {(int64_t)head->size, end};
    if (range_length(missing) <= 0)
        return true;
    uint8_t *to = buffer_extend(head, (size_t)range_length(missing));
    if (!buffer_check(head, &req->error))
        return false;
    struct read_hint hint = pack_index_hint(index);
    return region_read_range(req, index, &hint, missing, to);
}

/* Guesses how long the head is, so that one read usually brings all of it. */
static bool read_head(struct request *req, struct index_header *header, struct buffer *head)
{
    const struct region *index = &header->region;
    int64_t guess = index->length;
    if (index->length > INDEX_SMALL)
        guess = clamp64(index->length / HEAD_SHARE, LEAST_HEAD, LARGEST_HEAD);
    if (!read_up_to(req, index, guess, head))
        return false;
    if (!read_header(buffer_cursor(head), header, &req->error))
        return false;
    return read_up_to(req, index, head_size(header), head);
}

struct keyframes *index_open(struct request *req, const struct region *index, int64_t video_length)
{
    struct index_header header = {.region = *index, .video_length = video_length};
    struct buffer head = {0};
    struct keyframes *keyframes = NULL;
    if (read_head(req, &header, &head))
        keyframes = open_head(req, &header, buffer_cursor(&head));
    buffer_free(&head);
    if (!keyframes)
        error_prefix(&req->error, "keyframe index");
    return keyframes;
}
