#include "fs/cli/compact_documents.h"

#include "core/base/text.h"
#include "fs/cli/cli.h"

#include <inttypes.h>

#define LARGEST_FILE GIB(1)

/* It stops at once at what is no JSON, so that a mistyped name of a huge file costs nothing. */
static bool read_all(FILE *file, struct buffer *text, struct error *err)
{
    char piece[16384];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file)) > 0;) {
        if (memchr(piece, 0, size))
            return error_set(err, EDAMAGED, "not JSON in UTF-8");
        buffer_put(text, piece, size);
        if (text->size > LARGEST_FILE)
            return error_set(err, EFBIG, "larger than 1 GiB");
    }
    return ferror(file) ? error_errno(err, errno) : buffer_check(text, err);
}

static bool parse_all(const struct buffer *text, json_t *documents, struct error *err)
{
    const char *at = buffer_text(text), *end = at + text->size;
    text_take(&at, "\xef\xbb\xbf");
    for (size_t number = 1; *(at += strspn(at, " \t\r\n")); number++) {
        json_error_t problem;
        json_t *document = json_loadb(at, (size_t)(end - at),
                                      JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &problem);
        bool ok = (document || error_set(err, EDAMAGED, "not valid JSON, at its line %d, column %d",
                                         problem.line, problem.column)) &&
                  compact_check_version(document, err) &&
                  (json_array_append(documents, document) == 0 || error_memory(err));
        json_decref(document);
        if (!ok)
            return number > 1 && error_wrap(err, "item %zu", number);
        at += problem.position;
    }
    return true;
}

bool compact_read_documents(const char *path, json_t *documents, struct error *err)
{
    bool is_stdin = text_is(path, "-");
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    struct buffer text = {0};
    bool ok = (file || error_errno(err, errno)) && read_all(file, &text, err) &&
              parse_all(&text, documents, err);
    if (file && !is_stdin)
        fclose(file);
    buffer_free(&text);
    return ok || error_wrap(err, "%s", is_stdin ? "standard input" : path);
}

bool compact_print_document(json_t *document, bool indented, struct error *err)
{
    struct buffer text = {0};
    bool ok = json_write(json_incref(document), indented, &text, err) && cli_write_now(&text, err);
    buffer_free(&text);
    return ok;
}

int64_t compact_plan_total(const json_t *plan, const char *key)
{
    const json_t *tasks = json_object_get(plan, "tasks");
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++)
        total += json_get_number(json_array_get(tasks, i), key, 0);
    return total;
}

static void print_change(size_t inputs, int64_t input_bytes, size_t outputs, int64_t bytes)
{
    printf("%zu files of %s into %zu of %s", inputs, text_of_size(input_bytes).text, outputs,
           text_of_size(bytes).text);
}

/* Returns the number of its inputs. */
static size_t print_task(size_t number, const json_t *task)
{
    char column[1024];
    text_escape(json_get_text(task, "column"), column, sizeof column);
    int64_t first = json_get_number(task, "first_row_id", 0);
    size_t inputs = json_array_size(json_object_get(task, "inputs"));
    printf("task %zu: %s, rows %" PRId64 " to %" PRId64 ": ", number, column, first,
           first + json_get_number(task, "rows", 0) - 1);
    print_change(inputs, json_get_number(task, "input_bytes", 0), 1,
                 json_get_number(task, "output_bytes", 0));
    putchar('\n');
    return inputs;
}

void compact_print_plan(const json_t *plan)
{
    const json_t *tasks = json_object_get(plan, "tasks");
    size_t count = json_array_size(tasks), inputs = 0;
    for (size_t i = 0; i < count; i++)
        inputs += print_task(i, json_array_get(tasks, i));
    if (count == 0) {
        puts("nothing to compact");
        return;
    }
    int64_t before = compact_plan_total(plan, "input_bytes");
    int64_t after = compact_plan_total(plan, "output_bytes");
    fputs("would compact ", stdout);
    print_change(inputs, before, count, after);
    printf(", which saves %s once the older snapshots expire\n", text_of_size(before - after).text);
}

void compact_print_outcome(const struct compact_outcome *outcome)
{
    if (outcome->committed) {
        printf("snapshot %" PRId64 ": compacted ", outcome->snapshot);
        print_change(outcome->inputs, outcome->input_bytes, outcome->committed, outcome->bytes);
        putchar('\n');
    }
    if (outcome->repeated)
        printf("%zu result%s already committed\n", outcome->repeated,
               outcome->repeated == 1 ? " was" : "s were");
    if (!outcome->committed && !outcome->repeated && !outcome->stale)
        puts("nothing to commit");
}

void compact_print_rest(const json_t *plan, FILE *out)
{
    if (json_is_true(json_object_get(plan, "separate_appends")))
        fputs("small files of separate appends remain: they merge only together with their Parquet "
              "files, which is Flink's or Spark's job\n",
              out);
}
