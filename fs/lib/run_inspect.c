/* inspect: the `meta.json` of every video. */
#include "fs/lib/for_each_video.h"
#include "fs/lib/read_command.h"

/* They mostly wait for a server. Each holds a moov, so a small budget allows fewer. */
enum { MOST_THREADS = 32, MEMORY_PER_THREAD = 8 << 20 };

static bool describe(struct request *req, void *context, struct video_result *result)
{
    (void)context;
    result->meta = video_describe(req, &result->place);
    return result->meta != NULL;
}

static bool report(struct request *req, void *context, struct video_result *result)
{
    struct run *run = context;
    if (result->failed)
        return read_command_emit_failure(req, run, result->node, &result->failure);
    if (node_is_blob(result->node))
        return true;
    json_t *event = json_object();
    json_put(&event, "path", read_command_path(result->node));
    json_put(&event, "meta", result->meta);
    result->meta = NULL;
    return run_emit(run, "video", event, &req->error);
}

static void discard(struct video_result *result)
{
    json_decref(result->meta);
}

static bool inspect(struct request *req, struct run *run)
{
    struct video_loop loop = {
        .threads = (int)clamp64(run->io->options.memory / MEMORY_PER_THREAD, 2, MOST_THREADS),
        .context = run,
        .with_blob_videos = true,
        .examine = describe,
        .report = report,
        .discard = discard,
    };
    return for_each_video(req, run, &loop);
}

static const char *const members[] = {"source", "list", NULL};

const struct run_command run_inspect = {"inspect", members, inspect};
