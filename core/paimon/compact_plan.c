#include "core/paimon/compact_task.h"

#include "core/base/text.h"
#include "core/pack/pack_format.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Files whose rows overlap. Those of one column lie in one array, so neighbours join by count. */
struct group {
    struct compact_task files;
    int64_t bytes;
    int64_t anchor; /* the first row id of its normal file */
    bool stays;
    struct compact_size size;
};

struct planner {
    const struct compact_view *view;
    int64_t target;
    json_t *tasks;
    bool separate_appends;
    /* For the column in hand: */
    struct group *groups;
    size_t count;
    json_t *small; /* by partition, the anchor of a file that will be below the target */
};

/* Paimon writes sizes as "256 mb", "1 kibibytes" or "42": a unit's first letter tells it. */
static bool read_target(const struct schema *schema, int64_t *target, struct error *err)
{
    const char *key = "blob.target-file-size";
    if (!schema_option(schema, key))
        key = "target-file-size";
    const char *given = schema_option(schema, key), *text = given ? given : "256m";
    text += strspn(text, " ");
    if (text_take_number(&text, target)) {
        static const char units[] = "bkmgt";
        text += strspn(text, " ");
        const char *unit = *text ? strchr(units, tolower((uint8_t)*text)) : units;
        if (unit && !__builtin_mul_overflow(*target, INT64_C(1) << 10 * (unit - units), target))
            return true;
    }
    return error_set(err, EDAMAGED, "the table's option %s is not a size: %s", key, given);
}

static void leave(const struct planner *planner, struct group *group, const char *reason)
{
    const struct compact_task *files = &group->files;
    group->stays = true;
    log_warning(&planner->view->table->io->log,
                "%s: %s, rows %" PRId64 " to %" PRId64 ": not compacted: %s", files->table->root,
                files->column->name, files->rows.start, files->rows.end - 1, reason);
}

static void form_groups(struct planner *planner, const struct column *column,
                        const struct table_file **files, size_t count)
{
    const struct compact_view *view = planner->view;
    planner->count = 0;
    for (size_t i = 0; i < count;) {
        struct group *group = &planner->groups[planner->count++];
        *group = (struct group){
            {view->table, column, view->state->snapshot->id, files[i]->rows, 0, &files[i]}};
        for (; i < count && files[i]->rows.start < group->files.rows.end; i++) {
            group->files.rows.end = max64(group->files.rows.end, files[i]->rows.end);
            group->files.count++;
            group->bytes += files[i]->size;
        }
        const char *obstacle = compact_obstacle(view, &group->files);
        group->stays = group->files.count == 1 && group->bytes >= planner->target;
        if (obstacle)
            leave(planner, group, obstacle);
        else if (range_length(group->files.rows) > PACK_MOST_ROWS)
            leave(planner, group, "too many rows for one file");
        else
            group->anchor = compact_anchor(view, group->files.rows)->rows.start;
    }
}

static bool chains(const struct group *before, const struct group *after)
{
    return !before->stays && !after->stays && before->anchor == after->anchor &&
           before->files.rows.end == after->files.rows.start &&
           compact_same_bucket(before->files.inputs[0], after->files.inputs[0]);
}

/* A file with nothing to join is not opened. */
static bool measure_group(struct request *req, void *context, int64_t item)
{
    const struct planner *planner = context;
    struct group *group = &planner->groups[item];
    bool may_merge = group->files.count > 1 || (item > 0 && chains(group - 1, group)) ||
                     ((size_t)item + 1 < planner->count && chains(group, group + 1));
    return group->stays || !may_merge || compact_measure(req, &group->files, &group->size);
}

static bool absorb(struct group *task, const struct group *next)
{
    struct group sum = *task;
    sum.files.count += next->files.count;
    sum.files.rows.end = next->files.rows.end;
    sum.bytes += next->bytes;
    sum.size.bytes += next->size.bytes;
    sum.size.index_bytes += next->size.index_bytes;
    if (!chains(task, next) || !compact_size_fits(sum.size) ||
        range_length(sum.files.rows) > PACK_MOST_ROWS)
        return false;
    *task = sum;
    return true;
}

static void add_task(struct planner *planner, const struct group *task)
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

static bool form_tasks(struct request *req, struct planner *planner)
{
    struct parallel_loop loop = {(int64_t)planner->count, COMPACT_OPENERS, planner, measure_group};
    if (!parallel_run(req, &loop))
        return false;
    for (size_t i = 0; i < planner->count; i++)
        if (!compact_size_fits(planner->groups[i].size))
            leave(planner, &planner->groups[i],
                  "Paimon reads no pack with an index above 16 MiB, or 64 MiB of them in all");
    for (size_t i = 0; i < planner->count;) {
        struct group task = planner->groups[i++];
        while (i < planner->count && task.bytes < planner->target &&
               absorb(&task, &planner->groups[i]))
            i++;
        if (!task.stays)
            add_task(planner, &task);
    }
    return true;
}

static bool plan_column(struct request *req, struct planner *planner, const struct column *column)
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
    planner->groups = allocate(count, sizeof *planner->groups, &req->error);
    planner->small = json_object();
    if (planner->groups)
        form_groups(planner, column, files, count);
    bool ok = planner->groups && form_tasks(req, planner);
    json_decref(planner->small);
    free(planner->groups);
    free((void *)files);
    return ok;
}

json_t *compact_plan(struct request *req, const struct compact_view *view)
{
    struct planner planner = {view, .tasks = json_array()};
    bool ok = read_target(view->schema, &planner.target, &req->error) ||
              error_wrap(&req->error, "%s", view->table->root);
    for (size_t i = 0; ok && view->state && i < view->schema->column_count; i++)
        if (view->schema->columns[i].kind != COLUMN_NORMAL)
            ok = plan_column(req, &planner, &view->schema->columns[i]);
    json_t *plan = json_object();
    json_put(&plan, "version", json_integer(COMPACT_VERSION));
    json_put(&plan, "table", json_text(view->table->root));
    json_put(&plan, "snapshot",
             view->state ? json_integer(view->state->snapshot->id) : json_null());
    json_put(&plan, "separate_appends", json_boolean(planner.separate_appends));
    json_put(&plan, "tasks", planner.tasks);
    if (ok && (plan || error_memory(&req->error)))
        return plan;
    json_decref(plan);
    return NULL;
}
