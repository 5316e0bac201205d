#include "core/base/text.h"
#include "core/media/decoder.h"
#include "core/write/pack_videos.h"
#include "fs/lib/writing.h"

#include <fcntl.h>
#include <libavutil/parseutils.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { HIGHEST_FPS = 100000, LONGEST_FRAME_SECONDS = 1000 };

struct pack_command {
    struct run *run;
    struct pack_request how;
};

/* A member, and the flag that errors call it by. */
struct pack_member {
    const char *key, *flag;
};

static const struct pack_member not_for_reindex[] = {
    {"remux", "remux"}, {"codec", "codec"}, {"target_size", "target-size"}, {0}};
static const struct pack_member for_encoding[] = {
    {"fps", "fps"}, {"gop", "gop"}, {"crf", "crf"}, {"size", "size"}, {"pix_fmt", "pix-fmt"}, {0}};

/* The flag of the first that is given, or NULL. */
static const char *first_given(const struct run *run, const struct pack_member *members)
{
    while (members->key && !writing_is_given(run, members->key))
        members++;
    return members->flag;
}

static bool read_mode(const struct run *run, struct pack_request *how, struct error *err)
{
    if (!run_get_switch(run, "reindex", &how->reindex, err))
        return false;
    if (!run_get_switch(run, "remux", &how->remux, err))
        return false;
    const char *other = first_given(run, not_for_reindex);
    if (how->reindex && other)
        return error_set(err, EUSAGE,
                         "--reindex keeps videos and rows as they are, so it takes no --%s", other);
    if (how->reindex && how->input_count != 1)
        return error_set(err, EUSAGE, "--reindex takes one pack");
    bool encodes = writing_is_given(run, "codec");
    if (encodes && how->remux)
        return error_set(err, EUSAGE, "--remux copies frames and --codec encodes them: choose one");
    other = first_given(run, for_encoding);
    if (other && !encodes)
        return error_set(err, EUSAGE,
                         "--%s is for encoding, so it needs --codec (" ENCODER_NAMES ")", other);
    return true;
}

static bool read_target_size(const struct run *run, int64_t *out, struct error *err)
{
    struct typed_value size;
    if (!writing_get_typed(run, "target_size", &size, err))
        return false;
    if (!size.text)
        return true;
    bool is_size = text_to_size(size.text, out);
    if (!is_size || *out <= 0)
        return error_set(err, EUSAGE, "--target-size takes a size such as 512M, not '%s'",
                         size.text);
    return true;
}

static bool text_to_rate(const char *text, AVRational *out)
{
    /* FFmpeg would take an expression, and "30k" or "1,5" for something that nobody meant. */
    if (text[strspn(text, "0123456789./")])
        return false;
    if (av_parse_video_rate(out, text) < 0)
        return false;
    return av_cmp_q(*out, (AVRational){HIGHEST_FPS, 1}) <= 0 &&
           av_cmp_q(*out, (AVRational){1, LONGEST_FRAME_SECONDS}) >= 0;
}

static bool read_frame_rate(const struct run *run, AVRational *out, struct error *err)
{
    struct typed_value rate;
    if (!writing_get_typed(run, "fps", &rate, err))
        return false;
    if (!rate.text)
        return true;
    if (!text_to_rate(rate.text, out))
        return error_set(
            err, EUSAGE,
            "--fps takes a rate from 0.001 to %d, such as 30, 12.5 or 30000/1001, not '%s'",
            HIGHEST_FPS, rate.text);
    return true;
}

static bool text_to_layout(const char *text, struct raw_layout *out)
{
    int64_t width, height;
    if (!text_take_number(&text, &width))
        return false;
    if (*text != 'x' && *text != 'X')
        return false;
    if (!text_to_number(text + 1, &height))
        return false;
    if (width < 1 || height < 1 || width > LARGEST_PICTURE / height)
        return false;
    out->width = (int)width;
    out->height = (int)height;
    return true;
}

/* Sets `*out` to the number among the inputs, or to -1. */
static bool find_descriptor(const struct run *run, int *out, struct error *err)
{
    const json_t *inputs = json_object_get(run->command, "inputs");
    *out = -1;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const json_t *input = json_array_get(inputs, i);
        if (json_is_string(input))
            continue;
        json_int_t number = json_is_integer(input) ? json_integer_value(input) : -1;
        if (number < 0 || number > INT_MAX)
            return error_set(err, EUSAGE, "item %zu of inputs is no name and no descriptor", i);
        if (number == STDIN_FILENO && *out == STDIN_FILENO)
            return error_set(err, EUSAGE, "standard input can be read only once");
        if (*out >= 0)
            return error_set(err, EUSAGE, "only one of the inputs can be a descriptor");
        *out = (int)number;
    }
    return true;
}

