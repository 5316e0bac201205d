#include "core/lerobot/tasks.h"

#include "core/records/json_text.h"
#include "core/records/parquet/parquet.h"

#include <stdlib.h>

/* A file up to here takes one request. */
#define USUAL_SIZE KIB(256)

struct task {
    int64_t index;
    struct range text; /* in `texts` */
};

struct tasks {
    struct cached cached;
    struct io *io;
    struct task *items; /* by index, and then as they are stored */
    size_t count, capacity;
    struct buffer texts;
};

static int64_t size_of(const struct tasks *tasks)
{
    return (int64_t)(sizeof *tasks + tasks->capacity * sizeof *tasks->items +
                     tasks->texts.capacity);
}

static bool add_task(struct tasks *tasks, int64_t index, struct cursor text, struct error *err)
{
    if (!io_check_memory(tasks->io, "the list of tasks", size_of(tasks), err))
        return false;
    if (!array_reserve(&tasks->items, &tasks->capacity, tasks->count, sizeof *tasks->items, err))
        return false;
    int64_t start = (int64_t)tasks->texts.size;
    if (text.failed)
        buffer_put_text(&tasks->texts, "null");
    else
        json_text_string(&tasks->texts, text);
    tasks->items[tasks->count++] = (struct task){index, {start, (int64_t)tasks->texts.size}};
    return buffer_check(&tasks->texts, err);
}

static bool read_line(void *tasks, const json_t *line, struct error *err)
{
    int64_t index = dataset_json_number(line, "task_index", -1);
    const char *text = json_get_text(line, "task");
    if (index < 0 || !text)
        return error_set(err, EDAMAGED, "it needs a task_index and a task");
    return add_task(tasks, index, cursor_of(text, strlen(text)), err);
}

/* lerobot picks a task by its row, whatever that says of task_index. */
static bool read_rows(struct request *req, struct tasks *tasks, struct parquet *file,
                      const struct dataset_root *root)
{
    const struct parquet_field *column = parquet_column(file, "task");
    if (!column)
        column = parquet_column(file, "__index_level_0__");
    if (!column) {
        error_format(&req->error, EDAMAGED, "it has no column with the tasks' texts");
        return dataset_file_failed(root, TASKS_PARQUET, &req->error);
    }
    parquet_choose(file, column);
    parquet_expect(file, (struct range){0, parquet_row_count(file)});
    for (int64_t row = 0; row < parquet_row_count(file); row++) {
        struct cursor text;
        if (!parquet_bytes(req, file, column, row, &text))
            return false;
        if (!add_task(tasks, row, text, &req->error))
            return false;
    }
    return true;
}

static bool read_parquet(struct request *req, struct tasks *tasks, const struct dataset_root *root)
{
    struct source *source = dataset_file_open(
        req, root, &(struct dataset_file){TASKS_PARQUET, SOURCE_TAIL, USUAL_SIZE});
    if (!source)
        return dataset_missing_is_damage(&req->error);
    struct parquet *file = parquet_open(req, source);
    source_release(source);
    if (!file)
        return false;
    bool ok = read_rows(req, tasks, file, root);
    parquet_close(file);
    return ok;
}

static int compare_tasks(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    int order = compare64(a->index, b->index);
    return order ? order : compare64(a->text.start, b->text.start);
}

static void destroy(void *value)
{
    struct tasks *tasks = value;
    free(tasks->items);
    buffer_free(&tasks->texts);
    free(tasks);
}

static void *load(struct request *req, void *context)
{
    const struct dataset_info *info = context;
    struct tasks *tasks = allocate(1, sizeof *tasks, &req->error);
    if (!tasks)
        return NULL;
    tasks->io = info->root.folder->io;
    bool ok;
    if (info->is_v3)
        ok = read_parquet(req, tasks, &info->root);
    else
        ok = dataset_file_lines(req, &info->root, TASKS_LINES, read_line, tasks);
    if (!ok) {
        destroy(tasks);
        return NULL;
    }
    if (tasks->count > 0)
        qsort(tasks->items, tasks->count, sizeof *tasks->items, compare_tasks);
    tasks->cached.cost = (size_t)size_of(tasks);
    return tasks;
}

struct tasks *tasks_open(struct request *req, const struct dataset_info *info)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    struct cache_key key = {.kind = &kind, .id = info->root.id};
    return cache_get(req, info->root.folder->io->cache, &key, (void *)info);
}

bool tasks_put(const struct tasks *tasks, int64_t index, struct buffer *out, struct error *err)
{
    int64_t after;
    FIND_FIRST(after, 0, tasks->count, tasks->items[at].index > index);
    if (after == 0 || tasks->items[after - 1].index != index)
        return error_set(err, EDAMAGED, "its task_index %lld is not among the dataset's %zu tasks",
                         (long long)index, tasks->count);
    struct range text = tasks->items[after - 1].text;
    buffer_put(out, tasks->texts.data + text.start, (size_t)range_length(text));
    return true;
}
