#include "core/container/scan/stored_parameters.h"

#define EACH_NUMBER(DO)         \
    DO(codec_type)              \
    DO(codec_id)                \
    DO(codec_tag)               \
    DO(format)                  \
    DO(bits_per_coded_sample)   \
    DO(bits_per_raw_sample)     \
    DO(profile)                 \
    DO(level)                   \
    DO(width)                   \
    DO(height)                  \
    DO(sample_aspect_ratio.num) \
    DO(sample_aspect_ratio.den) \
    DO(field_order)             \
    DO(color_range)             \
    DO(color_primaries)         \
    DO(color_trc)               \
    DO(color_space)             \
    DO(chroma_location)         \
    DO(video_delay)             \
    DO(bit_rate)                \
    DO(sample_rate)             \
    DO(block_align)             \
    DO(frame_size)              \
    DO(initial_padding)         \
    DO(trailing_padding)        \
    DO(seek_preroll)            \
    DO(ch_layout.nb_channels)

void stored_parameters_put(const AVCodecParameters *codec, struct buffer *out)
{
#define PUT(member) buffer_put_zigzag(out, codec->member);
    EACH_NUMBER(PUT)
    bool has_mask = codec->ch_layout.order == AV_CHANNEL_ORDER_NATIVE;
    buffer_put_le(out, has_mask ? codec->ch_layout.u.mask : 0, 8);
    buffer_put(out, codec->extradata, (size_t)codec->extradata_size);
}

struct cursor stored_parameters_extradata(struct cursor in)
{
#define SKIP(member) cursor_zigzag(&in);
    EACH_NUMBER(SKIP)
    return cursor_at(in, 8);
}

AVCodecParameters *stored_parameters_get(struct cursor in, struct error *err)
{
    AVCodecParameters *codec = avcodec_parameters_alloc();
    if (!codec)
        goto fail;
#define TAKE(member) codec->member = (__typeof__(codec->member))cursor_zigzag(&in);
    EACH_NUMBER(TAKE)
    codec->ch_layout.u.mask = cursor_le(&in, 8);
    if (codec->ch_layout.u.mask)
        codec->ch_layout.order = AV_CHANNEL_ORDER_NATIVE;
    if (!in.left)
        return codec;
    codec->extradata = av_mallocz(in.left + AV_INPUT_BUFFER_PADDING_SIZE);
    if (!codec->extradata)
        goto fail;
    memcpy(codec->extradata, in.data, in.left);
    codec->extradata_size = (int)in.left;
    return codec;

fail:
    avcodec_parameters_free(&codec);
    error_memory(err);
    return NULL;
}
