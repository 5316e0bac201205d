#include "core/video/verify.h"

#include "core/pack/blob_check.h"
#include "core/pack/pack.h"
#include "fs/cli/for_each_video.h"
#include "fs/cli/progress_line.h"

#include <stdio.h>
#include <stdlib.h>

/* Without decoding, threads mostly wait for reads. */
enum { MOST_READERS = 16, MEMORY_PER_THREAD = 32 << 20 };

struct audit {
    bool decode, has_blobs;
    int64_t total, checked, failed;
    struct progress_line progress;
    /* Of the pack whose videos are being reported: each one's run that reaches furthest. */
    struct pack *pack;
    const struct pack_run **furthest;
};

struct video_progress {
    struct progress_line *progress;
    double bytes, done;
};

static bool count_video(struct request *req, void *context, struct node *node,
                        const struct error *failure)
{
    struct audit *audit = context;
    audit->total += !failure;
    audit->has_blobs |= node_is_blob(node);
    return !audit->decode || !node_is_blob(node) || node_blob_videos(req, node, count_video, audit);
}

static void start_progress(void *context, struct node *root)
{
    struct audit *audit = context;
    struct request counting = request_root();
    if (progress_line_is_wanted())
        tree_walk(&counting, root, count_video, audit);
    progress_line_start(&audit->progress, "verify", (double)audit->total,
                        audit->has_blobs    ? "videos and blob files"
                        : audit->total == 1 ? "video"
                                            : "videos");
}

static void advance(void *context, double share)
{
    struct video_progress *video = context;
    video->done += share;
    progress_line_add(video->progress, share, share * video->bytes);
}

static bool check_video(struct request *req, void *context, struct finding *finding)
{
    struct audit *audit = context;
    struct video_progress progress = {&audit->progress, (double)finding->place.bytes.length};
    struct verification how = {audit->decode, advance, &progress};
    bool ok = video_verify(req, &finding->place, &how, &finding->frames);
    progress_line_add(&audit->progress, 1 - progress.done, 0);
    return ok;
}

static bool count_bytes(struct request *req, void *context, struct cursor bytes)
{
    (void)req;
    advance(context, (double)bytes.left / ((struct video_progress *)context)->bytes);
    return true;
}

static bool check_blob(struct request *req, void *context, const struct blob *blob,
                       struct blob_type type)
{
    struct audit *audit = context;
    struct video_progress progress = {&audit->progress, (double)blob->source->version.size};
    bool ok = blob_verify(req, blob, type.shape, &(struct blob_tap){count_bytes, &progress});
    progress_line_add(&audit->progress, 1 - progress.done, 0);
    return ok;
}

static void leave_pack(struct audit *audit)
{
    cache_release(audit->pack);
    free(audit->furthest);
    audit->pack = NULL;
    audit->furthest = NULL;
}

static int64_t last_frame_of(const struct pack_run *run)
{
    return run->first_frame + (run->rows - 1);
}

static bool enter_pack(struct request *req, struct audit *audit, struct source *source)
{
    if (audit->furthest && digest_equal(audit->pack->source->id, source->id))
        return true;
    leave_pack(audit);
    const struct pack *pack = audit->pack = pack_open(req, source);
    if (pack)
        audit->furthest =
            allocate((size_t)pack->video_count, sizeof(struct pack_run *), &req->error);
    for (int64_t i = 0; audit->furthest && i < pack->run_count; i++) {
        const struct pack_run *run = &pack->runs[i];
        if (run->video >= 0 && (!audit->furthest[run->video] ||
                                last_frame_of(run) > last_frame_of(audit->furthest[run->video])))
            audit->furthest[run->video] = run;
    }
    return audit->furthest != NULL;
}

static bool check_rows(struct request *req, struct audit *audit, const struct finding *video)
{
    if (node_is_blob(video->node) || video->place.number < 0 ||
        node_is_blob(node_parent(video->node)))
        return true;
    if (!enter_pack(req, audit, video->place.bytes.source))
        return false;
    const struct pack_run *run = audit->furthest[video->place.number];
    if (!run || last_frame_of(run) < video->frames)
        return true;
    int64_t frame = max64(run->first_frame, video->frames);
    int64_t row = run->first_row + (frame - run->first_frame);
    return error_set(&req->error, EDAMAGED,
                     "row %lld is its frame %lld, but it has only %lld frames", (long long)row,
                     (long long)frame, (long long)video->frames);
}

static bool report(struct request *req, void *context, struct finding *finding)
{
    struct audit *audit = context;
    struct error *failure = &finding->failure;
    audit->checked++;
    if (!finding->failed) {
        if (check_rows(req, audit, finding))
            return true;
        *failure = req->error;
        error_prefix(failure, "%s", video_name(&finding->place).text);
    }
    audit->failed++;
    progress_line_report(&audit->progress, failure);
    return true;
}

static void report_table(void *context, const struct error *failure)
{
    struct audit *audit = context;
    audit->checked++;
    audit->failed++;
    progress_line_report(&audit->progress, failure);
}

static void check_tables(void *context, struct tree *tree)
{
    struct audit *audit = context;
    /* A file that has failed would fail again. */
    tree_check_tables(tree, audit->failed ? NULL : report_table, audit);
}

static int run(struct call *call)
{
    struct audit audit = {.decode = cli_flag(call, "decode") != NULL,
                          .progress.lock = PTHREAD_MUTEX_INITIALIZER};
    int threads = (int)clamp64(call->options.memory / MEMORY_PER_THREAD, 1,
                               audit.decode ? processor_count() : MOST_READERS);
    struct survey survey = {threads,
                            &audit,
                            start_progress,
                            check_video,
                            report,
                            .examine_blob = check_blob,
                            .finish = check_tables,
                            .with_blob_videos = audit.decode};
    struct request *req = call->request;
    bool ok = survey_run(req, call, &survey);
    progress_line_end(&audit.progress);
    leave_pack(&audit);
    if (!ok)
        return cli_fail(&req->error);
    printf("%lld ok, %lld failed\n", (long long)(audit.checked - audit.failed),
           (long long)audit.failed);
    return audit.failed ? EXIT_FAILED : EXIT_DONE;
}

static const struct flag flags[] = {
    {"decode", 0, NULL, "also compare each GOP file's pixels with the whole video's"},
    {0},
};

const struct command verify_command = {
    .name = "verify",
    .usage = "SOURCE [--decode]",
    .summary = "Check every index, GOP and row against its video",
    .details =
        "It reads every GOP. Each video that fails gets a line on stderr, the others are\n"
        "still checked, and the exit status is 1. Of a blob file it checks every entry, and\n"
        "with --decode the videos that it holds.\n",
    .flags = flags,
    .reads = true,
    .run = run,
};
