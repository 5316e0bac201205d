#include "core/base/request.h"
#include "core/base/text.h"
#include "core/paimon/compact_history.h"
#include "core/paimon/compact_snapshot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ATTEMPTS = 30 };

struct verdict {
    enum { SOUND, REPEATED, STALE } kind;
    char *reason; /* of a stale one */
};

/* The results as they stand against one snapshot. */
struct attempt {
    const json_t *results;
    struct compact_view view;
    struct compact_history history;
    struct verdict *verdicts;
    struct compact_change *changes;
    size_t change_count;
    json_t *claims;   /* the name of the output that replaces each input */
    json_t **checked; /* outputs that an earlier attempt has compared with their inputs */
};

static bool name_result(const json_t *result, struct error *err)
{
    const char *column = json_get_text(result, "column");
    return error_wrap(err, "the result for %s from row %" PRId64, column ? column : "a column",
                      json_get_number(result, "first_row_id", -1));
}

/* The output that another result replaces any of the task's inputs with, or NULL. */
static const char *rival_of(const struct attempt *attempt, const struct compact_task *task)
{
    const char *rival = NULL;
    for (size_t i = 0; !rival && i < task->count; i++)
        rival = json_get_text(attempt->claims, task->inputs[i]->name);
    return rival;
}

static bool admit(struct attempt *attempt, struct compact_change *change, struct verdict *verdict,
                  struct error *err)
{
    const struct compact_task *task = &change->task;
    if (text_ends_with_nocase(change->name, ".video") != (task->column->kind == COLUMN_VIDEO))
        return error_set(err, EINVAL, "its output is not of the column's format");
    const char *rival = rival_of(attempt, task);
    if (rival && strncmp(rival, change->name, COMPACT_STEM_LENGTH) == 0) {
        verdict->kind = REPEATED;
        return true;
    }
    if (rival)
        return error_set(err, EINVAL, "another result, of a different plan, has the same rows");
    for (size_t i = 0; i < task->count; i++)
        json_put(&attempt->claims, task->inputs[i]->name, json_string(change->name));
    attempt->changes[attempt->change_count++] = *change;
    change->task.inputs = NULL;
    return attempt->claims || error_memory(err);
}

/* `err` holds how the table has changed under the task. It may be by the task's own commit. */
static bool judge_overtaken(struct request *req, struct attempt *attempt,
                            const struct compact_change *change, struct verdict *verdict)
{
    struct error cause = req->error;
    char stem[COMPACT_STEM_LENGTH + 1];
    snprintf(stem, sizeof stem, "%s", change->name);
    bool found;
    if (!compact_history_has(req, &attempt->history, change->task.snapshot, stem, &found))
        return false;
    verdict->kind = found ? REPEATED : STALE;
    verdict->reason = text_copy(cause.text, &req->error);
    return verdict->reason != NULL;
}

static bool judge(struct request *req, struct attempt *attempt, const json_t *result,
                  struct verdict *verdict)
{
    struct compact_change change = {.name = compact_result_name(result, &req->error),
                                    .size = json_get_number(result, "output_bytes", -1)};
    bool ok = change.name &&
              (compact_task_read(&attempt->view, result, &change.task, &req->error)
                   ? admit(attempt, &change, verdict, &req->error)
                   : req->error.code == ESTALE && judge_overtaken(req, attempt, &change, verdict));
    compact_task_free(&change.task);
    return ok || name_result(result, &req->error);
}

static bool check_change(struct request *req, void *context, int64_t item)
{
    const struct attempt *attempt = context;
    const struct compact_change *change = &attempt->changes[item];
    return json_object_get(*attempt->checked, change->name) ||
           compact_check_output(req, &change->task, change->name, change->size);
}

static bool check_changes(struct request *req, struct attempt *attempt)
{
    struct parallel_loop loop = {(int64_t)attempt->change_count, COMPACT_OPENERS / 2, attempt,
                                 check_change};
    if (!parallel_run(req, &loop))
        return false;
    for (size_t i = 0; i < attempt->change_count; i++)
        json_put(attempt->checked, attempt->changes[i].name, json_true());
    return true;
}

static void count_changes(const struct attempt *attempt, struct compact_outcome *outcome)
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
static void settle_rest(const struct attempt *attempt, struct compact_outcome *outcome)
{
    struct table *table = attempt->view.table;
    json_t *rest = json_array();
    for (size_t i = 0; i < json_array_size(attempt->results); i++) {
        json_t *result = json_array_get(attempt->results, i);
        const struct verdict *verdict = &attempt->verdicts[i];
        if (verdict->kind == STALE) {
            struct error err;
            error_format(&err, ESTALE, "not committed: %s", verdict->reason);
            name_result(result, &err);
            log_error(&table->io->log, "%s: %s", table->root, err.text);
        }
        outcome->stale += verdict->kind == STALE;
        outcome->repeated += verdict->kind == REPEATED;
        if (verdict->kind != SOUND)
            json_push(&rest, json_incref(result));
    }
    compact_discard(table, rest);
    json_decref(rest);
}

static bool make_attempt(struct request *req, struct attempt *attempt, struct table *table,
                         struct compact_outcome *outcome)
{
    size_t count = json_array_size(attempt->results);
    attempt->verdicts = allocate(count, sizeof *attempt->verdicts, &req->error);
    attempt->changes = allocate(count, sizeof *attempt->changes, &req->error);
    if (!attempt->verdicts || !attempt->changes || !compact_view_open(req, &attempt->view, table))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!judge(req, attempt, json_array_get(attempt->results, i), &attempt->verdicts[i]))
            return error_wrap(&req->error, "%s", table->root);
    if (attempt->change_count &&
        !(check_changes(req, attempt) &&
          compact_publish(req, &attempt->view, attempt->changes, attempt->change_count)))
        return false;
    count_changes(attempt, outcome);
    settle_rest(attempt, outcome);
    return true;
}

static void free_attempt(struct attempt *attempt)
{
    for (size_t i = 0; attempt->verdicts && i < json_array_size(attempt->results); i++)
        free(attempt->verdicts[i].reason);
    for (size_t i = 0; i < attempt->change_count; i++)
        compact_task_free(&attempt->changes[i].task);
    free(attempt->verdicts);
    free(attempt->changes);
    json_decref(attempt->claims);
    compact_history_free(&attempt->history);
    compact_view_close(&attempt->view);
}

bool compact_commit(struct request *req, struct table *table, const json_t *results,
                    struct compact_outcome *outcome)
{
    *outcome = (struct compact_outcome){0};
    json_t *checked = json_object();
    bool ok = false, lost = true;
    for (int tries = 0; lost && tries < MOST_ATTEMPTS; tries++) {
        lost = false;
        if (!request_sleep(req, (int64_t)(random_bits() % (uint64_t)MILLISECONDS(20)) * tries))
            break;
        struct attempt attempt = {results, .claims = json_object(), .checked = &checked};
        attempt.history.view = &attempt.view;
        ok = make_attempt(req, &attempt, table, outcome);
        lost = !ok && req->error.code == EEXIST;
        free_attempt(&attempt);
    }
    json_decref(checked);
    if (lost)
        error_format(&req->error, EAGAIN, "%s: other writers committed first %d times in a row",
                     table->root, MOST_ATTEMPTS);
    return ok;
}
