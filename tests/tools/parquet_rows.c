/* Usage: parquet_rows MEMORY. For each line "FILE<tab>FIRST<tab>END[<tab>COLUMN]..." of its input,
 * prints those rows as JSON objects, or "error: CAUSE", and then an empty line. An END of -1 is the
 * file's, and without columns it prints all. One cache serves all lines. */
#include "core/base/text.h"
#include "core/records/parquet/parquet.h"
#include "core/storage/storage.h"

#include <stdio.h>
#include <stdlib.h>

static bool choose_columns(struct request *req, struct parquet *reader, char *names)
{
    if (!names)
        parquet_choose(reader, parquet_root(reader));
    while (names) {
        const char *name = strsep(&names, "\t");
        const struct parquet_field *column = parquet_column(reader, name);
        if (!column)
            return error_set(&req->error, ENOENT, "no column %s", name);
        parquet_choose(reader, column);
    }
    return true;
}

static bool put_rows(struct request *req, struct parquet *reader, char *rest, struct buffer *out)
{
    struct range rows;
    rows.start = strtoll(strsep(&rest, "\t"), NULL, 10);
    rows.end = strtoll(strsep(&rest, "\t"), NULL, 10);
    if (rows.end < 0)
        rows.end = parquet_row_count(reader);
    if (!choose_columns(req, reader, rest))
        return false;
    parquet_expect(reader, rows);
    for (int64_t row = rows.start; row < rows.end; row++) {
        buffer_put_text(out, "{");
        if (!parquet_put_members(req, reader, row, out))
            return false;
        buffer_put_text(out, "}\n");
    }
    return buffer_check(out, &req->error);
}

static void answer(struct io *io, char *line)
{
    struct request req = request_root();
    struct buffer out = {0};
    struct source *source = source_new(io, strsep(&line, "\t"), NULL, &req.error);
    struct parquet *reader = source ? parquet_open(&req, source) : NULL;
    bool ok = reader ? put_rows(&req, reader, line, &out) : false;
    if (ok)
        printf("%s\n", buffer_text(&out));
    else
        printf("error: %s\n\n", req.error.text);
    parquet_close(reader);
    source_release(source);
    buffer_free(&out);
}

int main(int count, char **arguments)
{
    struct request req = request_root();
    struct options options = options_default();
    options.cache_dir = "";
    if (count != 2 || !text_to_size(arguments[1], &options.memory))
        return 2;
    struct io *io = io_new(&req, &options);
    if (!io)
        return 1;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        answer(io, line);
    }
    free(line);
    io_free(io);
    return 0;
}
