#include "core/codec/entry.h"

/* The first bits of a picture's header. Unlike a NAL unit's, they have no escapes. */
struct plain_bits {
    struct cursor bytes;
    unsigned byte, left;
};

static unsigned take(struct plain_bits *in, unsigned count)
{
    unsigned value = 0;
    for (; count; count--) {
        if (in->left == 0) {
            in->byte = cursor_u8(&in->bytes);
            in->left = 8;
        }
        in->left--;
        value = value << 1 | (in->byte >> in->left & 1);
    }
    return value;
}

/* Takes the picture's type, which is `intra` for a keyframe. */
static enum entry take_type(struct plain_bits *in, unsigned bits, unsigned intra)
{
    unsigned type = take(in, bits);
    if (in->bytes.failed)
        return ENTRY_UNKNOWN;
    return type == intra ? ENTRY_YES : ENTRY_NO;
}

static enum entry type_at(struct cursor packet, unsigned offset, unsigned bits, unsigned intra)
{
    struct plain_bits in = {.bytes = packet};
    take(&in, offset);
    return take_type(&in, bits, intra);
}

/* What follows the first start code with this last byte; a failed cursor if there is none. */
static struct cursor after_start_code(struct cursor packet, uint8_t code)
{
    const uint8_t start[] = {0, 0, 1, code};
    const uint8_t *at = packet.left ? memmem(packet.data, packet.left, start, sizeof start) : NULL;
    return cursor_at(packet, at ? (uint64_t)(at - packet.data) + sizeof start : UINT64_MAX);
}

static enum entry test_mpeg2(struct cursor packet)
{
    return type_at(after_start_code(packet, 0), 10, 3, 1);
}

static enum entry test_mpeg4(struct cursor packet)
{
    return type_at(after_start_code(packet, 0xb6), 0, 2, 0);
}

static enum entry test_h263(struct cursor packet)
{
    enum { PICTURE_START = 0x20, FIRST_EXTENDED_FORMAT = 6 };
    struct plain_bits in = {.bytes = packet};
    if (take(&in, 22) != PICTURE_START)
        return ENTRY_UNKNOWN;
    take(&in, 13); /* time and flags */
    if (take(&in, 3) < FIRST_EXTENDED_FORMAT)
        return take_type(&in, 1, 0);
    bool has_options = take(&in, 3) == 1;
    take(&in, has_options ? 18 : 0);
    enum entry entry = take_type(&in, 3, 0);
    /* Without options of its own, even an I picture needs those of an earlier one. */
    return entry == ENTRY_YES && !has_options ? ENTRY_NO : entry;
}

static enum entry test_sorenson_h263(struct cursor packet)
{
    struct plain_bits in = {.bytes = packet};
    if (take(&in, 17) != 1)
        return ENTRY_UNKNOWN;
    take(&in, 13); /* version and time */
    unsigned size_code = take(&in, 3);
    take(&in, size_code < 2 ? 16 << size_code : 0);
    return take_type(&in, 2, 0);
}

static enum entry test_svq1(struct cursor packet)
{
    return type_at(packet, 30, 2, 0);
}

/* Theora's first bit is 0 in every picture. */
static enum entry test_first_two_bits(struct cursor packet)
{
    return type_at(packet, 0, 2, 0);
}

static enum entry test_first_bit(struct cursor packet)
{
    return type_at(packet, 0, 1, 0);
}

static enum entry test_vp8(struct cursor packet)
{
    return type_at(packet, 7, 1, 0);
}

/* False if the frame's marker is missing. */
static bool skip_vp9_profile(struct plain_bits *in)
{
    bool marked = take(in, 2) == 2;
    if (take(in, 2) == 3) /* profile 3 has a reserved bit */
        take(in, 1);
    return marked;
}

static enum entry test_vp9(struct cursor packet)
{
    struct plain_bits in = {.bytes = packet};
    if (!skip_vp9_profile(&in))
        return ENTRY_UNKNOWN;
    return take_type(&in, 2, 0); /* whether it shows an earlier frame again, and its type */
}

static uint64_t take_leb128(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = cursor_u8(in);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            break;
    }
    return value;
}

