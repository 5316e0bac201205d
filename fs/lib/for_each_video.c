#include "fs/lib/for_each_video.h"

#include "fs/lib/read_command.h"

#include <assert.h>
#include <stdlib.h>

enum { BATCH_SIZE = 512 };

struct video_batch {
    const struct video_loop *loop;
    struct video_result *results;
    int64_t count;
};

static bool examine_blob(struct request *req, const struct video_loop *loop, struct node *node)
{
    struct blob_type type;
    struct blob *blob = node_blob(req, node, &type);
    if (!blob)
        return false;
    bool ok = true;
    if (loop->examine_blob)
        ok = loop->examine_blob(req, loop->context, blob, type);
    if (!ok)
        error_prefix(&req->error, "%s", blob->source->name);
    cache_release(blob);
    return ok;
}

static bool examine_episode(struct request *req, const struct video_loop *loop,
                            struct video_result *result)
{
    const struct episode *episode;
    struct dataset *dataset = node_dataset(req, result->node, &episode);
    if (!dataset)
        return false;
    bool ok = loop->examine_episode(req, loop->context, dataset, episode, result);
    cache_release(dataset);
    if (!ok)
        node_add_error_path(result->node, NULL, &req->error);
    return ok;
}

static bool examine_node(struct request *req, const struct video_loop *loop,
                         struct video_result *result)
{
    if (node_is_blob(result->node))
        return examine_blob(req, loop, result->node);
    if (!node_is_video(result->node))
        return examine_episode(req, loop, result);
    if (!node_video(req, result->node, &result->place))
        return false;
    if (!loop->examine(req, loop->context, result))
        return error_wrap(&req->error, "%s", video_name(&result->place).text);
    return true;
}

static bool examine(struct request *req, void *context, int64_t item)
{
    const struct video_batch *batch = context;
    struct video_result *result = &batch->results[item];
    if (!request_check(req))
        return false;
    if (result->failed)
        return true;
    if (examine_node(req, batch->loop, result))
        return true;
    result->failed = true;
    result->failure = req->error;
    return request_check(req);
}

static bool report(struct request *req, void *context, int64_t item)
{
    const struct video_batch *batch = context;
    return batch->loop->report(req, batch->loop->context, &batch->results[item]);
}

static void clear(struct video_batch *batch)
{
    for (int64_t i = 0; i < batch->count; i++) {
        if (batch->loop->discard)
            batch->loop->discard(&batch->results[i]);
        node_release(batch->results[i].node);
    }
    batch->count = 0;
}

static bool run_batch(struct request *req, struct video_batch *batch)
{
    struct parallel_loop items = {.count = batch->count,
                                  .threads = batch->loop->threads,
                                  .context = batch,
                                  .work = examine,
                                  .finish = report};
    bool ok = parallel_run(req, &items);
    clear(batch);
    return ok;
}

static bool collect(struct request *req, void *context, struct node *node,
                    const struct error *failure)
{
    struct video_batch *batch = context;
    assert(batch->count < BATCH_SIZE);
    struct video_result *result = &batch->results[batch->count++];
    *result = (struct video_result){.node = node_retain(node), .failed = failure != NULL};
    if (failure)
        result->failure = *failure;
    if (batch->count == BATCH_SIZE) {
        if (!run_batch(req, batch))
            return false;
    }
    if (batch->loop->with_blob_videos && node_is_blob(node))
        return node_blob_videos(req, node, collect, batch);
    return true;
}

static bool run_batches(struct request *req, const struct video_loop *loop, struct node *root)
{
    struct video_batch batch = {.loop = loop};
    batch.results = allocate(BATCH_SIZE, sizeof *batch.results, &req->error);
    if (!batch.results)
        return false;
    bool ok = tree_walk_with_episodes(req, root, collect, &batch);
    if (ok)
        ok = run_batch(req, &batch);
    clear(&batch);
    free(batch.results);
    return ok;
}

static bool run_loop(struct request *req, const struct video_loop *loop, struct tree *tree)
{
    if (loop->prepare) {
        if (!loop->prepare(req, loop->context, tree))
            return false;
    }
    if (!run_batches(req, loop, tree_root(tree)))
        return false;
    if (loop->finish)
        return loop->finish(req, loop->context, tree);
    return true;
}

bool for_each_video(struct request *req, const struct run *run, const struct video_loop *loop)
{
    assert(req->deadline == NO_DEADLINE && loop->examine && loop->examine_episode && loop->report);
    struct read_target target;
    if (!read_command_target(run, &target, &req->error))
        return false;
    request_renew(req, run->io->options.timeout);
    struct tree *tree = tree_open(req, run->io, target.source, target.list, NULL);
    req->deadline = NO_DEADLINE;
    if (!tree)
        return false;
    bool ok = run_loop(req, loop, tree);
    tree_free(tree);
    return ok;
}
