#include "core/base/numbers.h"
#include "core/base/text.h"
#include "fs/cli/events.h"

#include <math.h>
#include <stdio.h>

/* The path comes last, so that a row can be written before the longest path is known. */
#define ROW "%-10s %11s %7s %9s %7s %11s %9s  %-9s %-5s  %s"

struct inspection {
    bool as_json, failed;
    int64_t listed, frames, bytes;
    int64_t episodes, rows;
    double seconds;
    struct buffer line;
};

struct table_cell {
    char text[32];
};

static double real_of(const json_t *meta, const char *key)
{
    return json_number_value(json_object_get(meta, key));
}

static struct table_cell number_cell(const json_t *meta, const char *key, const char *format)
{
    struct table_cell cell = {"-"};
    if (json_is_number(json_object_get(meta, key)))
        snprintf(cell.text, sizeof cell.text, format, real_of(meta, key));
    return cell;
}

static struct table_cell time_cell(double seconds)
{
    struct table_cell cell = {"-"};
    long long tenths = llround(fmin(seconds, 1e15) * 10);
    if (seconds > 0)
        snprintf(cell.text, sizeof cell.text, "%lld:%02lld:%02lld.%lld", tenths / 36000,
                 tenths / 600 % 60, tenths / 10 % 60, tenths % 10);
    return cell;
}

static struct table_cell picture_cell(const json_t *meta)
{
    struct table_cell cell = {"-"};
    if (real_of(meta, "width") > 0)
        snprintf(cell.text, sizeof cell.text, "%.0fx%.0f", real_of(meta, "width"),
                 real_of(meta, "height"));
    return cell;
}

static struct table_cell codec_cell(const json_t *stream)
{
    struct table_cell cell = {"-"};
    const char *codec = json_get_text(stream, "codec");
    if (codec)
        text_escape(codec, cell.text, sizeof cell.text);
    return cell;
}

/* Writes a row up to and with its path and any remarks, and counts it. */
typedef void row_writer(struct inspection *inspection, const json_t *meta, const char *path);

static void put_video(struct inspection *inspection, const json_t *meta, const char *path)
{
    struct buffer *line = &inspection->line;
    int64_t bytes = json_get_number(meta, "bytes", -1);
    buffer_printf(line, ROW, codec_cell(meta).text, picture_cell(meta).text,
                  number_cell(meta, "fps", "%.5g").text, number_cell(meta, "frames", "%.0f").text,
                  number_cell(meta, "gops", "%.0f").text, time_cell(real_of(meta, "duration")).text,
                  bytes < 0 ? "-" : text_of_size(bytes).text,
                  codec_cell(json_object_get(meta, "audio")).text,
                  number_cell(json_object_get(meta, "index"), "version", "v%.0f").text, "");
    text_put_escaped(line, path);
    inspection->listed++;
    inspection->frames += json_get_number(meta, "frames", 0);
    inspection->bytes += max64(bytes, 0);
    inspection->seconds += real_of(meta, "duration");
}

static void put_episode(struct inspection *inspection, const json_t *meta, const char *path)
{
    struct buffer *line = &inspection->line;
    double fps = real_of(meta, "fps");
    double seconds = fps > 0 ? real_of(meta, "frames") / fps : 0;
    buffer_printf(line, ROW, "episode", "-", number_cell(meta, "fps", "%.5g").text,
                  number_cell(meta, "frames", "%.0f").text, "-", time_cell(seconds).text, "-", "-",
                  "-", "");
    text_put_escaped(line, path);
    const json_t *tasks = json_object_get(meta, "tasks");
    for (size_t i = 0; i < json_array_size(tasks); i++) {
        const char *task = json_string_value(json_array_get(tasks, i));
        buffer_put_text(line, i ? "; " : "  ");
        text_put_escaped(line, task ? task : "");
    }
    inspection->episodes++;
    inspection->rows += json_get_number(meta, "frames", 0);
}

