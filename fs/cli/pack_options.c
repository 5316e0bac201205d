#include "fs/cli/pack_job.h"

#include "core/base/text.h"
#include "core/media/decoder.h"
#include "fs/cli/writing.h"

#include <libavutil/parseutils.h>
#include <unistd.h>

enum { DEFAULT_FPS = 30, HIGHEST_FPS = 100000, LONGEST_FRAME_SECONDS = 1000 };

static int read_index(const struct call *call, struct pack_options *out)
{
    return cli_read_index(call, &out->format);
}

/* The first of `names`, which end with NULL, that was given. */
static const char *any_given(const struct call *call, const char *const *names)
{
    while (*names && !cli_flag(call, *names))
        names++;
    return *names;
}

static int check_combination(const struct call *call, struct pack_options *out)
{
    const char *other = any_given(call, (const char *[]){"remux", "codec", "target-size", NULL});
    if (out->reindex && other)
        return cli_usage(call, "--reindex keeps videos and rows as they are, so it takes no --%s",
                         other);
    if (out->reindex && call->argument_count != 1)
        return cli_usage(call, "--reindex takes one pack");
    bool encodes = cli_flag(call, "codec") != NULL;
    if (encodes && out->remux)
        return cli_usage(call, "--remux copies frames and --codec encodes them: choose one");
    other = any_given(call, (const char *[]){"fps", "gop", "crf", "size", "pix-fmt", NULL});
    if (other && !encodes)
        return cli_usage(call, "--%s is for encoding, so it needs --codec (" ENCODER_NAMES ")",
                         other);
    return EXIT_DONE;
}

static int read_target_size(const struct call *call, struct pack_options *out)
{
    const char *size = cli_flag(call, "target-size");
    if (size && (!text_to_size(size, &out->target_size) || out->target_size <= 0))
        return cli_usage(call, "--target-size takes a size such as 512M, not '%s'", size);
    return EXIT_DONE;
}

static int read_encoding(const struct call *call, struct pack_options *out)
{
    return cli_read_encoding(call, &out->encoding);
}

static int read_frame_rate(const struct call *call, struct pack_options *out)
{
    const char *text = cli_flag(call, "fps");
    AVRational *rate = &out->frame_rate;
    *rate = (AVRational){DEFAULT_FPS, 1};
    /* FFmpeg would take an expression, and "30k" or "1,5" for something that nobody meant. */
    if (text && (text[strspn(text, "0123456789./")] || av_parse_video_rate(rate, text) < 0 ||
                 av_cmp_q(*rate, (AVRational){HIGHEST_FPS, 1}) > 0 ||
                 av_cmp_q(*rate, (AVRational){1, LONGEST_FRAME_SECONDS}) < 0))
        return cli_usage(call,
                         "--fps takes a rate from 0.001 to %d, such as 30, 12.5 or 30000/1001, "
                         "not '%s'",
                         HIGHEST_FPS, text);
    return EXIT_DONE;
}

static bool text_to_layout(const char *text, struct raw_layout *out)
{
    int64_t width, height;
    if (!text_take_number(&text, &width) || !(text_take(&text, "x") || text_take(&text, "X")) ||
        !text_to_number(text, &height) || width < 1 || height < 1 ||
        width > LARGEST_PICTURE / height)
        return false;
    out->width = (int)width;
    out->height = (int)height;
    return true;
}

static int read_raw(const struct call *call, struct pack_options *out)
{
    const char *size = cli_flag(call, "size"), *format = cli_flag(call, "pix-fmt");
    int dashes = 0;
    for (int i = 0; i < call->argument_count; i++)
        dashes += text_is(call->arguments[i], "-");
    if (dashes == 0)
        return size || format ? cli_usage(call, "--size and --pix-fmt describe raw frames on "
                                                "standard input: give - as an INPUT")
                              : EXIT_DONE;
    if (dashes > 1)
        return cli_usage(call, "standard input can be read only once");
    if (!size)
        return cli_usage(call, "- takes raw frames, so it needs --codec and --size WxH");
    if (!text_to_layout(size, &out->raw))
        return cli_usage(call, "--size takes a size such as 640x480, up to 16384x8192, not '%s'",
                         size);
    out->raw.format = stills_raw_format_named(format ? format : "rgb24");
    if (out->raw.format == AV_PIX_FMT_NONE)
        return cli_usage(call,
                         "--pix-fmt takes a name of ffmpeg's such as rgb24, bgr24, gray or "
                         "yuv420p, not '%s'",
                         format);
    if (isatty(STDIN_FILENO))
        return cli_usage(call, "standard input is a terminal: pipe the raw frames in");
    return EXIT_DONE;
}

int pack_read_options(const struct call *call, struct pack_options *out)
{
    static int (*const steps[])(const struct call *, struct pack_options *) = {
        check_combination, read_index, read_target_size, read_encoding, read_frame_rate, read_raw};
    *out = (struct pack_options){.output = cli_flag(call, "output"),
                                 .remux = cli_flag(call, "remux") != NULL,
                                 .reindex = cli_flag(call, "reindex") != NULL,
                                 .force = cli_flag(call, "force") != NULL,
                                 .json = cli_flag(call, "json") != NULL};
    if (!out->output || !*out->output)
        return cli_usage(call, "name the pack to write with -o OUT");
    int status = EXIT_DONE;
    for (size_t i = 0; i < COUNT_OF(steps) && status == EXIT_DONE; i++)
        status = steps[i](call, out);
    return status;
}
