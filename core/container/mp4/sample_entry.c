#include "core/container/mp4/sample_entry.h"

#include "core/container/mp4/box.h"
#include "core/container/mp4/header.h"
#include "core/media/codec_match.h"

enum { COLOURS = 256, COLOUR_SIZE = 8, COLOURS_AT = VISUAL_ENTRY_SIZE + 8 };
enum { PCM_FLOAT = 1, PCM_SIGNED = 4, PCM_PACKED = 8, PCM_ENTRY_SIZE = 72 };
/* A layout that is given as a mask, whose bits mean the same as WAV's as far as they go. */
enum { LAYOUT_BY_MASK = 1 << 16, KNOWN_SPEAKERS = 18 };

enum { STREAM_TAG = 3, DECODER_TAG = 4 };
enum { HAS_DEPENDENCY = 0x80, HAS_URL = 0x40, HAS_CLOCK = 0x20 };

/* Skips a descriptor's tag and length, and says whether it is of that kind. */
static bool enter_descriptor(struct cursor *in, uint8_t tag)
{
    bool found = cursor_u8(in) == tag;
    for (bool more = true; more;)
        more = cursor_u8(in) & 0x80;
    return found;
}

struct cursor sample_entry_object_type(struct cursor extensions)
{
    struct cursor esds = box_find(extensions, "esds");
    cursor_skip(&esds, 4);
    bool found = enter_descriptor(&esds, STREAM_TAG);
    uint64_t flags = cursor_be(&esds, 3);
    cursor_skip(&esds, flags & HAS_DEPENDENCY ? 2 : 0);
    cursor_skip(&esds, flags & HAS_URL ? cursor_u8(&esds) : 0);
    cursor_skip(&esds, flags & HAS_CLOCK ? 2 : 0);
    found &= enter_descriptor(&esds, DECODER_TAG);
    return cursor_at(esds, found ? 0 : UINT64_MAX);
}

static size_t begin_entry(struct buffer *out, const char *type)
{
    size_t mark = box_begin(out, type);
    buffer_put_be(out, 1, 8); /* the data reference */
    return mark;
}

/* Version 2 is the one that holds any rate and depth. */
void sample_entry_write_pcm(const struct audio_format *format, struct buffer *out)
{
    static const uint8_t version_2[] = {0, 2,  0,    0,    0, 0, 0, 0, 0, 3,
                                        0, 16, 0xff, 0xfe, 0, 0, 0, 1, 0, 0};
    double rate = format->rate;
    uint64_t rate_bits;
    memcpy(&rate_bits, &rate, sizeof rate);
    uint64_t size = (uint64_t)audio_sample_size(format);

    size_t entry = begin_entry(out, "lpcm");
    buffer_put(out, version_2, sizeof version_2);
    buffer_put_be(out, PCM_ENTRY_SIZE, 4);
    buffer_put_be(out, rate_bits, 8);
    buffer_put_be(out, (uint64_t)format->channels, 4);
    buffer_put_be(out, 0x7f000000, 4);
    buffer_put_be(out, size * 8 / (uint64_t)format->channels, 4);
    buffer_put_be(out, PCM_PACKED | (format->type == SAMPLE_FLOAT ? PCM_FLOAT : PCM_SIGNED), 4);
    buffer_put_be(out, size, 4);
    buffer_put_be(out, 1, 4); /* samples a packet */
    if (format->speakers && format->speakers >> KNOWN_SPEAKERS == 0) {
        size_t mark = box_begin_full(out, "chan", 0, 0);
        buffer_put_be(out, LAYOUT_BY_MASK, 4);
        buffer_put_be(out, format->speakers, 4);
        buffer_put_be(out, 0, 4);
        box_end(out, mark);
    }
    box_end(out, entry);
}

