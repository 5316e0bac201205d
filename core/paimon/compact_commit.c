#include "core/paimon/compact_commit.h"

#include "core/base/text.h"
#include "core/paimon/compact_history.h"
#include "core/paimon/compact_snapshot.h"
#include "core/paimon/compact_walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ATTEMPTS = 30 };

struct compact_status {
    enum { RESULT_VALID, RESULT_REPEATED, RESULT_STALE } kind;
    char *reason; /* of a stale one */
};

/* The results as they stand against one snapshot. */
struct compact_attempt {
    const json_t *results;
    struct compact_view view;
    struct compact_history history;
    struct compact_status *statuses; /* by result */
    struct compact_change *changes;
    size_t change_count;
    json_t *replacements; /* the name of the output that replaces each input */
    json_t **checked;     /* outputs that an earlier attempt has compared with their inputs */
};

static void add_result_to_error(const json_t *result, struct error *err)
{
    const char *column = json_get_text(result, "column");
    error_prefix(err, "the result for %s from row %" PRId64, column ? column : "a column",
                 json_get_number(result, "first_row_id", -1));
}

/* The output that another result replaces any of the task's inputs with, or NULL. */
static const char *other_output(const struct compact_attempt *attempt,
                                const struct compact_task *task)
{
    const char *other = NULL;
    for (size_t i = 0; !other && i < task->count; i++)
        other = json_get_text(attempt->replacements, task->inputs[i]->name);
    return other;
}

/* Takes over the task's inputs if the change is to be published. */
static bool add_change(struct compact_attempt *attempt, struct compact_change *change,
                       struct compact_status *status, struct error *err)
{
    const struct compact_task *task = &change->task;
    if (text_ends_with_nocase(change->name, ".video") != (task->column->kind == COLUMN_VIDEO))
        return error_set(err, EINVAL, "its output is not of the column's format");
    const char *other = other_output(attempt, task);
    if (other && strncmp(other, change->name, COMPACT_STEM_LENGTH) == 0) {
        status->kind = RESULT_REPEATED;
        return true;
    }
    if (other)
        return error_set(err, EINVAL, "another result, of a different plan, has the same rows");
    for (size_t i = 0; i < task->count; i++)
        json_put(&attempt->replacements, task->inputs[i]->name, json_string(change->name));
    attempt->changes[attempt->change_count++] = *change;
    change->task.inputs = NULL;
    if (!attempt->replacements)
        return error_memory(err);
    return true;
}

/* The request's error says how the table has changed under the task. It may be by the task's own
 * commit. */
static bool classify_overtaken(struct request *req, struct compact_attempt *attempt,
                               const struct compact_change *change, struct compact_status *status)
{
    struct error cause = req->error;
    char stem[COMPACT_STEM_LENGTH + 1];
    snprintf(stem, sizeof stem, "%s", change->name);
    bool found;
    if (!compact_history_has(req, &attempt->history, change->task.snapshot, stem, &found))
        return false;
    status->kind = found ? RESULT_REPEATED : RESULT_STALE;
    status->reason = text_copy(cause.text, &req->error);
    return status->reason != NULL;
}

static bool classify(struct request *req, struct compact_attempt *attempt, const json_t *result,
                     struct compact_status *status)
{
    const char *name = compact_result_name(result, &req->error);
    if (!name)
        return false;
    struct compact_change change = {.name = name,
                                    .size = json_get_number(result, "output_bytes", -1)};
    bool ok = false;
    if (compact_task_read(&attempt->view, result, &change.task, &req->error))
        ok = add_change(attempt, &change, status, &req->error);
    else if (req->error.code == ESTALE)
        ok = classify_overtaken(req, attempt, &change, status);
    compact_task_free(&change.task);
    return ok;
}

static bool classify_results(struct request *req, struct compact_attempt *attempt)
{
    for (size_t i = 0; i < json_array_size(attempt->results); i++) {
        if (!request_check(req))
            return false;
        const json_t *result = json_array_get(attempt->results, i);
        if (!classify(req, attempt, result, &attempt->statuses[i])) {
            add_result_to_error(result, &req->error);
            return error_wrap(&req->error, "%s", attempt->view.table->root);
        }
    }
    return true;
}

static bool check_change(struct request *req, void *context, int64_t item)
{
    const struct compact_attempt *attempt = context;
    const struct compact_change *change = &attempt->changes[item];
    if (json_object_get(*attempt->checked, change->name))
        return true;
    return compact_check_output(req, &change->task, change->name, change->size);
}

