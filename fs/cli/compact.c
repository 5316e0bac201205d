#include "core/base/lines.h"
#include "core/base/numbers.h"
#include "core/base/text.h"
#include "fs/cli/events.h"

#include <inttypes.h>
#include <stdio.h>

#define LARGEST_FILE GIB(1)

/* Of the plans and results whose members this file reads. */
enum { DOCUMENT_VERSION = 1 };

struct compact_report {
    const struct call *call;
    bool separate_appends;
};

/* It stops at once at what is no text, so that a mistyped name of a huge file costs nothing. */
static bool join_lines(struct request *req, struct line_reader *reader, struct buffer *text)
{
    for (;;) {
        char *line;
        if (!line_reader_next(req, reader, &line))
            return req->error.code == EINVAL ? error_wrap(&req->error, "not JSON") : false;
        if (!line)
            return true;
        buffer_put_text(text, line_without_mark(line));
        buffer_put_text(text, "\n");
        if (!buffer_check(text, &req->error))
            return false;
        if (text->size > LARGEST_FILE)
            return error_set(&req->error, EFBIG, "larger than 1 GiB");
    }
}

static bool read_file(const char *path, struct buffer *text, struct error *err)
{
    struct line_reader *reader = line_reader_open(text_is(path, "-") ? NULL : path, err);
    if (!reader)
        return false;
    line_reader_set_limit(reader, LARGEST_FILE);
    struct request req = request_root();
    bool ok = join_lines(&req, reader, text);
    line_reader_close(reader);
    if (!ok)
        *err = req.error;
    return ok;
}

/* The library would refuse it too, but can't name the file. */
static bool check_version(const json_t *document, struct error *err)
{
    int64_t version = json_get_number(document, "version", -1);
    if (version < 0)
        return error_set(err, EINVAL,
                         "not a plan or a result: it has no whole number as `version`");
    if (version != DOCUMENT_VERSION)
        return error_set(err, EREFUSED,
                         "it is of version %" PRId64 ", and this gopfs knows only %d", version,
                         DOCUMENT_VERSION);
    return true;
}

/* Moves `*at` past it. */
static bool take_document(const char **at, const char *end, json_t *documents, struct error *err)
{
    json_error_t problem;
    json_t *document = json_loadb(*at, (size_t)(end - *at),
                                  JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &problem);
    if (!document)
        return error_set(err, EDAMAGED, "not valid JSON, at its line %d, column %d", problem.line,
                         problem.column);
    *at += problem.position;
    if (json_array_append_new(documents, document) != 0)
        return error_memory(err);
    return check_version(document, err);
}

static bool parse_documents(const struct buffer *text, json_t *documents, struct error *err)
{
    const char *at = buffer_text(text);
    const char *end = at + text->size;
    for (size_t number = 1;; number++) {
        at += strspn(at, " \t\r\n");
        if (!*at)
            return true;
        if (take_document(&at, end, documents, err))
            continue;
        if (number > 1)
            error_prefix(err, "item %zu", number);
        return false;
    }
}

/* Appends each JSON object of a file, or of standard input for "-", to the array `documents`. */
static bool read_documents(const char *path, json_t *documents, struct error *err)
{
    struct buffer text = {0};
    bool ok = read_file(path, &text, err);
    if (ok)
        ok = parse_documents(&text, documents, err);
    buffer_free(&text);
    if (!ok)
        return error_wrap(err, "%s", text_is(path, "-") ? "standard input" : path);
    return true;
}

static bool print_document(json_t *document, bool indented, struct error *err)
{
    struct buffer text = {0};
    bool ok = json_write(json_incref(document), indented, &text, err);
    if (ok)
        ok = cli_write_now(&text, err);
    buffer_free(&text);
    return ok;
}

static void print_change(int64_t inputs, int64_t input_bytes, int64_t outputs, int64_t bytes)
{
    printf("%" PRId64 " files of %s into %" PRId64 " of %s", inputs, text_of_size(input_bytes).text,
           outputs, text_of_size(bytes).text);
}

