#include "core/pack/blob.h"

#include "core/pack/blob_format.h"
#include "core/pack/varints.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

enum {
    ENTRY_EDGE_SIZE = 8192, /* what blob_peek fetches at either end of a large entry */
    MOST_EMPTY_ROWS = 256,  /* that readahead looks past */
};

/* A stored length of -1 is BLOB_NULL, and -2 BLOB_PLACEHOLDER. */
struct blob_lengths {
    const char *noun; /* what one of them measures */
    struct cursor array;
    int64_t count, least;
    enum blob_kind last_kind; /* that is allowed */
};

enum blob_key blob_key_of(const char *type)
{
    static const struct {
        const char *name;
        enum blob_key key;
    } types[] = {
        {"TINYINT", BLOB_KEY_INTEGER}, {"SMALLINT", BLOB_KEY_INTEGER}, {"INT", BLOB_KEY_INTEGER},
        {"INTEGER", BLOB_KEY_INTEGER}, {"BIGINT", BLOB_KEY_INTEGER},   {"TIME", BLOB_KEY_INTEGER},
        {"BOOLEAN", BLOB_KEY_BOOLEAN}, {"DATE", BLOB_KEY_DATE},
    };
    size_t length = strcspn(type, " (");
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strlen(types[i].name) == length && strncasecmp(type, types[i].name, length) == 0)
            return types[i].key;
    return BLOB_KEY_BYTES;
}

static bool allocate_spans(struct blob_spans *spans, size_t count, struct error *err)
{
    spans->offsets = allocate(count + 1, sizeof *spans->offsets, err);
    if (!spans->offsets)
        return false;
    spans->kinds = allocate(count, sizeof *spans->kinds, err);
    return spans->kinds != NULL;
}

/* Lays the stretches out from the start of `space`, which they need not fill, and adds their
 * memory to `*cost`. Free them even if this fails. */
static bool decode_spans(const struct io *io, const struct blob_lengths *lengths,
                         struct range space, struct blob_spans *out, size_t *cost,
                         struct error *err)
{
    int64_t count = lengths->count;
    int64_t found = varint_count(lengths->array);
    if (found != count)
        return error_set(err, EDAMAGED, "the index has %" PRId64 " %s lengths, not %" PRId64, found,
                         lengths->noun, count);
    *cost += ((size_t)count + 1) * (sizeof *out->offsets + sizeof *out->kinds);
    if (!io_check_memory(io, "the index", (int64_t)*cost, err))
        return false;
    if (!allocate_spans(out, (size_t)count, err))
        return false;

    struct varint_reader reader = {lengths->array, 0};
    out->offsets[0] = space.start;
    for (int64_t i = 0; i < count; i++) {
        int64_t length = varint_next(&reader);
        int64_t left = space.end - out->offsets[i];
        if (reader.in.failed)
            break;
        if (length < 0 && length >= -(int64_t)lengths->last_kind)
            out->kinds[i] = (uint8_t)-length;
        else if (length < lengths->least || length > left)
            return error_set(err, EDAMAGED,
                             "the index gives %s %" PRId64 " a length of %" PRId64
                             " bytes, where %" PRId64 " are left",
                             lengths->noun, i, length, left);
        out->offsets[i + 1] = out->offsets[i] + max64(length, 0);
    }
    if (!varint_done(&reader))
        return error_set(err, EDAMAGED, "the index holds a malformed number");
    return true;
}

static void free_spans(struct blob_spans *spans)
{
    free(spans->offsets);
    free(spans->kinds);
}

static bool read_metadata(struct request *req, const struct source *source, struct range range,
                          void *out)
{
    return region_read_range(req, region_of(source), &hint_metadata, range, out);
}

