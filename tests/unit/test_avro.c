/* The encoded bytes are written by hand, after Avro's specification. */
#include "core/base/numbers.h"
#include "core/records/avro_writer.h"

#include <setjmp.h>
#include <snappy-c.h>
#include <stdarg.h>
#include <zlib.h>
#include <zstd.h>

#include <cmocka.h>

#define BYTES(text) cursor_of(text, sizeof(text) - 1)
#define SYNC "0123456789abcdef"

static const char *const codecs[] = {"null", "deflate", "snappy", "zstandard"};

static const char schema[] =
    "{'type':'record','name':'Entry','namespace':'a.b','fields':["
    "{'name':'id','type':'int'},"
    "{'name':'time','type':['null',{'type':'long','logicalType':'timestamp-millis'}]},"
    "{'name':'name','type':'string'},"
    "{'name':'tags','type':['null',{'type':'array','items':['null','string']}]},"
    "{'name':'counts','type':{'type':'map','values':'long'}},"
    "{'name':'pair','type':{'type':'fixed','name':'Pair','size':2}},"
    "{'name':'again','type':'a.b.Pair'},"
    "{'name':'colour','type':{'type':'enum','name':'Colour','symbols':['red','blue']}},"
    "{'name':'ratio','type':'float'},"
    "{'name':'done','type':'boolean'}]}";

/* The tags come in two blocks, of which the second has its size. */
#define RECORD "\x53\2\x80\1\6foo\2\2\2\2x\1\2\0\0\2\2k\7\0pqrs\2\0\0\x80\x3f\1"

static void put_sized(struct buffer *out, struct cursor bytes)
{
    buffer_put_zigzag(out, (int64_t)bytes.left);
    buffer_put(out, bytes.data, bytes.left);
}

static struct buffer header_of(const char *quoted, const char *codec)
{
    struct buffer out = {0};
    buffer_put_text(&out, "Obj\1\4");
    put_sized(&out, BYTES("avro.schema"));
    buffer_put_zigzag(&out, (int64_t)strlen(quoted));
    for (; *quoted; quoted++)
        buffer_put(&out, *quoted == '\'' ? "\"" : quoted, 1);
    put_sized(&out, BYTES("avro.codec"));
    put_sized(&out, cursor_of(codec, strlen(codec)));
    buffer_put_zeros(&out, 1);
    buffer_put_text(&out, SYNC);
    return out;
}

static void put_block(struct buffer *out, const char *codec, int64_t records, struct cursor data)
{
    uint8_t packed[8192];
    size_t size = sizeof packed;
    struct cursor stored = data;
    if (!strcmp(codec, "deflate")) {
        uLongf length = size;
        assert_int_equal(compress(packed, &length, data.data, data.left), Z_OK);
        stored = cursor_of(packed + 2, length - 6);
    } else if (!strcmp(codec, "snappy")) {
        assert_int_equal(snappy_compress((const char *)data.data, data.left, (char *)packed, &size),
                         SNAPPY_OK);
        store_be(packed + size, crc32_z(0, data.data, data.left), 4);
        stored = cursor_of(packed, size + 4);
    } else if (!strcmp(codec, "zstandard")) {
        size = ZSTD_compress(packed, size, data.data, data.left, 1);
        assert_false(ZSTD_isError(size));
        stored = cursor_of(packed, size);
    }
    buffer_put_zigzag(out, records);
    put_sized(out, stored);
    buffer_put_text(out, SYNC);
}

static struct buffer file_of(const char *type, const char *codec, int64_t records,
                             struct cursor data)
{
    struct buffer bytes = header_of(type, codec);
    put_block(&bytes, codec, records, data);
    return bytes;
}

/* -1 after an error. */
static int count_records(struct cursor bytes, struct error *err)
{
    struct avro_file file;
    struct arena arena = {0};
    int count = 0;
    bool ok = avro_open(&file, bytes, err);
    while (ok) {
        struct avro_value *record;
        ok = avro_next(&file, &arena, &record, err);
        if (!record)
            break;
        count++;
    }
    arena_free(&arena);
    avro_close(&file);
    return ok ? count : -1;
}

