#include "fs/cli/rewrite_job.h"

#include "core/base/text.h"
#include "core/pack/index.h"
#include "core/pack/pack_writer.h"
#include "core/storage/storage.h"
#include "core/video/scan.h"
#include "fs/cli/progress_line.h"
#include "fs/tree/names.h"

#include <stdlib.h>

struct job {
    const struct call *call;
    struct rewrite_options options;
    struct source *source;
    struct pack *pack; /* NULL for a plain video */
    int64_t videos;
    bool *chosen;
    int64_t *frames_needed; /* by each video's rows */
    struct frames *wanted;  /* of the current video */
    struct change *changes;
    size_t change_count, change_capacity;
    struct pack_writer writer;
    struct progress_line progress;
};

static struct video_location place_of(const struct job *job, int64_t video)
{
    if (job->pack)
        return (struct video_location){pack_video(job->pack, video), pack_index(job->pack, video),
                                       video};
    return (struct video_location){{job->source, 0, job->source->version.size}, {job->source}, -1};
}

/* A truncated pack starts as a video does, so the name of a pack is binding. */
static bool open_input(struct request *req, struct job *job)
{
    struct source *source = job->source;
    bool is_pack = name_to_file_type(source->name) == TYPE_PACK;
    if (!source_open(req, source, SOURCE_TAIL) || (!is_pack && !pack_detect(req, source, &is_pack)))
        return false;
    if (output_replaces(job->writer.output, source))
        return error_set(&req->error, EINVAL, "it is both an input and the output");
    if (is_pack && !(job->pack = pack_open(req, source)))
        return false;
    job->videos = is_pack ? job->pack->video_count : 1;
    if (!(job->chosen = allocate((size_t)job->videos, sizeof *job->chosen, &req->error)) ||
        !(job->frames_needed = allocate((size_t)job->videos, sizeof(int64_t), &req->error)))
        return false;
    for (int64_t i = 0; is_pack && i < job->pack->run_count; i++) {
        const struct pack_run *run = &job->pack->runs[i];
        if (run->video >= 0)
            job->frames_needed[run->video] =
                max64(job->frames_needed[run->video], run->first_frame + run->rows);
    }
    return true;
}

static bool choose_videos(struct job *job, struct error *err)
{
    memset(job->chosen, !cli_flag(job->call, "video"), (size_t)job->videos);
    const char *text;
    int64_t video;
    for (size_t at = 0; (text = cli_next_flag(job->call, "video", &at));) {
        if (!text_to_number(text, &video) || video >= job->videos)
            return error_set(err, ENOENT, "there is no video %s: it has %lld, counted from 0", text,
                             (long long)job->videos);
        job->chosen[video] = true;
    }
    return true;
}

static bool read_index(struct request *req, const struct video_location *place, struct buffer *out)
{
    struct range all = {0, place->index.length};
    if (all.end == 0)
        return true;
    uint8_t *bytes = buffer_extend(out, (size_t)all.end);
    return buffer_check(out, &req->error) && region_read_metadata(req, &place->index, all, bytes);
}

/* An index that we can't read would not fit the new bytes, so it gives way to the default. */
static bool choose_format(struct request *req, const struct job *job,
                          const struct video_location *place, enum index_format *format)
{
    *format = job->options.format;
    if (job->options.has_format || !job->pack)
        return true;
    if (place->index.length == 0) {
        *format = INDEX_NONE;
        return true;
    }
    struct keyframes *old = index_open(req, &place->index, place->bytes.length);
    if (!old)
        return req->error.code == EREFUSED;
    if (old->version == 1)
        *format = INDEX_V1;
    else if (text_is(old->compression, "none"))
        *format = INDEX_V2_RAW;
    keyframes_free(old);
    return true;
}

/* Sets `frames`, as a scan counts them. */
static bool make_index(struct request *req, const struct job *job,
                       const struct video_location *place, const struct region *bytes,
                       int64_t *frames, struct buffer *out)
{
    enum index_format format;
    struct scan scan = {0};
    bool ok = choose_format(req, job, place, &format) && scan_video(req, bytes, &scan) &&
              (!scan.keyframes || index_write(req, scan.keyframes, bytes->length, format, out));
    if (ok && !scan.keyframes && format != INDEX_NONE)
        log_warning(&job->call->io->log, "%s: no index (%s)", video_name(place).text,
                    scan.obstacle);
    *frames = scan.frame_count;
    keyframes_free(scan.keyframes);
    return ok;
}

static bool re_encode(struct request *req, struct job *job, int64_t video,
                      const struct patch_request *part, struct scratch **scratch,
                      struct region *bytes)
{
    if (!array_reserve(&job->changes, &job->change_capacity, job->change_count,
                       sizeof *job->changes, &req->error))
        return false;
    struct change *change = &job->changes[job->change_count++];
    *change = (struct change){video};
    struct video_location place = place_of(job, video);
    const struct rewritten *result = &change->result;
    struct transcode how = {job->options.encoding, progress_line_add_bytes, &job->progress};
    if (!(*scratch = scratch_new(job->options.output, &req->error)) ||
        !video_rewrite(req, &place, &how, part, *scratch, &change->result))
        return false;
    if (result->frames < job->frames_needed[video])
        return error_set(&req->error, EDAMAGED, "its rows need %lld frames, but it has %lld",
                         (long long)job->frames_needed[video], (long long)result->frames);
    if (result->patches.widened)
        log_warning(&job->call->io->log,
                    "%s: open GOPs of H.264 can't follow new frames, so re-encoding went on to the "
                    "next IDR frame or the end",
                    video_name(&place).text);
    if (result->lost_streams > 0)
        log_warning(&job->call->io->log,
                    "%s: left out %d stream%s: only the first video and audio streams are kept",
                    video_name(&place).text, result->lost_streams,
                    result->lost_streams > 1 ? "s" : "");
    if (result->bytes.length)
        *bytes = result->bytes;
    return true;
}