static bool find_index(struct request *req, const struct source *source, struct range *index)
{
    int64_t size = source->version.size;
    if (size == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    int64_t end = size - BLOB_FOOTER_SIZE;
    uint8_t bytes[BLOB_FOOTER_SIZE] = {0};
    if (end >= 0) {
        if (!read_metadata(req, source, (struct range){end, size}, bytes))
            return false;
    }
    struct cursor footer = cursor_of(bytes, sizeof bytes);
    *index = (struct range){end - cursor_le32(&footer), end};
    int version = cursor_u8(&footer);
    if (index->start < 0)
        return error_set(&req->error, EDAMAGED,
                         "not a .blob file, or truncated: it has no blob footer");
    if (version != BLOB_VERSION)
        return error_set(
            &req->error, EDAMAGED,
            "not a .blob file, or truncated: it ends in version %d; only version 1 is known",
            version);
    return true;
}

static bool decode_index(struct blob *blob, struct cursor array, int64_t end, struct error *err)
{
    struct blob_lengths lengths = {.noun = "row",
                                   .array = array,
                                   .count = varint_count(array),
                                   .least = BLOB_FRAME_SIZE,
                                   .last_kind = BLOB_PLACEHOLDER};
    if (!decode_spans(blob->source->io, &lengths, (struct range){0, end}, &blob->entries,
                      &blob->cached.cost, err))
        return false;
    blob->row_count = lengths.count;
    for (int64_t row = 0; row < blob->row_count; row++) {
        blob->null_count += blob->entries.kinds[row] == BLOB_NULL;
        blob->placeholder_count += blob->entries.kinds[row] == BLOB_PLACEHOLDER;
    }
    int64_t taken = blob->entries.offsets[blob->row_count];
    if (taken != end)
        return error_set(err, EDAMAGED,
                         "the entries take %" PRId64 " bytes, but the index starts at %" PRId64,
                         taken, end);
    return true;
}

static uint8_t *allocate_index(const struct blob *blob, int64_t size, struct error *err)
{
    if (!io_check_memory(blob->source->io, "the index", size, err))
        return NULL;
    return allocate((size_t)size, 1, err);
}

static bool read_index(struct request *req, struct blob *blob)
{
    struct range index;
    if (!find_index(req, blob->source, &index))
        return false;
    uint8_t *bytes = allocate_index(blob, range_length(index), &req->error);
    if (!bytes)
        return false;
    bool ok = read_metadata(req, blob->source, index, bytes);
    if (ok)
        ok = decode_index(blob, cursor_of(bytes, (size_t)range_length(index)), index.start,
                          &req->error);
    free(bytes);
    return ok;
}

static void destroy_blob(void *value)
{
    struct blob *blob = value;
    source_release(blob->source);
    free_spans(&blob->entries);
    free(blob);
}

static void *load_blob(struct request *req, void *context)
{
    struct blob *blob = allocate(1, sizeof *blob, &req->error);
    if (!blob)
        return NULL;
    *blob = (struct blob){.cached.cost = sizeof *blob, .source = source_retain(context)};
    if (read_index(req, blob))
        return blob;
    destroy_blob(blob);
    return NULL;
}

static struct blob *get_blob(struct request *req, struct source *source)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_blob, destroy_blob};
    return cache_get(req, source->io->cache, &(struct cache_key){&kind, source->id}, source);
}

static bool check_blob(struct request *req, struct source *source, void *context)
{
    (void)context;
    struct blob *blob = get_blob(req, source);
    cache_release(blob);
    return blob != NULL;
}

struct blob *blob_open(struct request *req, struct source *source)
{
    if (!source_open_checked(req, source, SOURCE_TAIL, &(struct source_check){check_blob}))
        return NULL;
    return get_blob(req, source);
}

bool blob_detect(struct request *req, struct source *source, bool *is_blob)
{
    assert(source_is_open(source));
    *is_blob = false;
    struct range index;
    if (!find_index(req, source, &index))
        return error_is_permanent(&req->error);
    uint8_t bytes[BLOB_HEAD_SIZE];
    if (!read_metadata(req, source, (struct range){0, sizeof bytes}, bytes))
        return false;
    struct cursor head = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&head);
    *is_blob = index.start == 0 || magic == BLOB_ENTRY_MAGIC;
    return true;
}

struct region blob_value(const struct blob *blob, int64_t row)
{
    assert(row >= 0 && row < blob->row_count);
    struct range entry = blob_span(&blob->entries, row);
    return (struct region){blob->source, entry.start + BLOB_HEAD_SIZE,
                           range_length(entry) - BLOB_FRAME_SIZE};
}

