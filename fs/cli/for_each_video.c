#include "fs/cli/for_each_video.h"

#include "core/base/request.h"

#include <stdlib.h>

enum { BATCH_SIZE = 512 };

struct batch {
    const struct survey *survey;
    struct finding *findings;
    int64_t count;
};

static bool examine_blob(struct request *req, const struct survey *survey, struct node *node)
{
    struct blob_type type;
    struct blob *blob = node_blob(req, node, &type);
    bool ok =
        blob && (!survey->examine_blob || survey->examine_blob(req, survey->context, blob, type) ||
                 error_wrap(&req->error, "%s", blob->source->name));
    cache_release(blob);
    return ok;
}

static bool examine_video(struct request *req, const struct survey *survey, struct finding *finding)
{
    return node_video(req, finding->node, &finding->place) &&
           (survey->examine(req, survey->context, finding) ||
            error_wrap(&req->error, "%s", video_name(&finding->place).text));
}

static bool examine(struct request *req, void *context, int64_t item)
{
    const struct batch *batch = context;
    struct finding *finding = &batch->findings[item];
    if (finding->failed)
        return true;
    finding->failed = node_is_blob(finding->node) ? !examine_blob(req, batch->survey, finding->node)
                                                  : !examine_video(req, batch->survey, finding);
    if (finding->failed)
        finding->failure = req->error;
    return true;
}

static bool report(struct request *req, void *context, int64_t item)
{
    const struct batch *batch = context;
    return batch->survey->report(req, batch->survey->context, &batch->findings[item]);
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

static bool run_batch(struct request *req, struct batch *batch)
{
    struct parallel_loop loop = {batch->count, batch->survey->threads, batch, examine, report};
    bool ok = parallel_run(req, &loop);
    clear(batch);
    return ok;
}

static bool collect(struct request *req, void *context, struct node *node,
                    const struct error *failure)
{
    struct batch *batch = context;
    struct finding *finding = &batch->findings[batch->count++];
    *finding = (struct finding){node_retain(node), failure != NULL};
    if (failure)
        finding->failure = *failure;
    if (batch->count == BATCH_SIZE && !run_batch(req, batch))
        return false;
    return !batch->survey->with_blob_videos || !node_is_blob(node) ||
           node_blob_videos(req, node, collect, batch);
}

bool survey_run(struct request *req, const struct call *call, const struct survey *survey)
{
    cli_renew_deadline(call);
    struct tree *tree = tree_open(req, call->io, call->source, call->list, NULL);
    /* A video may take any time. Each request still has `timeout=`. */
    req->deadline = NO_DEADLINE;
    if (!tree)
        return false;
    if (survey->prepare)
        survey->prepare(survey->context, tree_root(tree));
    struct batch batch = {survey, allocate(BATCH_SIZE, sizeof *batch.findings, &req->error)};
    bool ok = batch.findings && tree_walk(req, tree_root(tree), collect, &batch) &&
              run_batch(req, &batch);
    if (ok && survey->finish)
        survey->finish(survey->context, tree);
    clear(&batch);
    free(batch.findings);
    tree_free(tree);
    return ok;
}
