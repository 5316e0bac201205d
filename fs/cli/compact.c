#include "core/base/text.h"
#include "core/net/s3.h"
#include "core/storage/output.h"
#include "core/storage/storage.h"
#include "fs/cli/cli.h"
#include "fs/cli/compact_documents.h"
#include "fs/cli/progress_line.h"

#include <inttypes.h>
#include <stdlib.h>

enum { RUNNERS = 4 };

struct job {
    const struct call *call;
    struct table *table;
    struct compact_view view;
    json_t *plan;
    json_t *results;
    json_t **finished; /* by task, while they run */
    struct progress_line progress;
};

static bool make_plan(struct request *req, struct job *job)
{
    if (compact_view_open(req, &job->view, job->table))
        job->plan = compact_plan(req, &job->view);
    return job->plan != NULL;
}

static bool show_plan(struct request *req, struct job *job)
{
    if (!make_plan(req, job))
        return false;
    compact_print_plan(job->plan);
    compact_print_rest(job->plan, stdout);
    return true;
}

static bool print_plan(struct request *req, struct job *job)
{
    if (!make_plan(req, job))
        return false;
    if (json_array_size(json_object_get(job->plan, "tasks")) == 0)
        compact_print_rest(job->plan, stderr);
    return compact_print_document(job->plan, true, &req->error);
}

static json_t *run_task(struct request *req, struct job *job, int64_t number)
{
    const json_t *task = json_array_get(json_object_get(job->plan, "tasks"), (size_t)number);
    struct compact_watcher watcher = {progress_line_add_bytes, &job->progress};
    json_t *result = compact_run(req, &job->view, task, watcher);
    if (!result)
        error_prefix(&req->error, "task %" PRId64, number);
    return result;
}

/* Takes back the job's own outputs, even after a signal. */
static void discard_results(struct job *job)
{
    compact_discard(job->table, job->results);
}

static bool read_plan(struct job *job, int64_t number, struct error *err)
{
    const char *path = cli_flag(job->call, "run");
    json_t *documents = json_array();
    bool ok = compact_read_documents(path, documents, err);
    if (json_array_size(documents) == 1)
        job->plan = json_incref(json_array_get(documents, 0));
    json_decref(documents);
    const json_t *tasks = json_object_get(job->plan, "tasks");
    if (ok && !json_is_array(tasks))
        return error_set(err, EINVAL, "%s: not a plan that --plan printed", path);
    return ok && ((size_t)number < json_array_size(tasks) ||
                  error_set(err, EINVAL, "%s: no task %" PRId64 ": the plan has %zu, from 0", path,
                            number, json_array_size(tasks)));
}

static bool run_one(struct request *req, struct job *job)
{
    int64_t number = 0;
    text_to_number(cli_flag(job->call, "task"), &number);
    if (!read_plan(job, number, &req->error) || !compact_view_open(req, &job->view, job->table))
        return false;
    progress_line_start(&job->progress, "compact", 0, NULL);
    json_t *result = run_task(req, job, number);
    progress_line_end(&job->progress);
    if (!result)
        return false;
    bool ok = compact_print_document(result, false, &req->error);
    json_push(&job->results, result);
    if (!ok)
        discard_results(job);
    return ok;
}

static bool commit(struct request *req, struct job *job)
{
    struct compact_outcome outcome;
    if (!compact_commit(req, job->table, job->results, &outcome))
        return false;
    compact_print_outcome(&outcome);
    return !outcome.stale ||
           error_set(&req->error, ESTALE,
                     "%s: the table changed under %zu task%s: compact it again", job->table->root,
                     outcome.stale, outcome.stale == 1 ? "" : "s");
}

static bool commit_given(struct request *req, struct job *job)
{
    for (int i = 1; i < job->call->argument_count; i++)
        if (!compact_read_documents(job->call->arguments[i], job->results, &req->error))
            return false;
    return commit(req, job);
}

static bool run_item(struct request *req, void *context, int64_t item)
{
    struct job *job = context;
    job->finished[item] = run_task(req, job, item);
    return job->finished[item] != NULL;
}

