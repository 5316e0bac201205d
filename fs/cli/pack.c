#include "core/base/text.h"
#include "core/storage/storage.h"
#include "fs/cli/pack_job.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    CORES_PER_ENCODER = 4, /* each has threads of its own */
    LEAST_REMOTE_THREADS = 4,
    OPEN_ENTRIES_SIZE = 2 * PACK_ARRAYS * 10, /* at most, for a video and the one before it */
};

/* With --target-size, "cams.video" gives "cams-000000.video", and "cams/" "cams/000000.video". */
static char *name_of_pack(const struct pack_options *options, int64_t number, struct error *err)
{
    const char *output = options->output;
    if (!options->target_size)
        return text_copy(output, err);
    size_t stem = strlen(output) - (text_ends_with_nocase(output, ".video") ? strlen(".video") : 0);
    return text_format(err, "%.*s%s%06" PRId64 ".video", (int)stem, output,
                       stem && output[stem - 1] != '/' ? "-" : "", number);
}

static bool refuse_as_output(const struct job *job, const struct source *source, struct error *err)
{
    return !output_replaces(job->writer.output, source) ||
           error_set(err, EINVAL, "%s: it is both an input and the output", source->name);
}

static bool refuse_inputs_as_output(const struct job *job, struct error *err)
{
    bool ok = !job->old || refuse_as_output(job, job->old->source, err);
    for (size_t i = 0; ok && job->options.force && i < job->file_count; i++)
        ok = refuse_as_output(job, job->files[i], err);
    return ok;
}

static void credit(struct job *job, int64_t bytes)
{
    bytes = clamp64(job->uncredited, 0, bytes);
    job->uncredited -= bytes;
    if (bytes)
        progress_line_add(&job->progress, (double)bytes, (double)bytes);
}

static void note_copied(void *job, int64_t bytes)
{
    credit(job, (int64_t)((double)bytes * COPY_SHARE));
}

static bool begin_pack(struct request *req, struct job *job)
{
    job->pack_name = name_of_pack(&job->options, job->pack_number, &req->error);
    if (job->pack_name)
        job->writer.output = output_new(req, job->call->io, job->pack_name, job->options.force);
    if (!job->writer.output)
        return false;
    output_watch(job->writer.output, note_copied, job);
    return refuse_inputs_as_output(job, &req->error);
}

static void drop_pack(struct job *job)
{
    output_free(job->writer.output);
    pack_writer_free(&job->writer);
    free(job->pack_name);
    job->writer = (struct pack_writer){0};
    job->pack_name = NULL;
}

/* The report is made first, so that want of memory can't fail a pack that exists already. */
static bool commit_pack(struct request *req, struct job *job, struct buffer *report)
{
    if (!pack_writer_finish(req, &job->writer) || !pack_report(job, report, &req->error) ||
        !output_commit(req, job->writer.output))
        return false;
    progress_line_end(&job->progress);
    if (job->options.format == INDEX_V1 && (int64_t)job->writer.indexes.size > MIB(64))
        log_warning(&job->call->io->log,
                    "%s: Paimon 2.1.0 cannot read it, as its indexes take more than 64 MiB",
                    job->pack_name);
    /* Whoever kills the job later can still tell what the finished packs hold. */
    return cli_write_now(report, &req->error);
}

static bool end_pack(struct request *req, struct job *job)
{
    struct buffer report = {0};
    bool ok = commit_pack(req, job, &report);
    buffer_free(&report);
    if (!ok)
        return false;
    job->first_input += (size_t)job->writer.video_count;
    job->pack_number++;
    drop_pack(job);
    return true;
}

static bool fits(const struct job *job, const struct input *input)
{
    const struct pack_writer *writer = &job->writer;
    if (!job->options.target_size || writer->video_count == 0)
        return true;
    size_t tail = writer->indexes.size + input->index.size + OPEN_ENTRIES_SIZE + PACK_FOOTER_SIZE;
    for (size_t i = 0; i < PACK_ARRAYS; i++)
        tail += writer->arrays[i].out.size;
    return output_size(writer->output) + input->payload.length + (int64_t)tail <=
           job->options.target_size;
}

static bool prepare_input(struct request *req, void *context, int64_t item)
{
    struct job *job = context;
    return pack_prepare(req, job, &job->inputs[item]);
}

static bool write_input(struct request *req, void *context, int64_t item)
{
    struct job *job = context;
    struct input *input = &job->inputs[item];
    struct pack_writer *writer = &job->writer;
    if (!fits(job, input) && !(end_pack(req, job) && begin_pack(req, job)))
        return false;
    job->uncredited = input->size - (int64_t)input->credited;
    input->first_row = writer->row_count;
    bool ok = pack_writer_add_video(req, writer, &input->payload, buffer_cursor(&input->index)) &&
              (job->old || pack_writer_add_rows(writer, writer->video_count - 1, 0, input->frames,
                                                &req->error));
    buffer_free(&input->index);
    scratch_free(input->scratch);
    input->scratch = NULL;
    credit(job, input->size);
    return ok;
}

