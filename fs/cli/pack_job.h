/* One run of `gopfs pack`. pack_options.c reads the command line, pack_inputs.c finds the inputs,
 * pack_prepare.c makes a payload and an index of each, pack.c writes them in order, and
 * pack_report.c says where they went. */
#pragma once

#include "core/media/stills.h"
#include "core/pack/index_writer.h"
#include "core/pack/pack_writer.h"
#include "core/storage/scratch.h"
#include "fs/cli/cli.h"
#include "fs/cli/progress_line.h"

struct pack_options {
    const char *output;
    enum index_format format;
    int64_t target_size;      /* 0: one pack */
    struct encoding encoding; /* AV_CODEC_ID_NONE: nothing is encoded */
    AVRational frame_rate;
    struct raw_layout raw;
    bool remux, reindex, force, json;
};

/* Of the time that a video takes unless it is encoded; indexing takes the rest. */
#define COPY_SHARE 0.5

enum input_kind { INPUT_VIDEO, INPUT_IMAGES, INPUT_RAW, INPUT_PACKED };
enum treatment { COPIED, REMUXED, ENCODED };

/* What becomes one video. */
struct input {
    enum input_kind kind;
    char *name;
    size_t first_file, file_count; /* in the job's `files` */
    int64_t size;                  /* of those */
    double credited;               /* how much of that the progress shows */

    enum treatment treatment;
    struct region payload;   /* of a video or a packed one, the original until it is prepared */
    struct scratch *scratch; /* holds a payload that was made, until it is written */
    struct buffer index;     /* until it is written */
    int64_t frames, keyframes;
    const char *obstacle; /* to an index */
    int64_t first_row;
};

struct job {
    const struct call *call;
    struct pack_options options;
    struct input *inputs;
    size_t input_count, input_capacity;
    struct source **files;
    size_t file_count, file_capacity;
    struct pack *old; /* the one to reindex */
    struct progress_line progress;

    /* The pack that is being written: */
    struct pack_writer writer;
    char *pack_name;
    int64_t pack_number;
    size_t first_input;
    _Atomic int64_t uncredited; /* bytes of the input being copied that the progress lacks */
};

/* Returns EXIT_DONE, or the status of a fault that it has reported. */
int pack_read_options(const struct call *call, struct pack_options *out);

/* Opens every argument and walks every folder, so that a mistyped name costs no time. */
bool pack_find_inputs(struct request *req, struct job *job);
void pack_free_inputs(struct job *job);

/* May run for several inputs at once. */
bool pack_prepare(struct request *req, struct job *job, struct input *input);

/* Makes a line for each video of the current pack, to be printed once that is committed. */
bool pack_report(const struct job *job, struct buffer *lines, struct error *err);
