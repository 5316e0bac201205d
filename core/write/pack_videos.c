#include "core/write/pack_videos.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/pack/pack_writer.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"
#include "core/write/pack_prepare.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    CORES_PER_ENCODER = 4, /* each has threads of its own */
    LEAST_REMOTE_THREADS = 4,
    OPEN_ENTRIES_SIZE = 2 * PACK_ARRAYS * 10, /* at most, for a video and the one before it */
};

struct pack_job {
    const struct pack_request *how;
    struct pack_inputs inputs;
    struct prepared_video *videos; /* one for each input */

    /* The pack that is being written: */
    struct pack_writer writer;
    char *pack_name;
    int64_t pack_number;
    size_t first_input;
    _Atomic int64_t uncredited; /* bytes of the input being copied that the progress lacks */
};

/* With a target size, "cams.video" gives "cams-000000.video", and "cams/" "cams/000000.video". */
static char *name_of_pack(const struct pack_job *job, struct error *err)
{
    const char *output = job->how->output;
    if (!job->how->target_size)
        return text_copy(output, err);
    size_t stem = strlen(output) - (text_ends_with_nocase(output, ".video") ? strlen(".video") : 0);
    return text_format(err, "%.*s%s%06" PRId64 ".video", (int)stem, output,
                       stem && output[stem - 1] != '/' ? "-" : "", job->pack_number);
}

static bool refuse_as_output(const struct pack_job *job, const struct source *source,
                             struct error *err)
{
    if (output_replaces(job->writer.output, source))
        return error_set(err, EINVAL, "%s: it is both an input and the output", source->name);
    return true;
}

static bool refuse_inputs_as_output(const struct pack_job *job, struct error *err)
{
    if (job->inputs.old)
        return refuse_as_output(job, job->inputs.old->source, err);
    if (!job->how->force)
        return true;
    for (size_t i = 0; i < job->inputs.file_count; i++)
        if (!refuse_as_output(job, job->inputs.files[i], err))
            return false;
    return true;
}

static void credit(struct pack_job *job, int64_t bytes)
{
    bytes = clamp64(job->uncredited, 0, bytes);
    job->uncredited -= bytes;
    if (bytes)
        progress_advance(&job->how->progress, (double)bytes, (double)bytes);
}

static void note_copied(void *job, int64_t bytes)
{
    credit(job, (int64_t)((double)bytes * COPY_SHARE));
}

static bool begin_pack(struct request *req, struct pack_job *job)
{
    job->pack_name = name_of_pack(job, &req->error);
    if (!job->pack_name)
        return false;
    job->writer.output = output_new(req, job->how->io, job->pack_name, job->how->force);
    if (!job->writer.output)
        return false;
    output_watch(job->writer.output, note_copied, job);
    return refuse_inputs_as_output(job, &req->error);
}

static void drop_pack(struct pack_job *job)
{
    output_free(job->writer.output);
    pack_writer_free(&job->writer);
    free(job->pack_name);
    job->writer = (struct pack_writer){0};
    job->pack_name = NULL;
}

static bool report_videos(const struct pack_job *job, struct error *err)
{
    int64_t row = 0;
    for (int64_t number = 0; number < job->writer.video_count; number++) {
        const struct pack_input *input = &job->inputs.items[job->first_input + (size_t)number];
        const struct prepared_video *video = &job->videos[job->first_input + (size_t)number];
        struct packed_video packed = {
            .input = input->kind == INPUT_RAW ? NULL : input->name,
            .pack = job->pack_name,
            .number = number,
            .bytes = video->payload.length,
            .first_row = row,
            .rows = video->frames,
            .storage = video->storage,
            .keyframes = video->keyframes,
            .obstacle = video->obstacle,
        };
        if (!job->how->report(job->how->context, &packed, err))
            return false;
        row += video->frames;
    }
    return true;
}

static bool end_pack(struct request *req, struct pack_job *job)
{
    const struct pack_request *how = job->how;
    if (!pack_writer_finish(req, &job->writer))
        return false;
    if (!report_videos(job, &req->error))
        return false;
    if (!output_commit(req, job->writer.output))
        return false;
    if (how->format == INDEX_V1 && (int64_t)job->writer.indexes.size > MIB(64))
        log_warning(&how->io->log,
                    "%s: Paimon 2.1.0 cannot read it, as its indexes take more than 64 MiB",
                    job->pack_name);
    how->committed(how->context, job->pack_name);
    job->first_input += (size_t)job->writer.video_count;
    job->pack_number++;
    drop_pack(job);
    return true;
}

static bool fits(const struct pack_job *job, const struct prepared_video *video)
{
    const struct pack_writer *writer = &job->writer;
    if (!job->how->target_size || writer->video_count == 0)
        return true;
    size_t tail = writer->indexes.size + video->index.size + OPEN_ENTRIES_SIZE + PACK_FOOTER_SIZE;
    for (size_t i = 0; i < PACK_ARRAYS; i++)
        tail += writer->arrays[i].out.size;
    return output_size(writer->output) + video->payload.length + (int64_t)tail <=
           job->how->target_size;
}

