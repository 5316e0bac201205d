#include "core/write/heat_file.h"

#include "core/base/json.h"
#include "core/base/lines.h"
#include "core/base/text.h"

#include <math.h>

struct heat_reader {
    const struct source *source;
    int64_t videos, lines;
    bool exact; /* a line has named the source in full */
    struct heat_list *out;
};

/* A pack may have been mounted from elsewhere, so its file name is enough unless some line names it
 * in full. */
static bool is_ours(const struct heat_reader *reader, const char *source)
{
    const char *own = reader->source->name;
    if (!source)
        return true;
    if (reader->exact)
        return text_is(source, own);
    return text_is(text_base_name(source), text_base_name(own));
}

/* Or -1. A table library that the file has been through may have written 12 as 12.0. */
static int64_t whole_number(const json_t *line, const char *key)
{
    const json_t *member = json_object_get(line, key);
    if (!json_is_real(member))
        return json_get_number(line, key, -1);
    double value = json_real_value(member);
    return value >= 0 && value < 0x1p53 && value == floor(value) ? (int64_t)value : -1;
}

static bool take_object(struct heat_reader *reader, const json_t *line, struct error *err)
{
    int64_t video = whole_number(line, "video");
    int64_t first = whole_number(line, "first_frame");
    int64_t frames = whole_number(line, "frames");
    if (video < 0 || first < 0 || frames < 1 || frames > INT64_MAX - first)
        return error_set(err, EINVAL, "it needs the whole numbers video, first_frame and frames");
    struct heat_list *out = reader->out;
    const char *source = json_get_text(line, "source");
    if (!reader->exact && text_is(source, reader->source->name)) {
        reader->exact = true;
        out->count = 0;
    }
    if (!is_ours(reader, source))
        return true;
    if (video >= reader->videos)
        return error_set(err, EINVAL, "there is no video %lld", (long long)video);
    if (!array_reserve(&out->items, &out->capacity, out->count, sizeof *out->items, err))
        return false;
    out->items[out->count++] = (struct hot_frames){video, {first, first + frames}};
    return true;
}

static bool take_line(struct heat_reader *reader, const char *text, struct error *err)
{
    if (!*text)
        return true;
    reader->lines++;
    json_t *line = json_read(cursor_of(text, strlen(text)), err);
    if (!line)
        return false;
    bool ok = take_object(reader, line, err);
    json_decref(line);
    return ok;
}

static bool take_lines(struct request *req, struct heat_reader *reader, struct line_reader *lines)
{
    for (;;) {
        char *line;
        if (!line_reader_next(req, lines, &line))
            return false;
        if (!line)
            break;
        if (!take_line(reader, text_trim(line_without_mark(line)), &req->error))
            return error_wrap(&req->error, "line %lld", (long long)line_reader_number(lines));
    }
    if (reader->lines == 0)
        log_warning(&reader->source->io->log, "--hot names no frames, so nothing is re-encoded");
    else if (reader->out->count == 0)
        return error_set(&req->error, EINVAL, "none of its lines is about %s",
                         reader->source->name);
    return true;
}

bool heat_file_read(struct request *req, const char *path, const struct source *source,
                    int64_t videos, struct heat_list *out)
{
    *out = (struct heat_list){0};
    bool piped = text_is(path, "-");
    const char *name = piped ? "standard input" : path;
    struct line_reader *lines = line_reader_open(piped ? NULL : path, &req->error);
    if (!lines)
        return error_wrap(&req->error, "%s", name);
    struct heat_reader reader = {.source = source, .videos = videos, .out = out};
    bool ok = take_lines(req, &reader, lines);
    line_reader_close(lines);
    if (!ok)
        return error_wrap(&req->error, "%s", name);
    return true;
}
