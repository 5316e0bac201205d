#include "core/records/avro_writer.h"

#include "core/base/digest.h"
#include "core/base/json.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

#include <assert.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define BLOCK_SIZE KIB(64)

static void put_sized(struct buffer *out, const void *data, size_t size)
{
    buffer_put_zigzag(out, (int64_t)size);
    buffer_put(out, data, size);
}

static void put_text(struct buffer *out, const char *text)
{
    put_sized(out, text, strlen(text));
}

static bool can_hold(const struct avro_type *type, const struct avro_type *given)
{
    if (type->kind == AVRO_LONG && given->kind == AVRO_INT)
        return true;
    bool is_sized = type->kind == AVRO_FIXED || type->kind == AVRO_ENUM;
    return type->kind == given->kind && (!is_sized || type->count == given->count);
}

/* Writes the choice, if `type` is a union. Types keep no names, so it makes none between two
 * branches that both fit, such as two records. */
static const struct avro_type *choose(struct buffer *out, const struct avro_type *type,
                                      const struct avro_type *given)
{
    if (type->kind != AVRO_UNION)
        return can_hold(type, given) ? type : NULL;
    size_t chosen = 0, fitting = 0;
    for (size_t i = 0; i < type->count; i++) {
        if (!can_hold(type->fields[i].type, given))
            continue;
        chosen = i;
        if (type->fields[i].type == given) {
            fitting = 1;
            break;
        }
        fitting++;
    }
    buffer_put_zigzag(out, (int64_t)chosen);
    return fitting == 1 ? type->fields[chosen].type : NULL;
}

static bool put_value(struct buffer *out, const struct avro_type *declared,
                      const struct avro_value *value, struct error *err);

static bool put_record(struct buffer *out, const struct avro_type *type,
                       const struct avro_value *record, struct error *err)
{
    static const struct avro_type null_type = {AVRO_NULL};
    static const struct avro_value null = {&null_type};
    size_t written = 0;
    for (size_t i = 0; i < type->count; i++) {
        const char *name = type->fields[i].name;
        const struct avro_value *field =
            record->type == type ? &record->items[i] : avro_get(record, name);
        written += field != NULL;
        if (!put_value(out, type->fields[i].type, field ? field : &null, err))
            return error_wrap(err, "%s", name);
    }
    if (written != record->type->count)
        return error_set(err, EREFUSED, "the schema lacks one of the record's fields");
    return true;
}

static bool put_items(struct buffer *out, const struct avro_type *type,
                      const struct avro_value *value, struct error *err)
{
    bool is_map = type->kind == AVRO_MAP;
    if (value->count)
        buffer_put_zigzag(out, (int64_t)(is_map ? value->count / 2 : value->count));
    for (size_t i = 0; i < value->count; i++) {
        const struct avro_value *item = &value->items[i];
        if (is_map && i % 2 == 0)
            put_sized(out, item->bytes, item->count);
        else if (!put_value(out, type->fields[0].type, item, err))
            return false;
    }
    buffer_put_zigzag(out, 0);
    return true;
}

static bool put_value(struct buffer *out, const struct avro_type *declared,
                      const struct avro_value *value, struct error *err)
{
    const struct avro_type *type = choose(out, declared, value->type);
    if (!type)
        return error_set(err, EREFUSED, "the schema has another type for this value");
    switch (type->kind) {
    case AVRO_RECORD:
        return put_record(out, type, value, err);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return put_items(out, type, value, err);
    case AVRO_BOOLEAN:
        buffer_put_le(out, value->number != 0, 1);
        break;
    case AVRO_INT:
    case AVRO_LONG:
    case AVRO_ENUM:
        buffer_put_zigzag(out, value->number);
        break;
    case AVRO_BYTES:
    case AVRO_STRING:
        put_sized(out, value->bytes, value->count);
        break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
    case AVRO_FIXED:
        buffer_put(out, value->bytes, value->count);
        break;
    case AVRO_NULL:
    case AVRO_UNION:
        break;
    }
    return true;
}

