#include "core/write/merge.h"

#include "core/base/pool.h"
#include "core/pack/blob_writer.h"
#include "core/pack/pack_copier.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"

#include <assert.h>
#include <stdlib.h>

enum { OPENED_AT_ONCE = 16 };

struct merge_input {
    struct source *source;
    const struct merge_ops *ops;
    int64_t rows, kept, dropped; /* the last two count videos */
    enum blob_shape shape;
};

struct merge_job {
    const struct merge_request *how;
    struct progress progress;
    struct merge_input *inputs;
    int64_t rows, bytes;              /* of all inputs */
    const struct merge_input *shaped; /* the first blob file that has a value */
    struct output *output;
    struct pack_writer pack_writer; /* only one of the two is used */
    struct blob_writer blob_writer;
};

/* How one type of file is merged. */
struct merge_ops {
    const char *noun, *extension;
    /* Its errors don't name the input. What it reads stays in the cache if there is room. */
    bool (*examine)(struct request *req, struct merge_input *input);
    bool (*copy)(struct request *req, struct merge_job *job, struct merge_input *input);
    bool (*finish)(struct request *req, struct merge_job *job);
};

static bool examine_pack(struct request *req, struct merge_input *input)
{
    struct pack *pack = pack_open(req, input->source);
    if (!pack)
        return false;
    input->rows = pack->row_count;
    input->shape = BLOB_UNKNOWN;
    cache_release(pack);
    return true;
}

static bool copy_pack(struct request *req, struct merge_job *job, struct merge_input *input)
{
    struct pack *pack = pack_open(req, input->source);
    if (!pack)
        return error_wrap(&req->error, "%s", input->source->name);
    struct pack_copier copier = {.writer = &job->pack_writer, .pack = pack};
    bool ok = pack_copier_append(req, &copier, 0, pack->row_count);
    input->kept = copier.videos;
    input->dropped = pack->video_count - copier.videos;
    progress_advance(&job->progress, (double)(input->source->version.size - copier.bytes), 0);
    pack_copier_free(&copier);
    cache_release(pack);
    return ok;
}

static bool finish_pack(struct request *req, struct merge_job *job)
{
    return pack_writer_finish(req, &job->pack_writer);
}

static bool examine_blob(struct request *req, struct merge_input *input)
{
    struct blob *blob = blob_open(req, input->source);
    if (!blob)
        return false;
    input->rows = blob->row_count;
    bool ok = blob_find_shape(req, blob, &input->shape);
    cache_release(blob);
    return ok;
}

static bool copy_blob(struct request *req, struct merge_job *job, struct merge_input *input)
{
    struct blob *blob = blob_open(req, input->source);
    if (!blob)
        return error_wrap(&req->error, "%s", input->source->name);
    bool ok = blob_writer_append(req, &job->blob_writer, blob, 0, blob->row_count);
    cache_release(blob);
    return ok;
}

static bool finish_blob(struct request *req, struct merge_job *job)
{
    return blob_writer_finish(req, &job->blob_writer);
}

static const struct merge_ops pack_ops = {.noun = "pack",
                                          .extension = ".video",
                                          .examine = examine_pack,
                                          .copy = copy_pack,
                                          .finish = finish_pack};

static const struct merge_ops blob_ops = {.noun = "blob file",
                                          .extension = ".blob",
                                          .examine = examine_blob,
                                          .copy = copy_blob,
                                          .finish = finish_blob};

/* NULL for a type that can't be merged. */
static const struct merge_ops *ops_of(enum file_type type)
{
    if (type == TYPE_BLOB)
        return &blob_ops;
    return type == TYPE_PACK ? &pack_ops : NULL;
}

static bool examine_input(struct request *req, struct merge_input *input)
{
    if (!request_check(req))
        return false;
    enum file_type type;
    if (!file_type_detect(req, input->source, &type))
        return false;
    input->ops = ops_of(type);
    /* Opening it as a pack says what it lacks. */
    if (!input->ops)
        input->ops = &pack_ops;
    return input->ops->examine(req, input);
}

static bool open_input(struct request *req, void *context, int64_t item)
{
    struct merge_job *job = context;
    struct merge_input *input = &job->inputs[item];
    input->source = source_new(job->how->io, job->how->inputs[item], NULL, &req->error);
    if (!input->source)
        return false;
    if (!examine_input(req, input))
        return error_wrap(&req->error, "%s", input->source->name);
    return true;
}

