/* BinaryRows, partition directories, deletion vectors and sets of files. */
#include "core/paimon/deletions.h"
#include "core/paimon/file_set.h"
#include "core/paimon/partition.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <zlib.h>

#include <cmocka.h>

#define ONE_FIELD "000000010000000000000000"

/* What pypaimon 2.1.0 stores for a value, and how it names its partition. */
static const struct {
    const char *type, *stored, *legacy, *cast;
} values[] = {
    {"STRING", "736576656e373787", "seven77"},
    {"VARCHAR(20) NOT NULL", "0c000000100000005ac3bc726963682c20326e6400000000", "Zürich, 2nd"},
    {"BOOLEAN", "0100000000000000", "true"},
    {"TINYINT", "8000000000000000", "-128"},
    {"SMALLINT", "d4fe000000000000", "-300"},
    {"INT", "90eefeff00000000", "-70000"},
    {"BIGINT", "0000000000000080", "-9223372036854775808"},
    {"FLOAT", "cdcccc3d00000000", "0.1"},
    {"DOUBLE", "0000000000005940", "100.0"},
    {"DOUBLE", "0000000000000080", "-0.0"},
    {"DOUBLE", "0000000084d76741", "1.25E7"},
    {"DOUBLE", "7b14ae47e17a543f", "0.00125"},
    {"DOUBLE", "2d431cebe2361a3f", "1.0E-4"},
    {"DECIMAL(10, 3)", "ceffffffffffffff", "-0.050"},
    {"DECIMAL(5, 0)", "0000000000000000", "0"},
    {"DECIMAL(38, 2)", "0b00000010000000f5c9b367dd8155952345460000000000",
     "-123456789012345678901234.50"},
    {"DATE", "ffffffff00000000", "-1", "1969-12-31"},
    {"TIME(2)", "5dcf380000000000", "3723101", "01:02:03.10"},
    {"TIMESTAMP(3)", "0cfeffffffffffff", "1969-12-31T23:59:59.500", "1969-12-31 23:59:59.500"},
    {"TIMESTAMP(0)", "0079a97c9b010000", "2026-01-02T03:04", "2026-01-02 03:04:00"},
    {"TIMESTAMP(6)", "c0d40100100000000079a97c9b010000", "2026-01-02T03:04:00.000120",
     "2026-01-02 03:04:00.000120"},
};

static void put_hex(struct buffer *out, const char *hex)
{
    for (; *hex; hex += 2)
        buffer_put_be(out, strtoul((char[]){hex[0], hex[1], 0}, NULL, 16), 1);
}

static bool spell(struct cursor bytes, const char *type, bool legacy, struct buffer *out)
{
    struct binary_row row;
    struct error err;
    buffer_clear(out);
    if (!binary_row_open(bytes, 1, &row, &err))
        return false;
    return partition_put_value(&row, 0, type, legacy, out, &err);
}

static void values_are_spelled_as_paimon_does(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct buffer bytes = {0}, text = {0};
        put_hex(&bytes, ONE_FIELD);
        put_hex(&bytes, values[i].stored);
        assert_true(spell(buffer_cursor(&bytes), values[i].type, true, &text));
        assert_string_equal(buffer_text(&text), values[i].legacy);
        assert_true(spell(buffer_cursor(&bytes), values[i].type, false, &text));
        assert_string_equal(buffer_text(&text), values[i].cast ? values[i].cast : values[i].legacy);
        for (size_t size = 0; size < 20; size++)
            assert_false(spell(cursor_of(bytes.data, size), values[i].type, true, &text));
        buffer_free(&bytes);
        buffer_free(&text);
    }
}

static void a_value_outside_its_row_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"STRING", ONE_FIELD "6161616161616188"},
        {"STRING", ONE_FIELD "020000001000000061"},
        {"STRING", ONE_FIELD "ffffffffffffff7f"},
        {"DECIMAL(38, 0)", ONE_FIELD "0000000010000000"},
        {"TIMESTAMP(6)", ONE_FIELD "0000000010000000"},
        {"INT", "0000000200000000000000000000000000000000"},
        {"ARRAY", ONE_FIELD "0000000000000000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = {0}, text = {0};
        put_hex(&bytes, cases[i][1]);
        assert_false(spell(buffer_cursor(&bytes), cases[i][0], true, &text));
        buffer_free(&bytes);
        buffer_free(&text);
    }
}

static void null_bits_take_a_second_word_from_57_fields_on(void **state)
{
    (void)state;
    uint8_t bytes[4 + 16 + 57 * 8] = {[3] = 57, [4 + 8] = 1, [4 + 16] = 9};
    struct binary_row row;
    struct error err;
    assert_true(binary_row_open(cursor_of(bytes, sizeof bytes), 57, &row, &err));
    assert_int_equal(binary_row_number(&row, 0, 4), 9);
    for (size_t i = 0; i < 57; i++)
        assert_int_equal(binary_row_is_null(&row, i), i == 56);
}

/* `expected` is NULL for an error. */
static void check_directory(const char *row, const char *key, const char *value,
                            const char *expected)
{
    const struct column *column = &(struct column){.name = "a=b", .type = "STRING"};
    struct schema schema = {.json = json_pack("{s{ss}}", "options", key, value),
                            .partition_key_count = 1,
                            .partition_keys = &column};
    struct buffer bytes = {0}, path = {0};
    struct error err;
    put_hex(&bytes, row);
    assert_int_equal(partition_directory(&schema, buffer_cursor(&bytes), 0, &path, &err),
                     expected != NULL);
    if (expected)
        assert_string_equal(buffer_text(&path), expected);
    json_decref(schema.json);
    buffer_free(&bytes);
    buffer_free(&path);
}

