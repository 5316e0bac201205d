#include "core/base/text.h"
#include "fs/cli/writing.h"

#include <inttypes.h>
#include <unistd.h>

static void put_text(const struct call *call, const json_t *video, struct buffer *line)
{
    const char *input = json_get_text(video, "input");
    text_put_escaped(line, input ? input : "standard input");
    buffer_put_text(line, ": ");
    if (cli_flag(call, "target-size")) {
        text_put_escaped(line, json_get_text(video, "pack"));
        buffer_put_text(line, ", ");
    }
    buffer_printf(line, "video %" PRId64, json_get_number(video, "video", 0));
    int64_t first_row = json_get_number(video, "first_row", -1);
    if (first_row >= 0)
        buffer_printf(line, ", rows %" PRId64 " to %" PRId64, first_row,
                      first_row + json_get_number(video, "rows", 0) - 1);
    const char *obstacle = json_get_text(video, "no_index");
    if (obstacle)
        buffer_printf(line, ", no index (%s)", obstacle);
    int64_t keyframes = json_get_number(video, "keyframes", -1);
    if (keyframes >= 0)
        buffer_printf(line, ", %" PRId64 " keyframe%s", keyframes, keyframes > 1 ? "s" : "");
    const char *stored = json_get_text(video, "stored");
    if (!text_is(stored, "copied"))
        buffer_printf(line, ", %s", stored);
    buffer_put_text(line, "\n");
}

static bool put_json(const json_t *video, struct buffer *lines, struct error *err)
{
    static const char *const keys[] = {"input", "pack",   "video",     "first_row", "rows",
                                       "bytes", "stored", "keyframes", "no_index",  NULL};
    json_t *line = writing_pick(video, keys);
    if (!json_get_text(video, "input"))
        json_put(&line, "input", json_string("-"));
    return json_write(line, false, lines, err);
}

static bool handle_event(void *context, const char *name, const json_t *event, struct error *err)
{
    struct writing_report *report = context;
    if (text_is(name, "committed")) {
        /* Whoever kills the job later can still tell what the finished packs hold. */
        bool ok = cli_write_now(&report->lines, err);
        buffer_clear(&report->lines);
        return ok;
    }
    if (!text_is(name, "video"))
        return true;
    if (cli_flag(report->call, "json"))
        return put_json(event, &report->lines, err);
    put_text(report->call, event, &report->lines);
    return buffer_check(&report->lines, err);
}

static int run(struct call *call)
{
    json_t *inputs = json_array();
    for (int i = 0; i < call->argument_count; i++) {
        const char *input = call->arguments[i];
        json_push(&inputs, text_is(input, "-") ? json_integer(STDIN_FILENO) : json_bytes(input));
    }
    json_t *members = writing_members(call);
    json_put(&members, "inputs", inputs);
    return writing_run(call, members, handle_event);
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the pack to write: a path or an s3:// URI"},
    {"index", 0, "v2|v1|none", "the version of the keyframe indexes (default v2)"},
    {"compression", 0, "delta-zlib|none", "of v2 indexes (default delta-zlib)"},
    {"remux", 0, NULL, "stream-copy what is no plain MP4 into one"},
    {"codec", 0, "CODEC", "encode every input, as " CODEC_NAMES},
    {"gop", 0, "N", "frames from one keyframe to the next (default 30)"},
    {"crf", 0, "N", "the quality: lower is better and larger"},
    {"fps", 0, "RATE", "of images and raw frames (default 30)"},
    {"size", 0, "WxH", "of the raw frames on standard input"},
    {"pix-fmt", 0, "FORMAT", "of those frames, by ffmpeg's name (default rgb24)"},
    {"target-size", 0, "SIZE", "write packs of up to SIZE: OUT-000000.video and so on"},
    {"reindex", 0, NULL, "copy the pack INPUT with new indexes"},
    {"json", 0, NULL, "report as one JSON object a line"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command pack_command = {
    .name = "pack",
    .usage = "-o OUT INPUT...",
    .summary = "Write videos into a .video pack, one row a frame",
    .details =
        "Each INPUT is a video file, a URL or a directory, whose videos are taken in natural\n"
        "order. Without --remux or --codec, each is stored byte for byte. With --codec, a\n"
        "directory of images becomes a video, and so do raw frames on standard input (-).\n"
        "OUT appears whole or not at all.\n"
        "Paimon 2.1.0 reads only packs with --index v1 or none.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
