/* The indexes inside an array's or a map's entry. */
#include "core/pack/blob_check.h"
#include "core/pack/blob_format.h"

#include <inttypes.h>
#include <stdlib.h>

enum { EDGE_SIZE = 8192 };

bool blob_peek(struct request *req, const struct blob *blob, int64_t row, struct range range,
               void *out)
{
    struct fetch_plan plan = blob_plan(blob, row);
    struct range entry = plan.unit;
    if (range_length(entry) > BLOB_SMALL_ENTRY) {
        plan = (struct fetch_plan){range, -1, entry.end};
        if (range.end <= entry.start + EDGE_SIZE)
            plan.unit = (struct range){entry.start, entry.start + EDGE_SIZE};
        else if (range.start >= entry.end - EDGE_SIZE)
            plan.unit = (struct range){entry.end - EDGE_SIZE, entry.end};
    }
    return fetch_range(req, blob->source, &plan, range, out);
}

struct loading {
    const struct blob *blob;
    int64_t row;
    bool is_map;
    struct range left; /* of the entry's data, what is not yet accounted for */
    struct blob_list *list;
};

static bool take_bytes(struct request *req, struct loading *job, bool from_end, int64_t size,
                       void *out)
{
    struct range *left = &job->left;
    if (size > range_length(*left))
        return error_set(&req->error, EDAMAGED, "it is too short for its index");
    int64_t start = from_end ? left->end - size : left->start;
    if (from_end)
        left->end -= size;
    else
        left->start += size;
    return blob_peek(req, job->blob, job->row, (struct range){start, start + size}, out);
}

static bool read_head(struct request *req, struct loading *job)
{
    uint8_t bytes[BLOB_LIST_HEAD_SIZE];
    if (!take_bytes(req, job, false, sizeof bytes, bytes))
        return false;
    struct cursor head = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&head), expected = job->is_map ? BLOB_MAP_MAGIC : BLOB_ARRAY_MAGIC;
    int version = cursor_u8(&head);
    job->list->count = cursor_le32(&head);
    if (magic != expected)
        return error_set(&req->error, EDAMAGED, "it has the magic %08x, expected %08x", magic,
                         expected);
    return version == BLOB_VERSION ||
           error_set(&req->error, EREFUSED, "it has version %d; only version 1 is known", version);
}

static bool read_spans(struct loading *job, const char *noun, struct cursor array,
                       struct blob_spans *out, struct error *err)
{
    struct blob_lengths lengths = {noun, array, job->list->count, 0, BLOB_NULL};
    return blob_spans_read(job->blob->source, &lengths, job->left, out, &job->list->cached.cost,
                           err);
}

static bool read_keys(struct request *req, struct loading *job, struct cursor array)
{
    struct blob_list *list = job->list;
    if (!read_spans(job, "key", array, &list->keys, &req->error))
        return false;
    int64_t size = list->keys.offsets[list->count] - job->left.start;
    list->cached.cost += (size_t)size;
    return io_check_memory(job->blob->source->io, "the index", (int64_t)list->cached.cost,
                           &req->error) &&
           (list->key_bytes = allocate((size_t)size, 1, &req->error)) &&
           take_bytes(req, job, false, size, list->key_bytes);
}

static bool read_values(struct loading *job, struct cursor array, struct error *err)
{
    if (!read_spans(job, "element", array, &job->list->values, err))
        return false;
    int64_t unused = job->left.end - job->list->values.offsets[job->list->count];
    return !unused || error_set(err, EDAMAGED, "%" PRId64 " bytes belong to no element", unused);
}

static bool read_list(struct request *req, struct loading *job)
{
    uint8_t bytes[8] = {0};
    struct cursor sizes = cursor_of(bytes, job->is_map ? 8 : 4);
    if (!read_head(req, job) || !take_bytes(req, job, true, (int64_t)sizes.left, bytes))
        return false;
    int64_t of_keys = job->is_map ? cursor_le32(&sizes) : 0, size = of_keys + cursor_le32(&sizes);
    if (size > range_length(job->left))
        return error_set(&req->error, EDAMAGED, "its index claims %" PRId64 " bytes of %" PRId64,
                         size, range_length(job->left));
    uint8_t *index = io_check_memory(job->blob->source->io, "the index", size, &req->error)
                         ? allocate((size_t)size, 1, &req->error)
                         : NULL;
    struct cursor arrays = cursor_of(index, (size_t)size);
    bool ok = index && take_bytes(req, job, true, size, index) &&
              (!job->is_map || read_keys(req, job, cursor_take(&arrays, (uint64_t)of_keys))) &&
              read_values(job, arrays, &req->error);
    free(index);
    return ok;
}

static void destroy_list(void *value)
{
    struct blob_list *list = value;
    blob_spans_free(&list->values);
    blob_spans_free(&list->keys);
    free(list->key_bytes);
    free(list);
}

static void *load_list(struct request *req, void *context)
{
    struct loading *job = context;
    job->list = allocate(1, sizeof *job->list, &req->error);
    if (!job->list)
        return NULL;
    job->list->cached.cost = sizeof *job->list;
    if (read_list(req, job))
        return job->list;
    error_prefix(&req->error, "the %s of row %" PRId64, job->is_map ? "map" : "array", job->row);
    destroy_list(job->list);
    return NULL;
}

struct blob_list *blob_list_open(struct request *req, const struct blob *blob, int64_t row,
                                 enum blob_shape shape)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_list, destroy_list};
    struct region data = blob_value(blob, row);
    struct loading job = {blob, row, shape == BLOB_MAP, {data.offset, data.offset + data.length}};
    struct cache_key key = {&kind, blob->source->id, {row, shape}};
    return cache_get(req, blob->source->io->cache, &key, &job);
}

struct cursor blob_list_key(const struct blob_list *list, int64_t element)
{
    struct range key = blob_span(&list->keys, element);
    return cursor_of(list->key_bytes + (key.start - list->keys.offsets[0]),
                     (size_t)range_length(key));
}