static void a_directory_stays_in_the_table(void **state)
{
    (void)state;
    const char *climbing = ONE_FIELD "2f2e2e2f00200086";
    const char *blank = ONE_FIELD "20e3808009000085";
    const char *null = "0000000100010000000000000000000000000000";
    check_directory(climbing, "x", "", "a%3Db=%2F..%2F%00 /bucket-0");
    check_directory(blank, "x", "", "a%3Db=__DEFAULT_PARTITION__/bucket-0");
    check_directory(null, "partition.default-name", "../x", "a%3Db=..%2Fx/bucket-0");
    check_directory(null, "data-file.path-directory", "./d//e/",
                    "d/e/a%3Db=__DEFAULT_PARTITION__/bucket-0");
    check_directory(null, "data-file.path-directory", "d/../..", NULL);
    check_directory(null, "data-file.path-directory", "/d", NULL);
    check_directory(null, "data-file.path-directory", "s3://b/d", NULL);
}

/* A portable Roaring bitmap of 3 and 5. */
#define BITMAP "3a30000001000000000001001000000003000500"

static struct buffer framed(const char *hex)
{
    struct buffer bytes = {0};
    buffer_put_be(&bytes, strlen(hex) / 2, 4);
    put_hex(&bytes, hex);
    buffer_put_be(&bytes, crc32_z(0, bytes.data + 4, bytes.size - 4), 4);
    return bytes;
}

static bool is_valid(struct cursor bytes)
{
    struct deletion_vector vector;
    bool valid = deletion_vector_parse(bytes, &vector, &(struct error){0});
    deletion_vector_free(&vector);
    return valid;
}

static void both_encodings_of_a_vector_are_read_and_checked(void **state)
{
    (void)state;
    for (int wide = 0; wide < 2; wide++) {
        struct buffer bytes = framed(
            wide ? "d1d33964020000000000000000000000" BITMAP "02000000" BITMAP : "5e43f2d0" BITMAP);
        struct deletion_vector vector;
        assert_true(deletion_vector_parse(buffer_cursor(&bytes), &vector, &(struct error){0}));
        for (int64_t high = 0; high < 4; high++)
            for (int64_t low = 0; low < 8; low++)
                assert_int_equal(deletion_vector_contains(&vector, high << 32 | low),
                                 (low == 3 || low == 5) && (high == 0 || (wide && high == 2)));
        deletion_vector_free(&vector);
        for (size_t at = 0; at < bytes.size; at++) {
            assert_false(is_valid(cursor_of(bytes.data, at)));
            bytes.data[at] ^= 1;
            assert_false(is_valid(buffer_cursor(&bytes)));
            bytes.data[at] ^= 1;
        }
        buffer_free(&bytes);
    }
}

static void a_right_checksum_does_not_save_a_wrong_vector(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "5e43f2d0",
        "5e43f2d1" BITMAP,
        "5e43f2d0" BITMAP "00",
        "5e43f2d03a300000ffffff7f",
        "d1d33964ffffffffffffff7f",
        "d1d33964020000000000000001000000" BITMAP "01000000" BITMAP,
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = framed(cases[i]);
        assert_false(is_valid(buffer_cursor(&bytes)));
        buffer_free(&bytes);
    }
}

static bool mark(void *context, const struct table_file *file)
{
    *(uint64_t *)context += UINT64_C(1) << file->entry;
    return true;
}

static void a_set_finds_the_files_that_a_scan_finds(void **state)
{
    (void)state;
    struct table_file files[60];
    const struct table_file *sorted[COUNT_OF(files)];
    for (size_t count = 0; count < COUNT_OF(files); count++) {
        int64_t start = (int64_t)count * 37 % 101;
        int64_t length = count % 9 ? count % 4 + 1 : 40;
        files[count] = (struct table_file){
            .name = "", .rows = {start, start + length}, .entry = (int64_t)count};
        sorted[count] = &files[count];
        struct arena arena = {0};
        struct file_set set = {.count = count + 1, .files = sorted};
        assert_true(file_set_prepare(&set, &arena, &(struct error){0}));
        for (int64_t row = 0; row < 150; row++) {
            struct range rows = {row, row + 1 + row % 3};
            uint64_t found = 0, expected = 0;
            assert_true(file_set_visit(&set, rows, mark, &found));
            for (size_t i = 0; i <= count; i++)
                if (files[i].rows.start < rows.end && files[i].rows.end > rows.start)
                    mark(&expected, &files[i]);
            assert_int_equal(found, expected);
            const struct table_file *first = NULL;
            for (size_t i = 0; i <= count; i++)
                if (files[i].rows.start <= row && row < files[i].rows.end &&
                    (!first || files[i].rows.start < first->rows.start))
                    first = &files[i];
            assert_ptr_equal(file_set_first_with(&set, row), first);
        }
        arena_free(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_spelled_as_paimon_does),
        cmocka_unit_test(a_value_outside_its_row_is_refused),
        cmocka_unit_test(null_bits_take_a_second_word_from_57_fields_on),
        cmocka_unit_test(a_directory_stays_in_the_table),
        cmocka_unit_test(both_encodings_of_a_vector_are_read_and_checked),
        cmocka_unit_test(a_right_checksum_does_not_save_a_wrong_vector),
        cmocka_unit_test(a_set_finds_the_files_that_a_scan_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
