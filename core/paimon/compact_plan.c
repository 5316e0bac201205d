#include "core/paimon/compact_plan.h"

#include "core/base/text.h"
#include "core/pack/pack_format.h"
#include "core/paimon/compact_walk.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Files whose rows overlap. Those of one column lie in one array, so neighbours join by count. */
struct compact_group {
    struct compact_task files;
    int64_t bytes;
    int64_t anchor; /* the first row id of its normal file */
    bool stays;     /* as it is */
    struct compact_size size;
};

struct compact_planner {
    const struct compact_view *view;
    int64_t target;
    json_t *tasks;
    bool separate_appends;
    /* For the column in hand: */
    struct compact_group *groups;
    size_t count;
    json_t *small; /* by partition, the anchor of a file that will be below the target */
};

/* Paimon writes sizes as "256 mb", "1 kibibytes" or "42": a unit's first letter tells it. */
static bool parse_size(const char *text, int64_t *size)
{
    static const char units[] = "bkmgt";
    text += strspn(text, " ");
    if (!text_take_number(&text, size))
        return false;
    text += strspn(text, " ");
    const char *unit = *text ? strchr(units, tolower((uint8_t)*text)) : units;
    if (!unit)
        return false;
    return !__builtin_mul_overflow(*size, INT64_C(1) << 10 * (unit - units), size);
}

static bool read_target(const struct schema *schema, int64_t *target, struct error *err)
{
    const char *key = "blob.target-file-size";
    if (!schema_option(schema, key))
        key = "target-file-size";
    const char *given = schema_option(schema, key);
    if (!parse_size(given ? given : "256m", target))
        return error_set(err, EDAMAGED, "the table's option %s is not a size: %s", key, given);
    return true;
}

static void leave_out(const struct compact_planner *planner, struct compact_group *group,
                      const char *reason)
{
    const struct compact_task *files = &group->files;
    group->stays = true;
    log_warning(&planner->view->table->io->log,
                "%s: %s, rows %" PRId64 " to %" PRId64 ": not compacted: %s", files->table->root,
                files->column->name, files->rows.start, files->rows.end - 1, reason);
}

static void form_groups(struct compact_planner *planner, const struct column *column,
                        const struct table_file **files, size_t count)
{
    const struct compact_view *view = planner->view;
    planner->count = 0;
    for (size_t i = 0; i < count;) {
        struct compact_group *group = &planner->groups[planner->count++];
        group->files = (struct compact_task){
            .table = view->table,
            .column = column,
            .snapshot = view->state->snapshot->id,
            .rows = files[i]->rows,
            .inputs = &files[i],
        };
        for (; i < count && files[i]->rows.start < group->files.rows.end; i++) {
            group->files.rows.end = max64(group->files.rows.end, files[i]->rows.end);
            group->files.count++;
            group->bytes += files[i]->size;
        }
        const char *obstacle = compact_obstacle(view, &group->files);
        group->stays = group->files.count == 1 && group->bytes >= planner->target;
        if (obstacle)
            leave_out(planner, group, obstacle);
        else if (range_length(group->files.rows) > PACK_MOST_ROWS)
            leave_out(planner, group, "too many rows for one file");
        else
            group->anchor = compact_anchor(view, group->files.rows)->rows.start;
    }
}

static bool can_follow(const struct compact_group *before, const struct compact_group *after)
{
    return !before->stays && !after->stays && before->anchor == after->anchor &&
           before->files.rows.end == after->files.rows.start &&
           compact_same_bucket(before->files.inputs[0], after->files.inputs[0]);
}

/* A file with nothing to join is not opened. */
static bool measure_group(struct request *req, void *context, int64_t item)
{
    const struct compact_planner *planner = context;
    struct compact_group *group = &planner->groups[item];
    bool may_merge = group->files.count > 1 || (item > 0 && can_follow(group - 1, group)) ||
                     ((size_t)item + 1 < planner->count && can_follow(group, group + 1));
    if (group->stays || !may_merge)
        return true;
    return compact_measure(req, &group->files, &group->size);
}