static bool check_alike(struct merge_job *job, const struct merge_input *input, struct error *err)
{
    static const char *const shapes[] = {
        [BLOB_SCALAR] = "plain values", [BLOB_ARRAY] = "arrays", [BLOB_MAP] = "maps"};
    const char *name = input->source->name;
    const struct merge_input *first = &job->inputs[0];
    if (input->ops != first->ops)
        return error_set(err, EINVAL, "%s: a %s can't be merged with a %s, %s", name,
                         input->ops->noun, first->ops->noun, first->source->name);
    if (input->shape == BLOB_UNKNOWN)
        return true;
    if (!job->shaped)
        job->shaped = input;
    if (input->shape != job->shaped->shape)
        return error_set(err, EINVAL, "%s: it holds %s, but %s holds %s", name,
                         shapes[input->shape], job->shaped->source->name,
                         shapes[job->shaped->shape]);
    return true;
}

static bool admit_input(struct request *req, void *context, int64_t item)
{
    struct merge_job *job = context;
    const struct merge_input *input = &job->inputs[item];
    const char *name = input->source->name;
    if (output_replaces(job->output, input->source))
        return error_set(&req->error, EINVAL, "%s: it is both an input and the output", name);
    if (!check_alike(job, input, &req->error))
        return false;
    job->bytes += input->source->version.size;
    job->rows += input->rows;
    if (job->rows > PACK_MOST_ROWS)
        return error_set(&req->error, EREFUSED, "%s: a %s holds at most %d rows", name,
                         input->ops->noun, PACK_MOST_ROWS);
    return true;
}

/* Readers go by the extension. */
static bool check_output_name(const char *name, const struct merge_ops *ops, struct error *err)
{
    const struct merge_ops *named = ops_of(file_type_of_name(name));
    if (named && named != ops)
        return error_set(err, EINVAL, "the output will be a %s, so end its name in %s", ops->noun,
                         ops->extension);
    return true;
}

static bool report_inputs(const struct merge_job *job, struct error *err)
{
    int64_t row = 0, video = 0;
    for (size_t i = 0; i < job->how->input_count; i++) {
        const struct merge_input *input = &job->inputs[i];
        struct merged_input merged = {
            .name = input->source->name,
            .first_row = row,
            .rows = input->rows,
            .is_pack = input->ops == &pack_ops,
            .first_video = video,
            .videos = input->kept,
            .dropped = input->dropped,
        };
        if (!job->how->report(job->how->context, &merged, err))
            return false;
        row += input->rows;
        video += input->kept;
    }
    return true;
}

static bool write_output(struct request *req, struct merge_job *job, const struct merge_ops *ops)
{
    progress_begin(&job->progress, (double)job->bytes, NULL);
    output_watch(job->output, progress_advance_bytes, &job->progress);
    job->pack_writer.output = job->output;
    job->blob_writer.output = job->output;
    for (size_t i = 0; i < job->how->input_count; i++)
        if (!ops->copy(req, job, &job->inputs[i]))
            return false;
    if (!ops->finish(req, job))
        return false;
    if (!report_inputs(job, &req->error))
        return false;
    if (!output_commit(req, job->output))
        return false;
    if ((int64_t)job->pack_writer.indexes.size > MIB(64))
        log_warning(&job->how->io->log,
                    "Paimon 2.1.0 cannot read this pack, as its indexes take more than 64 MiB");
    return true;
}

static bool run_job(struct request *req, struct merge_job *job)
{
    const struct merge_request *how = job->how;
    job->output = output_new(req, how->io, how->output, how->force);
    if (!job->output)
        return false;
    /* Every input is opened first, so that a mistyped name costs no time. */
    struct parallel_loop loop = {.count = (int64_t)how->input_count,
                                 .threads = OPENED_AT_ONCE,
                                 .context = job,
                                 .work = open_input,
                                 .finish = admit_input};
    if (!parallel_run(req, &loop))
        return false;
    const struct merge_ops *ops = job->inputs[0].ops;
    if (!check_output_name(how->output, ops, &req->error))
        return false;
    return write_output(req, job, ops);
}

bool merge_files(struct request *req, const struct merge_request *how)
{
    assert(how->input_count > 0);
    struct merge_job job = {.how = how, .progress = how->progress};
    job.inputs = allocate(how->input_count, sizeof *job.inputs, &req->error);
    if (!job.inputs)
        return false;
    bool ok = run_job(req, &job);
    output_free(job.output);
    pack_writer_free(&job.pack_writer);
    blob_writer_free(&job.blob_writer);
    for (size_t i = 0; i < how->input_count; i++)
        source_release(job.inputs[i].source);
    free(job.inputs);
    return ok;
}