static bool keep_rows(struct job *job, struct error *err)
{
    for (int64_t i = 0; job->old && i < job->old->run_count; i++) {
        const struct pack_run *run = &job->old->runs[i];
        /* 0 if the video was not scanned. */
        int64_t frames = run->video >= 0 ? job->inputs[run->video].frames : 0;
        if (frames && run->first_frame > frames - run->rows)
            return error_set(err, EDAMAGED,
                             "%s: the rows from %" PRId64 " on run past the %" PRId64
                             " frames of video %" PRId64,
                             job->old->source->name, run->first_row, frames, run->video);
        if (!pack_writer_add_rows(&job->writer, run->video, run->first_frame, run->rows, err))
            return false;
    }
    return true;
}

static int thread_count(const struct job *job)
{
    if (job->options.encoding.codec != AV_CODEC_ID_NONE)
        return (int)divide_up(processor_count(), CORES_PER_ENCODER);
    bool remote = job->input_count && job->inputs[0].payload.source->remote;
    return (int)max64(processor_count(), remote ? LEAST_REMOTE_THREADS : 1);
}

/* In bytes; 0 if standard input makes it unknown. */
static int64_t total_size(const struct job *job)
{
    int64_t total = 0;
    for (size_t i = 0; i < job->input_count; i++) {
        if (job->inputs[i].kind == INPUT_RAW)
            return 0;
        total += job->inputs[i].size;
    }
    return total;
}

/* An earlier run that made more packs leaves some that look like a part of this one. */
static void warn_of_older_pack(struct request *req, const struct job *job)
{
    struct request ignored = request_child(req);
    char *name = name_of_pack(&job->options, job->pack_number, &ignored.error);
    struct source *source = name ? source_new(job->call->io, name, NULL, &ignored.error) : NULL;
    if (source && source_open(&ignored, source, SOURCE_TAIL))
        log_warning(&job->call->io->log, "%s: it was there before, and is no part of this output",
                    name);
    source_release(source);
    free(name);
}

static bool write_packs(struct request *req, struct job *job)
{
    struct parallel_loop loop = {(int64_t)job->input_count, thread_count(job), job, prepare_input,
                                 write_input};
    progress_line_start(&job->progress, "pack", (double)total_size(job), NULL);
    bool ok = parallel_run(req, &loop) && keep_rows(job, &req->error) && end_pack(req, job);
    progress_line_end(&job->progress);
    if (ok && job->options.target_size)
        warn_of_older_pack(req, job);
    return ok;
}

static int run(struct call *call)
{
    struct job job = {call};
    int status = pack_read_options(call, &job.options);
    if (status != EXIT_DONE)
        return status;
    /* The output comes first, as walking the inputs may take long. */
    struct request *req = call->request;
    if (!begin_pack(req, &job) || !pack_find_inputs(req, &job) ||
        !refuse_inputs_as_output(&job, &req->error) || !write_packs(req, &job))
        status = cli_fail(&req->error);
    drop_pack(&job);
    pack_free_inputs(&job);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the pack to write: a path or an s3:// URI"},
    {"index", 0, "v2|v1|none", "the version of the keyframe indexes (default v2)"},
    {"compression", 0, "delta-zlib|none", "of v2 indexes (default delta-zlib)"},
    {"remux", 0, NULL, "stream-copy what is no plain MP4 into one"},
    {"codec", 0, "CODEC", "encode every input, as " ENCODER_NAMES},
    {"gop", 0, "N", "frames from one keyframe to the next (default 30)"},
    {"crf", 0, "N", "the quality: lower is better and larger"},
    {"fps", 0, "RATE", "of images and raw frames (default 30)"},
    {"size", 0, "WxH", "of the raw frames on standard input"},
    {"pix-fmt", 0, "FORMAT", "of those frames, by ffmpeg's name (default rgb24)"},
    {"target-size", 0, "SIZE", "write packs of up to SIZE: OUT-000000.video and so on"},
    {"reindex", 0, NULL, "copy the pack INPUT with new indexes"},
    {"json", 0, NULL, "report as one JSON object a line"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command pack_command = {
    .name = "pack",
    .usage = "-o OUT INPUT...",
    .summary = "Write videos into a .video pack, one row a frame",
    .details =
        "Each INPUT is a video file, a URL or a directory, whose videos are taken in natural\n"
        "order. Without --remux or --codec, each is stored byte for byte. With --codec, a\n"
        "directory of images becomes a video, and so do raw frames on standard input (-).\n"
        "OUT appears whole or not at all.\n"
        "Paimon 2.1.0 reads only packs with --index v1 or none.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
