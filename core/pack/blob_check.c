#include "core/pack/blob_check.h"

#include "core/pack/blob_format.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>

enum { CHUNK_SIZE = 1 << 20 };

/* Goes through a stretch of entries, a chunk at a time. */
struct blob_scan {
    struct source *source;
    struct blob_plan plan;
    const struct blob_tap *tap; /* optional */
    struct piece wanted;        /* optional */
    int64_t loaded;             /* where `unread` ends */
    struct cursor unread;
    uint8_t *chunk;
};

static void copy_wanted(const struct blob_scan *scan, struct range chunk)
{
    struct range wanted = scan->wanted.range;
    struct range both = range_overlap(chunk, wanted);
    if (scan->wanted.out && both.start < both.end)
        memcpy((uint8_t *)scan->wanted.out + (both.start - wanted.start),
               scan->chunk + (both.start - chunk.start), (size_t)range_length(both));
}

static bool load_chunk(struct request *req, struct blob_scan *scan)
{
    struct range range = {scan->loaded, min64(scan->loaded + CHUNK_SIZE, scan->plan.unit.end)};
    assert(range.start < range.end);
    size_t size = (size_t)range_length(range);
    /* No chunk is larger than the first. */
    if (!scan->chunk)
        scan->chunk = malloc(size);
    if (!scan->chunk)
        return error_memory(&req->error);
    if (!request_check(req))
        return false;
    if (!blob_read(req, scan->source, &scan->plan, (struct piece){range, scan->chunk}))
        return false;
    scan->loaded = range.end;
    scan->unread = cursor_of(scan->chunk, size);
    copy_wanted(scan, range);
    if (!scan->tap)
        return true;
    return scan->tap->take(req, scan->tap->context, scan->unread);
}

/* Passes `size` bytes, and optionally copies them and adds them to a checksum. */
static bool pass(struct request *req, struct blob_scan *scan, int64_t size, uint8_t *copy,
                 uint32_t *crc)
{
    for (int64_t done = 0; done < size;) {
        if (!scan->unread.left) {
            if (!load_chunk(req, scan))
                return false;
        }
        size_t step = (size_t)min64(size - done, (int64_t)scan->unread.left);
        struct cursor part = cursor_take(&scan->unread, step);
        if (copy && part.data)
            memcpy(copy + done, part.data, step);
        if (crc)
            *crc = libdeflate_crc32(*crc, part.data, step);
        done += (int64_t)step;
    }
    return true;
}

/* Even after EDAMAGED, the scan stands at the next entry. */
static bool check_entry(struct request *req, struct blob_scan *scan, int64_t size)
{
    assert(size >= BLOB_FRAME_SIZE);
    uint8_t bytes[BLOB_FRAME_SIZE] = {0};
    uint8_t *tail = bytes + BLOB_HEAD_SIZE;
    uint32_t of_data = 0;
    if (!pass(req, scan, BLOB_HEAD_SIZE, bytes, &of_data))
        return false;
    if (!pass(req, scan, size - BLOB_FRAME_SIZE, NULL, &of_data))
        return false;
    if (!pass(req, scan, BLOB_TAIL_SIZE, tail, NULL))
        return false;
    struct cursor frame = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&frame);
    int64_t length = cursor_le64(&frame);
    uint32_t stored = cursor_le32(&frame);
    uint32_t crc = libdeflate_crc32(of_data, tail, sizeof length);
    if (magic != BLOB_ENTRY_MAGIC)
        return error_set(&req->error, EDAMAGED, "the entry has the magic %08x, expected %08x",
                         magic, BLOB_ENTRY_MAGIC);
    if (length != size)
        return error_set(&req->error, EDAMAGED,
                         "the entry has the length %" PRId64 ", but the index says %" PRId64,
                         length, size);
    /* Older Python writers left the length out. */
    if (stored != crc && stored != of_data)
        return error_set(&req->error, EDAMAGED, "the entry has checksum %08x, expected %08x", crc,
                         stored);
    return true;
}

static struct blob_scan scan_of(const struct blob *blob, struct range rows,
                                const struct blob_tap *tap)
{
    assert(rows.start >= 0 && rows.start <= rows.end && rows.end <= blob->row_count);
    struct range bytes = {blob->entries.offsets[rows.start], blob->entries.offsets[rows.end]};
    return (struct blob_scan){.source = blob->source,
                              .plan = {.unit = bytes, .next = -1, .limit = bytes.end},
                              .tap = tap,
                              .loaded = bytes.start};
}

static bool check_row(struct request *req, struct blob_scan *scan, const struct blob *blob,
                      int64_t row)
{
    if (blob_kind_of(blob, row) != BLOB_VALUE)
        return true;
    if (check_entry(req, scan, range_length(blob_span(&blob->entries, row))))
        return true;
    if (req->error.code == EDAMAGED)
        error_prefix(&req->error, "row %" PRId64, row);
    return false;
}

bool blob_check_rows(struct request *req, const struct blob *blob, struct range rows,
                     const struct blob_tap *tap)
{
    struct blob_scan scan = scan_of(blob, rows, tap);
    bool ok = true;
    for (int64_t row = rows.start; ok && row < rows.end; row++)
        ok = check_row(req, &scan, blob, row);
    free(scan.chunk);
    return ok;
}

static bool verify_row(struct request *req, struct blob_scan *scan, const struct blob *blob,
                       int64_t row, enum blob_shape shape)
{
    if (!check_row(req, scan, blob, row))
        return false;
    if (shape == BLOB_SCALAR || blob_kind_of(blob, row) != BLOB_VALUE)
        return true;
    struct blob_list *list = blob_list_open(req, blob, row, shape);
    if (!list)
        return false;
    cache_forget(list);
    cache_release(list);
    return true;
}

bool blob_verify(struct request *req, const struct blob *blob, enum blob_shape shape,
                 const struct blob_tap *tap)
{
    if (shape == BLOB_UNKNOWN) {
        if (!blob_find_shape(req, blob, &shape))
            return false;
    }
    struct blob_scan scan = scan_of(blob, (struct range){0, blob->row_count}, tap);
    /* A later fault must not overwrite the first. */
    struct request row_req = request_child(req);
    int64_t faults = 0;
    bool readable = true;
    for (int64_t row = 0; readable && row < blob->row_count; row++) {
        if (verify_row(&row_req, &scan, blob, row, shape))
            continue;
        readable = error_is_permanent(&row_req.error);
        if (faults == 0 || !readable)
            req->error = row_req.error;
        faults++;
    }
    free(scan.chunk);
    if (readable && faults > 1)
        error_prefix(&req->error, "%" PRId64 " rows are damaged, first", faults);
    return faults == 0;
}

bool blob_read_entry(struct request *req, struct source *source, const struct blob_plan *plan,
                     struct piece wanted)
{
    assert(plan->unit.start <= wanted.range.start && wanted.range.end <= plan->unit.end);
    struct blob_scan scan = {
        .source = source, .plan = *plan, .wanted = wanted, .loaded = plan->unit.start};
    bool ok = check_entry(req, &scan, range_length(plan->unit));
    free(scan.chunk);
    return ok;
}