static enum entry test_av1(struct cursor packet)
{
    enum { SEQUENCE_HEADER = 1, FRAME_HEADER = 3, FRAME = 6, HAS_EXTENSION = 4, HAS_SIZE = 2 };
    enum { ONLY_STILLS = 8, SHOWN_KEYFRAME = 1 };
    while (packet.left) {
        uint8_t header = cursor_u8(&packet);
        unsigned type = header >> 3 & 15;
        cursor_skip(&packet, header & HAS_EXTENSION ? 1 : 0);
        uint64_t size = header & HAS_SIZE ? take_leb128(&packet) : UINT64_MAX;
        if (type == SEQUENCE_HEADER && cursor_peek_be(packet, 0, 1) & ONLY_STILLS)
            return ENTRY_YES;
        if (type == FRAME_HEADER || type == FRAME)
            return type_at(packet, 0, 4, SHOWN_KEYFRAME);
        cursor_skip(&packet, size);
    }
    return ENTRY_UNKNOWN;
}

/* The flag is the first symbol of a range coder, at even odds. */
static enum entry test_ffv1(struct cursor packet)
{
    uint64_t low = cursor_be(&packet, 2);
    if (packet.failed)
        return ENTRY_UNKNOWN;
    return low >= 0x7f80 ? ENTRY_YES : ENTRY_NO;
}

static enum entry test_units(const struct nal_config *nal, struct cursor packet)
{
    struct nal_head head = nal_head_parse(nal, packet);
    if (!head.found)
        return ENTRY_UNKNOWN;
    if (!head.entry)
        return ENTRY_NO;
    return nal_is_keyframe(nal, &head) ? ENTRY_YES : ENTRY_UNKNOWN;
}

typedef enum entry header_test(struct cursor packet);

static header_test *test_of(enum AVCodecID codec)
{
    switch (codec) {
    case AV_CODEC_ID_MPEG1VIDEO:
    case AV_CODEC_ID_MPEG2VIDEO:
        return test_mpeg2;
    case AV_CODEC_ID_MPEG4:
        return test_mpeg4;
    case AV_CODEC_ID_H263:
    case AV_CODEC_ID_H263P:
        return test_h263;
    case AV_CODEC_ID_FLV1:
        return test_sorenson_h263;
    case AV_CODEC_ID_SVQ1:
        return test_svq1;
    case AV_CODEC_ID_MSMPEG4V2:
    case AV_CODEC_ID_MSMPEG4V3:
    case AV_CODEC_ID_WMV1:
    case AV_CODEC_ID_THEORA:
        return test_first_two_bits;
    case AV_CODEC_ID_WMV2:
    case AV_CODEC_ID_VP6:
    case AV_CODEC_ID_VP6F:
        return test_first_bit;
    case AV_CODEC_ID_VP8:
        return test_vp8;
    case AV_CODEC_ID_VP9:
        return test_vp9;
    case AV_CODEC_ID_AV1:
        return test_av1;
    case AV_CODEC_ID_FFV1:
        return test_ffv1;
    default:
        return NULL;
    }
}

static bool has_units(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC;
}

bool entry_is_testable(enum AVCodecID codec)
{
    return has_units(codec) || test_of(codec);
}

enum entry entry_test(enum AVCodecID codec, const struct nal_config *nal, struct cursor packet)
{
    if (has_units(codec))
        return test_units(nal, packet);
    header_test *test = test_of(codec);
    return test ? test(packet) : ENTRY_UNKNOWN;
}

bool entry_starts_closed_gop(struct cursor packet)
{
    enum { GOP_HEADER = 0xb8, TIME_CODE_BITS = 25 };
    struct plain_bits in = {.bytes = after_start_code(packet, GOP_HEADER)};
    take(&in, TIME_CODE_BITS);
    return take(&in, 1);
}

bool entry_is_hidden(enum AVCodecID codec, struct cursor packet)
{
    enum { VP8_SHOWN = 0x10, SUPERFRAME_MASK = 0xe0, SUPERFRAME_MARK = 0xc0 };
    if (packet.left == 0)
        return false;
    if (codec == AV_CODEC_ID_VP8)
        return !(cursor_peek_be(packet, 0, 1) & VP8_SHOWN);
    struct plain_bits in = {.bytes = packet};
    if (codec != AV_CODEC_ID_VP9 || !skip_vp9_profile(&in))
        return false;
    bool again = take(&in, 1);
    bool shown = take(&in, 2) & 1;
    uint64_t last = cursor_peek_be(packet, packet.left - 1, 1);
    return !again && !shown && (last & SUPERFRAME_MASK) != SUPERFRAME_MARK;
}

bool entry_is_header(enum AVCodecID codec, struct cursor packet)
{
    enum { THEORA_HEADER = 0x80 };
    return codec == AV_CODEC_ID_THEORA && cursor_peek_be(packet, 0, 1) & THEORA_HEADER;
}