static bool run_all(struct request *req, struct job *job, size_t count)
{
    job->finished = allocate(count, sizeof(json_t *), &req->error);
    if (!job->finished)
        return false;
    progress_line_start(&job->progress, "compact",
                        (double)compact_plan_total(job->plan, "output_bytes"), NULL);
    /* An upload to S3 has its own threads, and takes its own share of the memory. */
    int threads = uri_is_s3(job->table->root) ? RUNNERS / 2 : RUNNERS;
    bool ok = parallel_run(req, &(struct parallel_loop){(int64_t)count, threads, job, run_item});
    progress_line_end(&job->progress);
    for (size_t i = 0; i < count; i++)
        if (job->finished[i])
            json_push(&job->results, job->finished[i]);
    free((void *)job->finished);
    return ok && (job->results || error_memory(&req->error));
}

static bool compact_whole(struct request *req, struct job *job)
{
    if (!make_plan(req, job))
        return false;
    size_t count = json_array_size(json_object_get(job->plan, "tasks"));
    if (count == 0) {
        compact_print_plan(job->plan);
    } else {
        bool ran = run_all(req, job, count);
        if (!ran || !commit(req, job)) {
            if (!ran || req->error.code != EUNSURE)
                discard_results(job);
            return false;
        }
    }
    compact_print_rest(job->plan, stdout);
    return true;
}

static const struct step {
    const char *flag;
    bool (*run)(struct request *req, struct job *job);
    bool commits;
} steps[] = {
    {NULL, compact_whole, true},    {"dry-run", show_plan}, {"plan", print_plan}, {"run", run_one},
    {"commit", commit_given, true},
};

static bool open_table(struct request *req, struct job *job)
{
    struct place place = {0};
    if (!place_open(req, job->call->io, job->call->arguments[0], SOURCE_HEAD, &place))
        return false;
    bool is_table = false;
    if (!place.folder || table_detect(req, place.folder, &is_table)) {
        if (is_table)
            job->table = table_open(req, job->call->io, place.folder);
        else
            error_format(&req->error, EINVAL,
                         "%s: not a Paimon table, which has snapshot/ and schema/",
                         place.folder ? folder_name(place.folder) : place.source->name);
    }
    place_release(&place);
    return job->table != NULL;
}

static int choose_step(const struct call *call, const struct step **step)
{
    *step = steps;
    for (size_t i = 1; i < COUNT_OF(steps); i++) {
        if (!cli_flag(call, steps[i].flag))
            continue;
        if ((*step)->flag)
            return cli_usage(call, "--%s and --%s don't go together", (*step)->flag, steps[i].flag);
        *step = &steps[i];
    }
    const char *task = cli_flag(call, "task");
    int64_t number;
    if (!task != !cli_flag(call, "run"))
        return cli_usage(call, "--run PLAN and --task N go together");
    if (task && !text_to_number(task, &number))
        return cli_usage(call, "--task takes a number, from 0");
    if (cli_flag(call, "commit") && call->argument_count == 1)
        return cli_usage(call, "--commit needs files of results, or - for standard input");
    if (!cli_flag(call, "commit") && call->argument_count > 1)
        return cli_usage(call, "it takes one TABLE");
    if ((*step)->commits && uri_is_s3(call->arguments[0]) && !cli_flag(call, "no-other-writers"))
        return cli_usage(call, "a commit on S3 needs --no-other-writers, because Paimon's Java "
                               "writer there can overwrite another's snapshot");
    return EXIT_DONE;
}

static int run(struct call *call)
{
    const struct step *step;
    int status = choose_step(call, &step);
    if (status != EXIT_DONE)
        return status;
    struct request *req = call->request;
    struct job job = {call, .results = json_array()};
    if (!(job.results || error_memory(&req->error)) || !open_table(req, &job) ||
        !step->run(req, &job))
        status = cli_fail(&req->error);
    json_decref(job.plan);
    json_decref(job.results);
    compact_view_close(&job.view);
    table_release(job.table);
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