static void check_record(const struct avro_value *record)
{
    assert_int_equal(avro_get_number(record, "id", 0), -42);
    assert_int_equal(avro_get_number(record, "time", 0), 64);
    assert_int_equal(avro_get_number(record, "name", 7), 7);
    assert_string_equal(avro_get_text(record, "name"), "foo");
    const struct avro_value *tags = avro_get_array(record, "tags");
    assert_int_equal(tags->count, 2);
    assert_string_equal(avro_text(&tags->items[0]), "x");
    assert_int_equal(tags->items[1].type->kind, AVRO_NULL);
    const struct avro_value *counts = avro_get(record, "counts");
    assert_string_equal(counts->items[0].bytes, "k");
    assert_int_equal(counts->items[1].number, -4);
    assert_string_equal(avro_get(record, "again")->bytes, "rs");
    assert_int_equal(avro_get(record, "colour")->number, 1);
    assert_memory_equal(avro_get(record, "ratio")->bytes, "\0\0\x80\x3f", 4);
    assert_int_equal(avro_get(record, "done")->number, 1);
    assert_null(avro_get(record, "other"));
}

static void every_type_is_read_with_every_codec(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct buffer bytes = file_of(schema, codecs[i], 2, BYTES(RECORD RECORD));
        put_block(&bytes, codecs[i], 0, BYTES(""));
        put_block(&bytes, codecs[i], 1, BYTES(RECORD));
        struct avro_file file;
        struct arena arena = {0};
        struct error err;
        struct avro_value *record;
        assert_true(avro_open(&file, buffer_cursor(&bytes), &err));
        for (int count = 0; count < 3; count++) {
            assert_true(avro_next(&file, &arena, &record, &err));
            check_record(record);
        }
        assert_true(avro_next(&file, &arena, &record, &err));
        assert_null(record);
        arena_free(&arena);
        avro_close(&file);
        buffer_free(&bytes);
    }
}

static void a_field_takes_only_what_its_type_holds(void **state)
{
    (void)state;
    struct buffer bytes = header_of(schema, "null");
    struct avro_file file;
    struct error err;
    struct avro_value record;
    assert_true(avro_open(&file, buffer_cursor(&bytes), &err));
    assert_true(avro_blank(file.type, &file.arena, &record, &err));
    assert_int_equal(avro_get(&record, "time")->type->kind, AVRO_NULL);
    assert_int_equal(avro_get(&record, "pair")->count, 2);
    assert_true(avro_set_number(&record, "time", INT64_MAX, &err));
    assert_int_equal(avro_get_number(&record, "time", 0), INT64_MAX);
    assert_true(avro_set_bytes(&record, "name", BYTES("a\0b"), &file.arena, &err));
    assert_null(avro_get_text(&record, "name"));
    assert_int_equal(avro_set_array(&record, "tags", 3, &file.arena, &err)->count, 3);
    assert_true(avro_set_null(&record, "tags", &err));
    assert_null(avro_get_array(&record, "tags"));
    assert_false(avro_set_number(&record, "id", INT64_MAX, &err));
    assert_false(avro_set_null(&record, "id", &err));
    assert_false(avro_set_number(&record, "other", 1, &err));
    avro_close(&file);
    buffer_free(&bytes);
}

static void expect_error(struct buffer bytes, const char *cause)
{
    struct error err;
    assert_int_equal(count_records(buffer_cursor(&bytes), &err), -1);
    if (!error_is_permanent(&err) || !strstr(err.text, cause))
        fail_msg("'%s' lacks '%s'", err.text, cause);
    buffer_free(&bytes);
}

