#include "core/records/avro.h"

#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/records/avro_codec.h"

#include <assert.h>

enum { SYNC_SIZE = 16 };
/* A null takes no bytes, so bytes alone don't bound the values of a block. */
enum { VALUES_A_BYTE = 4, SPARE_VALUES = 4096 };

struct avro_decoder {
    struct cursor *in;
    struct arena *arena;
    int64_t allowance; /* of values */
    int depth;
    struct error *err;
};

static const struct avro_type string_type = {AVRO_STRING};

static bool decode(struct avro_decoder *decoder, const struct avro_type *type,
                   struct avro_value *out);

static bool check_whole(const struct avro_decoder *decoder)
{
    if (decoder->in->failed)
        return error_set(decoder->err, EDAMAGED, "an Avro value is cut short");
    return true;
}

static bool count_values(struct avro_decoder *decoder, uint64_t values)
{
    if (values > (uint64_t)decoder->allowance)
        return error_set(decoder->err, EDAMAGED, "an Avro record has too many values");
    decoder->allowance -= (int64_t)values;
    return true;
}

static bool decode_number(struct avro_decoder *decoder, int64_t low, int64_t high, int64_t *out)
{
    *out = cursor_zigzag(decoder->in);
    if (!check_whole(decoder))
        return false;
    if (*out < low || *out > high)
        return error_set(decoder->err, EDAMAGED, "the Avro number %lld is out of range",
                         (long long)*out);
    return true;
}

static bool decode_bytes(struct avro_decoder *decoder, uint64_t size, struct avro_value *out)
{
    struct cursor bytes = cursor_take(decoder->in, size);
    if (!check_whole(decoder))
        return false;
    out->count = bytes.left;
    out->bytes = arena_copy(decoder->arena, bytes, decoder->err);
    return out->bytes != NULL;
}

static bool grow(struct avro_decoder *decoder, struct avro_value *list, size_t *capacity,
                 uint64_t more)
{
    if (!count_values(decoder, more))
        return false;
    if (list->items && list->count + more <= *capacity)
        return true;
    *capacity = 2 * list->count + more;
    struct avro_value *items =
        arena_allocate(decoder->arena, *capacity, sizeof *items, decoder->err);
    if (!items)
        return false;
    if (list->items)
        memcpy(items, list->items, list->count * sizeof *items);
    list->items = items;
    return true;
}

static bool decode_record(struct avro_decoder *decoder, struct avro_value *out)
{
    size_t capacity = 0;
    if (!grow(decoder, out, &capacity, out->type->count))
        return false;
    for (; out->count < out->type->count; out->count++)
        if (!decode(decoder, out->type->fields[out->count].type, &out->items[out->count]))
            return false;
    return true;
}

/* Items come in blocks. After a negative count comes the block's size, which we don't need. */
static bool decode_list(struct avro_decoder *decoder, struct avro_value *out)
{
    bool is_map = out->type->kind == AVRO_MAP;
    size_t capacity = 0;
    for (;;) {
        int64_t count;
        if (!decode_number(decoder, -INT32_MAX, INT32_MAX, &count))
            return false;
        if (count == 0)
            return true;
        if (count < 0)
            cursor_zigzag(decoder->in);
        uint64_t values = (uint64_t)max64(count, -count) << is_map;
        if (!grow(decoder, out, &capacity, values))
            return false;
        for (uint64_t i = 0; i < values; i++) {
            bool is_key = is_map && i % 2 == 0;
            const struct avro_type *type = is_key ? &string_type : out->type->fields[0].type;
            if (!decode(decoder, type, &out->items[out->count]))
                return false;
            out->count++;
        }
    }
}

static bool decode_nested(struct avro_decoder *decoder, struct avro_value *out)
{
    if (decoder->depth == AVRO_DEEPEST)
        return error_set(decoder->err, EREFUSED, "an Avro value nests deeper than %d",
                         AVRO_DEEPEST);
    decoder->depth++;
    bool ok;
    if (out->type->kind == AVRO_RECORD)
        ok = decode_record(decoder, out);
    else
        ok = decode_list(decoder, out);
    decoder->depth--;
    return ok;
}

