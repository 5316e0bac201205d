/* An Avro file, or a schema, a zero byte and one record. What is read is written and read again. */
#include "core/records/avro_writer.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_RECORDS = 20, SYNC_SIZE = 16 };

static const char other_schema[] = "{\"type\":\"record\",\"name\":\"r\",\"fields\":"
                                   "[{\"name\":\"a\",\"type\":[\"null\",\"long\"]}]}";

static void put_bytes(struct buffer *out, const void *data, size_t size)
{
    buffer_put_zigzag(out, (int64_t)size);
    buffer_put(out, data, size);
}

static void wrap(struct cursor in, struct buffer *out)
{
    size_t schema_size = strnlen((const char *)in.data, in.left);
    struct cursor record = cursor_at(in, schema_size + 1);
    buffer_put_text(out, "Obj\1");
    buffer_put_zigzag(out, 1);
    put_bytes(out, "avro.schema", strlen("avro.schema"));
    put_bytes(out, in.data, schema_size);
    buffer_put_zeros(out, 1 + SYNC_SIZE);
    buffer_put_zigzag(out, 1);
    put_bytes(out, record.data, record.left);
    buffer_put_zeros(out, SYNC_SIZE);
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than AVRO_DEEPEST */
static void check_same(const struct avro_value *a, const struct avro_value *b)
{
    enum avro_kind kind = a->type->kind;
    REQUIRE(kind == b->type->kind && a->count == b->count);
    if (kind == AVRO_RECORD || kind == AVRO_ARRAY || kind == AVRO_MAP) {
        for (size_t i = 0; i < a->count; i++)
            check_same(&a->items[i], &b->items[i]);
    } else if (kind >= AVRO_FLOAT && kind <= AVRO_FIXED) {
        REQUIRE(memcmp(a->bytes, b->bytes, a->count + 1) == 0);
    } else {
        REQUIRE(a->number == b->number);
    }
}

static void write_again(const char *schema, const struct avro_value *record, struct arena *arena)
{
    struct error err;
    struct avro_writer writer = {0};
    REQUIRE_OK(avro_writer_open(&writer, schema, "null", &err), &err);
    if (fuzz_accepted(avro_writer_add(&writer, record, &err), &err)) {
        struct avro_file file;
        struct avro_value *again = NULL;
        REQUIRE_OK(avro_writer_finish(&writer, &err), &err);
        REQUIRE_OK(avro_open(&file, buffer_cursor(&writer.out), &err), &err);
        /* A smaller file is allowed fewer values. */
        if (avro_next(&file, arena, &again, &err))
            check_same(record, again);
        avro_close(&file);
    }
    avro_writer_free(&writer);
}

static void read_records(struct avro_file *file)
{
    struct error err;
    struct arena arena = {0};
    struct avro_value *record, blank;
    avro_blank(file->type, &arena, &blank, &err);
    free(avro_join_schemas(file->schema, other_schema, &err));
    for (int i = 0; i < MOST_RECORDS; i++) {
        if (!fuzz_accepted(avro_next(file, &arena, &record, &err), &err))
            break;
        if (!record)
            break;
        if (i == 0)
            write_again(file->schema, record, &arena);
        arena_free(&arena);
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    struct buffer wrapped = {0};
    if (!cursor_starts_with(in, "O", 1)) {
        wrap(in, &wrapped);
        in = buffer_cursor(&wrapped);
    }
    struct avro_file file;
    struct error err;
    if (fuzz_accepted(avro_open(&file, in, &err), &err))
        read_records(&file);
    avro_close(&file);
    buffer_free(&wrapped);
    return 0;
}
