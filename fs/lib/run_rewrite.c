#include "core/base/text.h"
#include "core/write/rewrite.h"
#include "fs/lib/writing.h"

#include <stdlib.h>

struct rewrite_command {
    struct rewrite_request how;
    int64_t *videos; /* the request's two arrays */
    struct frames *frames;
};

static bool read_videos(const struct run *run, struct rewrite_command *command, struct error *err)
{
    const json_t *given;
    if (!writing_get_list(run, "video", &given, err))
        return false;
    size_t count = json_array_size(given);
    command->videos = allocate(count, sizeof *command->videos, err);
    if (!command->videos)
        return false;
    for (size_t i = 0; i < count; i++) {
        struct typed_value video;
        if (!writing_as_typed(json_array_get(given, i), "video", &video, err))
            return false;
        if (!text_to_number(video.text, &command->videos[i]))
            return error_set(err, EUSAGE, "--video takes a number from 0, not '%s'", video.text);
    }
    command->how.videos = command->videos;
    command->how.video_count = count;
    return true;
}

static bool text_to_frames(const char *text, struct frames *out)
{
    if (!text_take_number(&text, &out->first))
        return false;
    if (!text_take(&text, "-"))
        return false;
    out->end = -1;
    if (!*text)
        return true;
    if (!text_to_number(text, &out->end))
        return false;
    return out->end > out->first;
}

static bool read_frames(const struct run *run, struct rewrite_command *command, struct error *err)
{
    const json_t *given;
    if (!writing_get_list(run, "frames", &given, err))
        return false;
    size_t count = json_array_size(given);
    command->frames = allocate(count, sizeof *command->frames, err);
    if (!command->frames)
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *text = json_string_value(json_array_get(given, i));
        if (!text)
            return error_set(err, EUSAGE, "item %zu of frames is of the wrong type", i);
        if (!text_to_frames(text, &command->frames[i]))
            return error_set(err, EUSAGE,
                             "--frames takes A-B, for frames A to B - 1, or A-; not '%s'", text);
    }
    command->how.frames = command->frames;
    command->how.frames_count = count;
    return true;
}

static bool read_members(const struct run *run, struct rewrite_command *command, struct error *err)
{
    struct rewrite_request *how = &command->how;
    if (!run_get_text(run, "input", &how->input, err))
        return false;
    if (!how->input)
        return error_set(err, EUSAGE, "input must name a pack or a video");
    if (!writing_get_output(run, &how->output, &how->force, err))
        return false;
    if (!writing_get_index(run, &how->format, err))
        return false;
    how->has_format = writing_is_given(run, "index") || writing_is_given(run, "compression");
    if (!writing_get_encoding(run, &how->encoding, err))
        return false;
    if (!read_videos(run, command, err))
        return false;
    if (!read_frames(run, command, err))
        return false;
    if (!run_get_text(run, "hot", &how->heat_path, err))
        return false;
    if (how->heat_path && how->frames_count)
        return error_set(err, EUSAGE, "--hot and --frames both name frames: choose one");
    return true;
}

static json_t *describe_patches(const struct patches *patches)
{
    json_t *ranges = json_array();
    for (size_t i = 0; i < patches->count; i++) {
        const struct frames *patch = &patches->items[i];
        json_push(&ranges, json_pack("[II]", (json_int_t)patch->first, (json_int_t)patch->end));
    }
    return ranges;
}

static bool emit_video(void *run, int64_t video, const struct rewritten *result, struct error *err)
{
    int64_t before = result->before.frame_bytes, after = result->after.frame_bytes;
    json_t *event = json_object();
    json_put(&event, "video", json_integer(video));
    json_put(&event, "frames", json_integer(result->frames));
    json_put(&event, "encoded", describe_patches(&result->patches));
    json_put(&event, "bytes_before", json_integer(result->before.bytes));
    json_put(&event, "bytes_after", json_integer(result->after.bytes));
    json_put(&event, "frame_bytes_before", writing_number_if(before >= 0, before));
    json_put(&event, "frame_bytes_after", writing_number_if(after >= 0, after));
    return run_emit(run, "video", event, err);
}

static bool emit_pack(void *run, int64_t before, int64_t after, struct error *err)
{
    json_t *event = json_object();
    json_put(&event, "bytes_before", json_integer(before));
    json_put(&event, "bytes_after", json_integer(after));
    return run_emit(run, "pack", event, err);
}

static bool rewrite(struct request *req, struct run *run)
{
    struct rewrite_command command = {.how = {.io = run->io,
                                              .progress = run->progress,
                                              .report_video = emit_video,
                                              .report_sizes = emit_pack,
                                              .context = run}};
    bool ok = read_members(run, &command, &req->error);
    if (ok)
        ok = rewrite_pack(req, &command.how);
    free(command.videos);
    free(command.frames);
    return ok;
}

static const char *const members[] = {"input", "output", "force", "index",  "compression", "codec",
                                      "gop",   "crf",    "video", "frames", "hot",         NULL};

const struct run_command run_rewrite = {.name = "rewrite", .members = members, .run = rewrite};
