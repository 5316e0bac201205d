#include "core/paimon/partition.h"

#include "core/base/text.h"

static void put_escaped(struct cursor text, struct buffer *out)
{
    while (text.left) {
        uint8_t byte = cursor_u8(&text);
        if (byte < ' ' || byte == 0x7f || strchr("\"#%'*/:=?\\{}[]^", byte))
            buffer_printf(out, "%%%02X", byte);
        else
            buffer_put(out, &byte, 1);
    }
}

static bool take_space(struct cursor *text)
{
    /* Java's white space, in UTF-8: no-break spaces don't count. */
    static const struct {
        unsigned size;
        uint64_t first, last;
    } spaces[] = {
        {1, 0x09, 0x0d},         {1, 0x1c, 0x20},         {3, 0xe19a80, 0xe19a80},
        {3, 0xe28080, 0xe28086}, {3, 0xe28088, 0xe2808a}, {3, 0xe280a8, 0xe280a9},
        {3, 0xe2819f, 0xe2819f}, {3, 0xe38080, 0xe38080},
    };
    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        uint64_t bytes = cursor_peek_be(*text, 0, spaces[i].size);
        if (bytes >= spaces[i].first && bytes <= spaces[i].last) {
            cursor_skip(text, spaces[i].size);
            return true;
        }
    }
    return false;
}

static bool is_blank(struct cursor text)
{
    while (text.left)
        if (!take_space(&text))
            return false;
    return true;
}

static bool put_data_directory(const char *path, struct buffer *out, struct error *err)
{
    bool inside = *path != '/' && !strchr(path, ':');
    for (const char *part = path; inside && *part; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        inside = size != 2 || strncmp(part, "..", size) != 0;
        if (size != 1 || *part != '.')
            buffer_printf(out, "%.*s/", (int)size, part);
        part += size;
    }
    return inside || error_set(err, EREFUSED,
                               "a data-file.path-directory outside the table is not supported");
}

static bool put_key(struct request *req, const struct schema *schema, const struct binary_row *row,
                    size_t field, struct buffer *out)
{
    const struct column *key = schema->partition_keys[field];
    const char *unnamed = schema_option(schema, "partition.default-name");
    if (!unnamed)
        unnamed = "__DEFAULT_PARTITION__";
    bool legacy = schema_switch(schema, "partition.legacy-name", true);
    struct buffer value = {0};
    bool ok = partition_put_value(req, row, field, key->type, legacy, &value);
    struct cursor text = buffer_cursor(&value);
    put_escaped(cursor_of(key->name, strlen(key->name)), out);
    buffer_put_text(out, "=");
    put_escaped(is_blank(text) ? cursor_of(unnamed, strlen(unnamed)) : text, out);
    buffer_put_text(out, "/");
    buffer_free(&value);
    return ok;
}

bool partition_directory(struct request *req, const struct schema *schema, struct cursor partition,
                         int64_t bucket, struct buffer *out)
{
    const char *data_directory = schema_option(schema, "data-file.path-directory");
    if (data_directory && !put_data_directory(data_directory, out, &req->error))
        return false;
    struct binary_row row = {0};
    bool ok = binary_row_open(partition, schema->partition_key_count, &row, &req->error);
    for (size_t i = 0; ok && i < row.count; i++)
        ok = put_key(req, schema, &row, i, out);
    buffer_printf(out, "bucket-%lld", (long long)bucket);
    return ok ? buffer_check(out, &req->error) : error_wrap(&req->error, "partition");
}