static void damage_is_named(void **state)
{
    (void)state;
    const char *nulls = "{'type':'array','items':'null'}";
    const char *endless = "{'type':'record','name':'R','fields':[{'name':'r','type':'R'}]}";
    const char *twice = "{'type':'record','name':'R','fields':"
                        "[{'name':'a','type':'int'},{'name':'a','type':'int'}]}";
    expect_error(header_of(twice, "null"), "two fields named 'a'");
    expect_error(header_of(schema, "bzip2"), "codec 'bzip2'");
    expect_error(header_of("{", "null"), "not JSON");
    expect_error(header_of("'Missing'", "null"), "unknown type 'Missing'");
    expect_error(header_of("[['int']]", "null"), "holds a union");
    expect_error(file_of(endless, "null", 1, BYTES("x")), "nests deeper");
    expect_error(file_of(nulls, "null", 1, BYTES("\xfe\xff\xff\xff\7\0")), "too many values");
    expect_error(file_of("'null'", "null", INT64_MAX, BYTES("")), "claims");
    expect_error(file_of("'int'", "null", 1, BYTES("\x80\x80\x80\x80\x10")), "out of range");
    expect_error(file_of("['null','int']", "null", 1, BYTES("\4")), "out of range");
    expect_error(file_of("'string'", "null", 1, BYTES("\1")), "cut short");
    expect_error(file_of("'int'", "null", 1, BYTES("\2\2")), "after its records");
}

static void the_writer_does_not_guess_between_branches(void **state)
{
    (void)state;
    struct buffer bytes = file_of("[{'type':'fixed','name':'A','size':1},"
                                  "{'type':'fixed','name':'B','size':1}]",
                                  "null", 1, BYTES("\2x"));
    struct avro_file file;
    struct avro_writer writer;
    struct avro_value *value;
    struct error err;
    assert_true(avro_open(&file, buffer_cursor(&bytes), &err));
    assert_true(avro_next(&file, &file.arena, &value, &err));
    assert_true(avro_writer_open(&writer, file.schema, "null", &err));
    assert_false(avro_writer_add(&writer, value, &err));
    assert_int_equal(err.code, EREFUSED);
    avro_writer_free(&writer);
    avro_close(&file);
    buffer_free(&bytes);
}

static void a_block_cannot_inflate_without_bound(void **state)
{
    (void)state;
    static const uint8_t zeros[1 << 20];
    uint8_t frame[256];
    size_t size = ZSTD_compress(frame, sizeof frame, zeros, sizeof zeros, 1);
    struct buffer bytes = header_of("'int'", "zstandard");
    struct buffer frames = {0};
    for (int i = 0; i < 4096; i++)
        buffer_put(&frames, frame, size);
    put_block(&bytes, "null", 1, buffer_cursor(&frames));
    buffer_free(&frames);
    expect_error(bytes, "more than 128 MiB");
}

static void no_cut_or_changed_byte_yields_more_records(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(codecs); i++) {
        struct buffer bytes = header_of(schema, codecs[i]);
        size_t header_size = bytes.size;
        put_block(&bytes, codecs[i], 2, BYTES(RECORD RECORD));
        struct error err;
        for (size_t at = 0; at < bytes.size; at++) {
            assert_int_equal(count_records(cursor_of(bytes.data, at), &err),
                             at == header_size ? 0 : -1);
            for (int bit = 0; bit < 8; bit++) {
                bytes.data[at] ^= 1 << bit;
                int count = count_records(buffer_cursor(&bytes), &err);
                assert_true(count == 2 || (count == -1 && error_is_permanent(&err)));
                bytes.data[at] ^= 1 << bit;
            }
        }
        buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_read_with_every_codec),
        cmocka_unit_test(a_field_takes_only_what_its_type_holds),
        cmocka_unit_test(damage_is_named),
        cmocka_unit_test(the_writer_does_not_guess_between_branches),
        cmocka_unit_test(a_block_cannot_inflate_without_bound),
        cmocka_unit_test(no_cut_or_changed_byte_yields_more_records),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
