#include "core/base/text.h"
#include "fs/cli/writing.h"

#include <inttypes.h>

enum { MOST_RANGES_SHOWN = 4 };

/* Of one [first, end] of an array of such pairs. */
static int64_t bound_of(const json_t *ranges, size_t range, size_t side)
{
    return json_integer_value(json_array_get(json_array_get(ranges, range), side));
}

static void put_ranges(const json_t *ranges, struct buffer *line)
{
    size_t count = json_array_size(ranges);
    for (size_t i = 0; i < count && i < MOST_RANGES_SHOWN; i++)
        buffer_printf(line, "%s%" PRId64 "-%" PRId64, i ? ", " : " (", bound_of(ranges, i, 0),
                      bound_of(ranges, i, 1));
    buffer_put_text(line, count > MOST_RANGES_SHOWN ? ", ...)" : ")");
}

static struct size_text size_of(const json_t *event, const char *key)
{
    int64_t bytes = json_get_number(event, key, -1);
    return bytes < 0 ? (struct size_text){"unknown"} : text_of_size(bytes);
}

static void put_video(const json_t *video, struct buffer *line)
{
    const json_t *ranges = json_object_get(video, "encoded");
    int64_t frames = json_get_number(video, "frames", 0);
    int64_t encoded = 0;
    for (size_t i = 0; i < json_array_size(ranges); i++)
        encoded += bound_of(ranges, i, 1) - bound_of(ranges, i, 0);
    buffer_printf(line, "video %" PRId64 ": re-encoded %" PRId64 " of %" PRId64 " frames",
                  json_get_number(video, "video", 0), encoded, frames);
    if (encoded && encoded < frames)
        put_ranges(ranges, line);
    buffer_printf(line, "; size %s -> %s; bytes for a random frame %s -> %s\n",
                  size_of(video, "bytes_before").text, size_of(video, "bytes_after").text,
                  size_of(video, "frame_bytes_before").text,
                  size_of(video, "frame_bytes_after").text);
}

static bool handle_event(void *context, const char *name, const json_t *event, struct error *err)
{
    static const char *const keys[] = {"video",
                                       "frames",
                                       "encoded",
                                       "bytes_before",
                                       "bytes_after",
                                       "frame_bytes_before",
                                       "frame_bytes_after",
                                       NULL};
    struct writing_report *report = context;
    bool json = cli_flag(report->call, "json") != NULL;
    if (text_is(name, "video") && json)
        return json_write(writing_pick(event, keys), false, &report->lines, err);
    if (text_is(name, "video"))
        put_video(event, &report->lines);
    else if (text_is(name, "pack") && !json)
        buffer_printf(&report->lines, "pack: size %s -> %s\n", size_of(event, "bytes_before").text,
                      size_of(event, "bytes_after").text);
    return buffer_check(&report->lines, err);
}

/* Replaces the last value of a flag by all of them. */
static void put_repeated(json_t **members, const struct call *call, const char *name)
{
    if (!cli_flag(call, name))
        return;
    json_t *values = json_array();
    size_t at = 0;
    for (const char *value = cli_next_flag(call, name, &at); value;
         value = cli_next_flag(call, name, &at))
        json_push(&values, json_bytes(value));
    json_put(members, name, values);
}

static int run(struct call *call)
{
    json_t *members = writing_members(call);
    json_put(&members, "input", json_bytes(call->arguments[0]));
    put_repeated(&members, call, "video");
    put_repeated(&members, call, "frames");
    return writing_run(call, members, handle_event);
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the pack to write: a path or an s3:// URI"},
    {"codec", 0, "CODEC", CODEC_NAMES " (default: the video's own, else h264)"},
    {"gop", 0, "N", "frames from one keyframe to the next (default 30)"},
    {"crf", 0, "N", "the encoder's rate factor; lower is better (default: above 40 dB)"},
    {"video", 0, "N", "re-encode only this video; may be repeated"},
    {"frames", 0, "A-B", "re-encode only the GOPs of frames A to B - 1; may be repeated"},
    {"hot", 0, "FILE", "take the frames from a mount's .gopfs/heat.jsonl"},
    {"index", 0, "v2|v1|none", "the version of the new indexes (default: as they were)"},
    {"compression", 0, "delta-zlib|none", "of new v2 indexes"},
    {"json", 0, NULL, "report in JSON lines"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command rewrite_command = {
    .name = "rewrite",
    .usage = "-o OUT PACK",
    .summary = "Re-encode a pack's videos, or some of their GOPs",
    .details =
        "Every frame keeps its number and time, and rows and audio stay. What is not chosen\n"
        "is copied. PACK may also be one video. OUT appears whole or not at all.\n",
    .flags = flags,
    .least = 1,
    .most = 1,
    .run = run,
};
