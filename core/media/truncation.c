#include "core/media/truncation.h"

#include "core/io/read.h"

#include <inttypes.h>

enum { HEAD_SIZE = 256, EBML_HEADER = 0x1a45dfa3, EBML_SEGMENT = 0x18538067 };

/* The first byte's leading zeros count the bytes that follow. All ones is unknown: then 0. */
static uint64_t take_ebml_size(struct cursor *in)
{
    unsigned first = (unsigned)cursor_peek_be(*in, 0, 1);
    unsigned width = 1;
    while (width < 8 && !(first & 0x100U >> width))
        width++;
    uint64_t mask = (UINT64_C(1) << 7 * width) - 1;
    uint64_t size = cursor_be(in, width) & mask;
    return size == mask ? 0 : size;
}

/* 0 if it states none. */
static int64_t stated_length(struct cursor head)
{
    struct cursor in = head;
    uint64_t size = 0;
    if (cursor_starts_with(head, "RIFF", 4) && cursor_starts_with(cursor_at(head, 8), "AVI ", 4)) {
        cursor_skip(&in, 4);
        size = cursor_le32(&in);
        size = size == UINT32_MAX ? 0 : size;
    } else if (cursor_be32(&in) == EBML_HEADER) {
        cursor_skip(&in, take_ebml_size(&in));
        if (cursor_be32(&in) == EBML_SEGMENT)
            size = take_ebml_size(&in);
    }
    return size && !in.failed ? (int64_t)(head.left - in.left + size) : 0;
}

bool truncation_check(struct request *req, const struct region *video)
{
    if (video->length == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    uint8_t bytes[HEAD_SIZE];
    struct range head = {0, min64(video->length, HEAD_SIZE)};
    if (!region_read_range(req, video, &hint_metadata, head, bytes))
        return false;
    int64_t stated = stated_length(cursor_of(bytes, (size_t)head.end));
    if (stated > video->length)
        return error_set(&req->error, EDAMAGED,
                         "truncated: it has %" PRId64 " bytes, but says %" PRId64, video->length,
                         stated);
    return true;
}

bool truncation_check_frames(AVStream *video, int64_t length, struct error *err)
{
    for (int i = 0; i < avformat_index_get_entries_count(video); i++) {
        const AVIndexEntry *entry = avformat_index_get_entry(video, i);
        if (entry->pos > length - entry->size)
            return error_set(err, EDAMAGED,
                             "truncated: it has %" PRId64 " bytes, but a frame of %d starts at "
                             "%" PRId64,
                             length, (int)entry->size, entry->pos);
    }
    return true;
}
