#include "core/base/text.h"
#include "core/pack/blob_writer.h"
#include "core/pack/pack_copier.h"
#include "core/storage/storage.h"
#include "fs/cli/cli.h"
#include "fs/cli/progress_line.h"
#include "fs/tree/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { OPENERS = 16 };

struct input {
    struct source *source;
    int64_t rows, kept, dropped; /* the last two count videos */
    bool is_blob;
    enum blob_shape shape;
};

struct job {
    const struct call *call;
    struct input *inputs;
    int64_t rows, bytes; /* of all inputs */
    struct pack_writer writer;
    struct blob_writer blob_writer; /* to the same output; only one of the two is used */
    const struct input *shaped;     /* the first blob file that has a value */
    struct progress_line progress;
};

static bool open_pack(struct request *req, struct input *input)
{
    struct pack *pack = pack_open(req, input->source);
    if (!pack)
        return false;
    input->rows = pack->row_count;
    cache_release(pack);
    return true;
}

static bool open_blob(struct request *req, struct input *input)
{
    struct blob *blob = blob_open(req, input->source);
    if (!blob)
        return false;
    input->is_blob = true;
    input->rows = blob->row_count;
    bool ok = blob_find_shape(req, blob, &input->shape);
    cache_release(blob);
    return ok;
}

/* The footer stays in the cache if there is room. */
static bool open_input(struct request *req, void *context, int64_t item)
{
    struct job *job = context;
    struct input *input = &job->inputs[item];
    input->source = source_new(job->call->io, job->call->arguments[item], NULL, &req->error);
    if (!input->source)
        return false;
    enum file_type type = name_to_file_type(input->source->name);
    bool named = type == TYPE_PACK || type == TYPE_BLOB;
    return (request_check(req) && source_open(req, input->source, SOURCE_TAIL) &&
            (named || source_to_file_type(req, input->source, &type)) &&
            (type == TYPE_BLOB ? open_blob(req, input) : open_pack(req, input))) ||
           error_wrap(&req->error, "%s", input->source->name);
}

static const char *noun_of(const struct input *input)
{
    return input->is_blob ? "blob file" : "pack";
}

static bool check_alike(struct job *job, const struct input *input, struct error *err)
{
    static const char *const shapes[] = {
        [BLOB_SCALAR] = "plain values", [BLOB_ARRAY] = "arrays", [BLOB_MAP] = "maps"};
    const char *name = input->source->name;
    if (input->is_blob != job->inputs->is_blob)
        return error_set(err, EINVAL, "%s: a %s can't be merged with a %s, %s", name,
                         noun_of(input), noun_of(job->inputs), job->inputs->source->name);
    if (input->shape == BLOB_UNKNOWN)
        return true;
    if (!job->shaped)
        job->shaped = input;
    return input->shape == job->shaped->shape ||
           error_set(err, EINVAL, "%s: it holds %s, but %s holds %s", name, shapes[input->shape],
                     job->shaped->source->name, shapes[job->shaped->shape]);
}

/* Readers go by the extension. */
static bool check_output_name(const struct job *job, struct error *err)
{
    const char *name = cli_flag(job->call, "output");
    bool of_blobs = job->inputs->is_blob;
    return name_to_file_type(name) != (of_blobs ? TYPE_PACK : TYPE_BLOB) ||
           error_set(err, EINVAL, "the output will be a %s, so end its name in %s",
                     noun_of(job->inputs), of_blobs ? ".blob" : ".video");
}

static bool admit_input(struct request *req, void *context, int64_t item)
{
    struct job *job = context;
    const struct input *input = &job->inputs[item];
    const char *name = input->source->name;
    if (output_replaces(job->writer.output, input->source))
        return error_set(&req->error, EINVAL, "%s: it is both an input and the output", name);
    if (!check_alike(job, input, &req->error))
        return false;
    job->bytes += input->source->version.size;
    job->rows += input->rows;
    return job->rows <= PACK_MOST_ROWS ||
           error_set(&req->error, EREFUSED, "%s: a %s holds at most %d rows", name, noun_of(input),
                     PACK_MOST_ROWS);
}

