#include "core/media/mpeg_heads.h"

enum { MPEG2_PICTURE = 0, MPEG2_SEQUENCE = 0xb3, MPEG2_EXTENSION = 0xb5, MPEG2_GROUP = 0xb8 };
enum { MPEG4_LAYER = 0x20, MPEG4_SEQUENCE = 0xb0, USER_DATA = 0xb2, MPEG4_PICTURE = 0xb6 };
enum { MPEG2_I = 1, MPEG2_B = 3, MPEG4_I = 0, MPEG4_B = 2 };

static unsigned read_time_bits(struct cursor layer)
{
    enum { OWN_ASPECT = 15, BUFFER_BITS = 79, GREY_SHAPE = 3 };
    uint64_t at = 17;
    unsigned version = 1;
    if (take_bits_at(layer, &at, 1))
        version = take_bits_at(layer, &at, 7) >> 3;
    if (take_bits_at(layer, &at, 4) == OWN_ASPECT)
        at += 16;
    if (take_bits_at(layer, &at, 1)) {
        if (take_bits_at(layer, &at, 4) & 1)
            at += BUFFER_BITS;
    }
    if (take_bits_at(layer, &at, 2) == GREY_SHAPE && version != 1)
        at += 4;
    at++;
    uint32_t resolution = take_bits_at(layer, &at, 16);
    return resolution ? (unsigned)av_log2(resolution - 1) + 1 : 0;
}

static struct cursor without_padding(struct cursor header)
{
    while (header.left && header.data[header.left - 1] == 0)
        header.left--;
    return header;
}

/* Reads what stands before the first picture, and leaves `in` at that. Returns whether it had a
 * sequence header. */
static bool read_headers(struct mpeg_heads *heads, struct cursor *in)
{
    enum { CLOSED_GROUP = 0x40 };
    bool found = false;
    take_to_start_code(in);
    while (in->left && in->data[0] != (heads->mpeg4 ? MPEG4_PICTURE : MPEG2_PICTURE)) {
        unsigned code = in->data[0];
        struct cursor header = without_padding(take_to_start_code(in));
        if (!heads->mpeg4 && code == MPEG2_GROUP)
            heads->closed = cursor_peek_be(header, 4, 1) & CLOSED_GROUP;
        if (heads->mpeg4 && code == USER_DATA && cursor_starts_with(header, "\262DivX", 5))
            heads->packed = header.data[header.left - 1] == 'p';
        if (heads->mpeg4 ? (code & 0xf0) != MPEG4_LAYER : code != MPEG2_SEQUENCE)
            continue;
        found = true;
        struct cursor stored = heads->extradata;
        heads->foreign =
            !stored.left || !memmem(stored.data, stored.left, header.data, header.left);
        if (heads->mpeg4)
            heads->time_bits = read_time_bits(header);
    }
    return found;
}

struct mpeg_heads mpeg_heads_of(const AVCodecParameters *codec)
{
    struct mpeg_heads heads = {
        .mpeg4 = codec->codec_id == AV_CODEC_ID_MPEG4,
        .extradata = cursor_of(codec->extradata, (size_t)codec->extradata_size),
        .has_b_frames = codec->video_delay > 0,
    };
    struct cursor in = heads.extradata;
    bool has_sequence = read_headers(&heads, &in);
    heads.foreign = !has_sequence && !heads.mpeg4;
    return heads;
}

/* B-frames are shown as they come, and before the picture that they follow. */
static void set_order(struct mpeg_heads *heads, bool b_frame, struct picture_head *out)
{
    heads->b_frames = b_frame ? FFMIN(heads->b_frames + 1, INT32_MAX - 1) : 0;
    out->ordered = true;
    out->new_order = !b_frame;
    out->order = b_frame ? heads->b_frames : INT32_MAX;
}

static bool is_coded(const struct mpeg_heads *heads, struct cursor picture)
{
    uint64_t at = 10;
    while (take_bits_at(picture, &at, 1)) /* whole seconds */
        continue;
    at += 1 + heads->time_bits;
    bool marker = take_bits_at(picture, &at, 1);
    return !heads->time_bits || !marker || take_bits_at(picture, &at, 1);
}

static void read_mpeg4(struct mpeg_heads *heads, struct cursor picture, struct picture_head *out)
{
    unsigned type = (unsigned)cursor_peek_be(picture, 1, 1) >> 6;
    if (!is_coded(heads, picture)) {
        /* B-frames scale their motion by the times of the pictures around them, coded or not. */
        out->role = heads->has_b_frames && type != MPEG4_B ? PICTURE_HIDDEN : PICTURE_NONE;
        return;
    }
    out->sync = type == MPEG4_I;
    out->stand_in = !heads->has_b_frames;
    set_order(heads, type == MPEG4_B, out);
}

static bool has_picture(struct cursor in)
{
    return in.left && memmem(in.data, in.left, "\0\0\1\0", 4);
}

static void read_mpeg2(struct mpeg_heads *heads, struct cursor picture, struct picture_head *out)
{
    enum { CODING_EXTENSION = MPEG2_EXTENSION << 4 | 8, BOTTOM_FIELD = 2, WHOLE_FRAME = 3 };
    enum { EXTENSION_WITHIN = 32 };
    unsigned header = (unsigned)cursor_peek_be(picture, 1, 2);
    unsigned type = header >> 3 & 7;
    out->sync = type == MPEG2_I;
    set_order(heads, type == MPEG2_B, out);
    struct cursor next = cursor_of(picture.data, FFMIN(picture.left, EXTENSION_WITHIN));
    take_to_start_code(&next);
    unsigned structure = cursor_peek_be(next, 3, 1) & 3;
    if (cursor_peek_be(next, 0, 2) >> 4 != CODING_EXTENSION || structure == WHOLE_FRAME ||
        has_picture(picture))
        return;
    out->role = PICTURE_FIELD;
    out->pair = header >> 6;
    out->bottom = structure == BOTTOM_FIELD;
}

struct picture_head mpeg_heads_read(struct mpeg_heads *heads, struct cursor packet)
{
    bool has_sequence = read_headers(heads, &packet);
    if (!packet.left)
        return (struct picture_head){.role = has_sequence ? PICTURE_PREFIX : PICTURE_NONE};
    struct picture_head head = {.role = PICTURE_FRAME};
    if (heads->mpeg4)
        read_mpeg4(heads, packet, &head);
    else
        read_mpeg2(heads, packet, &head);
    head.sync &= has_sequence || !heads->foreign;
    head.restart = head.sync;
    head.idr = head.sync && heads->closed;
    return head;
}

size_t mpeg_find_deferred(struct cursor packet, int skipped)
{
    enum { LONGEST_FILLER = 7, PREDICTED = 0x40 };
    struct cursor in = packet;
    for (take_to_start_code(&in); in.left; take_to_start_code(&in)) {
        if (in.data[0] != MPEG4_PICTURE || skipped-- > 0)
            continue;
        size_t size = in.left + 3;
        if (size > LONGEST_FILLER && !(cursor_peek_be(in, 1, 1) & PREDICTED))
            return packet.left - size;
        break;
    }
    return packet.left;
}

bool mpeg_starts_sequence(struct cursor packet)
{
    take_to_start_code(&packet);
    return cursor_peek_be(packet, 0, 1) == MPEG4_SEQUENCE;
}
