#include "fs/cli/rewrite_job.h"

#include "core/base/lines.h"
#include "core/base/text.h"
#include "fs/cli/writing.h"

static bool add_stretch(struct rewrite_options *options, struct stretch stretch, struct error *err)
{
    if (!array_reserve(&options->stretches, &options->capacity, options->count, sizeof stretch,
                       err))
        return false;
    options->stretches[options->count++] = stretch;
    return true;
}

static bool text_to_frames(const char *text, struct frames *out)
{
    out->end = -1;
    return text_take_number(&text, &out->first) && text_take(&text, "-") &&
           (!*text || (text_to_number(text, &out->end) && out->end > out->first));
}

static int read_choice(const struct call *call, struct rewrite_options *out)
{
    const char *text;
    int64_t number;
    for (size_t at = 0; (text = cli_next_flag(call, "video", &at));)
        if (!text_to_number(text, &number))
            return cli_usage(call, "--video takes a number from 0, not '%s'", text);
    for (size_t at = 0; (text = cli_next_flag(call, "frames", &at));) {
        struct stretch stretch = {.video = -1};
        struct error err;
        if (!text_to_frames(text, &stretch.frames))
            return cli_usage(call, "--frames takes A-B, for frames A to B - 1, or A-; not '%s'",
                             text);
        if (!add_stretch(out, stretch, &err))
            return cli_fail(&err);
    }
    return out->hot && out->count
               ? cli_usage(call, "--hot and --frames both name frames: choose one")
               : EXIT_DONE;
}

int rewrite_read_options(const struct call *call, struct rewrite_options *out)
{
    *out = (struct rewrite_options){.output = cli_flag(call, "output"),
                                    .hot = cli_flag(call, "hot"),
                                    .has_format =
                                        cli_flag(call, "index") || cli_flag(call, "compression")};
    if (!out->output || !*out->output)
        return cli_usage(call, "name the pack to write with -o OUT");
    int status = cli_read_index(call, &out->format);
    if (status == EXIT_DONE)
        status = cli_read_encoding(call, &out->encoding);
    return status == EXIT_DONE ? read_choice(call, out) : status;
}

struct heat_reader {
    struct rewrite_options *options;
    const struct source *source;
    int64_t videos, lines;
    bool exact; /* a line has named the source in full */
};

/* A pack may have been mounted from elsewhere, so its file name is enough unless some line names it
 * in full. */
static bool is_ours(struct heat_reader *reader, const char *source)
{
    const char *own = reader->source->name;
    if (!source)
        return true;
    if (!reader->exact && text_is(source, own)) {
        reader->exact = true;
        reader->options->count = 0;
    }
    return reader->exact ? text_is(source, own)
                         : text_is(text_base_name(source), text_base_name(own));
}

static bool take_line(struct heat_reader *reader, const char *text, struct error *err)
{
    json_t *line = json_read(cursor_of(text, strlen(text)), err);
    if (!line)
        return false;
    int64_t video = json_get_number(line, "video", -1);
    int64_t first = json_get_number(line, "first_frame", -1);
    int64_t frames = json_get_number(line, "frames", -1);
    bool ours = is_ours(reader, json_get_text(line, "source"));
    json_decref(line);
    reader->lines++;
    if (video < 0 || first < 0 || frames < 1 || frames > INT64_MAX - first)
        return error_set(err, EINVAL, "it needs the whole numbers video, first_frame and frames");
    if (ours && video >= reader->videos)
        return error_set(err, EINVAL, "there is no video %lld", (long long)video);
    return !ours ||
           add_stretch(reader->options, (struct stretch){video, {first, first + frames}}, err);
}

static bool take_lines(struct heat_reader *reader, struct lines *lines, struct error *err)
{
    for (char *line; lines_next(lines, &line, err);) {
        if (!line)
            return reader->options->count || !reader->lines ||
                   error_set(err, EINVAL, "none of its lines is about %s", reader->source->name);
        line = text_trim(line);
        if (*line && !take_line(reader, line, err))
            return error_wrap(err, "line %lld", (long long)lines->number);
    }
    return false;
}

bool rewrite_read_heat(struct rewrite_options *options, const struct source *source, int64_t videos,
                       struct error *err)
{
    bool piped = text_is(options->hot, "-");
    struct lines lines = {piped ? stdin : fopen(options->hot, "re")};
    struct heat_reader reader = {options, source, videos};
    bool ok = lines.file ? take_lines(&reader, &lines, err) : error_errno(err, errno);
    if (ok && !reader.lines)
        log_warning(&source->io->log, "--hot names no frames, so nothing is re-encoded");
    if (lines.file && !piped)
        fclose(lines.file);
    buffer_free(&lines.text);
    return ok || error_wrap(err, "%s", piped ? "standard input" : options->hot);
}