bool blob_find_shape(struct request *req, const struct blob *blob, enum blob_shape *shape)
{
    int64_t row;
    FIND_FIRST(row, 0, blob->row_count, blob->entries.offsets[at + 1] > 0);
    if (row == blob->row_count) {
        *shape = BLOB_UNKNOWN;
        return true;
    }
    *shape = BLOB_SCALAR;
    struct region value = blob_value(blob, row);
    uint8_t bytes[BLOB_LIST_HEAD_SIZE];
    if (value.length < (int64_t)sizeof bytes)
        return true;
    if (!region_read_range(req, &value, &hint_metadata, (struct range){0, sizeof bytes}, bytes))
        return false;
    /* Both magics are letters, with which a text may start. */
    struct cursor head = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&head);
    int version = cursor_u8(&head);
    if (version == BLOB_VERSION && magic == BLOB_ARRAY_MAGIC)
        *shape = BLOB_ARRAY;
    if (version == BLOB_VERSION && magic == BLOB_MAP_MAGIC)
        *shape = BLOB_MAP;
    return true;
}

struct blob_plan blob_plan_of(const struct blob *blob, int64_t row)
{
    assert(blob_kind_of(blob, row) == BLOB_VALUE);
    /* Nobody reads an empty file, so the next read starts behind empty values. */
    int64_t next = row + 1;
    int64_t last = min64(next + MOST_EMPTY_ROWS, blob->row_count);
    while (next < last && range_length(blob_span(&blob->entries, next)) <= BLOB_FRAME_SIZE)
        next++;
    return (struct blob_plan){.unit = blob_span(&blob->entries, row),
                              .next = blob->entries.offsets[next],
                              .limit = blob->entries.offsets[blob->row_count]};
}

bool blob_read(struct request *req, struct source *source, const struct blob_plan *plan,
               struct piece wanted)
{
    struct region entries = {source, 0, plan->limit};
    struct read_hint hint = {.use = READ_PAYLOAD, .unit = plan->unit, .next = plan->next};
    return region_read(req, &entries, &hint, &wanted, 1);
}
bool blob_peek(struct request *req, const struct blob *blob, int64_t row, struct range range,
               void *out)
{
    struct blob_plan plan = blob_plan_of(blob, row);
    struct range entry = plan.unit;
    assert(entry.start <= range.start && range.start <= range.end && range.end <= entry.end);
    if (range_length(entry) > BLOB_SMALL_ENTRY) {
        plan = (struct blob_plan){.unit = range, .next = -1, .limit = entry.end};
        if (range.end <= entry.start + ENTRY_EDGE_SIZE)
            plan.unit = (struct range){entry.start, entry.start + ENTRY_EDGE_SIZE};
        else if (range.start >= entry.end - ENTRY_EDGE_SIZE)
            plan.unit = (struct range){entry.end - ENTRY_EDGE_SIZE, entry.end};
    }
    return blob_read(req, blob->source, &plan, (struct piece){range, out});
}

struct blob_list_load {
    const struct blob *blob;
    int64_t row;
    bool is_map;
    struct range left; /* of the entry's data, what is not yet accounted for */
    struct blob_list *list;
};

enum blob_side { FROM_START, FROM_END };

static bool take_bytes(struct request *req, struct blob_list_load *load, enum blob_side side,
                       int64_t size, void *out)
{
    struct range *left = &load->left;
    if (size > range_length(*left))
        return error_set(&req->error, EDAMAGED, "it is too short for its index");
    int64_t start = side == FROM_END ? left->end - size : left->start;
    if (side == FROM_END)
        left->end -= size;
    else
        left->start += size;
    return blob_peek(req, load->blob, load->row, (struct range){start, start + size}, out);
}

static bool read_head(struct request *req, struct blob_list_load *load)
{
    uint8_t bytes[BLOB_LIST_HEAD_SIZE];
    if (!take_bytes(req, load, FROM_START, sizeof bytes, bytes))
        return false;
    struct cursor head = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&head);
    uint32_t expected = load->is_map ? BLOB_MAP_MAGIC : BLOB_ARRAY_MAGIC;
    int version = cursor_u8(&head);
    load->list->count = cursor_le32(&head);
    if (magic != expected)
        return error_set(&req->error, EDAMAGED, "it has the magic %08x, expected %08x", magic,
                         expected);
    if (version != BLOB_VERSION)
        return error_set(&req->error, EREFUSED, "it has version %d; only version 1 is known",
                         version);
    return true;
}

