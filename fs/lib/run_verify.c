/* verify: checks every video and blob file, the rows of packs, tables and datasets. */
#include "core/lerobot/check.h"
#include "core/pack/blob_check.h"
#include "core/pack/pack.h"
#include "core/video/verify.h"
#include "fs/lib/for_each_video.h"
#include "fs/lib/read_command.h"

#include <inttypes.h>
#include <stdlib.h>

/* Without decoding, threads mostly wait for reads. */
enum { MOST_READERS = 16, MEMORY_PER_THREAD = 32 << 20 };

struct verify_job {
    struct run *run;
    bool decode, has_blobs, has_episodes;
    int64_t total, passed, failed;
    /* Of the pack whose videos are being reported: each one's run that reaches furthest. */
    struct pack *pack;
    const struct pack_run **furthest;
};

/* Of one video or blob file, which counts as 1. */
struct item_progress {
    const struct progress *progress;
    double bytes, done;
};

static bool count_item(struct request *req, void *context, struct node *node,
                       const struct error *failure)
{
    struct verify_job *job = context;
    job->total += !failure && !node_is_episodes(node);
    job->has_episodes |= node_is_episode(node);
    job->has_blobs |= node_is_blob(node);
    if (job->decode && node_is_blob(node))
        return node_blob_videos(req, node, count_item, job);
    return true;
}

static const char *unit_of(const struct verify_job *job)
{
    if (job->has_episodes)
        return "videos and episodes";
    if (job->has_blobs)
        return "videos and blob files";
    return job->total == 1 ? "video" : "videos";
}

static bool start_progress(struct request *req, void *context, struct tree *tree)
{
    struct verify_job *job = context;
    if (!job->run->progress.start)
        return true;
    /* What else fails the count will fail the checks, and be reported there. */
    tree_walk_with_episodes(req, tree_root(tree), count_item, job);
    progress_begin(&job->run->progress, (double)job->total, unit_of(job));
    return request_check(req);
}

static void advance(void *context, double share)
{
    struct item_progress *item = context;
    item->done += share;
    progress_advance(item->progress, share, share * item->bytes);
}

static void advance_to_end(const struct item_progress *item)
{
    progress_advance(item->progress, 1 - item->done, 0);
}

static bool check_video(struct request *req, void *context, struct video_result *result)
{
    struct verify_job *job = context;
    struct item_progress item = {&job->run->progress, (double)result->place.bytes.length};
    struct verification how = {.decode = job->decode, .progress = advance, .context = &item};
    bool ok = video_verify(req, &result->place, &how, &result->frames);
    advance_to_end(&item);
    return ok;
}

static bool count_bytes(struct request *req, void *context, struct cursor bytes)
{
    (void)req;
    struct item_progress *item = context;
    advance(item, (double)bytes.left / item->bytes);
    return true;
}

static bool check_blob(struct request *req, void *context, const struct blob *blob,
                       struct blob_type type)
{
    struct verify_job *job = context;
    struct item_progress item = {&job->run->progress, (double)blob->source->version.size};
    bool ok = blob_verify(req, blob, type.shape, &(struct blob_tap){count_bytes, &item});
    advance_to_end(&item);
    return ok;
}

static bool check_episode(struct request *req, void *context, const struct dataset *dataset,
                          const struct episode *episode, struct video_result *result)
{
    (void)result;
    struct verify_job *job = context;
    if (!episode)
        return dataset_check(dataset, &req->error);
    bool ok = episode_check(req, dataset, episode);
    progress_advance(&job->run->progress, 1, 0);
    return ok;
}

static void leave_pack(struct verify_job *job)
{
    cache_release(job->pack);
    free(job->furthest);
    job->pack = NULL;
    job->furthest = NULL;
}

static int64_t last_frame_of(const struct pack_run *run)
{
    return run->first_frame + (run->rows - 1);
}

