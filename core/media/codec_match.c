#include "core/media/codec_match.h"

static bool has_same_setup(const AVCodecParameters *codec, const AVCodecParameters *found)
{
    /* Containers frame Theora's three headers in different ways, which its decoder all takes. */
    if (codec->codec_id == AV_CODEC_ID_THEORA)
        return found->extradata_size > 0;
    if (codec->extradata_size == 0)
        return true;
    /* The headers of Video for Windows are padded to an even size. */
    int padding = found->extradata_size - codec->extradata_size;
    return (padding == 0 || padding == 1) &&
           memcmp(found->extradata, codec->extradata, (size_t)codec->extradata_size) == 0;
}

bool codec_match_header(struct request *req, const AVCodecParameters *codec,
                        const struct buffer *header, bool *matches)
{
    *matches = false;
    if (!buffer_check(header, &req->error))
        return false;
    struct demux *demux = demux_open_memory(req, buffer_cursor(header), 0);
    if (!demux)
        return error_is_permanent(&req->error);
    const AVCodecParameters *found = demux->video->codecpar;
    *matches = found->codec_id == codec->codec_id && has_same_setup(codec, found);
    demux_free(demux);
    return true;
}
