#include "core/base/text.h"
#include "core/pack/pack_copier.h"
#include "fs/cli/cli.h"
#include "fs/cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { OPENERS = 16 };

struct input {
    struct source *source;
    int64_t rows, kept, dropped; /* the last two count videos */
};

struct job {
    const struct call *call;
    struct input *inputs;
    int64_t rows, bytes; /* of all inputs */
    struct pack_writer writer;
    struct progress progress;
};

/* The footer stays in the cache if there is room. */
static bool open_input(void *context, int64_t item, struct error *err)
{
    struct job *job = context;
    struct input *input = &job->inputs[item];
    input->source = source_new(job->call->io, job->call->arguments[item], NULL, err);
    if (!input->source)
        return false;
    struct pack *pack = io_check(job->call->io, err) ? pack_open(input->source, err) : NULL;
    if (!pack)
        return error_wrap(err, "%s", input->source->name);
    input->rows = pack->row_count;
    cache_release(pack);
    return true;
}

static bool admit_input(void *context, int64_t item, struct error *err)
{
    struct job *job = context;
    const struct input *input = &job->inputs[item];
    const char *name = input->source->name;
    if (output_replaces(job->writer.output, input->source))
        return error_set(err, EINVAL, "%s: it is both an input and the output", name);
    job->bytes += input->source->version.size;
    job->rows += input->rows;
    return job->rows <= PACK_MOST_ROWS ||
           error_set(err, EREFUSED, "%s: a pack holds at most %d rows", name, PACK_MOST_ROWS);
}

static bool copy_input(struct job *job, struct input *input, struct error *err)
{
    struct pack *pack = pack_open(input->source, err);
    if (!pack)
        return error_wrap(err, "%s", input->source->name);
    struct pack_copier copier = {&job->writer, pack};
    bool ok = pack_copier_append(&copier, 0, pack->row_count, err);
    input->kept = copier.videos;
    input->dropped = pack->video_count - copier.videos;
    progress_add(&job->progress, (double)(input->source->version.size - copier.bytes), 0);
    pack_copier_free(&copier);
    cache_release(pack);
    return ok;
}

static bool merge(struct job *job, struct error *err)
{
    int count = job->call->argument_count;
    /* Every input is opened first, so that a mistyped name costs no time. */
    if (!parallel_run(&(struct parallel_loop){count, OPENERS, job, open_input, admit_input}, err))
        return false;
    progress_start(&job->progress, "merge", (double)job->bytes, NULL);
    output_watch(job->writer.output, progress_add_bytes, &job->progress);
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = copy_input(job, &job->inputs[i], err);
    ok = ok && pack_writer_finish(&job->writer, err) && output_commit(job->writer.output, err);
    progress_end(&job->progress);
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
        print_span("video", video, input->kept);
        fputs(", ", stdout);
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
    struct error err;
    struct job job = {call, allocate((size_t)call->argument_count, sizeof *job.inputs, &err)};
    if (!job.inputs)
        return cli_fail(&err);
    job.writer.output = output_new(call->io, output, cli_flag(call, "force") != NULL, &err);
    int status = job.writer.output && merge(&job, &err) ? EXIT_DONE : cli_fail(&err);
    if (status == EXIT_DONE)
        report(&job);
    output_free(job.writer.output);
    pack_writer_free(&job.writer);
    for (int i = 0; i < call->argument_count; i++)
        source_release(job.inputs[i].source);
    free(job.inputs);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the pack to write: a path or an s3:// URI"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .usage = "-o OUT PACK...",
    .summary = "Join .video packs into one, without re-encoding",
    .details =
        "Rows follow in the order of the arguments. Videos and their indexes are copied byte\n"
        "for byte, except those that no row refers to. OUT appears whole or not at all.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
