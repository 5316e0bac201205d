/* A JSON library takes four times as long over a million keyframes as all the rest. So this cuts
 * the lines out of the text of their events, as fs/lib/run_keyframes.c writes it. */
#include "core/base/text.h"
#include "fs/cli/events.h"

#include <assert.h>
#include <stdlib.h>

#define BATCH_START "{\"event\":\"keyframes\",\"keyframes\":["

struct keyframe_printer {
    struct buffer line_start; /* the brace, and in a tree the path and a comma */
    struct buffer lines;
    bool any_failed; /* a video, after which the command went on */
};

/* `members` is what follows a batch's array and its comma: the path, and the closing brace. */
static bool put_path(struct buffer *out, const char *members, struct error *err)
{
    char *text = text_format(err, "{%s", members);
    if (!text)
        return false;
    json_t *object = json_decode_message(text, err);
    free(text);
    if (!object)
        return false;
    json_t *path = json_text(json_get_text(object, "path"));
    char *quoted = json_dumps(path, JSON_ENCODE_ANY);
    json_decref(path);
    json_decref(object);
    if (!quoted)
        return error_memory(err);
    buffer_printf(out, "\"path\":%s,", quoted);
    free(quoted);
    return true;
}

/* `items` follows BATCH_START. They hold only numbers, so no brace or bracket is in a string. */
static bool print_batch(void *context, const char *items, struct error *err)
{
    struct keyframe_printer *printer = context;
    const char *end = strchr(items, ']');
    assert(end);
    struct buffer *start = &printer->line_start;
    buffer_clear(start);
    buffer_put_text(start, "{");
    if (end[1] == ',') {
        if (!put_path(start, end + 2, err))
            return false;
    }
    if (!buffer_check(start, err))
        return false;

    struct buffer *lines = &printer->lines;
    buffer_clear(lines);
    for (const char *open = items; open < end;) {
        const char *close = strchr(open, '}');
        assert(*open == '{' && close);
        buffer_put(lines, start->data, start->size);
        buffer_put(lines, open + 1, (size_t)(close - open));
        buffer_put(lines, "\n", 1);
        open = close + 2;
    }
    if (!buffer_check(lines, err))
        return false;
    return cli_write(lines->data, lines->size, err);
}

static bool show_failure(void *context, const char *name, const json_t *event, struct error *err)
{
    (void)err;
    struct keyframe_printer *printer = context;
    if (text_is(name, "failure")) {
        logger_error(NULL, "%s", json_get_text(event, "message"));
        printer->any_failed = true;
    }
    return true;
}

static int print_keyframes(struct call *call, json_t *members)
{
    static const struct event_shortcut batches = {BATCH_START, print_batch};
    struct keyframe_printer printer = {0};
    int status = events_run_with_shortcut(call, members, show_failure, &batches, &printer);
    buffer_free(&printer.line_start);
    buffer_free(&printer.lines);
    return status == EXIT_DONE && printer.any_failed ? EXIT_FAILED : status;
}

static int put_video(const struct call *call, json_t **members)
{
    const char *text = cli_flag(call, "video");
    if (!text)
        return EXIT_DONE;
    int64_t video;
    if (!text_to_number(text, &video))
        return cli_usage(call, "--video takes a number from 0, not '%s'", text);
    json_put(members, "video", json_integer(video));
    return EXIT_DONE;
}

static int put_frames(const struct call *call, json_t **members)
{
    json_t *frames = json_array();
    size_t at = 0;
    for (const char *text = cli_next_flag(call, "frame", &at); text;
         text = cli_next_flag(call, "frame", &at)) {
        int64_t frame;
        if (!text_to_number(text, &frame)) {
            json_decref(frames);
            return cli_usage(call, "--frame takes a number from 0, not '%s'", text);
        }
        json_push(&frames, json_integer(frame));
    }
    json_put(members, "frame", frames);
    return EXIT_DONE;
}

static int run(struct call *call)
{
    json_t *members = json_object();
    int status = put_video(call, &members);
    if (status == EXIT_DONE)
        status = put_frames(call, &members);
    if (status == EXIT_DONE)
        return print_keyframes(call, members);
    json_decref(members);
    return status;
}

static const struct flag flags[] = {
    {"video", 0, "N", "only this video of the pack, counted from 0"},
    {"frame", 0, "F", "only the keyframe at or before this frame; may be repeated"},
    {0},
};

const struct command keyframes_command = {
    .name = "keyframes",
    .usage = "SOURCE [--video N] [--frame F]...",
    .summary = "List the keyframes of every video as JSON lines",
    .details =
        "Each line has video, gop, frame, pts and offset. Where a video has an index, nothing\n"
        "else of it is read, so a frame past its end gives its last keyframe. In a directory,\n"
        "a list or a table, each line also has the path of its video in the tree.\n",
    .flags = flags,
    .reads = true,
    .run = run,
};
