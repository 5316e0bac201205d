#include "core/write/compact_table.h"

#include "core/base/pool.h"
#include "core/net/s3.h"
#include "core/storage/storage.h"

#include <assert.h>
#include <stdlib.h>

enum { TASKS_AT_ONCE = 4 };

struct compact_job {
    const struct compact_request *how;
    struct progress progress;
    struct table *table;
    struct compact_view view;
    json_t *plan;        /* unless it is given */
    const json_t *tasks; /* of either plan */
    json_t *results;     /* of the tasks that this job has run */
    json_t **finished;   /* by task, while they run */
};

static bool open_place(struct request *req, struct compact_job *job, const struct place *place)
{
    bool is_table = false;
    if (place->folder) {
        if (!table_detect(req, place->folder, &is_table))
            return false;
    }
    if (!is_table)
        return error_set(&req->error, EINVAL,
                         "%s: not a Paimon table, which has snapshot/ and schema/",
                         place->folder ? folder_name(place->folder) : place->source->name);
    job->table = table_open(req, job->how->io, place->folder);
    return job->table != NULL;
}

static bool open_table(struct request *req, struct compact_job *job)
{
    struct place place = {0};
    if (!place_open(req, job->how->io, job->how->table, SOURCE_HEAD, &place))
        return false;
    bool ok = open_place(req, job, &place);
    place_release(&place);
    return ok;
}

static bool make_plan(struct request *req, struct compact_job *job)
{
    if (!compact_view_open(req, &job->view, job->table))
        return false;
    job->plan = compact_plan(req, &job->view);
    if (!job->plan)
        return false;
    job->tasks = json_object_get(job->plan, "tasks");
    return job->how->report_plan(job->how->context, job->plan, &req->error);
}

static json_t *run_task(struct request *req, struct compact_job *job, size_t number)
{
    assert(number < json_array_size(job->tasks));
    struct compact_watcher watcher = {progress_advance_bytes, &job->progress};
    json_t *result = compact_run(req, &job->view, json_array_get(job->tasks, number), watcher);
    if (!result)
        error_prefix(&req->error, "task %zu", number);
    return result;
}

static bool run_given_task(struct request *req, struct compact_job *job)
{
    const struct compact_request *how = job->how;
    job->tasks = json_object_get(how->plan, "tasks");
    if (!compact_view_open(req, &job->view, job->table))
        return false;
    progress_begin(&job->progress, 0, NULL);
    json_t *result = run_task(req, job, how->task);
    if (!result)
        return false;
    bool ok = how->report_result(how->context, result, &req->error);
    json_push(&job->results, result);
    if (!ok)
        compact_discard(job->table, job->results);
    return ok;
}

static bool commit(struct request *req, const struct compact_job *job, const json_t *results)
{
    struct compact_outcome outcome;
    if (!compact_commit(req, job->table, results, &outcome))
        return false;
    job->how->committed(job->how->context, &outcome);
    if (outcome.stale)
        return error_set(&req->error, ESTALE,
                         "%s: the table changed under %zu task%s: compact it again",
                         job->table->root, outcome.stale, outcome.stale == 1 ? "" : "s");
    return true;
}

static bool run_item(struct request *req, void *context, int64_t item)
{
    struct compact_job *job = context;
    job->finished[item] = run_task(req, job, (size_t)item);
    return job->finished[item] != NULL;
}

static int64_t planned_bytes(const json_t *tasks)
{
    int64_t total = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++)
        total += json_get_number(json_array_get(tasks, i), "output_bytes", 0);
    return total;
}

/* After a failure too, the results are those of the tasks that finished. */
static bool run_all_tasks(struct request *req, struct compact_job *job)
{
    size_t count = json_array_size(job->tasks);
    job->finished = allocate(count, sizeof(json_t *), &req->error);
    if (!job->finished)
        return false;
    progress_begin(&job->progress, (double)planned_bytes(job->tasks), NULL);
    /* An upload to S3 has its own threads, and takes its own share of the memory. */
    int threads = uri_is_s3(job->table->root) ? TASKS_AT_ONCE / 2 : TASKS_AT_ONCE;
    struct parallel_loop loop = {
        .count = (int64_t)count, .threads = threads, .context = job, .work = run_item};
    bool ok = parallel_run(req, &loop);
    for (size_t i = 0; i < count; i++)
        if (job->finished[i])
            json_push(&job->results, job->finished[i]);
    free((void *)job->finished);
    if (ok && !job->results)
        return error_memory(&req->error);
    return ok;
}

static bool compact_whole(struct request *req, struct compact_job *job)
{
    if (!make_plan(req, job))
        return false;
    if (json_array_size(job->tasks) == 0)
        return true;
    if (!run_all_tasks(req, job)) {
        compact_discard(job->table, job->results);
        return false;
    }
    if (commit(req, job, job->results))
        return true;
    if (req->error.code != EUNSURE)
        compact_discard(job->table, job->results);
    return false;
}

static bool run_job(struct request *req, struct compact_job *job)
{
    if (!open_table(req, job))
        return false;
    switch (job->how->step) {
    case COMPACT_PLAN:
        return make_plan(req, job);
    case COMPACT_RUN:
        return run_given_task(req, job);
    case COMPACT_COMMIT:
        return commit(req, job, job->how->results);
    case COMPACT_WHOLE:
        break;
    }
    return compact_whole(req, job);
}

bool compact_table(struct request *req, const struct compact_request *how)
{
    assert(how->step != COMPACT_COMMIT || json_is_array(how->results));
    struct compact_job job = {.how = how, .progress = how->progress, .results = json_array()};
    if (!job.results)
        return error_memory(&req->error);
    bool ok = run_job(req, &job);
    json_decref(job.plan);
    json_decref(job.results);
    compact_view_close(&job.view);
    table_release(job.table);
    return ok;
}