static bool read_spans(struct blob_list_load *load, const char *noun, struct cursor array,
                       struct blob_spans *out, struct error *err)
{
    struct blob_lengths lengths = {
        .noun = noun, .array = array, .count = load->list->count, .last_kind = BLOB_NULL};
    return decode_spans(load->blob->source->io, &lengths, load->left, out, &load->list->cached.cost,
                        err);
}

static bool read_keys(struct request *req, struct blob_list_load *load, struct cursor array)
{
    struct blob_list *list = load->list;
    if (!read_spans(load, "key", array, &list->keys, &req->error))
        return false;
    int64_t size = list->keys.offsets[list->count] - load->left.start;
    list->cached.cost += (size_t)size;
    if (!io_check_memory(load->blob->source->io, "the index", (int64_t)list->cached.cost,
                         &req->error))
        return false;
    list->key_bytes = allocate((size_t)size, 1, &req->error);
    if (!list->key_bytes)
        return false;
    return take_bytes(req, load, FROM_START, size, list->key_bytes);
}

static bool read_values(struct blob_list_load *load, struct cursor array, struct error *err)
{
    if (!read_spans(load, "element", array, &load->list->values, err))
        return false;
    int64_t unused = load->left.end - load->list->values.offsets[load->list->count];
    if (unused)
        return error_set(err, EDAMAGED, "%" PRId64 " bytes belong to no element", unused);
    return true;
}

/* `index` has room for the lengths of the keys, which take `key_size` bytes, and of the values. */
static bool read_list_index(struct request *req, struct blob_list_load *load, uint8_t *index,
                            int64_t size, int64_t key_size)
{
    if (!take_bytes(req, load, FROM_END, size, index))
        return false;
    struct cursor arrays = cursor_of(index, (size_t)size);
    if (load->is_map) {
        struct cursor keys = cursor_take(&arrays, (uint64_t)key_size);
        if (!read_keys(req, load, keys))
            return false;
    }
    return read_values(load, arrays, &req->error);
}

static bool read_list(struct request *req, struct blob_list_load *load)
{
    if (!read_head(req, load))
        return false;
    uint8_t bytes[8] = {0};
    struct cursor sizes = cursor_of(bytes, load->is_map ? 8 : 4);
    if (!take_bytes(req, load, FROM_END, (int64_t)sizes.left, bytes))
        return false;
    int64_t key_size = 0;
    if (load->is_map)
        key_size = cursor_le32(&sizes);
    int64_t size = key_size + cursor_le32(&sizes);
    if (size > range_length(load->left))
        return error_set(&req->error, EDAMAGED, "its index claims %" PRId64 " bytes of %" PRId64,
                         size, range_length(load->left));
    uint8_t *index = allocate_index(load->blob, size, &req->error);
    if (!index)
        return false;
    bool ok = read_list_index(req, load, index, size, key_size);
    free(index);
    return ok;
}

static void destroy_list(void *value)
{
    struct blob_list *list = value;
    free_spans(&list->values);
    free_spans(&list->keys);
    free(list->key_bytes);
    free(list);
}

static void *load_list(struct request *req, void *context)
{
    struct blob_list_load *load = context;
    load->list = allocate(1, sizeof *load->list, &req->error);
    if (!load->list)
        return NULL;
    load->list->cached.cost = sizeof *load->list;
    if (read_list(req, load))
        return load->list;
    error_prefix(&req->error, "the %s of row %" PRId64, load->is_map ? "map" : "array", load->row);
    destroy_list(load->list);
    return NULL;
}

struct blob_list *blob_list_open(struct request *req, const struct blob *blob, int64_t row,
                                 enum blob_shape shape)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_list, destroy_list};
    assert(blob_kind_of(blob, row) == BLOB_VALUE);
    assert(shape == BLOB_ARRAY || shape == BLOB_MAP);
    struct region data = blob_value(blob, row);
    struct blob_list_load load = {.blob = blob,
                                  .row = row,
                                  .is_map = shape == BLOB_MAP,
                                  .left = {data.offset, data.offset + data.length}};
    struct cache_key key = {&kind, blob->source->id, {row, shape}};
    return cache_get(req, blob->source->io->cache, &key, &load);
}

struct cursor blob_list_key(const struct blob_list *list, int64_t element)
{
    assert(list->key_bytes && element >= 0 && element < list->count);
    struct range key = blob_span(&list->keys, element);
    return cursor_of(list->key_bytes + (key.start - list->keys.offsets[0]),
                     (size_t)range_length(key));
}
