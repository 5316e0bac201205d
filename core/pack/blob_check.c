#include "core/pack/blob_check.h"

#include "core/pack/blob_format.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>

enum { CHUNK_SIZE = 1 << 20, MOST_EMPTY_ROWS = 256 };

/* Goes through a stretch of entries, a chunk at a time. */
struct scan {
    struct source *source;
    struct fetch_plan plan;
    const struct blob_tap *tap;
    struct piece wanted; /* optional */
    int64_t loaded;      /* where `unread` ends */
    struct cursor unread;
    uint8_t *chunk;
};

static bool load_chunk(struct request *req, struct scan *scan)
{
    struct range range = {scan->loaded, min64(scan->loaded + CHUNK_SIZE, scan->plan.unit.end)};
    size_t size = (size_t)range_length(range);
    if (!scan->chunk && !(scan->chunk = malloc(size)))
        return error_memory(&req->error);
    if (!request_check(req) || !fetch_range(req, scan->source, &scan->plan, range, scan->chunk))
        return false;
    scan->loaded = range.end;
    scan->unread = cursor_of(scan->chunk, size);
    struct range wanted = scan->wanted.range;
    struct range both = range_overlap(range, wanted);
    if (scan->wanted.out && both.start < both.end)
        memcpy((uint8_t *)scan->wanted.out + (both.start - wanted.start),
               scan->chunk + (both.start - range.start), (size_t)range_length(both));
    return !scan->tap || scan->tap->take(req, scan->tap->context, scan->unread);
}

/* Passes `size` bytes, and optionally copies them and adds them to a checksum. */
static bool pass(struct request *req, struct scan *scan, int64_t size, uint8_t *copy, uint32_t *crc)
{
    for (int64_t done = 0; done < size;) {
        if (!scan->unread.left && !load_chunk(req, scan))
            return false;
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
static bool check_entry(struct request *req, struct scan *scan, int64_t size)
{
    uint8_t bytes[BLOB_FRAME_SIZE] = {0}, *tail = bytes + BLOB_HEAD_SIZE;
    uint32_t of_data = 0;
    if (!pass(req, scan, BLOB_HEAD_SIZE, bytes, &of_data) ||
        !pass(req, scan, size - BLOB_FRAME_SIZE, NULL, &of_data) ||
        !pass(req, scan, BLOB_TAIL_SIZE, tail, NULL))
        return false;
    struct cursor frame = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&frame);
    int64_t length = cursor_le64(&frame);
    uint32_t stored = cursor_le32(&frame), crc = libdeflate_crc32(of_data, tail, sizeof length);
    if (magic != BLOB_ENTRY_MAGIC)
        return error_set(&req->error, EDAMAGED, "the entry has the magic %08x, expected %08x",
                         magic, BLOB_ENTRY_MAGIC);
    if (length != size)
        return error_set(&req->error, EDAMAGED,
                         "the entry has the length %" PRId64 ", but the index says %" PRId64,
                         length, size);
    /* Older Python writers left the length out. */
    return stored == crc || stored == of_data ||
           error_set(&req->error, EDAMAGED, "the entry has checksum %08x, expected %08x", crc,
                     stored);
}

static struct scan scan_of(const struct blob *blob, struct range rows, const struct blob_tap *tap)
{
    struct range bytes = {blob->entries.offsets[rows.start], blob->entries.offsets[rows.end]};
    return (struct scan){blob->source, {bytes, -1, bytes.end}, tap, .loaded = bytes.start};
}

static bool check_row(struct request *req, struct scan *scan, const struct blob *blob, int64_t row)
{
    return blob_kind_of(blob, row) != BLOB_VALUE ||
           check_entry(req, scan, range_length(blob_span(&blob->entries, row))) ||
           (req->error.code == EDAMAGED && error_wrap(&req->error, "row %" PRId64, row));
}

bool blob_check_rows(struct request *req, const struct blob *blob, struct range rows,
                     const struct blob_tap *tap)
{
    struct scan scan = scan_of(blob, rows, tap);
    bool ok = true;
    for (int64_t row = rows.start; ok && row < rows.end; row++)
        ok = check_row(req, &scan, blob, row);
    free(scan.chunk);
    return ok;
}

static bool check_list(struct request *req, const struct blob *blob, int64_t row,
                       enum blob_shape shape)
{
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
    if (shape == BLOB_UNKNOWN && !blob_find_shape(req, blob, &shape))
        return false;
    struct scan scan = scan_of(blob, (struct range){0, blob->row_count}, tap);
    struct request row_req = request_child(req);
    int64_t faults = 0;
    bool readable = true;
    for (int64_t row = 0; readable && row < blob->row_count; row++) {
        if (check_row(&row_req, &scan, blob, row) && check_list(&row_req, blob, row, shape))
            continue;
        readable = error_is_permanent(&row_req.error);
        if (!faults++ || !readable)
            req->error = row_req.error;
    }
    free(scan.chunk);
    if (readable && faults > 1)
        error_prefix(&req->error, "%" PRId64 " rows are damaged, first", faults);
    return faults == 0;
}

struct fetch_plan blob_plan(const struct blob *blob, int64_t row)
{
    /* Nobody reads an empty file, so the next read starts behind empty values. */
    int64_t next = row + 1, last = min64(next + MOST_EMPTY_ROWS, blob->row_count);
    while (next < last && range_length(blob_span(&blob->entries, next)) <= BLOB_FRAME_SIZE)
        next++;
    return (struct fetch_plan){blob_span(&blob->entries, row), blob->entries.offsets[next],
                               blob->entries.offsets[blob->row_count]};
}

bool blob_read_checked(struct request *req, struct source *source, const struct fetch_plan *plan,
                       struct piece wanted)
{
    struct scan scan = {source, *plan, .wanted = wanted, .loaded = plan->unit.start};
    bool ok = check_entry(req, &scan, range_length(plan->unit));
    free(scan.chunk);
    return ok;
}