static bool try_join(struct compact_group *task, const struct compact_group *next)
{
    struct compact_group sum = *task;
    sum.files.count += next->files.count;
    sum.files.rows.end = next->files.rows.end;
    sum.bytes += next->bytes;
    sum.size.bytes += next->size.bytes;
    sum.size.index_bytes += next->size.index_bytes;
    if (!can_follow(task, next) || !compact_size_fits(sum.size) ||
        range_length(sum.files.rows) > PACK_MOST_ROWS)
        return false;
    *task = sum;
    return true;
}

static void add_task(struct compact_planner *planner, const struct compact_group *task)
{
    if (task->files.count > 1) {
        json_t *json = compact_task_json(&task->files);
        json_put(&json, "output_bytes", json_integer(task->size.bytes));
        json_push(&planner->tasks, json);
    }
    if ((task->files.count > 1 ? task->size.bytes : task->bytes) >= planner->target)
        return;
    const char *partition = task->files.inputs[0]->directory;
    planner->separate_appends |=
        json_get_number(planner->small, partition, task->anchor) != task->anchor;
    json_put(&planner->small, partition, json_integer(task->anchor));
}

static bool form_tasks(struct request *req, struct compact_planner *planner)
{
    struct parallel_loop loop = {
        .count = (int64_t)planner->count,
        .threads = COMPACT_THREADS,
        .context = planner,
        .work = measure_group,
    };
    if (!parallel_run(req, &loop))
        return false;
    for (size_t i = 0; i < planner->count; i++)
        if (!compact_size_fits(planner->groups[i].size))
            leave_out(planner, &planner->groups[i],
                      "Paimon reads no pack with an index above 16 MiB, or 64 MiB of them in all");
    for (size_t i = 0; i < planner->count;) {
        struct compact_group task = planner->groups[i++];
        for (; i < planner->count && task.bytes < planner->target; i++)
            if (!try_join(&task, &planner->groups[i]))
                break;
        if (!task.stays)
            add_task(planner, &task);
    }
    return true;
}

static bool plan_files(struct request *req, struct compact_planner *planner,
                       const struct column *column, const struct table_file **files, size_t count)
{
    planner->groups = allocate(count, sizeof *planner->groups, &req->error);
    if (!planner->groups)
        return false;
    planner->small = json_object();
    form_groups(planner, column, files, count);
    bool ok = form_tasks(req, planner);
    json_decref(planner->small);
    free(planner->groups);
    return ok;
}

static bool plan_column(struct request *req, struct compact_planner *planner,
                        const struct column *column)
{
    const struct file_set *all = &planner->view->state->dedicated;
    const struct table_file **files =
        allocate(all->count, sizeof(struct table_file *), &req->error);
    if (!files)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < all->count; i++)
        if (all->files[i]->field_id == column->id)
            files[count++] = all->files[i];
    bool ok = plan_files(req, planner, column, files, count);
    free((void *)files);
    return ok;
}

static bool plan_columns(struct request *req, struct compact_planner *planner)
{
    const struct compact_view *view = planner->view;
    if (!read_target(view->schema, &planner->target, &req->error))
        return error_wrap(&req->error, "%s", view->table->root);
    if (!view->state)
        return true;
    for (size_t i = 0; i < view->schema->column_count; i++) {
        const struct column *column = &view->schema->columns[i];
        if (column->kind == COLUMN_NORMAL)
            continue;
        if (!plan_column(req, planner, column))
            return false;
    }
    return true;
}

json_t *compact_plan(struct request *req, const struct compact_view *view)
{
    struct compact_planner planner = {.view = view, .tasks = json_array()};
    if (!plan_columns(req, &planner)) {
        json_decref(planner.tasks);
        return NULL;
    }
    json_t *plan = json_object();
    json_put(&plan, "version", json_integer(COMPACT_VERSION));
    json_put(&plan, "table", json_text(view->table->root));
    json_put(&plan, "snapshot",
             view->state ? json_integer(view->state->snapshot->id) : json_null());
    json_put(&plan, "separate_appends", json_boolean(planner.separate_appends));
    json_put(&plan, "tasks", planner.tasks);
    if (!plan)
        (void)error_memory(&req->error);
    return plan;
}
