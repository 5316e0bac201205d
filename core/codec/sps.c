#include "core/codec/sps.h"

#include "core/codec/bits.h"

enum { LARGEST_SIDE = 65535, CHROMA_420 = 1, CHROMA_422 = 2, CHROMA_444 = 3 };
enum { EXTENDED_ASPECT_RATIO = 255 };

static bool set_size(struct bits *in, int64_t width, int64_t height, uint32_t chroma, int rows,
                     struct sps *sps)
{
    if (bits_flag(in)) {
        int64_t across = chroma == CHROMA_420 || chroma == CHROMA_422 ? 2 : 1;
        int64_t down = chroma == CHROMA_420 ? 2 * rows : rows;
        width -= across * bits_number(in);
        width -= across * bits_number(in);
        height -= down * bits_number(in);
        height -= down * bits_number(in);
    }
    sps->width = (int)width;
    sps->height = (int)height;
    return !in->bytes.failed && width > 0 && height > 0 && width <= LARGEST_SIDE &&
           height <= LARGEST_SIDE;
}

static void skip_scaling_lists(struct bits *in, int lists)
{
    for (int list = 0; list < lists; list++) {
        uint32_t scale = bits_flag(in) ? 8 : 0;
        for (int i = 0; i < (list < 6 ? 16 : 64) && scale; i++) {
            uint32_t code = bits_number(in);
            scale = (code & 1 ? scale + code / 2 + 1 : scale - code / 2) & 0xff;
        }
    }
}

static bool skip_buffering(struct bits *in)
{
    if (!bits_flag(in))
        return false;
    uint32_t more = bits_number(in);
    bits_take(in, 8);
    for (uint32_t i = 0; i <= more && !in->bytes.failed; i++) {
        bits_skip_numbers(in, 2);
        bits_flag(in);
    }
    bits_take(in, 20);
    return true;
}

/* The reorder depth is the last thing in H.264's VUI. */
static void read_h264_reorder(struct bits *in, struct sps *sps)
{
    if (bits_flag(in)) { /* aspect ratio */
        if (bits_take(in, 8) == EXTENDED_ASPECT_RATIO)
            bits_take(in, 32);
    }
    if (bits_flag(in)) /* overscan */
        bits_flag(in);
    if (bits_flag(in)) { /* signal type */
        bits_take(in, 4);
        if (bits_flag(in)) /* colour */
            bits_take(in, 24);
    }
    if (bits_flag(in)) /* chroma location */
        bits_skip_numbers(in, 2);
    if (bits_flag(in)) /* timing */
        bits_take(in, 65);
    bool nal_buffering = skip_buffering(in);
    bool vcl_buffering = skip_buffering(in);
    bits_take(in, nal_buffering || vcl_buffering ? 2 : 1);
    if (!bits_flag(in)) /* restrictions */
        return;
    bits_flag(in);
    bits_skip_numbers(in, 4);
    uint32_t depth = bits_number(in);
    if (!in->bytes.failed)
        sps->reorder = depth ? REORDER_DECLARED : REORDER_NEVER;
}

static bool parse_h264(struct bits *in, struct sps *sps)
{
    uint32_t profile = bits_take(in, 8);
    uint32_t chroma = CHROMA_420;
    bits_take(in, 16);
    bits_number(in);
    if (profile != 66 && profile != 77 && profile != 88) {
        chroma = bits_number(in);
        if (chroma == CHROMA_444)
            sps->separate_planes = bits_flag(in);
        bits_skip_numbers(in, 2);
        if (bits_take(in, 2) & 1)
            skip_scaling_lists(in, chroma == CHROMA_444 ? 12 : 8);
    }
    sps->frame_num_bits = (bits_number(in) & 15) + 4;
    uint32_t order_type = bits_number(in);
    if (order_type == 0) {
        sps->order_bits = (bits_number(in) & 15) + 4;
    } else if (order_type == 1) {
        bits_flag(in);
        bits_skip_numbers(in, 2);
        bits_skip_numbers(in, bits_number(in));
    }
    bits_number(in);
    bits_flag(in);
    int64_t width = 16 * ((int64_t)bits_number(in) + 1);
    int64_t height = 16 * ((int64_t)bits_number(in) + 1);
    sps->fields = !bits_flag(in);
    sps->one_layer = true;
    bits_take(in, sps->fields ? 2 : 1);
    int rows = sps->fields ? 2 : 1;
    if (!set_size(in, width, height * rows, chroma, rows, sps))
        return false;
    if (order_type == 2) /* output order is decode order by definition */
        sps->reorder = REORDER_NEVER;
    else if (bits_flag(in))
        read_h264_reorder(in, sps);
    return true;
}

static bool parse_hevc(struct bits *in, struct sps *sps)
{
    uint32_t sub_layers = bits_take(in, 8) >> 1 & 7;
    bits_take(in, 96);
    uint32_t present = bits_take(in, sub_layers ? 16 : 0);
    for (uint32_t layer = 0; layer < sub_layers; layer++) {
        bits_take(in, (present & 0x8000 ? 88 : 0) + (present & 0x4000 ? 8 : 0));
        present <<= 2;
    }
    bits_number(in);
    uint32_t chroma = bits_number(in);
    bits_take(in, chroma == CHROMA_444);
    int64_t width = bits_number(in);
    int64_t height = bits_number(in);
    if (!set_size(in, width, height, chroma, 1, sps))
        return false;
    bits_skip_numbers(in, 2);
    sps->order_bits = (bits_number(in) & 15) + 4;
    bool for_each_layer = bits_flag(in);
    bits_skip_numbers(in, (for_each_layer ? 3 * sub_layers : 0) + 1);
    sps->reorder = bits_number(in) ? REORDER_DECLARED : REORDER_NEVER;
    sps->one_layer = sub_layers == 0;
    return !in->bytes.failed;
}

struct sps sps_parse_h264(struct cursor unit)
{
    struct bits in = {.bytes = cursor_at(unit, 1)};
    struct sps sps = {0};
    if (!parse_h264(&in, &sps))
        return (struct sps){0};
    return sps;
}

struct sps sps_parse_hevc(struct cursor unit)
{
    struct bits in = {.bytes = cursor_at(unit, 2)};
    struct sps sps = {0};
    if (!parse_hevc(&in, &sps))
        return (struct sps){0};
    return sps;
}
