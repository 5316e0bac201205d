#include "core/base/text.h"
#include "fs/cli/for_each_video.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* They mostly wait for a server. Each holds a moov, so a small budget allows fewer. */
enum { MOST_THREADS = 32, MEMORY_PER_THREAD = 8 << 20 };

/* The path comes last, so that a row can be written before the longest path is known. */
#define ROW "%-10s %11s %7s %9s %7s %11s %9s  %-9s %-5s  %s"

struct inspection {
    bool as_json, failed;
    int64_t listed, frames, bytes;
    double seconds;
    struct buffer line;
};

struct cell {
    char text[32];
};

static double real_of(const json_t *meta, const char *key)
{
    return json_number_value(json_object_get(meta, key));
}

static struct cell number_cell(const json_t *meta, const char *key, const char *format)
{
    struct cell cell = {"-"};
    if (json_is_number(json_object_get(meta, key)))
        snprintf(cell.text, sizeof cell.text, format, real_of(meta, key));
    return cell;
}

static struct cell time_cell(double seconds)
{
    struct cell cell = {"-"};
    long long tenths = llround(fmin(seconds, 1e15) * 10);
    if (seconds > 0)
        snprintf(cell.text, sizeof cell.text, "%lld:%02lld:%02lld.%lld", tenths / 36000,
                 tenths / 600 % 60, tenths / 10 % 60, tenths % 10);
    return cell;
}

static struct cell picture_cell(const json_t *meta)
{
    struct cell cell = {"-"};
    if (real_of(meta, "width") > 0)
        snprintf(cell.text, sizeof cell.text, "%.0fx%.0f", real_of(meta, "width"),
                 real_of(meta, "height"));
    return cell;
}

static struct cell codec_cell(const json_t *stream)
{
    struct cell cell = {"-"};
    const char *codec = json_get_text(stream, "codec");
    if (codec)
        text_escape(codec, cell.text, sizeof cell.text);
    return cell;
}

static void put_row(struct inspection *inspection, const json_t *meta, const char *path)
{
    struct buffer *line = &inspection->line;
    if (inspection->listed++ == 0)
        buffer_printf(line, ROW, "CODEC", "SIZE", "FPS", "FRAMES", "GOPS", "DURATION", "BYTES",
                      "AUDIO", "INDEX", "PATH\n");
    int64_t bytes = json_get_number(meta, "bytes", -1);
    buffer_printf(line, ROW, codec_cell(meta).text, picture_cell(meta).text,
                  number_cell(meta, "fps", "%.5g").text, number_cell(meta, "frames", "%.0f").text,
                  number_cell(meta, "gops", "%.0f").text, time_cell(real_of(meta, "duration")).text,
                  bytes < 0 ? "-" : text_of_size(bytes).text,
                  codec_cell(json_object_get(meta, "audio")).text,
                  number_cell(json_object_get(meta, "index"), "version", "v%.0f").text, "");
    text_put_escaped(line, path);
    const char *problem = json_get_text(meta, "error");
    if (problem) {
        buffer_put_text(line, "  error: ");
        text_put_escaped(line, problem);
    }
    buffer_put_text(line, "\n");
    inspection->frames += json_get_number(meta, "frames", 0);
    inspection->bytes += max64(bytes, 0);
    inspection->seconds += real_of(meta, "duration");
}

static bool put_json(struct buffer *line, json_t *meta, const char *path, struct error *err)
{
    json_t *object = json_object();
    json_put(&object, "path", json_text(path));
    const char *key;
    json_t *value;
    json_object_foreach(meta, key, value) json_put(&object, key, json_incref(value));
    return json_write(object, false, line, err);
}

static bool describe(struct request *req, void *context, struct finding *finding)
{
    (void)context;
    finding->meta = video_describe(req, &finding->place);
    return finding->meta != NULL;
}

static bool report(struct request *req, void *context, struct finding *finding)
{
    struct inspection *inspection = context;
    if (!finding->failed && node_is_blob(finding->node))
        return true;
    if (finding->failed) {
        inspection->failed = true;
        cli_fail(&finding->failure);
        finding->meta = json_object();
        json_put(&finding->meta, "error", json_text(finding->failure.text));
    }
    char *path = node_path(finding->node, &req->error);
    bool ok = path && (finding->meta || error_memory(&req->error));
    struct buffer *line = &inspection->line;
    buffer_clear(line);
    if (ok && inspection->as_json)
        ok = put_json(line, finding->meta, path, &req->error);
    else if (ok)
        put_row(inspection, finding->meta, path);
    free(path);
    return ok && buffer_check(line, &req->error) && cli_write(line->data, line->size, &req->error);
}

static void discard(struct finding *finding)
{
    json_decref(finding->meta);
}

static int run(struct call *call)
{
    struct inspection inspection = {.as_json = cli_flag(call, "json") != NULL};
    int threads = (int)clamp64(call->options.memory / MEMORY_PER_THREAD, 2, MOST_THREADS);
    struct survey survey = {
        threads, &inspection, NULL, describe, report, discard, .with_blob_videos = true};
    struct request *req = call->request;
    bool ok = survey_run(req, call, &survey);
    buffer_free(&inspection.line);
    if (!ok)
        return cli_fail(&req->error);
    if (!inspection.as_json && inspection.listed == 0)
        puts("no videos");
    if (inspection.listed > 1)
        printf("%lld videos, %lld frames, %s, %s\n", (long long)inspection.listed,
               (long long)inspection.frames, time_cell(inspection.seconds).text,
               text_of_size(inspection.bytes).text);
    return inspection.failed ? EXIT_FAILED : EXIT_DONE;
}

static const struct flag flags[] = {
    {"json", 0, NULL, "one line a video: its meta.json, and its path in the tree"},
    {0},
};

const struct command inspect_command = {
    .name = "inspect",
    .usage = "SOURCE [--json]",
    .summary = "Describe every video, from its metadata alone",
    .details = "A video that is damaged or can't be sliced is listed with its error. The exit\n"
               "status is 1 only if a file, a pack or a directory could not be read.\n",
    .flags = flags,
    .reads = true,
    .run = run,
};