static bool check_descriptor(int descriptor, struct error *err)
{
    /* A file that we open could take the number of a closed one. */
    if (fcntl(descriptor, F_GETFD) < 0)
        return error_set(err, EUSAGE, "descriptor %d is not open", descriptor);
    if (isatty(descriptor))
        return error_set(err, EUSAGE, "%s is a terminal: pipe the raw frames in",
                         descriptor == STDIN_FILENO ? "standard input" : "the descriptor");
    return true;
}

static bool read_raw(const struct run *run, struct pack_request *how, struct error *err)
{
    const char *size = NULL, *format = NULL;
    if (!run_get_text(run, "size", &size, err))
        return false;
    if (!run_get_text(run, "pix_fmt", &format, err))
        return false;
    if (!find_descriptor(run, &how->raw_descriptor, err))
        return false;
    if (how->raw_descriptor < 0 && (size || format))
        return error_set(
            err, EUSAGE,
            "--size and --pix-fmt describe raw frames on standard input: give - as an INPUT");
    if (how->raw_descriptor < 0)
        return true;
    if (!size)
        return error_set(err, EUSAGE, "- takes raw frames, so it needs --codec and --size WxH");
    if (!text_to_layout(size, &how->raw))
        return error_set(err, EUSAGE,
                         "--size takes a size such as 640x480, up to 16384x8192, not '%s'", size);
    if (!format)
        format = "rgb24";
    how->raw.format = stills_raw_format_named(format);
    if (how->raw.format == AV_PIX_FMT_NONE)
        return error_set(err, EUSAGE,
                         "--pix-fmt takes a name of ffmpeg's such as rgb24, bgr24, gray or "
                         "yuv420p, not '%s'",
                         format);
    return check_descriptor(how->raw_descriptor, err);
}

static bool read_members(const struct run *run, struct pack_request *how, struct error *err)
{
    if (!writing_get_output(run, &how->output, &how->force, err))
        return false;
    if (!read_mode(run, how, err))
        return false;
    if (!writing_get_index(run, &how->format, err))
        return false;
    if (!read_target_size(run, &how->target_size, err))
        return false;
    if (!writing_get_encoding(run, &how->encoding, err))
        return false;
    if (!read_frame_rate(run, &how->frame_rate, err))
        return false;
    return read_raw(run, how, err);
}

static bool emit_video(void *context, const struct packed_video *video, struct error *err)
{
    static const char *const storages[] = {
        [STORED_COPIED] = "copied", [STORED_REMUXED] = "remuxed", [STORED_ENCODED] = "encoded"};
    const struct pack_command *command = context;
    const struct pack_request *how = &command->how;
    bool wants_index = how->format != INDEX_NONE;
    json_t *event = json_object();
    json_put(&event, "input",
             video->input ? json_bytes(video->input) : json_integer(how->raw_descriptor));
    json_put(&event, "pack", json_bytes(video->pack));
    json_put(&event, "video", json_integer(video->number));
    json_put(&event, "first_row", writing_number_if(!how->reindex, video->first_row));
    json_put(&event, "rows", writing_number_if(!how->reindex, video->rows));
    json_put(&event, "bytes", json_integer(video->bytes));
    json_put(&event, "stored", json_string(storages[video->storage]));
    json_put(&event, "keyframes",
             writing_number_if(wants_index && !video->obstacle, video->keyframes));
    json_put(&event, "no_index",
             wants_index && video->obstacle ? json_text(video->obstacle) : json_null());
    return run_emit(command->run, "video", event, err);
}

/* Of a single pack the command's success tells, which unlike an event needs no memory. */
static void emit_committed(void *context, const char *pack)
{
    const struct pack_command *command = context;
    if (!command->how.target_size)
        return;
    json_t *event = json_object();
    json_put(&event, "pack", json_bytes(pack));
    writing_emit_after_commit(command->run, "committed", event);
}

static bool pack(struct request *req, struct run *run)
{
    size_t count;
    const char **inputs = writing_get_inputs(run, &count, &req->error);
    if (!inputs)
        return false;
    struct pack_command command = {.run = run};
    command.how = (struct pack_request){
        .io = run->io,
        .inputs = inputs,
        .input_count = count,
        .progress = run->progress,
        .report = emit_video,
        .committed = emit_committed,
        .context = &command,
    };
    bool ok = read_members(run, &command.how, &req->error);
    if (ok)
        ok = pack_videos(req, &command.how);
    free((void *)inputs);
    return ok;
}

static const char *const members[] = {"inputs", "output",  "force",   "index",       "compression",
                                      "remux",  "reindex", "codec",   "gop",         "crf",
                                      "fps",    "size",    "pix_fmt", "target_size", NULL};

const struct run_command run_pack = {.name = "pack", .members = members, .run = pack};
