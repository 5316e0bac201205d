#include "core/pack/blob_format.h"

#include "core/pack/varints.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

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

bool blob_spans_read(const struct source *source, const struct blob_lengths *lengths,
                     struct range space, struct blob_spans *out, size_t *cost, struct error *err)
{
    int64_t count = lengths->count, found = varint_count(lengths->array);
    if (found != count)
        return error_set(err, EDAMAGED, "the index has %" PRId64 " %s lengths, not %" PRId64, found,
                         lengths->noun, count);
    *cost += ((size_t)count + 1) * (sizeof *out->offsets + sizeof *out->kinds);
    if (!io_check_memory(source->io, "the index", (int64_t)*cost, err) ||
        !(out->offsets = allocate((size_t)count + 1, sizeof *out->offsets, err)) ||
        !(out->kinds = allocate((size_t)count, sizeof *out->kinds, err)))
        return false;

    struct varint_reader reader = {lengths->array, 0};
    out->offsets[0] = space.start;
    for (int64_t i = 0; i < count; i++) {
        int64_t length = varint_next(&reader), left = space.end - out->offsets[i];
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
    return varint_done(&reader) || error_set(err, EDAMAGED, "the index holds a malformed number");
}

void blob_spans_free(struct blob_spans *spans)
{
    free(spans->offsets);
    free(spans->kinds);
}

static bool find_index(struct request *req, struct source *source, struct range *index)
{
    int64_t end = source->version.size - BLOB_FOOTER_SIZE;
    uint8_t bytes[BLOB_FOOTER_SIZE] = {0};
    if (source->version.size == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    if (end >= 0 &&
        !source_read_metadata(req, source, (struct range){end, source->version.size}, bytes))
        return false;
    struct cursor footer = cursor_of(bytes, sizeof bytes);
    *index = (struct range){end - cursor_le32(&footer), end};
    int version = cursor_u8(&footer);
    if (index->start < 0)
        return error_set(&req->error, EDAMAGED,
                         "not a .blob file, or truncated: it has no blob footer");
    return version == BLOB_VERSION ||
           error_set(
               &req->error, EDAMAGED,
               "not a .blob file, or truncated: it ends in version %d; only version 1 is known",
               version);
}

static bool decode_index(struct blob *blob, struct cursor array, int64_t end, struct error *err)
{
    struct blob_lengths lengths = {"row", array, varint_count(array), BLOB_FRAME_SIZE,
                                   BLOB_PLACEHOLDER};
    if (!blob_spans_read(blob->source, &lengths, (struct range){0, end}, &blob->entries,
                         &blob->cached.cost, err))
        return false;
    blob->row_count = lengths.count;
    for (int64_t row = 0; row < blob->row_count; row++) {
        blob->null_count += blob_kind_of(blob, row) == BLOB_NULL;
        blob->placeholder_count += blob_kind_of(blob, row) == BLOB_PLACEHOLDER;
    }
    int64_t taken = blob->entries.offsets[blob->row_count];
    return taken == end ||
           error_set(err, EDAMAGED,
                     "the entries take %" PRId64 " bytes, but the index starts at %" PRId64, taken,
                     end);
}

static bool read_index(struct request *req, struct blob *blob)
{
    struct range index;
    if (!find_index(req, blob->source, &index) ||
        !io_check_memory(blob->source->io, "the index", range_length(index), &req->error))
        return false;
    size_t size = (size_t)range_length(index);
    uint8_t *bytes = allocate(size, 1, &req->error);
    bool ok = bytes && source_read_metadata(req, blob->source, index, bytes) &&
              decode_index(blob, cursor_of(bytes, size), index.start, &req->error);
    free(bytes);
    return ok;
}

static void destroy_blob(void *value)
{
    struct blob *blob = value;
    source_release(blob->source);
    blob_spans_free(&blob->entries);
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

struct blob *blob_open(struct request *req, struct source *source)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_blob, destroy_blob};
    if (!source_open(req, source, SOURCE_TAIL))
        return NULL;
    return cache_get(req, source->io->cache, &(struct cache_key){&kind, source->id}, source);
}

bool blob_detect(struct request *req, struct source *source, bool *is_blob)
{
    struct range index;
    uint8_t head[BLOB_HEAD_SIZE];
    *is_blob = false;
    if (!find_index(req, source, &index))
        return error_is_permanent(&req->error);
    if (!source_read_metadata(req, source, (struct range){0, sizeof head}, head))
        return false;
    *is_blob =
        index.start == 0 || cursor_le32(&(struct cursor){head, sizeof head}) == BLOB_ENTRY_MAGIC;
    return true;
}

struct region blob_value(const struct blob *blob, int64_t row)
{
    struct range entry = blob_span(&blob->entries, row);
    return (struct region){blob->source, entry.start + BLOB_HEAD_SIZE,
                           range_length(entry) - BLOB_FRAME_SIZE};
}

bool blob_find_shape(struct request *req, const struct blob *blob, enum blob_shape *shape)
{
    int64_t row;
    FIND_FIRST(row, 0, blob->row_count, blob->entries.offsets[at + 1] > 0);
    *shape = row < blob->row_count ? BLOB_SCALAR : BLOB_UNKNOWN;
    uint8_t bytes[BLOB_LIST_HEAD_SIZE];
    struct region value = *shape == BLOB_SCALAR ? blob_value(blob, row) : (struct region){0};
    if (value.length < (int64_t)sizeof bytes)
        return true;
    if (!region_read_metadata(req, &value, (struct range){0, sizeof bytes}, bytes))
        return false;
    /* Both magics are letters, with which a text may start. */
    struct cursor head = cursor_of(bytes, sizeof bytes);
    uint32_t magic = cursor_le32(&head);
    if (cursor_u8(&head) == BLOB_VERSION && (magic == BLOB_ARRAY_MAGIC || magic == BLOB_MAP_MAGIC))
        *shape = magic == BLOB_MAP_MAGIC ? BLOB_MAP : BLOB_ARRAY;
    return true;
}
