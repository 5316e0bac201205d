/* inspect: the `meta.json` of every video, and the `episode.json` of every episode. */
#include "core/lerobot/check.h"
#include "fs/lib/for_each_video.h"
#include "fs/lib/read_command.h"

/* They mostly wait for a server. Each holds a moov, so a small budget allows fewer. */
enum { MOST_THREADS = 32, MEMORY_PER_THREAD = 8 << 20 };

static bool describe(struct request *req, void *context, struct video_result *result)
{
    struct run *run = context;
    result->meta = video_describe(req, &result->place);
    progress_advance(&run->progress, 1, 0);
    return result->meta != NULL;
}

/* As with a video, what is at fault is described with its error. */
static bool describe_episode(struct request *req, void *context, const struct dataset *dataset,
                             const struct episode *episode, struct video_result *result)
{
    (void)context;
    if (!episode)
        return true;
    bool fits = episode_check_fit(req, dataset, episode);
    if (!fits && !error_is_permanent(&req->error))
        return false;
    result->meta = episode_describe(dataset, episode);
    if (!fits)
        json_put(&result->meta, "error", json_text(req->error.text));
    if (!result->meta)
        return error_memory(&req->error);
    return true;
}

static bool report(struct request *req, void *context, struct video_result *result)
{
    struct run *run = context;
    if (result->failed)
        return read_command_emit_failure(req, run, result->node, &result->failure);
    if (!result->meta)
        return true;
    json_t *event = json_object();
    json_put(&event, "path", read_command_path(result->node));
    json_put(&event, "meta", result->meta);
    result->meta = NULL;
    return run_emit(run, node_is_episode(result->node) ? "episode" : "video", event, &req->error);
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
        .examine_episode = describe_episode,
        .report = report,
        .discard = discard,
    };
    progress_begin(&run->progress, 0, "videos");
    return for_each_video(req, run, &loop);
}

static const char *const members[] = {"source", "list", NULL};

const struct run_command run_inspect = {"inspect", members, inspect};
