#include "core/write/rewrite.h"

#include "core/base/text.h"
#include "core/io/read.h"
#include "core/pack/index.h"
#include "core/pack/pack_writer.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"
#include "core/video/scan.h"
#include "core/write/heat_file.h"

#include <assert.h>
#include <stdlib.h>

struct video_plan {
    bool chosen;
    int64_t frames_needed; /* by its rows */
};

struct rewrite_job {
    const struct rewrite_request *how;
    struct progress progress;
    struct source *source;
    struct pack *pack; /* NULL for a plain video */
    int64_t video_count;
    struct video_plan *plans;
    struct heat_list heat;
    struct frames *hot; /* room for all of `heat`, to hold one video's */
    struct pack_writer writer;
};

/* One video on its way to the output. */
struct new_video {
    int64_t number;
    struct video_location old;
    struct scratch *scratch; /* NULL unless frames of it are chosen */
    struct rewritten result;
    struct region bytes; /* the old ones, or those in the scratch */
    struct buffer index;
    int64_t frames; /* as a scan counts them, if the index is new */
};

static struct video_location location_of(const struct rewrite_job *job, int64_t video)
{
    if (job->pack)
        return (struct video_location){.bytes = pack_video(job->pack, video),
                                       .index = pack_index(job->pack, video),
                                       .number = video};
    return (struct video_location){
        .bytes = {job->source, 0, job->source->version.size}, .index = {job->source}, .number = -1};
}

static bool open_input(struct request *req, struct rewrite_job *job)
{
    bool is_pack;
    if (!file_type_matches(req, job->source, TYPE_PACK, &is_pack))
        return false;
    if (output_replaces(job->writer.output, job->source))
        return error_set(&req->error, EINVAL, "it is both an input and the output");
    job->video_count = 1;
    if (!is_pack)
        return true;
    job->pack = pack_open(req, job->source);
    if (!job->pack)
        return false;
    job->video_count = job->pack->video_count;
    return true;
}

static bool plan_videos(struct rewrite_job *job, struct error *err)
{
    const struct rewrite_request *how = job->how;
    job->plans = allocate((size_t)job->video_count, sizeof *job->plans, err);
    if (!job->plans)
        return false;
    for (int64_t video = 0; video < job->video_count; video++)
        job->plans[video].chosen = how->video_count == 0;
    for (size_t i = 0; i < how->video_count; i++) {
        int64_t video = how->videos[i];
        assert(video >= 0);
        if (video >= job->video_count)
            return error_set(err, ENOENT, "there is no video %lld: it has %lld, counted from 0",
                             (long long)video, (long long)job->video_count);
        job->plans[video].chosen = true;
    }
    for (int64_t i = 0; job->pack && i < job->pack->run_count; i++) {
        const struct pack_run *run = &job->pack->runs[i];
        if (run->video < 0)
            continue;
        struct video_plan *plan = &job->plans[run->video];
        plan->frames_needed = max64(plan->frames_needed, run->first_frame + run->rows);
    }
    return true;
}

static bool read_heat(struct request *req, struct rewrite_job *job)
{
    if (!job->how->heat_path)
        return true;
    if (!heat_file_read(req, job->how->heat_path, job->source, job->video_count, &job->heat))
        return false;
    job->hot = allocate(job->heat.count, sizeof *job->hot, &req->error);
    return job->hot != NULL;
}

/* It lasts until the next call. */
static struct patch_request choose_frames(struct rewrite_job *job, int64_t video)
{
    const struct rewrite_request *how = job->how;
    if (!how->heat_path)
        return (struct patch_request){.wanted = how->frames, .count = how->frames_count};
    struct patch_request part = {.wanted = job->hot, .short_enough = how->encoding.gop};
    for (size_t i = 0; i < job->heat.count; i++)
        if (job->heat.items[i].video == video)
            job->hot[part.count++] = job->heat.items[i].frames;
    return part;
}

static void warn_of_result(const struct rewrite_job *job, const struct new_video *video)
{
    struct log *log = &job->how->io->log;
    int lost = video->result.lost_streams;
    if (video->result.patches.widened)
        log_warning(log,
                    "%s: open GOPs of H.264 can't follow new frames, so re-encoding went on to the "
                    "next IDR frame or the end",
                    video_name(&video->old).text);
    if (lost > 0)
        log_warning(log,
                    "%s: left out %d stream%s: only the first video and audio streams are kept",
                    video_name(&video->old).text, lost, lost > 1 ? "s" : "");
}

static bool re_encode(struct request *req, struct rewrite_job *job, struct new_video *video)
{
    const struct video_plan *plan = &job->plans[video->number];
    struct patch_request part = choose_frames(job, video->number);
    bool whole = !job->how->heat_path && job->how->frames_count == 0;
    if (!plan->chosen || (!whole && part.count == 0))
        return true;
    video->scratch = scratch_new(job->how->output, &req->error);
    if (!video->scratch)
        return false;
    struct transcode how = {.encoding = job->how->encoding,
                            .progress = progress_advance_bytes,
                            .context = &job->progress};
    if (!video_rewrite(req, &video->old, &how, whole ? NULL : &part, video->scratch,
                       &video->result))
        return false;
    if (video->result.frames < plan->frames_needed)
        return error_set(&req->error, EDAMAGED, "its rows need %lld frames, but it has %lld",
                         (long long)plan->frames_needed, (long long)video->result.frames);
    warn_of_result(job, video);
    if (video->result.bytes.length)
        video->bytes = video->result.bytes;
    return true;
}

