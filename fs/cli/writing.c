#include "fs/cli/writing.h"

#include "core/base/text.h"

int cli_read_index(const struct call *call, enum index_format *format)
{
    const char *index = cli_flag(call, "index"), *compression = cli_flag(call, "compression");
    bool raw = text_is(compression, "none");
    if (compression && !raw && !text_is(compression, "delta-zlib"))
        return cli_usage(call, "--compression takes delta-zlib or none, not '%s'", compression);
    if (!index || text_is(index, "v2"))
        *format = raw ? INDEX_V2_RAW : INDEX_V2_DELTA_ZLIB;
    else if (text_is(index, "v1"))
        *format = INDEX_V1;
    else if (text_is(index, "none"))
        *format = INDEX_NONE;
    else
        return cli_usage(call, "--index takes v2, v1 or none, not '%s'", index);
    if (compression && *format == INDEX_V1)
        log_warning(&call->io->log, "--compression is for v2 indexes; v1 always uses zlib");
    return EXIT_DONE;
}

static int read_number(const struct call *call, const char *name, int least, int most, int *out)
{
    const char *text = cli_flag(call, name);
    int64_t number;
    if (!text)
        return EXIT_DONE;
    if (!text_to_number(text, &number) || number < least || number > most)
        return cli_usage(call, "--%s takes a whole number from %d to %d, not '%s'", name, least,
                         most, text);
    *out = (int)number;
    return EXIT_DONE;
}

int cli_read_encoding(const struct call *call, struct encoding *encoding)
{
    const char *name = cli_flag(call, "codec");
    *encoding = (struct encoding){AV_CODEC_ID_NONE, DEFAULT_GOP, DEFAULT_CRF};
    if (name && (encoding->codec = encoder_codec_named(name)) == AV_CODEC_ID_NONE)
        return cli_usage(call, "--codec takes " ENCODER_NAMES ", not '%s'", name);
    int highest_crf = encoder_highest_crf(name ? encoding->codec : AV_CODEC_ID_AV1);
    int status = read_number(call, "gop", 1, LONGEST_GOP, &encoding->gop);
    return status != EXIT_DONE ? status : read_number(call, "crf", 0, highest_crf, &encoding->crf);
}
