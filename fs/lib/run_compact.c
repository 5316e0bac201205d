#include "core/base/text.h"
#include "core/net/s3.h"
#include "core/write/compact_table.h"
#include "fs/lib/writing.h"

static bool read_step(const struct run *run, enum compact_step *out, struct error *err)
{
    const char *step = NULL;
    if (!run_get_text(run, "step", &step, err))
        return false;
    if (!step)
        *out = COMPACT_WHOLE;
    else if (text_is(step, "plan"))
        *out = COMPACT_PLAN;
    else if (text_is(step, "run"))
        *out = COMPACT_RUN;
    else if (text_is(step, "commit"))
        *out = COMPACT_COMMIT;
    else
        return error_set(err, EUSAGE, "step takes plan, run or commit, not '%s'", step);
    return true;
}

/* A member that another step ignored could turn a forgotten `step` into a whole compaction. */
static bool check_member(const struct run *run, const char *key, bool needed, const char *step,
                         struct error *err)
{
    if (writing_is_given(run, key) != needed)
        return error_set(err, EUSAGE, "%s and the step '%s' go together", key, step);
    return true;
}

static bool read_task(const struct run *run, struct compact_request *how, struct error *err)
{
    bool needed = how->step == COMPACT_RUN;
    if (!check_member(run, "plan", needed, "run", err))
        return false;
    if (!check_member(run, "task", needed, "run", err))
        return false;
    if (!needed)
        return true;
    how->plan = json_object_get(run->command, "plan");
    if (!compact_check_version(how->plan, err))
        return error_wrap(err, "plan");
    int64_t task = -1;
    if (!run_get_number(run, "task", &task, err))
        return false;
    size_t count = json_array_size(json_object_get(how->plan, "tasks"));
    if (task < 0 || (uint64_t)task >= count)
        return error_set(err, EUSAGE, "no task %lld: the plan has %zu, from 0", (long long)task,
                         count);
    how->task = (size_t)task;
    return true;
}

static bool read_results(const struct run *run, struct compact_request *how, struct error *err)
{
    if (!check_member(run, "results", how->step == COMPACT_COMMIT, "commit", err))
        return false;
    if (!run_get_array(run, "results", JSON_OBJECT, &how->results, err))
        return false;
    for (size_t i = 0; i < json_array_size(how->results); i++)
        if (!compact_check_version(json_array_get(how->results, i), err))
            return error_wrap(err, "item %zu of results", i);
    return true;
}

static bool check_writers(const struct run *run, const struct compact_request *how,
                          struct error *err)
{
    bool alone = false;
    if (!run_get_switch(run, "no_other_writers", &alone, err))
        return false;
    bool commits = how->step == COMPACT_WHOLE || how->step == COMPACT_COMMIT;
    if (commits && uri_is_s3(how->table) && !alone)
        return error_set(err, EUSAGE,
                         "a commit on S3 needs --no-other-writers, because Paimon's Java writer "
                         "there can overwrite another's snapshot");
    return true;
}

static bool read_members(const struct run *run, struct compact_request *how, struct error *err)
{
    if (!run_get_text(run, "table", &how->table, err))
        return false;
    if (!how->table)
        return error_set(err, EUSAGE, "table must name a Paimon table");
    if (!read_step(run, &how->step, err))
        return false;
    if (!check_writers(run, how, err))
        return false;
    if (!read_task(run, how, err))
        return false;
    return read_results(run, how, err);
}

static bool emit_document(struct run *run, const char *name, json_t *document, struct error *err)
{
    json_t *event = json_object();
    json_put(&event, name, json_incref(document));
    return run_emit(run, name, event, err);
}

static bool emit_plan(void *run, json_t *plan, struct error *err)
{
    return emit_document(run, "plan", plan, err);
}

static bool emit_result(void *run, json_t *result, struct error *err)
{
    return emit_document(run, "result", result, err);
}

static void emit_committed(void *run, const struct compact_outcome *outcome)
{
    json_t *event = json_object();
    json_put(&event, "snapshot", writing_number_if(outcome->committed > 0, outcome->snapshot));
    json_put(&event, "tasks", json_integer((json_int_t)outcome->committed));
    json_put(&event, "inputs", json_integer((json_int_t)outcome->inputs));
    json_put(&event, "input_bytes", json_integer(outcome->input_bytes));
    json_put(&event, "output_bytes", json_integer(outcome->bytes));
    json_put(&event, "repeated", json_integer((json_int_t)outcome->repeated));
    json_put(&event, "stale", json_integer((json_int_t)outcome->stale));
    writing_emit_after_commit(run, "committed", event);
}

static bool compact(struct request *req, struct run *run)
{
    struct compact_request how = {
        .io = run->io,
        .progress = run->progress,
        .report_plan = emit_plan,
        .report_result = emit_result,
        .committed = emit_committed,
        .context = run,
    };
    if (!read_members(run, &how, &req->error))
        return false;
    return compact_table(req, &how);
}

static const char *const members[] = {
    "table", "step", "plan", "task", "results", "no_other_writers", NULL};

const struct run_command run_compact = {.name = "compact", .members = members, .run = compact};
