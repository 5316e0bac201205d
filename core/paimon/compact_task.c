#include "core/paimon/compact_task.h"

#include "core/base/text.h"
#include "core/paimon/dedicated_file.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static int by_version(const void *left, const void *right)
{
    const struct table_file *const *a = left, *const *b = right;
    int order = compare64((*a)->max_sequence, (*b)->max_sequence);
    return order ? order : file_set_order(left, right);
}

static void sort_inputs(const struct compact_task *task, int (*order)(const void *, const void *))
{
    qsort((void *)task->inputs, task->count, sizeof(const struct table_file *), order);
}

size_t compact_input_number(const struct compact_task *task, const struct table_file *file)
{
    int64_t number;
    FIND_FIRST(number, 0, task->count, file_set_order(&task->inputs[at], &file) >= 0);
    return (size_t)number;
}

const struct table_file *compact_model(const struct compact_task *task)
{
    assert(task->count > 0);
    size_t newest = 0;
    for (size_t i = 1; i < task->count; i++)
        if (by_version(&task->inputs[i], &task->inputs[newest]) > 0)
            newest = i;
    return task->inputs[newest];
}

const struct table_file *compact_anchor(const struct compact_view *view, struct range rows)
{
    assert(view->state);
    return file_set_first_with(&view->state->normal, rows.start);
}

bool compact_same_bucket(const struct table_file *a, const struct table_file *b)
{
    return a->bucket == b->bucket && cursor_equals(a->partition, b->partition);
}

static bool has_tie(const struct compact_task *task)
{
    sort_inputs(task, by_version);
    bool tie = false;
    for (size_t i = 1; i < task->count; i++)
        tie |= task->inputs[i]->max_sequence == task->inputs[i - 1]->max_sequence &&
               task->inputs[i]->rows.start < task->inputs[i - 1]->rows.end;
    sort_inputs(task, file_set_order);
    return tie;
}

const char *compact_obstacle(const struct compact_view *view, const struct compact_task *task)
{
    const struct table_file *anchor = compact_anchor(view, task->rows);
    if (!anchor || anchor->rows.end < task->rows.end)
        return "no one normal file holds these rows";
    int64_t reach = task->rows.start;
    for (size_t i = 0; i < task->count; i++) {
        const struct table_file *file = task->inputs[i];
        if (file->kind != (task->column->kind == COLUMN_VIDEO ? FILE_VIDEO : FILE_BLOB))
            return "a file is not of the column's format";
        if (!compact_same_bucket(file, task->inputs[0]))
            return "the files are of different partitions";
        bool overlaps = file->rows.start < reach ||
                        (i + 1 < task->count && task->inputs[i + 1]->rows.start < file->rows.end);
        if (overlaps && file->max_sequence > task->snapshot)
            return "a file has a sequence number above the snapshot's id, as pypaimon 2.1.0 writes "
                   "when an append rolls over, and may hide an update that overlaps it";
        reach = max64(reach, file->rows.end);
    }
    return has_tie(task) ? "two files cover a row with the same sequence number" : NULL;
}

static bool find_inputs(const struct compact_view *view, const json_t *names,
                        struct compact_task *task, struct error *err)
{
    task->count = json_array_size(names);
    if (task->count < 2)
        return error_set(err, EINVAL, "a task needs two inputs");
    task->inputs = allocate(task->count, sizeof(const struct table_file *), err);
    if (!task->inputs)
        return false;
    for (size_t i = 0; i < task->count; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name)
            return error_set(err, EINVAL, "an input is not a file name");
        task->inputs[i] = state_file_named(view->state, name);
        if (!task->inputs[i])
            return error_set(err, ESTALE, "its input %s is not in snapshot %" PRId64, name,
                             view->state->snapshot->id);
        if (task->inputs[i]->field_id != task->column->id)
            return error_set(err, EINVAL, "%s is not a file of %s", name, task->column->name);
    }
    sort_inputs(task, file_set_order);
    return true;
}

static bool find_rows(const json_t *json, struct compact_task *task, struct error *err)
{
    task->rows = task->inputs[0]->rows;
    for (size_t i = 1; i < task->count; i++) {
        if (task->inputs[i] == task->inputs[i - 1])
            return error_set(err, EINVAL, "it lists %s twice", task->inputs[i]->name);
        if (task->inputs[i]->rows.start > task->rows.end)
            return error_set(err, EINVAL, "its inputs leave a gap at row %" PRId64, task->rows.end);
        task->rows.end = max64(task->rows.end, task->inputs[i]->rows.end);
    }
    if (json_get_number(json, "first_row_id", -1) != task->rows.start ||
        json_get_number(json, "rows", -1) != range_length(task->rows))
        return error_set(err, EINVAL, "its rows are not its inputs', %" PRId64 " to %" PRId64,
                         task->rows.start, task->rows.end - 1);
    return true;
}

