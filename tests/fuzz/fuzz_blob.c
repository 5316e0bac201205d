/* A blob file, its arrays and maps, and the names that its values and keys get. */
#include "core/base/text.h"
#include "core/pack/blob_check.h"
#include "fs/tree/blob_names.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_ROWS = 8 };

static void check_names(const struct blob *blob, int64_t row, const struct blob_list *map,
                        enum blob_key type)
{
    struct request req = request_root();
    struct key_names *names = key_names_open(&req, blob, row, map, type);
    if (!fuzz_accepted(names, &req.error))
        return;
    for (int64_t i = 0; i < map->count; i++) {
        const char *name = key_names_get(names, i);
        char *file = text_format(&req.error, "%s.123456", name);
        REQUIRE(file && text_is_file_name(file));
        int64_t found;
        REQUIRE(key_names_find(names, file, strlen(name), &found, &req.error));
        REQUIRE(found == i);
        free(file);
    }
    cache_release(names);
}

static void try_list(const struct blob *blob, int64_t row, enum blob_shape shape)
{
    struct request req = request_root();
    struct blob_list *list = blob_list_open(&req, blob, row, shape);
    if (!fuzz_accepted(list, &req.error))
        return;
    struct region value = blob_value(blob, row);
    for (int64_t i = 0; i < list->count; i++) {
        struct range span = blob_span(&list->values, i);
        REQUIRE(span.start >= value.offset && span.start <= span.end &&
                span.end <= value.offset + value.length);
    }
    for (int type = BLOB_KEY_BYTES; shape == BLOB_MAP && type <= BLOB_KEY_DATE; type++)
        check_names(blob, row, list, (enum blob_key)type);
    cache_release(list);
}

static void try_rows(const struct blob *blob, struct cursor file)
{
    for (int64_t row = 0; row < min64(blob->row_count, MOST_ROWS); row++) {
        if (blob_kind_of(blob, row) != BLOB_VALUE)
            continue;
        struct region value = blob_value(blob, row);
        struct cursor rest = cursor_at(file, (uint64_t)value.offset);
        struct cursor bytes = cursor_take(&rest, (uint64_t)value.length);
        REQUIRE(!bytes.failed && value_format_of(bytes).extension[0] == '.');
        try_list(blob, row, BLOB_ARRAY);
        try_list(blob, row, BLOB_MAP);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct request req = request_root();
    struct source *source = fuzz_source(cursor_of(data, size));
    bool is_blob;
    REQUIRE_OK(blob_detect(&req, source, &is_blob), &req.error);
    struct blob *blob = blob_open(&req, source);
    if (fuzz_accepted(blob, &req.error)) {
        try_rows(blob, cursor_of(data, size));
        if (fuzz_accepted(blob_verify(&req, blob, BLOB_UNKNOWN, NULL), &req.error))
            REQUIRE(is_blob);
    }
    cache_release(blob);
    fuzz_source_free(source);
    return 0;
}