static bool prepare_video(struct request *req, void *context, int64_t item)
{
    struct pack_job *job = context;
    return pack_prepare(req, job->how, &job->inputs, (size_t)item, &job->videos[item]);
}

static bool write_video(struct request *req, void *context, int64_t item)
{
    struct pack_job *job = context;
    struct prepared_video *video = &job->videos[item];
    if (!fits(job, video)) {
        if (!end_pack(req, job))
            return false;
        if (!begin_pack(req, job))
            return false;
    }
    int64_t size = job->inputs.items[item].size;
    job->uncredited = size - (int64_t)video->credited;
    struct pack_writer *writer = &job->writer;
    if (!pack_writer_add_video(req, writer, &video->payload, buffer_cursor(&video->index)))
        return false;
    prepared_video_free(video);
    credit(job, size);
    if (job->how->reindex)
        return true;
    return pack_writer_add_rows(writer, writer->video_count - 1, 0, video->frames, &req->error);
}

static bool keep_rows(struct pack_job *job, struct error *err)
{
    const struct pack *old = job->inputs.old;
    for (int64_t i = 0; i < old->run_count; i++) {
        const struct pack_run *run = &old->runs[i];
        /* 0 if the video was not scanned. */
        int64_t frames = run->video >= 0 ? job->videos[run->video].frames : 0;
        if (frames && run->first_frame > frames - run->rows)
            return error_set(err, EDAMAGED,
                             "%s: the rows from %" PRId64 " on run past the %" PRId64
                             " frames of video %" PRId64,
                             old->source->name, run->first_row, frames, run->video);
        if (!pack_writer_add_rows(&job->writer, run->video, run->first_frame, run->rows, err))
            return false;
    }
    return true;
}

static int thread_count(const struct pack_job *job)
{
    if (pack_request_encodes(job->how))
        return (int)divide_up(processor_count(), CORES_PER_ENCODER);
    bool remote = job->inputs.count && job->inputs.items[0].video.source->remote;
    return (int)max64(processor_count(), remote ? LEAST_REMOTE_THREADS : 1);
}

/* In bytes; 0 if raw frames make it unknown. */
static int64_t total_size(const struct pack_inputs *inputs)
{
    int64_t total = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        if (inputs->items[i].kind == INPUT_RAW)
            return 0;
        total += inputs->items[i].size;
    }
    return total;
}

/* An earlier run that made more packs leaves some that look like a part of this one. */
static void warn_of_older_pack(struct request *req, const struct pack_job *job)
{
    struct request ignored = request_child(req);
    char *name = name_of_pack(job, &ignored.error);
    if (!name)
        return;
    struct source *source = source_new(job->how->io, name, NULL, &ignored.error);
    if (source) {
        if (source_open(&ignored, source, file_type_edge(TYPE_PACK)))
            log_warning(&job->how->io->log,
                        "%s: it was there before, and is no part of this output", name);
        source_release(source);
    }
    free(name);
}

static bool write_packs(struct request *req, struct pack_job *job)
{
    job->videos = allocate(job->inputs.count, sizeof *job->videos, &req->error);
    if (!job->videos)
        return false;
    progress_begin(&job->how->progress, (double)total_size(&job->inputs), NULL);
    struct parallel_loop loop = {.count = (int64_t)job->inputs.count,
                                 .threads = thread_count(job),
                                 .context = job,
                                 .work = prepare_video,
                                 .finish = write_video};
    if (!parallel_run(req, &loop))
        return false;
    if (job->how->reindex) {
        if (!keep_rows(job, &req->error))
            return false;
    }
    if (!end_pack(req, job))
        return false;
    if (job->how->target_size)
        warn_of_older_pack(req, job);
    return true;
}

static bool run_job(struct request *req, struct pack_job *job)
{
    /* The output comes first, as walking the inputs may take long. */
    if (!begin_pack(req, job))
        return false;
    if (!pack_inputs_find(req, job->how, &job->inputs))
        return false;
    if (!refuse_inputs_as_output(job, &req->error))
        return false;
    return write_packs(req, job);
}

bool pack_videos(struct request *req, const struct pack_request *how)
{
    assert(how->input_count > 0 && how->target_size >= 0);
    assert(how->reindex + how->remux + pack_request_encodes(how) <= 1);
    assert(!how->reindex || !how->target_size);
    struct pack_job job = {.how = how};
    bool ok = run_job(req, &job);
    drop_pack(&job);
    for (size_t i = 0; job.videos && i < job.inputs.count; i++)
        prepared_video_free(&job.videos[i]);
    free(job.videos);
    pack_inputs_free(&job.inputs);
    return ok;
}