struct compact_outsider_search {
    const struct compact_task *task;
    const struct table_file *outsider;
};

static bool note_outsider(void *context, const struct table_file *file)
{
    struct compact_outsider_search *search = context;
    const struct compact_task *task = search->task;
    size_t at = compact_input_number(task, file);
    bool is_input = at < task->count && task->inputs[at] == file;
    if (!is_input && file->field_id == task->column->id)
        search->outsider = file;
    return !search->outsider;
}

/* With every version of its rows inside, the output is their only file, so neither its sequence
 * numbers nor its NULLs can hide anything. */
static bool check_complete(const struct compact_view *view, const struct compact_task *task,
                           struct error *err)
{
    struct compact_outsider_search search = {.task = task};
    if (file_set_visit(&view->state->dedicated, task->rows, note_outsider, &search))
        return true;
    if (search.outsider->max_sequence > task->snapshot)
        return error_set(err, ESTALE, "its rows were updated after the plan, by %s",
                         search.outsider->name);
    return error_set(err, EINVAL, "it leaves out %s, which overlaps its rows",
                     search.outsider->name);
}

bool compact_task_read(const struct compact_view *view, const json_t *json,
                       struct compact_task *out, struct error *err)
{
    *out = (struct compact_task){.table = view->table,
                                 .snapshot = json_get_number(json, "snapshot", 0)};
    if (!view->state || out->snapshot < 1 || out->snapshot > view->state->snapshot->id)
        return error_set(err, EINVAL, "it was not planned on a snapshot of this table");
    out->column = schema_column(view->schema, json_get_number(json, "field_id", -1));
    if (!out->column || out->column->kind == COLUMN_NORMAL)
        return error_set(err, ESTALE, "its column is not a video or blob column of the table");
    if (!find_inputs(view, json_object_get(json, "inputs"), out, err))
        return false;
    if (!find_rows(json, out, err))
        return false;
    if (!check_complete(view, out, err))
        return false;
    const char *obstacle = compact_obstacle(view, out);
    if (obstacle)
        return error_set(err, EINVAL, "%s", obstacle);
    return true;
}

void compact_task_free(struct compact_task *task)
{
    free((void *)task->inputs);
    task->inputs = NULL;
}

json_t *compact_task_json(const struct compact_task *task)
{
    json_t *json = json_object();
    json_t *names = json_array();
    int64_t bytes = 0;
    for (size_t i = 0; i < task->count; i++) {
        json_push(&names, json_text(task->inputs[i]->name));
        bytes += task->inputs[i]->size;
    }
    json_put(&json, "snapshot", json_integer(task->snapshot));
    json_put(&json, "column", json_text(task->column->name));
    json_put(&json, "field_id", json_integer(task->column->id));
    json_put(&json, "first_row_id", json_integer(task->rows.start));
    json_put(&json, "rows", json_integer(range_length(task->rows)));
    json_put(&json, "inputs", names);
    json_put(&json, "input_bytes", json_integer(bytes));
    return json;
}

bool compact_stem(const json_t *task, char stem[COMPACT_NAME_SIZE], struct error *err)
{
    static const char *const numbers[] = {"snapshot", "field_id", "first_row_id", "rows"};
    struct buffer content = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_put_le(&content, (uint64_t)json_get_number(task, numbers[i], -1), 8);
    const json_t *names = json_object_get(task, "inputs");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);
        buffer_put_le(&content, json_string_length(name), 8);
        buffer_put_text(&content, json_is_string(name) ? json_string_value(name) : "");
    }
    struct digest digest;
    bool ok = digest_of(&content, &digest, err);
    buffer_free(&content);
    if (!ok)
        return false;
    snprintf(stem, COMPACT_NAME_SIZE, COMPACT_PREFIX "%016" PRIx64 "%016" PRIx64, digest.words[0],
             digest.words[1]);
    assert(strlen(stem) == COMPACT_STEM_LENGTH);
    return true;
}

char *compact_output_uri(struct request *req, const struct compact_task *task, const char *name)
{
    struct source *model = table_file_open(req, task->table, compact_model(task));
    if (!model)
        return NULL;
    int length = (int)(text_base_name(model->uri) - model->uri);
    char *uri = text_format(&req->error, "%.*s%s", length, model->uri, name);
    source_release(model);
    return uri;
}