static bool copy_blob(struct request *req, struct job *job, struct input *input)
{
    struct blob *blob = blob_open(req, input->source);
    if (!blob)
        return error_wrap(&req->error, "%s", input->source->name);
    bool ok = blob_writer_append(req, &job->blob_writer, blob, 0, blob->row_count);
    cache_release(blob);
    return ok;
}

static bool copy_pack(struct request *req, struct job *job, struct input *input)
{
    struct pack *pack = pack_open(req, input->source);
    if (!pack)
        return error_wrap(&req->error, "%s", input->source->name);
    struct pack_copier copier = {&job->writer, pack};
    bool ok = pack_copier_append(req, &copier, 0, pack->row_count);
    input->kept = copier.videos;
    input->dropped = pack->video_count - copier.videos;
    progress_line_add(&job->progress, (double)(input->source->version.size - copier.bytes), 0);
    pack_copier_free(&copier);
    cache_release(pack);
    return ok;
}

static bool merge(struct request *req, struct job *job)
{
    int count = job->call->argument_count;
    /* Every input is opened first, so that a mistyped name costs no time. */
    if (!parallel_run(req, &(struct parallel_loop){count, OPENERS, job, open_input, admit_input}) ||
        !check_output_name(job, &req->error))
        return false;
    progress_line_start(&job->progress, "merge", (double)job->bytes, NULL);
    output_watch(job->writer.output, progress_line_add_bytes, &job->progress);
    job->blob_writer.output = job->writer.output;
    bool ok = true, of_blobs = job->inputs->is_blob;
    for (int i = 0; ok && i < count; i++)
        ok = (of_blobs ? copy_blob : copy_pack)(req, job, &job->inputs[i]);
    ok = ok &&
         (of_blobs ? blob_writer_finish(req, &job->blob_writer)
                   : pack_writer_finish(req, &job->writer)) &&
         output_commit(req, job->writer.output);
    progress_line_end(&job->progress);
    return ok;
}

static void print_span(const char *noun, int64_t first, int64_t count)
{
    if (count == 0)
        printf("no %ss", noun);
    else if (count == 1)
        printf("%s %" PRId64, noun, first);
    else
        printf("%ss %" PRId64 " to %" PRId64, noun, first, first + count - 1);
}

static void report(const struct job *job)
{
    int64_t row = 0, video = 0;
    for (int i = 0; i < job->call->argument_count; i++) {
        const struct input *input = &job->inputs[i];
        char name[4096];
        text_escape(input->source->name, name, sizeof name);
        printf("%s: ", name);
        if (!input->is_blob) {
            print_span("video", video, input->kept);
            fputs(", ", stdout);
        }
        print_span("row", row, input->rows);
        if (input->dropped)
            printf(" (dropped %" PRId64 " unused video%s)", input->dropped,
                   input->dropped > 1 ? "s" : "");
        putchar('\n');
        row += input->rows;
        video += input->kept;
    }
    if ((int64_t)job->writer.indexes.size > MIB(64))
        log_warning(&job->call->io->log,
                    "Paimon 2.1.0 cannot read this pack, as its indexes take more than 64 MiB");
}

static int run(struct call *call)
{
    const char *output = cli_flag(call, "output");
    if (!output || !*output)
        return cli_usage(call, "name the pack to write with -o OUT");
    struct request *req = call->request;
    struct job job = {call,
                      allocate((size_t)call->argument_count, sizeof *job.inputs, &req->error)};
    if (!job.inputs)
        return cli_fail(&req->error);
    job.writer.output = output_new(req, call->io, output, cli_flag(call, "force") != NULL);
    int status = job.writer.output && merge(req, &job) ? EXIT_DONE : cli_fail(&req->error);
    if (status == EXIT_DONE)
        report(&job);
    output_free(job.writer.output);
    pack_writer_free(&job.writer);
    blob_writer_free(&job.blob_writer);
    for (int i = 0; i < call->argument_count; i++)
        source_release(job.inputs[i].source);
    free(job.inputs);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the file to write: a path or an s3:// URI"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .usage = "-o OUT PACK...",
    .summary = "Join .video packs, or .blob files, into one, without re-encoding",
    .details =
        "Rows follow in the order of the arguments. Videos and their indexes are copied byte\n"
        "for byte, except those that no row refers to. Blob files are copied with their checksums\n"
        "checked, and do not mix with packs. OUT appears whole or not at all.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
