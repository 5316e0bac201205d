/* A column's type, a zero byte, and a BinaryRow whose fields are all of that type. */
#include "core/paimon/partition.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_KEYS = 80 };

static void try_directory(const char *type, struct cursor row, bool legacy)
{
    const struct column column = {.name = "a/b", .type = type};
    const struct column *keys[MOST_KEYS];
    for (size_t i = 0; i < MOST_KEYS; i++)
        keys[i] = &column;
    struct schema schema = {
        .json = json_pack("{s{ss}}", "options", "partition.legacy-name", legacy ? "true" : "false"),
        .partition_key_count = cursor_peek_be(row, 0, 4) % MOST_KEYS,
        .partition_keys = keys};
    struct buffer path = {0};
    struct error err;
    if (fuzz_accepted(partition_directory(&schema, row, 0, &path, &err), &err)) {
        size_t slashes = 0;
        for (size_t i = 0; i < path.size; i++)
            slashes += path.data[i] == '/';
        REQUIRE(slashes == schema.partition_key_count && strlen(buffer_text(&path)) == path.size);
    }
    buffer_free(&path);
    json_decref(schema.json);
}

static void try_json(const char *type, struct cursor bytes)
{
    struct binary_row row;
    struct buffer text = {0};
    struct error err;
    size_t count = cursor_peek_be(bytes, 0, 4) % MOST_KEYS;
    if (count == 0 || !fuzz_accepted(binary_row_open(bytes, count, &row, &err), &err))
        return;
    if (fuzz_accepted(partition_put_json(&row, count - 1, type, &text, &err), &err)) {
        json_t *value =
            json_loadb(buffer_text(&text), text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        REQUIRE(value);
        json_decref(value);
    }
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    char *type = fuzz_text(in);
    try_directory(type, cursor_at(in, strlen(type) + 1), true);
    try_directory(type, cursor_at(in, strlen(type) + 1), false);
    try_json(type, cursor_at(in, strlen(type) + 1));
    free(type);
    return 0;
}