/* These return the size of the result, or 0. */
static size_t deflate_block(const struct buffer *block, uint8_t *to, size_t room)
{
    z_stream stream = {.next_in = block->data,
                       .avail_in = (uInt)block->size,
                       .next_out = to,
                       .avail_out = (uInt)room};
    if (deflateInit2(&stream, 1, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return 0;
    int status = deflate(&stream, Z_FINISH);
    size_t size = status == Z_STREAM_END ? stream.total_out : 0;
    deflateEnd(&stream);
    return size;
}

static size_t zstd_block(const struct buffer *block, uint8_t *to, size_t room)
{
    size_t size = ZSTD_compress(to, room, block->data, block->size, 1);
    return ZSTD_isError(size) ? 0 : size;
}

static bool put_compressed(struct avro_writer *writer, struct error *err)
{
    const struct buffer *block = &writer->block;
    struct buffer packed = {0};
    uint8_t *to = buffer_extend(&packed, ZSTD_compressBound(block->size) + 64);
    if (!to)
        return error_memory(err);
    size_t size;
    if (writer->codec == AVRO_DEFLATE)
        size = deflate_block(block, to, packed.size);
    else
        size = zstd_block(block, to, packed.size);
    put_sized(&writer->out, to, size);
    buffer_free(&packed);
    if (size == 0)
        return error_memory(err);
    return true;
}

static bool end_block(struct avro_writer *writer, struct error *err)
{
    if (!buffer_check(&writer->block, err))
        return false;
    buffer_put_zigzag(&writer->out, writer->block_records);
    if (writer->codec == AVRO_STORED)
        put_sized(&writer->out, writer->block.data, writer->block.size);
    else if (!put_compressed(writer, err))
        return false;
    buffer_put(&writer->out, writer->sync, sizeof writer->sync);
    buffer_clear(&writer->block);
    writer->block_records = 0;
    return true;
}

bool avro_writer_open(struct avro_writer *writer, const char *schema, const char *codec,
                      struct error *err)
{
    static const char *const codecs[] = {"null", "deflate", "zstandard"};
    *writer = (struct avro_writer){.codec = AVRO_DEFLATE, .sync = {random_bits(), random_bits()}};
    for (unsigned i = 0; i < COUNT_OF(codecs); i++)
        if (text_is(codec, codecs[i]))
            writer->codec = i;
    struct buffer *out = &writer->out;
    buffer_put_text(out, "Obj\1");
    buffer_put_zigzag(out, 2);
    put_text(out, "avro.codec");
    put_text(out, codecs[writer->codec]);
    put_text(out, "avro.schema");
    put_text(out, schema);
    buffer_put_zigzag(out, 0);
    buffer_put(out, writer->sync, sizeof writer->sync);
    writer->type = avro_parse_schema(cursor_of(schema, strlen(schema)), &writer->arena, err);
    return writer->type != NULL;
}

bool avro_writer_add(struct avro_writer *writer, const struct avro_value *record, struct error *err)
{
    assert(writer->type);
    if (!put_value(&writer->block, writer->type, record, err))
        return false;
    writer->block_records++;
    if (writer->block.size < BLOCK_SIZE)
        return true;
    return end_block(writer, err);
}

bool avro_writer_finish(struct avro_writer *writer, struct error *err)
{
    assert(writer->type);
    if (writer->block_records > 0) {
        if (!end_block(writer, err))
            return false;
    }
    return buffer_check(&writer->out, err);
}

void avro_writer_free(struct avro_writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->block);
    arena_free(&writer->arena);
}

/* Of a record, or of the record in a union; else NULL. */
static json_t *fields_of(const json_t *type)
{
    json_t *fields = json_object_get(type, "fields");
    for (size_t i = 0; !fields && i < json_array_size(type); i++)
        fields = json_object_get(json_array_get(type, i), "fields");
    return fields;
}

static json_t *field_like(const json_t *fields, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(fields); i++) {
        json_t *field = json_array_get(fields, i);
        if (json_equal(json_object_get(field, "name"), json_object_get(wanted, "name")))
            return field;
    }
    return NULL;
}

static bool is_nullable(const json_t *field)
{
    const json_t *type = json_object_get(field, "type");
    bool found = text_is(json_string_value(type), "null");
    for (size_t i = 0; i < json_array_size(type); i++)
        found |= text_is(json_string_value(json_array_get(type, i)), "null");
    return found;
}

/* Null comes last, because a field's default is of its first branch. */
static bool make_nullable(json_t *field)
{
    if (is_nullable(field))
        return true;
    json_t *type = json_object_get(field, "type");
    if (json_is_array(type))
        return json_array_append_new(type, json_string("null")) == 0;
    return json_object_set_new(field, "type", json_pack("[Os]", type, "null")) == 0;
}

/* These fail only for want of memory. */

static bool join_fields(json_t *ours, const json_t *theirs);

/* `other` is their field of the same name, or NULL. */
static bool join_field(json_t *field, const json_t *other)
{
    json_t *inner = fields_of(json_object_get(field, "type"));
    json_t *their_inner = fields_of(json_object_get(other, "type"));
    if (inner && their_inner) {
        if (!join_fields(inner, their_inner))
            return false;
    }
    if (other && !is_nullable(other))
        return true;
    return make_nullable(field);
}

static bool join_fields(json_t *ours, const json_t *theirs)
{
    for (size_t i = 0; i < json_array_size(ours); i++) {
        json_t *field = json_array_get(ours, i);
        if (!join_field(field, field_like(theirs, field)))
            return false;
    }
    for (size_t i = 0; i < json_array_size(theirs); i++) {
        json_t *field = json_array_get(theirs, i);
        if (field_like(ours, field))
            continue;
        if (!make_nullable(field))
            return false;
        if (json_array_append(ours, field) != 0)
            return false;
    }
    return true;
}

/* Changes both schemas. */
static bool put_joined(json_t *const schemas[2], struct buffer *out, struct error *err)
{
    json_t *fields[] = {fields_of(schemas[0]), fields_of(schemas[1])};
    if (!fields[0] || !fields[1])
        return error_set(err, EDAMAGED, "a schema is no record");
    /* The longer is the later release's, and keeps its order. */
    int longer = json_array_size(fields[1]) > json_array_size(fields[0]);
    if (!join_fields(fields[longer], fields[!longer]))
        return error_memory(err);
    return json_write(json_incref(schemas[longer]), false, out, err);
}

char *avro_join_schemas(const char *one, const char *other, struct error *err)
{
    if (text_is(one, other))
        return text_copy(one, err);
    json_t *schemas[] = {json_loads(one, 0, NULL), json_loads(other, 0, NULL)};
    struct buffer text = {0};
    char *joined = NULL;
    if (put_joined(schemas, &text, err))
        joined = buffer_take_text(&text, err);
    buffer_free(&text);
    json_decref(schemas[0]);
    json_decref(schemas[1]);
    return joined;
}