static void find_furthest_runs(const struct pack *pack, const struct pack_run **furthest)
{
    for (int64_t i = 0; i < pack->run_count; i++) {
        const struct pack_run *run = &pack->runs[i];
        if (run->video < 0)
            continue;
        const struct pack_run *known = furthest[run->video];
        if (!known || last_frame_of(run) > last_frame_of(known))
            furthest[run->video] = run;
    }
}

static bool enter_pack(struct request *req, struct verify_job *job, struct source *source)
{
    if (job->furthest && digest_equal(job->pack->source->id, source->id))
        return true;
    leave_pack(job);
    job->pack = pack_open(req, source);
    if (!job->pack)
        return false;
    job->furthest =
        allocate((size_t)job->pack->video_count, sizeof(struct pack_run *), &req->error);
    if (!job->furthest)
        return false;
    find_furthest_runs(job->pack, job->furthest);
    return true;
}

static bool is_in_pack(const struct video_result *result)
{
    return node_is_video(result->node) && result->place.number >= 0 &&
           !node_is_blob(node_parent(result->node));
}

static bool check_rows(struct request *req, struct verify_job *job,
                       const struct video_result *video)
{
    if (!is_in_pack(video))
        return true;
    if (!enter_pack(req, job, video->place.bytes.source))
        return false;
    const struct pack_run *run = job->furthest[video->place.number];
    if (!run || last_frame_of(run) < video->frames)
        return true;
    int64_t frame = max64(run->first_frame, video->frames);
    int64_t row = run->first_row + (frame - run->first_frame);
    return error_set(&req->error, EDAMAGED,
                     "row %" PRId64 " is its frame %" PRId64 ", but it has only %" PRId64 " frames",
                     row, frame, video->frames);
}

static bool report(struct request *req, void *context, struct video_result *result)
{
    struct verify_job *job = context;
    if (!result->failed) {
        if (check_rows(req, job, result)) {
            job->passed += !node_is_episodes(result->node);
            return true;
        }
        result->failure = req->error;
        error_prefix(&result->failure, "%s", video_name(&result->place).text);
    }
    job->failed++;
    return read_command_emit_failure(req, job->run, result->node, &result->failure);
}

struct table_reports {
    struct verify_job *job;
    struct request request;
    bool ended;
};

static void report_table(void *context, const struct error *failure)
{
    struct table_reports *reports = context;
    reports->job->failed++;
    if (!reports->ended)
        reports->ended =
            !read_command_emit_failure(&reports->request, reports->job->run, NULL, failure);
}

static bool check_tables(struct request *req, void *context, struct tree *tree)
{
    struct verify_job *job = context;
    struct table_reports reports = {.job = job, .request = request_child(req)};
    /* A file that has failed would fail again. */
    if (!tree_verify_tables(req, tree, job->failed ? NULL : report_table, &reports))
        return false;
    if (reports.ended)
        req->error = reports.request.error;
    return !reports.ended;
}

static bool emit_summary(const struct verify_job *job, struct error *err)
{
    json_t *event = json_object();
    json_put(&event, "ok", json_integer(job->passed));
    json_put(&event, "failed", json_integer(job->failed));
    return run_emit(job->run, "summary", event, err);
}

static bool verify(struct request *req, struct run *run)
{
    struct verify_job job = {.run = run};
    if (!run_get_switch(run, "decode", &job.decode, &req->error))
        return false;
    int most_threads = job.decode ? processor_count() : MOST_READERS;
    struct video_loop loop = {
        .threads = (int)clamp64(run->io->options.memory / MEMORY_PER_THREAD, 1, most_threads),
        .context = &job,
        .with_blob_videos = job.decode,
        .prepare = start_progress,
        .examine = check_video,
        .examine_blob = check_blob,
        .examine_episode = check_episode,
        .report = report,
        .finish = check_tables,
    };
    bool ok = for_each_video(req, run, &loop);
    leave_pack(&job);
    if (!ok)
        return false;
    return emit_summary(&job, &req->error);
}

static const char *const members[] = {"source", "list", "decode", NULL};

const struct run_command run_verify = {"verify", members, verify};
