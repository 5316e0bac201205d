/* One run of `gopfs rewrite`. rewrite_options.c reads what is to be re-encoded, rewrite.c writes
 * the pack, and rewrite_report.c says what changed. */
#pragma once

#include "core/pack/index_writer.h"
#include "core/write/rewrite_video.h"
#include "fs/cli/cli.h"

/* A stretch that --frames or --hot names. */
struct stretch {
    int64_t video; /* -1: each chosen one */
    struct frames frames;
};

struct rewrite_options {
    const char *output, *hot;
    struct encoding encoding;
    bool has_format;
    enum index_format format;
    struct stretch *stretches; /* the caller frees them */
    size_t count, capacity;
};

/* Returns EXIT_DONE, or the status of a fault that it has reported. */
int rewrite_read_options(const struct call *call, struct rewrite_options *out);
/* Adds the stretches that the heat file has for this source, which holds `videos` videos. */
bool rewrite_read_heat(struct rewrite_options *options, const struct source *source, int64_t videos,
                       struct error *err);

struct change {
    int64_t video;
    struct rewritten result; /* its bytes are gone */
};

/* Makes the text to print once the output, of `size` bytes, is committed. */
bool rewrite_report(const struct call *call, const struct source *input, int64_t size,
                    const struct change *changes, size_t count, struct buffer *text,
                    struct error *err);