static void put_row(struct inspection *inspection, row_writer *write, const json_t *meta,
                    const char *path)
{
    struct buffer *line = &inspection->line;
    if (inspection->listed + inspection->episodes == 0)
        buffer_printf(line, ROW, "CODEC", "SIZE", "FPS", "FRAMES", "GOPS", "DURATION", "BYTES",
                      "AUDIO", "INDEX", "PATH\n");
    write(inspection, meta, path);
    const char *problem = json_get_text(meta, "error");
    if (problem) {
        buffer_put_text(line, "  error: ");
        text_put_escaped(line, problem);
    }
    buffer_put_text(line, "\n");
}

static bool put_json(struct buffer *line, json_t *meta, const char *path, struct error *err)
{
    json_t *object = json_object();
    json_put(&object, "path", json_text(path));
    for (void *at = json_object_iter(meta); at; at = json_object_iter_next(meta, at))
        json_put(&object, json_object_iter_key(at), json_incref(json_object_iter_value(at)));
    return json_write(object, false, line, err);
}

static bool print_row(struct inspection *inspection, row_writer *write, json_t *meta,
                      const char *path, struct error *err)
{
    struct buffer *line = &inspection->line;
    buffer_clear(line);
    if (!inspection->as_json)
        put_row(inspection, write, meta, path);
    else if (!put_json(line, meta, path, err))
        return false;
    if (!buffer_check(line, err))
        return false;
    return cli_write(line->data, line->size, err);
}

static bool print_failure(struct inspection *inspection, const char *message, const char *path,
                          struct error *err)
{
    inspection->failed = true;
    logger_error(NULL, "%s", message);
    json_t *meta = json_object();
    json_put(&meta, "error", json_text(message));
    if (!meta)
        return error_memory(err);
    bool ok = print_row(inspection, put_video, meta, path, err);
    json_decref(meta);
    return ok;
}

static bool show_event(void *context, const char *name, const json_t *event, struct error *err)
{
    const char *path = json_get_text(event, "path");
    if (text_is(name, "video"))
        return print_row(context, put_video, json_object_get(event, "meta"), path, err);
    if (text_is(name, "episode"))
        return print_row(context, put_episode, json_object_get(event, "meta"), path, err);
    if (text_is(name, "failure"))
        return print_failure(context, json_get_text(event, "message"), path, err);
    return true;
}

static void print_totals(const struct inspection *inspection)
{
    if (inspection->episodes > 0)
        printf("%lld episode%s, %lld rows\n", (long long)inspection->episodes,
               inspection->episodes == 1 ? "" : "s", (long long)inspection->rows);
    else if (inspection->listed == 0)
        puts("no videos");
    if (inspection->listed > 1)
        printf("%lld videos, %lld frames, %s, %s\n", (long long)inspection->listed,
               (long long)inspection->frames, time_cell(inspection->seconds).text,
               text_of_size(inspection->bytes).text);
}

static int run(struct call *call)
{
    struct inspection inspection = {.as_json = cli_flag(call, "json") != NULL};
    int status = events_run(call, json_object(), show_event, &inspection);
    buffer_free(&inspection.line);
    if (status != EXIT_DONE)
        return status;
    if (!inspection.as_json)
        print_totals(&inspection);
    return inspection.failed ? EXIT_FAILED : EXIT_DONE;
}

static const struct flag flags[] = {
    {"json", 0, NULL, "one line a video: its meta.json, and its path in the tree"},
    {0},
};

const struct command inspect_command = {
    .name = "inspect",
    .usage = "SOURCE... [--json]",
    .summary = "Describe every video, from its metadata alone",
    .details = "A video that is damaged or can't be sliced is listed with its error. The exit\n"
               "status is 1 only if a file, a pack or a directory could not be read.\n"
               "A LeRobot dataset also gets a line for each episode.\n"
               "With several sources, each path starts with its source.\n",
    .flags = flags,
    .reads = true,
    .reads_several = true,
    .run = run,
};