static bool copy_index(struct request *req, struct new_video *video)
{
    struct range all = {0, video->old.index.length};
    if (all.end == 0)
        return true;
    uint8_t *bytes = buffer_extend(&video->index, (size_t)all.end);
    if (!buffer_check(&video->index, &req->error))
        return false;
    return region_read_range(req, &video->old.index, &hint_metadata, all, bytes);
}

/* An index that we can't read would not fit the new bytes, so it gives way to the default. */
static bool choose_format(struct request *req, const struct rewrite_job *job,
                          const struct video_location *old, enum index_format *format)
{
    *format = job->how->format;
    if (job->how->has_format || !job->pack)
        return true;
    if (old->index.length == 0) {
        *format = INDEX_NONE;
        return true;
    }
    struct keyframes *index = index_open(req, &old->index, old->bytes.length);
    if (!index)
        return req->error.code == EREFUSED;
    if (index->version == 1)
        *format = INDEX_V1;
    else if (text_is(index->compression, "none"))
        *format = INDEX_V2_RAW;
    keyframes_free(index);
    return true;
}

static bool make_index(struct request *req, const struct rewrite_job *job, struct new_video *video)
{
    enum index_format format;
    if (!choose_format(req, job, &video->old, &format))
        return false;
    struct scan scan = {0};
    bool ok = scan_video(req, &video->bytes, &scan);
    if (ok && scan.keyframes)
        ok = index_write(req, scan.keyframes, video->bytes.length, format, &video->index);
    else if (ok && format != INDEX_NONE)
        log_warning(&job->how->io->log, "%s: no index (%s)", video_name(&video->old).text,
                    scan.obstacle);
    video->frames = scan.frame_count;
    keyframes_free(scan.keyframes);
    return ok;
}

static bool prepare_video(struct request *req, struct rewrite_job *job, struct new_video *video)
{
    if (!re_encode(req, job, video))
        return false;
    if (job->pack && video->bytes.source == job->source)
        return copy_index(req, video);
    return make_index(req, job, video);
}

static bool add_video(struct request *req, struct rewrite_job *job, struct new_video *video)
{
    if (!prepare_video(req, job, video))
        return error_wrap(&req->error, "%s", video_name(&video->old).text);
    if (!pack_writer_add_video(req, &job->writer, &video->bytes, buffer_cursor(&video->index)))
        return false;
    if (!job->pack) {
        if (!pack_writer_add_rows(&job->writer, 0, 0, video->frames, &req->error))
            return false;
    }
    if (video->scratch)
        return job->how->report_video(job->how->context, video->number, &video->result,
                                      &req->error);
    progress_advance_bytes(&job->progress, video->bytes.length);
    return true;
}

static bool write_video(struct request *req, struct rewrite_job *job, int64_t number)
{
    struct new_video video = {.number = number, .old = location_of(job, number)};
    video.bytes = video.old.bytes;
    bool ok = add_video(req, job, &video);
    free(video.result.patches.items);
    buffer_free(&video.index);
    scratch_free(video.scratch);
    return ok;
}

static bool write_pack(struct request *req, struct rewrite_job *job)
{
    struct pack_writer *writer = &job->writer;
    int64_t size = job->source->version.size;
    progress_begin(&job->progress, (double)size, NULL);
    for (int64_t video = 0; video < job->video_count; video++)
        if (!write_video(req, job, video))
            return false;
    for (int64_t i = 0; job->pack && i < job->pack->run_count; i++) {
        const struct pack_run *run = &job->pack->runs[i];
        if (!pack_writer_add_rows(writer, run->video, run->first_frame, run->rows, &req->error))
            return false;
    }
    if (!pack_writer_finish(req, writer))
        return false;
    if (!job->how->report_sizes(job->how->context, size, output_size(writer->output), &req->error))
        return false;
    return output_commit(req, writer->output);
}

static bool run_job(struct request *req, struct rewrite_job *job)
{
    const struct rewrite_request *how = job->how;
    job->writer.output = output_new(req, how->io, how->output, how->force);
    if (!job->writer.output)
        return false;
    job->source = source_new(how->io, how->input, NULL, &req->error);
    if (!job->source)
        return false;
    if (!open_input(req, job))
        return error_wrap(&req->error, "%s", job->source->name);
    if (!plan_videos(job, &req->error))
        return error_wrap(&req->error, "%s", job->source->name);
    if (!read_heat(req, job))
        return false;
    return write_pack(req, job);
}

bool rewrite_pack(struct request *req, const struct rewrite_request *how)
{
    assert(!how->heat_path || how->frames_count == 0);
    struct rewrite_job job = {.how = how, .progress = how->progress};
    bool ok = run_job(req, &job);
    output_free(job.writer.output);
    pack_writer_free(&job.writer);
    free(job.hot);
    free(job.heat.items);
    free(job.plans);
    cache_release(job.pack);
    source_release(job.source);
    return ok;
}