static bool decode(struct avro_decoder *decoder, const struct avro_type *type,
                   struct avro_value *out)
{
    if (type->kind == AVRO_UNION) {
        int64_t branch;
        if (!decode_number(decoder, 0, (int64_t)type->count - 1, &branch))
            return false;
        type = type->fields[branch].type;
    }
    *out = (struct avro_value){.type = type};
    switch (type->kind) {
    case AVRO_NULL:
        return true;
    case AVRO_BOOLEAN:
        out->number = cursor_u8(decoder->in) != 0;
        return check_whole(decoder);
    case AVRO_INT:
        return decode_number(decoder, INT32_MIN, INT32_MAX, &out->number);
    case AVRO_LONG:
        return decode_number(decoder, INT64_MIN, INT64_MAX, &out->number);
    case AVRO_ENUM:
        return decode_number(decoder, 0, (int64_t)type->count - 1, &out->number);
    case AVRO_BYTES:
    case AVRO_STRING:
        return decode_bytes(decoder, (uint64_t)cursor_zigzag(decoder->in), out);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
    case AVRO_FIXED:
        return decode_bytes(decoder, type->count, out);
    default:
        return decode_nested(decoder, out);
    }
}

static const struct avro_value *map_get(const struct avro_value *map, const char *key)
{
    for (size_t i = 0; i < map->count; i += 2)
        if (text_is(map->items[i].bytes, key))
            return &map->items[i + 1];
    return NULL;
}

bool avro_open(struct avro_file *file, struct cursor bytes, struct error *err)
{
    static const struct avro_field of_strings = {NULL, &string_type};
    static const struct avro_type header_type = {AVRO_MAP, 1, &of_strings};
    *file = (struct avro_file){.rest = cursor_at(bytes, 4)};
    if (!cursor_starts_with(bytes, "Obj\1", 4))
        return error_set(err, EDAMAGED, "not an Avro file");
    struct avro_decoder decoder = {
        .in = &file->rest, .arena = &file->arena, .allowance = SPARE_VALUES, .err = err};
    struct avro_value header;
    if (!decode(&decoder, &header_type, &header))
        return false;
    file->sync = cursor_take(&file->rest, SYNC_SIZE);
    const struct avro_value *schema = map_get(&header, "avro.schema");
    const struct avro_value *codec = map_get(&header, "avro.codec");
    if (!schema || file->rest.failed)
        return error_set(err, EDAMAGED, "the Avro header is incomplete");
    file->schema = schema->bytes;
    file->codec = codec ? codec->bytes : "null";
    if (!avro_codec_named(file->codec))
        return error_set(err, EREFUSED, "the Avro codec '%s' is not supported", file->codec);
    file->type = avro_parse_schema(cursor_of(schema->bytes, schema->count), &file->arena, err);
    return file->type != NULL;
}

static bool next_block(struct avro_file *file, struct error *err)
{
    int64_t records = cursor_zigzag(&file->rest);
    int64_t size = cursor_zigzag(&file->rest);
    struct cursor block = cursor_take(&file->rest, (uint64_t)size);
    struct cursor sync = cursor_take(&file->rest, SYNC_SIZE);
    if (file->rest.failed)
        return error_set(err, EDAMAGED, "an Avro block is cut short");
    if (!cursor_starts_with(sync, file->sync.data, SYNC_SIZE))
        return error_set(err, EDAMAGED, "an Avro block lacks its marker");
    const struct avro_codec *codec = avro_codec_named(file->codec);
    if (codec->inflate) {
        buffer_clear(&file->inflated);
        if (!codec->inflate(block, &file->inflated, err))
            return false;
        block = buffer_cursor(&file->inflated);
    }
    file->block = block;
    file->records_left = records;
    file->allowance = VALUES_A_BYTE * (int64_t)block.left + SPARE_VALUES;
    if (records < 0 || (uint64_t)records > block.left)
        return error_set(err, EDAMAGED, "an Avro block of %zu bytes claims %lld records",
                         block.left, (long long)records);
    return true;
}

bool avro_next(struct avro_file *file, struct arena *arena, struct avro_value **record,
               struct error *err)
{
    assert(file->type);
    *record = NULL;
    while (file->records_left == 0) {
        if (file->block.left)
            return error_set(err, EDAMAGED, "an Avro block has bytes after its records");
        if (file->rest.left == 0)
            return true;
        if (!next_block(file, err))
            return false;
    }
    int64_t allowance = min64(file->allowance, AVRO_MOST_VALUES);
    struct avro_decoder decoder = {
        .in = &file->block, .arena = arena, .allowance = allowance, .err = err};
    struct avro_value *value = arena_allocate(arena, 1, sizeof *value, err);
    if (!value)
        return false;
    if (!decode(&decoder, file->type, value))
        return false;
    file->allowance -= allowance - decoder.allowance;
    file->records_left--;
    *record = value;
    return true;
}

void avro_close(struct avro_file *file)
{
    arena_free(&file->arena);
    buffer_free(&file->inflated);
}
