#include "core/records/avro_writer.h"

#include "core/base/digest.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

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
        fitting = type->fields[i].type == given ? 1 : fitting + 1;
        if (type->fields[i].type == given)
            break;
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
    return written == record->type->count ||
           error_set(err, EREFUSED, "the schema lacks one of the record's fields");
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
    z_stream stream = {.next_in = block->data, .avail_in = (uInt)block->size};
    stream.next_out = to;
    stream.avail_out = (uInt)room;
    if (deflateInit2(&stream, 1, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return 0;
    size_t size = deflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0;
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
    size_t size = !to                             ? 0
                  : writer->codec == AVRO_DEFLATE ? deflate_block(block, to, packed.size)
                                                  : zstd_block(block, to, packed.size);
    if (size)
        put_sized(&writer->out, to, size);
    buffer_free(&packed);
    return size || error_memory(err);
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
    writer->block_records++;
    return put_value(&writer->block, writer->type, record, err) &&
           (writer->block.size < BLOCK_SIZE || end_block(writer, err));
}

bool avro_writer_finish(struct avro_writer *writer, struct error *err)
{
    return (!writer->block_records || end_block(writer, err)) && buffer_check(&writer->out, err);
}

void avro_writer_free(struct avro_writer *writer)
{
    buffer_free(&writer->out);
    buffer_free(&writer->block);
    arena_free(&writer->arena);
}
