#include "core/base/text.h"
#include "fs/cli/writing.h"

#include <inttypes.h>

static void put_span(struct buffer *line, const char *noun, int64_t first, int64_t count)
{
    if (count == 0)
        buffer_printf(line, "no %ss", noun);
    else if (count == 1)
        buffer_printf(line, "%s %" PRId64, noun, first);
    else
        buffer_printf(line, "%ss %" PRId64 " to %" PRId64, noun, first, first + count - 1);
}

static void put_input(const json_t *input, struct buffer *line)
{
    text_put_escaped(line, json_get_text(input, "input"));
    buffer_put_text(line, ": ");
    int64_t videos = json_get_number(input, "videos", -1);
    if (videos >= 0) {
        put_span(line, "video", json_get_number(input, "first_video", 0), videos);
        buffer_put_text(line, ", ");
    }
    put_span(line, "row", json_get_number(input, "first_row", 0),
             json_get_number(input, "rows", 0));
    int64_t dropped = json_get_number(input, "dropped", 0);
    if (dropped)
        buffer_printf(line, " (dropped %" PRId64 " unused video%s)", dropped,
                      dropped > 1 ? "s" : "");
    buffer_put_text(line, "\n");
}

static bool handle_event(void *context, const char *name, const json_t *event, struct error *err)
{
    struct writing_report *report = context;
    if (text_is(name, "input"))
        put_input(event, &report->lines);
    return buffer_check(&report->lines, err);
}

static int run(struct call *call)
{
    json_t *inputs = json_array();
    for (int i = 0; i < call->argument_count; i++)
        json_push(&inputs, json_bytes(call->arguments[i]));
    json_t *members = writing_members(call);
    json_put(&members, "inputs", inputs);
    return writing_run(call, members, handle_event);
}

static const struct flag flags[] = {
    {"output", 'o', "OUT", "the file to write: a path or an s3:// URI"},
    {"force", 0, NULL, "replace OUT if it exists"},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .usage = "-o OUT PACK...",
    .summary = "Join .video packs, or .blob files, into one, without re-encoding",
    .details =
        "Rows follow in the order of the arguments. Videos and their indexes are copied byte\n"
        "for byte, except those that no row refers to. Blob files are copied with their checksums\n"
        "checked, and do not mix with packs. OUT appears whole or not at all.\n",
    .flags = flags,
    .least = 1,
    .most = -1,
    .run = run,
};