static int64_t count_inputs(const json_t *task)
{
    return (int64_t)json_array_size(json_object_get(task, "inputs"));
}

static void print_task(size_t number, const json_t *task)
{
    char column[1024];
    text_escape(json_get_text(task, "column"), column, sizeof column);
    int64_t first = json_get_number(task, "first_row_id", 0);
    printf("task %zu: %s, rows %" PRId64 " to %" PRId64 ": ", number, column, first,
           first + json_get_number(task, "rows", 0) - 1);
    print_change(count_inputs(task), json_get_number(task, "input_bytes", 0), 1,
                 json_get_number(task, "output_bytes", 0));
    putchar('\n');
}

static void print_tasks(const json_t *tasks)
{
    size_t count = json_array_size(tasks);
    if (count == 0) {
        puts("nothing to compact");
        return;
    }
    int64_t inputs = 0, before = 0, after = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *task = json_array_get(tasks, i);
        print_task(i, task);
        inputs += count_inputs(task);
        before += json_get_number(task, "input_bytes", 0);
        after += json_get_number(task, "output_bytes", 0);
    }
    fputs("would compact ", stdout);
    print_change(inputs, before, (int64_t)count, after);
    printf(", which saves %s once the older snapshots expire\n", text_of_size(before - after).text);
}

/* Says what the plan leaves to other programs, if anything. */
static void print_rest(const struct compact_report *report, FILE *out)
{
    if (report->separate_appends)
        fputs("small files of separate appends remain: they merge only together with their Parquet "
              "files, which is Flink's or Spark's job\n",
              out);
}

static bool print_plan(struct compact_report *report, json_t *plan, struct error *err)
{
    const json_t *tasks = json_object_get(plan, "tasks");
    bool empty = json_array_size(tasks) == 0;
    report->separate_appends = json_is_true(json_object_get(plan, "separate_appends"));
    if (cli_flag(report->call, "plan")) {
        if (empty)
            print_rest(report, stderr);
        return print_document(plan, true, err);
    }
    if (empty || cli_flag(report->call, "dry-run"))
        print_tasks(tasks);
    return true;
}

static void print_outcome(const json_t *outcome)
{
    int64_t tasks = json_get_number(outcome, "tasks", 0);
    int64_t repeated = json_get_number(outcome, "repeated", 0);
    if (tasks) {
        printf("snapshot %" PRId64 ": compacted ", json_get_number(outcome, "snapshot", 0));
        print_change(json_get_number(outcome, "inputs", 0),
                     json_get_number(outcome, "input_bytes", 0), tasks,
                     json_get_number(outcome, "output_bytes", 0));
        putchar('\n');
    }
    if (repeated)
        printf("%" PRId64 " result%s already committed\n", repeated,
               repeated == 1 ? " was" : "s were");
    if (!tasks && !repeated && json_get_number(outcome, "stale", 0) == 0)
        puts("nothing to commit");
}

static bool handle_event(void *report, const char *name, const json_t *event, struct error *err)
{
    if (text_is(name, "plan"))
        return print_plan(report, json_object_get(event, "plan"), err);
    if (text_is(name, "result"))
        return print_document(json_object_get(event, "result"), false, err);
    if (text_is(name, "committed"))
        print_outcome(event);
    return true;
}

/* Sets `*task` if --task is given. Returns EXIT_DONE, or the status of a fault that it has
 * reported. */
