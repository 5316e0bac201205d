#include "fs/cli/survey.h"

#include "core/base/deadline.h"

#include <stdlib.h>

enum { BATCH_SIZE = 512 };

struct batch {
    const struct survey *survey;
    struct finding *findings;
    int64_t count;
};

static bool examine_blob(const struct survey *survey, struct node *node, struct error *err)
{
    struct blob_type type;
    struct blob *blob = node_blob(node, &type, err);
    bool ok =
        blob && (!survey->examine_blob || survey->examine_blob(survey->context, blob, type, err) ||
                 error_wrap(err, "%s", blob->source->name));
    cache_release(blob);
    return ok;
}

static bool examine_video(const struct survey *survey, struct finding *finding, struct error *err)
{
    return node_video(finding->node, &finding->place, err) &&
           (survey->examine(survey->context, finding, err) ||
            error_wrap(err, "%s", video_name(&finding->place).text));
}

static bool examine(void *context, int64_t item, struct error *err)
{
    (void)err;
    const struct batch *batch = context;
    struct finding *finding = &batch->findings[item];
    struct error *failure = &finding->failure;
    if (!finding->failed)
        finding->failed = node_is_blob(finding->node)
                              ? !examine_blob(batch->survey, finding->node, failure)
                              : !examine_video(batch->survey, finding, failure);
    return true;
}

static bool report(void *context, int64_t item, struct error *err)
{
    const struct batch *batch = context;
    return batch->survey->report(batch->survey->context, &batch->findings[item], err);
}

static void clear(struct batch *batch)
{
    while (batch->count) {
        struct finding *finding = &batch->findings[--batch->count];
        if (batch->survey->discard)
            batch->survey->discard(finding);
        node_release(finding->node);
    }
}

static bool run_batch(struct batch *batch, struct error *err)
{
    struct parallel_loop loop = {batch->count, batch->survey->threads, batch, examine, report};
    bool ok = parallel_run(&loop, err);
    clear(batch);
    return ok;
}

static bool collect(void *context, struct node *node, const struct error *failure,
                    struct error *err)
{
    struct batch *batch = context;
    struct finding *finding = &batch->findings[batch->count++];
    *finding = (struct finding){node_retain(node), failure != NULL};
    if (failure)
        finding->failure = *failure;
    if (batch->count == BATCH_SIZE && !run_batch(batch, err))
        return false;
    return !batch->survey->with_blob_videos || !node_is_blob(node) ||
           node_blob_videos(node, collect, batch, err);
}

bool survey_run(const struct call *call, const struct survey *survey, struct error *err)
{
    cli_renew_deadline(call);
    struct tree *tree = tree_open(call->io, call->source, call->list, NULL, err);
    /* A video may take any time. Each request still has `timeout=`. */
    deadline_set(NO_DEADLINE);
    if (!tree)
        return false;
    if (survey->prepare)
        survey->prepare(survey->context, tree_root(tree));
    struct batch batch = {survey, allocate(BATCH_SIZE, sizeof *batch.findings, err)};
    bool ok = batch.findings && tree_walk(tree_root(tree), collect, &batch, err) &&
              run_batch(&batch, err);
    if (ok && survey->finish)
        survey->finish(survey->context, tree);
    clear(&batch);
    free(batch.findings);
    tree_free(tree);
    return ok;
}