static struct patch_request request_for(const struct job *job, int64_t video)
{
    const struct rewrite_options *options = &job->options;
    struct patch_request part = {job->wanted, 0, options->hot ? options->encoding.gop : 0};
    for (size_t i = 0; i < options->count; i++)
        if (options->stretches[i].video < 0 || options->stretches[i].video == video)
            job->wanted[part.count++] = options->stretches[i].frames;
    return part;
}

static bool write_video(struct request *req, struct job *job, int64_t video)
{
    struct video_location place = place_of(job, video);
    struct patch_request part = request_for(job, video);
    bool whole = !job->options.hot && !job->options.count;
    bool chosen = job->chosen[video] && (whole || part.count);
    struct region bytes = place.bytes;
    struct scratch *scratch = NULL;
    struct buffer index = {0};
    int64_t frames = 0;
    bool ok = !chosen || re_encode(req, job, video, whole ? NULL : &part, &scratch, &bytes);
    if (ok && job->pack && bytes.source == job->source)
        ok = read_index(req, &place, &index);
    else
        ok = ok && make_index(req, job, &place, &bytes, &frames, &index);
    ok = (ok || error_wrap(&req->error, "%s", video_name(&place).text)) &&
         pack_writer_add_video(req, &job->writer, &bytes, buffer_cursor(&index)) &&
         (job->pack || pack_writer_add_rows(&job->writer, 0, 0, frames, &req->error));
    if (!chosen)
        progress_line_add_bytes(&job->progress, bytes.length);
    buffer_free(&index);
    scratch_free(scratch);
    return ok;
}

static bool write_pack(struct request *req, struct job *job)
{
    bool ok = true;
    progress_line_start(&job->progress, "rewrite", (double)job->source->version.size, NULL);
    for (int64_t video = 0; ok && video < job->videos; video++)
        ok = write_video(req, job, video);
    for (int64_t i = 0; ok && job->pack && i < job->pack->run_count; i++) {
        const struct pack_run *run = &job->pack->runs[i];
        ok = pack_writer_add_rows(&job->writer, run->video, run->first_frame, run->rows,
                                  &req->error);
    }
    struct buffer report = {0};
    ok = ok && pack_writer_finish(req, &job->writer) &&
         rewrite_report(job->call, job->source, output_size(job->writer.output), job->changes,
                        job->change_count, &report, &req->error) &&
         output_commit(req, job->writer.output);
    progress_line_end(&job->progress);
    ok = ok && cli_write_now(&report, &req->error);
    buffer_free(&report);
    return ok;
}

static bool rewrite(struct request *req, struct job *job)
{
    const struct call *call = job->call;
    struct rewrite_options *options = &job->options;
    job->writer.output = output_new(req, call->io, options->output, cli_flag(call, "force"));
    if (!job->writer.output ||
        !(job->source = source_new(call->io, call->arguments[0], NULL, &req->error)))
        return false;
    if (!open_input(req, job) || !choose_videos(job, &req->error))
        return error_wrap(&req->error, "%s", job->source->name);
    return (!options->hot || rewrite_read_heat(options, job->source, job->videos, &req->error)) &&
           (job->wanted = allocate(options->count, sizeof *job->wanted, &req->error)) &&
           write_pack(req, job);
}

static int run(struct call *call)
{
    struct job job = {call};
    struct request *req = call->request;
    int status = rewrite_read_options(call, &job.options);
    if (status == EXIT_DONE && !rewrite(req, &job))
        status = cli_fail(&req->error);
    output_free(job.writer.output);
    pack_writer_free(&job.writer);
    for (size_t i = 0; i < job.change_count; i++)
        free(job.changes[i].result.patches.items);
    free(job.changes);
    free(job.wanted);
    free(job.frames_needed);
    free(job.chosen);
    free(job.options.stretches);
    cache_release(job.pack);
    source_release(job.source);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the pack to write: a path or an s3:// URI"},
    {"codec", 0, "CODEC", ENCODER_NAMES " (default: the video's own, else h264)"},
    {"gop", 0, "N", "frames from one keyframe to the next (default 30)"},
    {"crf", 0, "N", "the encoder's rate factor; lower is better (default: above 40 dB)"},
    {"video", 0, "N", "re-encode only this video; may be repeated"},
    {"frames", 0, "A-B", "re-encode only the GOPs of frames A to B - 1; may be repeated"},
    {"hot", 0, "FILE", "take the frames from a mount's .gopfs/heat.jsonl"},
    {"index", 0, "v2|v1|none", "the version of the new indexes (default: as they were)"},
    {"compression", 0, "delta-zlib|none", "of new v2 indexes"},
    {"json", 0, NULL, "report in JSON lines"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command rewrite_command = {
    .name = "rewrite",
    .usage = "-o OUT PACK",
    .summary = "Re-encode a pack's videos, or some of their GOPs",
    .details =
        "Every frame keeps its number and time, and rows and audio stay. What is not chosen\n"
        "is copied. PACK may also be one video. OUT appears whole or not at all.\n",
    .flags = flags,
    .least = 1,
    .most = 1,
    .run = run,
};
