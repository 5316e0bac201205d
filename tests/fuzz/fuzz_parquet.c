/* A Parquet file. Each value that is read must be valid JSON, and the same in any order of rows. */
#include "core/base/json.h"
#include "core/records/parquet/parquet.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_ROWS = 20, MOST_COLUMNS = 8, LARGEST_CHECKED = 1 << 16 };

static void check_json(const struct buffer *text)
{
    json_error_t problem;
    size_t flags = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    json_t *value = json_loadb(buffer_text(text), text->size, flags, &problem);
    REQUIRE(value || json_error_code(&problem) == json_error_null_byte_in_key);
    json_decref(value);
}

static void read_typed(struct parquet *reader, const struct parquet_field *field, int64_t row)
{
    struct request req = request_root();
    fuzz_accepted(parquet_integer(&req, reader, field, row, &(int64_t){0}), &req.error);
    fuzz_accepted(parquet_real(&req, reader, field, row, &(double){0}), &req.error);
    fuzz_accepted(parquet_bytes(&req, reader, field, row, &(struct cursor){0}), &req.error);
}

static void read_column(struct parquet *reader, const struct parquet_field *column)
{
    struct request req = request_root();
    int64_t rows = parquet_row_count(reader);
    int64_t count = min64(rows, MOST_ROWS);
    struct buffer values[MOST_ROWS] = {0}, again = {0};
    int64_t done = 0;
    for (; done < count; done++) {
        int64_t row = rescale(done, rows, count);
        bool ok = parquet_put_value(&req, reader, column, row, &values[done]);
        if (!fuzz_accepted(ok, &req.error) || values[done].size > LARGEST_CHECKED)
            break;
        check_json(&values[done]);
    }
    while (done--) {
        int64_t row = rescale(done, rows, count);
        buffer_clear(&again);
        REQUIRE_OK(parquet_put_value(&req, reader, column, row, &again), &req.error);
        REQUIRE(cursor_equals(buffer_cursor(&again), buffer_cursor(&values[done])));
        read_typed(reader, column->kind == PARQUET_STRUCT ? column->members : column, row);
    }
    for (size_t i = 0; i < MOST_ROWS; i++)
        buffer_free(&values[i]);
    buffer_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source *source = fuzz_source(cursor_of(data, size));
    struct request req = request_root();
    struct parquet *reader = parquet_open(&req, source);
    if (fuzz_accepted(reader != NULL, &req.error)) {
        const struct parquet_field *root = parquet_root(reader);
        for (size_t i = 0; i < root->member_count && i < MOST_COLUMNS; i++)
            read_column(reader, &root->members[i]);
    }
    parquet_close(reader);
    fuzz_source_free(source);
    return 0;
}