static bool check_changes(struct request *req, struct compact_attempt *attempt)
{
    struct parallel_loop loop = {
        .count = (int64_t)attempt->change_count,
        .threads = COMPACT_THREADS / 2,
        .context = attempt,
        .work = check_change,
    };
    if (!parallel_run(req, &loop))
        return false;
    for (size_t i = 0; i < attempt->change_count; i++)
        json_put(attempt->checked, attempt->changes[i].name, json_true());
    return true;
}

static void count_changes(const struct compact_attempt *attempt, struct compact_outcome *outcome)
{
    outcome->committed = attempt->change_count;
    if (attempt->change_count)
        outcome->snapshot = attempt->view.state->snapshot->id + 1;
    for (size_t i = 0; i < attempt->change_count; i++) {
        const struct compact_change *change = &attempt->changes[i];
        outcome->inputs += change->task.count;
        outcome->bytes += change->size;
        for (size_t j = 0; j < change->task.count; j++)
            outcome->input_bytes += change->task.inputs[j]->size;
    }
}

/* No later snapshot can take a result that was left out, so no other commit needs its file. */
static void discard_rest(const struct compact_attempt *attempt, struct compact_outcome *outcome)
{
    struct table *table = attempt->view.table;
    json_t *rest = json_array();
    for (size_t i = 0; i < json_array_size(attempt->results); i++) {
        json_t *result = json_array_get(attempt->results, i);
        const struct compact_status *status = &attempt->statuses[i];
        if (status->kind == RESULT_STALE) {
            struct error err;
            error_format(&err, ESTALE, "not committed: %s", status->reason);
            add_result_to_error(result, &err);
            log_error(&table->io->log, "%s: %s", table->root, err.text);
        }
        outcome->stale += status->kind == RESULT_STALE;
        outcome->repeated += status->kind == RESULT_REPEATED;
        if (status->kind != RESULT_VALID)
            json_push(&rest, json_incref(result));
    }
    compact_discard(table, rest);
    json_decref(rest);
}

static bool publish_changes(struct request *req, struct compact_attempt *attempt)
{
    if (attempt->change_count == 0)
        return true;
    if (!check_changes(req, attempt))
        return false;
    return compact_publish(req, &attempt->view, attempt->changes, attempt->change_count);
}

/* EEXIST if another writer was first. */
static bool make_attempt(struct request *req, struct compact_attempt *attempt, struct table *table,
                         struct compact_outcome *outcome)
{
    size_t count = json_array_size(attempt->results);
    attempt->statuses = allocate(count, sizeof *attempt->statuses, &req->error);
    attempt->changes = allocate(count, sizeof *attempt->changes, &req->error);
    if (!attempt->statuses || !attempt->changes)
        return false;
    if (!compact_view_open(req, &attempt->view, table))
        return false;
    attempt->history.view = &attempt->view;
    if (!classify_results(req, attempt))
        return false;
    if (!publish_changes(req, attempt))
        return false;
    count_changes(attempt, outcome);
    discard_rest(attempt, outcome);
    return true;
}

static void free_attempt(struct compact_attempt *attempt)
{
    for (size_t i = 0; attempt->statuses && i < json_array_size(attempt->results); i++)
        free(attempt->statuses[i].reason);
    for (size_t i = 0; i < attempt->change_count; i++)
        compact_task_free(&attempt->changes[i].task);
    free(attempt->statuses);
    free(attempt->changes);
    json_decref(attempt->replacements);
    compact_history_free(&attempt->history);
    compact_view_close(&attempt->view);
}

static bool make_attempts(struct request *req, struct table *table, const json_t *results,
                          json_t **checked, struct compact_outcome *outcome)
{
    for (int tries = 0; tries < MOST_ATTEMPTS; tries++) {
        int64_t pause = (int64_t)(random_bits() % (uint64_t)MILLISECONDS(20)) * tries;
        if (!request_sleep(req, pause))
            return false;
        struct compact_attempt attempt = {
            .results = results,
            .replacements = json_object(),
            .checked = checked,
        };
        bool ok = make_attempt(req, &attempt, table, outcome);
        free_attempt(&attempt);
        if (ok || req->error.code != EEXIST)
            return ok;
    }
    return error_set(&req->error, EAGAIN, "%s: other writers committed first %d times in a row",
                     table->root, MOST_ATTEMPTS);
}

bool compact_commit(struct request *req, struct table *table, const json_t *results,
                    struct compact_outcome *outcome)
{
    *outcome = (struct compact_outcome){0};
    json_t *checked = json_object();
    bool ok = make_attempts(req, table, results, &checked, outcome);
    json_decref(checked);
    return ok;
}
