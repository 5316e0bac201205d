/* A keyframe index of either version, then a byte that says what to repair in it, so that changed
 * entries get past the checksums. */
#include "core/pack/index.h"
#include "core/pack/index_format.h"
#include "tests/fuzz/fuzz.h"

#include <zlib.h>

#define VIDEO_LENGTH GIB(1024)
enum { REPAIR_CHECKSUMS = 1, REPAIR_ENDS = 2 };
enum { ZLIB_HEAD_SIZE = 2, ZLIB_TAIL_SIZE = 4, PAGE_BYTES = KEYFRAMES_PER_PAGE * INDEX_ENTRY_SIZE };
/* In a directory record. */
enum { PAGE_CRC_AT = 12, FIRST_ENTRY_AT = 16 };

/* Returns what the stream holds, which is valid until the next call. */
static struct cursor repair_zlib(uint8_t *stream, size_t size)
{
    static uint8_t content[PAGE_BYTES];
    if (size < ZLIB_HEAD_SIZE + ZLIB_TAIL_SIZE)
        return cursor_of(content, 0);
    z_stream z = {.next_in = stream + ZLIB_HEAD_SIZE,
                  .avail_in = (uInt)size - ZLIB_HEAD_SIZE,
                  .next_out = content,
                  .avail_out = sizeof content};
    REQUIRE(inflateInit2(&z, -MAX_WBITS) == Z_OK);
    inflate(&z, Z_FINISH);
    inflateEnd(&z);
    store_be(stream + size - ZLIB_TAIL_SIZE, adler32_z(1, content, z.total_out), ZLIB_TAIL_SIZE);
    return cursor_of(content, z.total_out);
}

static struct cursor rows_of(struct cursor deltas)
{
    static uint8_t rows[PAGE_BYTES];
    size_t size = deltas.left - deltas.left % INDEX_ENTRY_SIZE;
    for (size_t column = 0; column < INDEX_ENTRY_SIZE; column += 8) {
        uint64_t sum = 0;
        for (size_t at = column; at < size; at += INDEX_ENTRY_SIZE) {
            sum += cursor_le(&deltas, 8);
            store_le(rows + at, sum, 8);
        }
    }
    return cursor_of(rows, size);
}

static void repair_record(uint8_t *index, size_t size, uint8_t *record, bool zlib, bool ends)
{
    struct cursor fields = cursor_of(record, INDEX_RECORD_SIZE);
    uint64_t offset = cursor_le(&fields, 8);
    struct cursor rest = cursor_at(cursor_of(index, size), offset);
    struct cursor rows = cursor_take(&rest, cursor_le32(&fields));
    if (zlib && !rows.failed)
        rows = rows_of(repair_zlib(index + offset, rows.left));
    store_le(record + PAGE_CRC_AT, index_crc(rows), 4);
    if (ends && rows.left >= INDEX_ENTRY_SIZE) {
        memmove(record + FIRST_ENTRY_AT, rows.data, INDEX_ENTRY_SIZE);
        memmove(record + FIRST_ENTRY_AT + INDEX_ENTRY_SIZE,
                rows.data + rows.left - INDEX_ENTRY_SIZE, INDEX_ENTRY_SIZE);
    }
    store_le(record + INDEX_RECORD_CHECKED, index_crc(cursor_of(record, INDEX_RECORD_CHECKED)), 4);
}

static void repair(uint8_t *index, size_t size, bool ends)
{
    struct cursor in = cursor_of(index, size);
    bool paged = cursor_u8(&in) == 2;
    cursor_skip(&in, sizeof INDEX_MAGIC);
    uint64_t ranges = cursor_le32(&in);
    uint64_t count = cursor_le(&in, paged ? 8 : 4);
    bool zlib = true;
    if (paged)
        zlib = cursor_u8(&in) == INDEX_CODEC_DELTA_ZLIB;
    cursor_skip(&in, ranges * INDEX_RANGE_SIZE);
    if (!paged)
        repair_zlib(index + size - in.left, in.left);
    for (uint64_t i = 0; paged && i < count && in.left >= INDEX_RECORD_SIZE;
         i += KEYFRAMES_PER_PAGE) {
        repair_record(index, size, index + size - in.left, zlib, ends);
        cursor_skip(&in, INDEX_RECORD_SIZE);
    }
}

static int64_t gop_of(struct request *req, const struct keyframes *index, int64_t frame)
{
    int64_t gop;
    REQUIRE_OK(keyframes_before(req, index, frame, &gop), &req->error);
    return gop;
}

static void check_lookups(const struct keyframes *index)
{
    struct request req = request_root();
    struct keyframe before = {-1, INT64_MIN, -1};
    struct keyframe entry;
    int64_t step = index->count / 16 + 1;
    for (int64_t gop = (index->count - 1) % step; gop < index->count; gop += step) {
        REQUIRE_OK(keyframes_get(&req, index, gop, &entry), &req.error);
        REQUIRE(entry.frame > before.frame && entry.pts >= before.pts);
        REQUIRE(entry.position > before.position && entry.position < VIDEO_LENGTH);
        REQUIRE(gop_of(&req, index, entry.frame) == gop);
        if (gop > 0)
            REQUIRE(gop_of(&req, index, entry.frame - 1) == gop - 1);
        before = entry;
    }
    REQUIRE(!keyframes_get(&req, index, index->count, &entry));
    REQUIRE(req.error.code == ENOENT);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    struct cursor last = cursor_take_last(&in, 1);
    uint8_t repairs = cursor_u8(&last);
    uint8_t *bytes = fuzz_copy(in);
    if (repairs & REPAIR_CHECKSUMS)
        repair(bytes, in.left, repairs & REPAIR_ENDS);
    struct region region = {fuzz_source(cursor_of(bytes, in.left)), 0, (int64_t)in.left};
    struct request req = request_root();
    struct keyframes *index = index_open(&req, &region, VIDEO_LENGTH);
    bool sound = false;
    if (index)
        sound = keyframes_check(&req, index);
    if (fuzz_accepted(sound, &req.error))
        check_lookups(index);
    struct keyframes *same =
        index_open_bytes(&req, &region, cursor_of(bytes, in.left), VIDEO_LENGTH);
    REQUIRE(!index == !same);
    keyframes_free(same);
    keyframes_free(index);
    fuzz_source_free(region.source);
    free(bytes);
    return 0;
}