static void put_extensions(const AVCodecParameters *codec, struct buffer *out)
{
    if (codec->extradata_size) {
        size_t mark = box_begin(out, "glbl");
        buffer_put(out, codec->extradata, (size_t)codec->extradata_size);
        box_end(out, mark);
    }
    if (codec->color_space != AVCOL_SPC_UNSPECIFIED || codec->color_range == AVCOL_RANGE_JPEG ||
        codec->color_primaries != AVCOL_PRI_UNSPECIFIED ||
        codec->color_trc != AVCOL_TRC_UNSPECIFIED) {
        size_t mark = box_begin(out, "colr");
        buffer_put_text(out, "nclx");
        buffer_put_be(out, codec->color_primaries, 2);
        buffer_put_be(out, codec->color_trc, 2);
        buffer_put_be(out, codec->color_space, 2);
        buffer_put_be(out, codec->color_range == AVCOL_RANGE_JPEG ? 0x80 : 0, 1);
        box_end(out, mark);
    }
    if (codec->sample_aspect_ratio.num > 0 && codec->sample_aspect_ratio.den > 0) {
        size_t mark = box_begin(out, "pasp");
        buffer_put_be(out, (uint64_t)codec->sample_aspect_ratio.num, 4);
        buffer_put_be(out, (uint64_t)codec->sample_aspect_ratio.den, 4);
        box_end(out, mark);
    }
}

static int depth_of(const AVCodecParameters *codec, bool with_palette)
{
    int bits = codec->bits_per_coded_sample;
    if (with_palette)
        return bits == 1 || bits == 2 || bits == 4 ? bits : 8;
    return bits ? bits : 24;
}

static void put_video(const AVCodecParameters *codec, uint32_t tag, bool with_palette,
                      struct buffer *out)
{
    uint8_t type[4];
    store_le(type, tag, 4);
    size_t entry = begin_entry(out, (const char *)type);
    buffer_put_zeros(out, 16);
    buffer_put_be(out, (uint64_t)codec->width, 2);
    buffer_put_be(out, (uint64_t)codec->height, 2);
    buffer_put_be(out, UINT64_C(0x0048000000480000), 8); /* 72 dots an inch */
    buffer_put_be(out, 1, 6);                            /* frames a sample */
    buffer_put_zeros(out, 32);                           /* the compressor's name */
    buffer_put_be(out, (uint64_t)depth_of(codec, with_palette), 2);
    buffer_put_be(out, with_palette ? 0 : 0xffff, 2);
    if (with_palette) {
        buffer_put_be(out, 0x8000, 6);
        buffer_put_be(out, COLOURS - 1, 2);
        buffer_put_zeros(out, (size_t)COLOURS * COLOUR_SIZE);
    }
    put_extensions(codec, out);
    box_end(out, entry);
}

static bool reads_back(struct request *req, const AVCodecParameters *codec,
                       const struct buffer *entry, bool *matches)
{
    if (!buffer_check(entry, &req->error))
        return false;
    struct description description = {.entry = buffer_cursor(entry)};
    struct movie movie = {
        .quicktime = true,
        .video = {.timescale = 1, .descriptions = &description, .description_count = 1}};
    struct buffer header = {0};
    header_write_description(&movie, 0, false, &header);
    bool ok = codec_match_header(req, codec, &header, matches);
    buffer_free(&header);
    return ok;
}

/* Like QuickTime itself, libavformat also knows codecs by their tags in AVI. The source's own tag
 * goes first, as some decoders tell their variants by it. */
bool sample_entry_write_video(struct request *req, const AVCodecParameters *codec,
                              bool with_palette, struct buffer *out)
{
    if (codec->width > UINT16_MAX || codec->height > UINT16_MAX)
        return true;
    const struct AVCodecTag *quicktime[] = {avformat_get_mov_video_tags(), NULL};
    const struct AVCodecTag *avi[] = {avformat_get_riff_video_tags(), NULL};
    uint32_t tags[] = {codec->codec_tag, av_codec_get_tag(quicktime, codec->codec_id),
                       av_codec_get_tag(avi, codec->codec_id)};
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (!tags[i])
            continue;
        bool matches;
        put_video(codec, tags[i], with_palette, out);
        if (!reads_back(req, codec, out, &matches))
            return false;
        if (matches)
            return true;
        buffer_clear(out);
    }
    return true;
}

void sample_entry_set_palette(struct buffer *entry, const uint8_t palette[PALETTE_SIZE])
{
    for (size_t i = 0; i < COLOURS; i++) {
        uint32_t colour;
        memcpy(&colour, palette + i * sizeof colour, sizeof colour);
        /* Alpha, red, green and blue, each with 16 bits. */
        for (size_t part = 0; part < 4; part++) {
            uint64_t value = colour >> (24 - 8 * part) & 0xff;
            buffer_patch_be(entry, COLOURS_AT + i * COLOUR_SIZE + 2 * part, value * 0x101, 2);
        }
    }
}