static int check_flags(const struct call *call, int64_t *task)
{
    static const char *const steps[] = {"dry-run", "plan", "run", "commit"};
    const char *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        if (!cli_flag(call, steps[i]))
            continue;
        if (chosen)
            return cli_usage(call, "--%s and --%s don't go together", chosen, steps[i]);
        chosen = steps[i];
    }
    const char *number = cli_flag(call, "task");
    if ((number != NULL) != text_is(chosen, "run"))
        return cli_usage(call, "--run PLAN and --task N go together");
    if (number) {
        if (!text_to_number(number, task))
            return cli_usage(call, "--task takes a number, from 0");
    }
    bool commits = text_is(chosen, "commit");
    if (commits && call->argument_count == 1)
        return cli_usage(call, "--commit needs files of results, or - for standard input");
    if (!commits && call->argument_count > 1)
        return cli_usage(call, "it takes one TABLE");
    return EXIT_DONE;
}

static bool put_task(json_t **members, const char *path, int64_t task, json_t *documents,
                     struct error *err)
{
    if (!read_documents(path, documents, err))
        return false;
    json_t *plan = json_array_get(documents, 0);
    const json_t *tasks = json_object_get(plan, "tasks");
    if (json_array_size(documents) != 1 || !json_is_array(tasks))
        return error_set(err, EINVAL, "%s: not a plan that --plan printed", path);
    if ((size_t)task >= json_array_size(tasks))
        return error_set(err, EINVAL, "%s: no task %" PRId64 ": the plan has %zu, from 0", path,
                         task, json_array_size(tasks));
    json_put(members, "step", json_string("run"));
    json_put(members, "plan", json_incref(plan));
    json_put(members, "task", json_integer(task));
    return true;
}

static bool put_results(json_t **members, const struct call *call, json_t *documents,
                        struct error *err)
{
    for (int i = 1; i < call->argument_count; i++)
        if (!read_documents(call->arguments[i], documents, err))
            return false;
    json_put(members, "step", json_string("commit"));
    json_put(members, "results", json_incref(documents));
    return true;
}

static bool put_step(json_t **members, const struct call *call, int64_t task, struct error *err)
{
    json_t *documents = json_array();
    if (!documents)
        return error_memory(err);
    bool ok = true;
    if (cli_flag(call, "run"))
        ok = put_task(members, cli_flag(call, "run"), task, documents, err);
    else if (cli_flag(call, "commit"))
        ok = put_results(members, call, documents, err);
    else if (cli_flag(call, "plan") || cli_flag(call, "dry-run"))
        json_put(members, "step", json_string("plan"));
    json_decref(documents);
    return ok;
}

static int run(struct call *call)
{
    int64_t task = 0;
    int status = check_flags(call, &task);
    if (status != EXIT_DONE)
        return status;
    json_t *members = json_object();
    json_put(&members, "table", json_bytes(call->arguments[0]));
    json_put(&members, "no_other_writers", json_boolean(cli_flag(call, "no-other-writers")));
    struct error err;
    if (!put_step(&members, call, task, &err)) {
        json_decref(members);
        return cli_fail(&err);
    }
    struct compact_report report = {.call = call};
    status = events_run(call, members, handle_event, &report);
    if (status == EXIT_DONE && !cli_flag(call, "plan"))
        print_rest(&report, stdout);
    return status;
}

static const struct flag flags[] = {
    {"dry-run", 0, NULL, "show the plan and what it saves, and write nothing"},
    {"plan", 0, NULL, "print the plan as JSON"},
    {"run", 0, "PLAN", "write the file of one task of this plan, and print its RESULT"},
    {"task", 0, "N", "the task for --run, from 0"},
    {"commit", 0, NULL, "commit the RESULT files that follow; - is standard input"},
    {"no-other-writers", 0, NULL, "promise that nothing else commits meanwhile; needed on S3"},
    {0},
};

const struct command compact_command = {
    .name = "compact",
    .usage = "TABLE [--dry-run | --plan | --run PLAN --task N | --commit RESULT...]",
    .summary = "Merge the small and overlapping video and blob files of a Paimon table",
    .details = "Each row keeps its value, and older snapshots keep their files. The table must be\n"
               "in a filesystem catalog. Without a flag it plans, runs every task and commits.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
