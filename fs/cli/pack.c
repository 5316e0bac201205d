#include "core/base/text.h"
#include "core/media/scan.h"
#include "core/pack/index_writer.h"
#include "core/pack/pack_writer.h"
#include "fs/cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct input {
    struct source *source;
    int64_t frames, keyframes;
    const char *obstacle; /* to an index */
    struct buffer index;  /* until it is written */
};

struct job {
    const struct call *call;
    enum index_format format;
    struct input *inputs;
    struct pack_writer writer;
};

static struct region whole(struct source *source)
{
    return (struct region){source, 0, source->version.size};
}

static bool open_input(void *context, int64_t item, struct error *err)
{
    struct job *job = context;
    struct source *source = source_new(job->call->io, job->call->arguments[item], NULL, err);
    job->inputs[item].source = source;
    return source && (source_open(source, SOURCE_HEAD, err) || error_wrap(err, "%s", source->name));
}

static bool refuse_output(void *context, int64_t item, struct error *err)
{
    const struct job *job = context;
    const struct source *source = job->inputs[item].source;
    return !output_replaces(job->writer.output, source) ||
           error_set(err, EINVAL, "%s: it is both an input and the output", source->name);
}

/* libavformat would take a pack for its first video. */
static bool refuse_pack(struct source *source, struct error *err)
{
    bool is_pack;
    return pack_detect(source, &is_pack, err) &&
           (!is_pack || error_set(err, EREFUSED, "it is a pack, not a video"));
}

static bool index_input(void *context, int64_t item, struct error *err)
{
    struct job *job = context;
    struct input *input = &job->inputs[item];
    struct region video = whole(input->source);
    struct scan scan = {0};
    bool ok = refuse_pack(input->source, err) && scan_video(&video, &scan, err) &&
              (!scan.keyframes ||
               index_write(scan.keyframes, video.length, job->format, &input->index, err));
    input->frames = scan.frame_count;
    input->keyframes = scan.keyframes ? scan.keyframes->count : 0;
    input->obstacle = scan.obstacle;
    keyframes_free(scan.keyframes);
    return ok || error_wrap(err, "%s", input->source->name);
}

static bool write_input(void *context, int64_t item, struct error *err)
{
    struct job *job = context;
    struct input *input = &job->inputs[item];
    struct region video = whole(input->source);
    bool ok = pack_writer_add_video(&job->writer, &video, buffer_cursor(&input->index), err) &&
              pack_writer_add_rows(&job->writer, item, 0, input->frames, err);
    buffer_free(&input->index);
    return ok;
}

static bool write_pack(struct job *job, struct error *err)
{
    int64_t count = job->call->argument_count;
    /* Every input is opened first, so that a mistyped name costs no time. */
    struct parallel_loop check = {count, 8, job, open_input, refuse_output};
    struct parallel_loop copy = {count, processor_count(), job, index_input, write_input};
    return parallel_run(&check, err) && parallel_run(&copy, err) &&
           pack_writer_finish(&job->writer, err) && output_commit(job->writer.output, err);
}

static void report(const struct job *job)
{
    int64_t row = 0;
    for (int i = 0; i < job->call->argument_count; i++) {
        const struct input *input = &job->inputs[i];
        char name[4096];
        text_escape(input->source->name, name, sizeof name);
        printf("%s: video %d, rows %" PRId64 " to %" PRId64, name, i, row, row + input->frames - 1);
        if (job->format == INDEX_NONE)
            putchar('\n');
        else if (input->obstacle)
            printf(", no index (%s)\n", input->obstacle);
        else
            printf(", %" PRId64 " keyframe%s\n", input->keyframes, input->keyframes > 1 ? "s" : "");
        row += input->frames;
    }
    if (job->format == INDEX_V1 && (int64_t)job->writer.indexes.size > MIB(64))
        log_warning(&job->call->io->log,
                    "Paimon 2.1.0 cannot read this pack, as its indexes take more than 64 MiB");
}

static int choose_format(const struct call *call, enum index_format *format)
{
    const char *index = cli_flag(call, "index"), *compression = cli_flag(call, "compression");
    bool raw = text_is(compression, "none");
    if (compression && !raw && !text_is(compression, "delta-zlib"))
        return cli_usage(call, "--compression takes delta-zlib or none, not '%s'", compression);
    if (!index || text_is(index, "v2"))
        *format = raw ? INDEX_V2_RAW : INDEX_V2_DELTA_ZLIB;
    else if (text_is(index, "v1"))
        *format = INDEX_V1;
    else if (text_is(index, "none"))
        *format = INDEX_NONE;
    else
        return cli_usage(call, "--index takes v2, v1 or none, not '%s'", index);
    if (compression && *format == INDEX_V1)
        log_warning(&call->io->log, "--compression is for v2 indexes; v1 always uses zlib");
    return EXIT_DONE;
}

static void free_job(struct job *job)
{
    for (int i = 0; job->inputs && i < job->call->argument_count; i++) {
        source_release(job->inputs[i].source);
        buffer_free(&job->inputs[i].index);
    }
    free(job->inputs);
    output_free(job->writer.output);
    pack_writer_free(&job->writer);
}

static int run(struct call *call)
{
    const char *output = cli_flag(call, "output");
    if (!output || !*output)
        return cli_usage(call, "name the pack to write with -o OUT");
    struct job job = {call};
    int status = choose_format(call, &job.format);
    if (status != EXIT_DONE)
        return status;

    struct error err;
    job.inputs = allocate((size_t)call->argument_count, sizeof *job.inputs, &err);
    if (job.inputs)
        job.writer.output = output_new(call->io, output, cli_flag(call, "force") != NULL, &err);
    if (job.writer.output && write_pack(&job, &err))
        report(&job);
    else
        status = cli_fail(&err);
    free_job(&job);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the pack to write"},
    {"index", 0, "v2|v1|none", "the version of the keyframe indexes (default v2)"},
    {"compression", 0, "delta-zlib|none", "of v2 indexes (default delta-zlib)"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command pack_command = {
    .name = "pack",
    .usage = "-o OUT INPUT...",
    .summary = "Write videos into a .video pack, one row a frame",
    .details = "Each INPUT is a video file or URL, and is stored byte for byte. OUT appears whole\n"
               "or not at all. Paimon 2.1.0 reads only packs with --index v1 or none.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
