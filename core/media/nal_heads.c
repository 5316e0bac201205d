#include "core/media/nal_heads.h"

#include "core/codec/nal_edit.h"

#include <stdlib.h>

enum { H264_IDR = 5, H264_SEI = 6, H264_SPS = 7, H264_PPS = 8 };
enum { HEVC_RASL_N = 8, HEVC_RASL_R = 9, HEVC_BLA = 16, HEVC_IDR = 19 };
enum { HEVC_VPS = 32, HEVC_SPS = 33, HEVC_PPS = 34, HEVC_END_OF_SEQUENCE = 36, HEVC_END = 37 };
enum { SLICE_HEAD_SIZE = 64, MOST_SETS_SIZE = 65536 };

struct nal_heads {
    AVCodecContext *context;      /* never opened: it only serves the parser */
    AVCodecParserContext *parser; /* counts the pictures' order */
    struct nal_config config;     /* its `sps` is the latest */
    bool start_codes;

    struct buffer sets; /* sent in band since the latest SPS, in the stream's form */
    bool foreign;       /* the extradata lacks one of them */
    bool false_marks;   /* the container has marked a picture that is no keyframe */
    bool after_end, drops_leading;

    /* The packet's units through the head of its first slice, in the stream's form and, if that has
     * start codes, with lengths. */
    struct buffer head, head_with_lengths;
};

struct unit {
    struct cursor body;
    unsigned type;
    bool slice, set, sps;
};

struct unit_reader {
    const struct nal_heads *heads;
    struct cursor packet; /* units with lengths */
    struct cursor coded;  /* units between start codes: a whole packet, or all under one length */
};

static bool is_h264(const struct nal_heads *heads)
{
    return heads->config.codec == NAL_H264;
}

static struct unit_reader units_of(const struct nal_heads *heads, struct cursor bytes)
{
    if (!heads->start_codes)
        return (struct unit_reader){.heads = heads, .packet = bytes};
    take_to_start_code(&bytes);
    return (struct unit_reader){.heads = heads, .coded = bytes};
}

static struct unit classify(const struct nal_heads *heads, struct cursor body)
{
    unsigned first = (unsigned)cursor_peek_be(body, 0, 1);
    unsigned type = is_h264(heads) ? first & 31 : first >> 1 & 63;
    if (is_h264(heads))
        return (struct unit){.type = type,
                             .slice = type >= 1 && type <= H264_IDR,
                             .set = type == H264_SPS || type == H264_PPS,
                             .sps = type == H264_SPS};
    bool base_layer = (cursor_peek_be(body, 0, 2) & 0x1f8) == 0;
    return (struct unit){.type = type,
                         .slice = base_layer && body.left && type < HEVC_VPS,
                         .set = base_layer && type >= HEVC_VPS && type <= HEVC_PPS,
                         .sps = base_layer && type == HEVC_SPS};
}

/* Of a slice it gives only the head, and looks for the end only if it is asked for more. */
static bool next_unit(struct unit_reader *in, struct unit *out)
{
    unsigned length_size = in->heads->config.length_size;
    if (out->slice && in->heads->start_codes)
        take_to_start_code(&in->coded);
    else if (out->slice)
        in->coded.left = 0;
    if (!in->coded.left) {
        if (in->packet.left < length_size)
            return false;
        uint64_t size = cursor_be(&in->packet, length_size);
        in->coded = cursor_take(&in->packet, FFMIN(size, in->packet.left));
    }
    *out = classify(in->heads, in->coded);
    if (out->slice) {
        out->body = cursor_of(in->coded.data, FFMIN(in->coded.left, SLICE_HEAD_SIZE));
        return true;
    }
    out->body = take_to_start_code(&in->coded);
    while (out->body.left && out->body.data[out->body.left - 1] == 0)
        out->body.left--;
    return true;
}

static void put_with_length(const struct nal_heads *heads, struct cursor unit, struct buffer *out)
{
    buffer_put_be(out, unit.left, heads->config.length_size);
    buffer_put(out, unit.data, unit.left);
}

static void put_unit(const struct nal_heads *heads, struct cursor unit, struct buffer *out)
{
    if (heads->start_codes) {
        buffer_put_be(out, 1, 4);
        buffer_put(out, unit.data, unit.left);
    } else {
        put_with_length(heads, unit, out);
    }
}

static void note_sps(struct nal_heads *heads, struct cursor bytes)
{
    struct unit_reader in = units_of(heads, bytes);
    for (struct unit unit = {0}; is_h264(heads) && next_unit(&in, &unit);)
        if (unit.sps)
            heads->config.sps = sps_parse_h264(unit.body);
}

static bool set_up(struct nal_heads *heads, const AVCodecParameters *codec, struct error *err)
{
    heads->context = codec_context_new(NULL, codec, err);
    if (!heads->context)
        return false;
    heads->parser = av_parser_init(codec->codec_id);
    if (!heads->parser)
        return error_set(err, ENOSYS, "cannot start FFmpeg's parser for %s",
                         avcodec_get_name(codec->codec_id));
    heads->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    enum nal_codec kind = codec->codec_id == AV_CODEC_ID_H264 ? NAL_H264 : NAL_HEVC;
    struct cursor record =
        cursor_of(heads->context->extradata, (size_t)heads->context->extradata_size);
    heads->start_codes = cursor_peek_be(record, 0, 3) <= 1;
    if (!heads->start_codes)
        return nal_config_parse(kind, record, &heads->config, err);
    heads->config = (struct nal_config){.codec = kind, .record = record, .length_size = 4};
    note_sps(heads, record);
    return true;
}

struct nal_heads *nal_heads_new(const AVCodecParameters *codec, struct error *err)
{
    struct nal_heads *heads = allocate(1, sizeof *heads, err);
    if (!heads)
        return NULL;
    if (set_up(heads, codec, err))
        return heads;
    nal_heads_free(heads);
    return NULL;
}

void nal_heads_free(struct nal_heads *heads)
{
    if (!heads)
        return;
    av_parser_close(heads->parser);
    avcodec_free_context(&heads->context);
    buffer_free(&heads->sets);
    buffer_free(&heads->head);
    buffer_free(&heads->head_with_lengths);
    free(heads);
}

static bool contains(struct cursor whole, struct cursor part)
{
    return whole.left && memmem(whole.data, whole.left, part.data, part.left);
}

static void note_foreign(struct nal_heads *heads)
{
    struct unit_reader in = units_of(heads, buffer_cursor(&heads->sets));
    heads->foreign = false;
    for (struct unit unit = {0}; next_unit(&in, &unit);)
        heads->foreign |= !contains(heads->config.record, unit.body);
}

/* Sets `renewed` if the packet brings extradata other than what is in force. */
static bool take_extradata(struct nal_heads *heads, AVPacket *packet, bool *renewed,
                           struct error *err)
{
    size_t size = 0;
    const uint8_t *data = av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, &size);
    struct cursor record = cursor_of(data, data ? size : 0);
    *renewed = record.left && (heads->foreign || !cursor_equals(record, heads->config.record));
    if (*renewed && heads->start_codes) {
        buffer_clear(&heads->sets);
        buffer_put(&heads->sets, record.data, record.left);
    } else if (*renewed) {
        struct nal_config config;
        if (!nal_config_parse(heads->config.codec, record, &config, err))
            return false;
        buffer_clear(&heads->sets);
        if (config.length_size != heads->config.length_size ||
            !nal_put_stored_sets(&config, &heads->sets))
            return error_set(err, EREFUSED, "the size of its NAL units' lengths changes");
    }
    if (*renewed) {
        note_foreign(heads);
        note_sps(heads, buffer_cursor(&heads->sets));
    }
    if (data)
        av_packet_shrink_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, 0);
    return true;
}

/* A set that comes again moves to the end, where it overrides others of its number. */
static void keep_set(struct nal_heads *heads, struct cursor set)
{
    struct buffer kept = {.failed = heads->sets.failed};
    struct unit_reader in = units_of(heads, buffer_cursor(&heads->sets));
    for (struct unit unit = {0}; next_unit(&in, &unit);)
        if (!cursor_equals(unit.body, set))
            put_unit(heads, unit.body, &kept);
    put_unit(heads, set, &kept);
    buffer_free(&heads->sets);
    heads->sets = kept;
}

static void keep_sets(struct nal_heads *heads, struct cursor bytes, bool has_sps)
{
    if (has_sps)
        buffer_clear(&heads->sets);
    struct unit_reader in = units_of(heads, bytes);
    for (struct unit unit = {0}; next_unit(&in, &unit) && !unit.slice;)
        if (unit.set && heads->sets.size < MOST_SETS_SIZE)
            keep_set(heads, unit.body);
    note_foreign(heads);
    if (has_sps)
        note_sps(heads, buffer_cursor(&heads->sets));
}

struct packet_start {
    struct unit slice; /* the first, if it has one */
    bool has_sets, has_sps, has_notes;
};

static struct packet_start copy_head(struct nal_heads *heads, struct cursor bytes)
{
    struct packet_start start = {0};
    struct unit_reader in = units_of(heads, bytes);
    for (struct unit unit = {0}; !unit.slice && next_unit(&in, &unit);) {
        bool ends = !is_h264(heads) && (unit.type == HEVC_END_OF_SEQUENCE || unit.type == HEVC_END);
        heads->after_end |= ends;
        start.has_notes |= ends || (is_h264(heads) && unit.type == H264_SEI);
        start.has_sets |= unit.set;
        start.has_sps |= unit.sps;
        start.slice = unit;
        put_unit(heads, unit.body, &heads->head);
        if (heads->start_codes)
            put_with_length(heads, unit.body, &heads->head_with_lengths);
    }
    return start;
}

static bool has_one_picture(const struct nal_heads *heads, struct cursor bytes)
{
    int pictures = 0;
    struct unit_reader in = units_of(heads, bytes);
    for (struct unit unit = {0}; next_unit(&in, &unit);)
        pictures += unit.slice && cursor_peek_be(unit.body, 1, 1) & 0x80; /* at macroblock 0 */
    return pictures == 1;
}

/* A decoder refuses all of a packet whose last length reaches past its end. */
static bool is_cut_short(const struct nal_heads *heads, const AVPacket *packet)
{
    if (heads->start_codes || !(packet->flags & AV_PKT_FLAG_CORRUPT))
        return false;
    struct cursor in = packet_bytes(packet);
    while (in.left >= heads->config.length_size)
        cursor_skip(&in, cursor_be(&in, heads->config.length_size));
    return in.failed;
}

static void run_parser(struct nal_heads *heads)
{
    int size = (int)heads->head.size, whole_size;
    uint8_t *whole;
    buffer_put_zeros(&heads->head, AV_INPUT_BUFFER_PADDING_SIZE);
    if (heads->head.failed || size == 0)
        return;
    av_parser_parse2(heads->parser, heads->context, &whole, &whole_size, heads->head.data, size,
                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
    heads->head.size = (size_t)size;
}

/* An I picture without a recovery point promises nothing, so there the container has its say. */
static void read_entry(struct nal_heads *heads, const AVPacket *packet, const struct nal_head *head,
                       struct picture_head *out)
{
    bool marked = packet->flags & AV_PKT_FLAG_KEY;
    heads->false_marks |= marked && !head->entry;
    /* Without a size, the parser has met no parameter sets yet, and neither would a decoder. */
    bool parsed = heads->parser->width > 0;
    bool keyframe = nal_is_keyframe(&heads->config, head);
    out->sync = keyframe || head->recovery > 0 || (head->entry && marked && !heads->false_marks);
    out->sync &= parsed || !heads->start_codes;
    out->ordered = parsed;
    out->order = heads->parser->output_picture_number;
    out->new_order = keyframe;
    out->partial = !keyframe;
    out->idr = head->idr;
    out->reference = head->reference;
    out->recovery = head->idr ? 0 : FFMAX(head->recovery, 0);
}

static void read_field(const struct nal_heads *heads, const AVPacket *packet,
                       const struct nal_head *head, struct picture_head *out)
{
    enum AVPictureStructure structure = heads->parser->picture_structure;
    out->bottom = structure == AV_PICTURE_STRUCTURE_BOTTOM_FIELD;
    out->pair = head->frame_num;
    if ((out->bottom || structure == AV_PICTURE_STRUCTURE_TOP_FIELD) &&
        has_one_picture(heads, packet_bytes(packet)))
        out->role = PICTURE_FIELD;
}

/* Where a new sequence starts, a decoder skips the pictures that refer to the one before. */
static void read_leading(struct nal_heads *heads, unsigned type, struct picture_head *out)
{
    if (type >= HEVC_BLA)
        heads->drops_leading = type < HEVC_IDR || heads->after_end;
    heads->after_end = false;
    if (heads->drops_leading && (type == HEVC_RASL_N || type == HEVC_RASL_R))
        out->role = PICTURE_NONE;
    out->restart &= !heads->drops_leading;
}

static void read_picture(struct nal_heads *heads, const AVPacket *packet,
                         const struct packet_start *start, struct picture_head *out)
{
    const struct buffer *units = heads->start_codes ? &heads->head_with_lengths : &heads->head;
    struct nal_head head = nal_head_parse(&heads->config, buffer_cursor(units));
    read_entry(heads, packet, &head, out);
    out->has_sps = start->has_sps;
    out->restart = out->new_order && !heads->false_marks && (start->has_sps || !heads->foreign);
    if (is_h264(heads))
        read_field(heads, packet, &head, out);
    else
        read_leading(heads, start->slice.type, out);
}

bool nal_heads_read(struct nal_heads *heads, AVPacket *packet, struct picture_head *out,
                    struct error *err)
{
    *out = (struct picture_head){.role = PICTURE_NONE};
    if (is_cut_short(heads, packet))
        return true;
    bool renewed;
    if (!take_extradata(heads, packet, &renewed, err))
        return false;
    buffer_clear(&heads->head);
    buffer_clear(&heads->head_with_lengths);
    if (renewed)
        buffer_put(&heads->head, heads->sets.data, heads->sets.size);
    struct packet_start start = copy_head(heads, packet_bytes(packet));
    if (start.has_sets)
        keep_sets(heads, packet_bytes(packet), start.has_sps);
    run_parser(heads);
    if (start.slice.slice) {
        out->role = PICTURE_FRAME;
        read_picture(heads, packet, &start, out);
    } else if (start.has_sets || start.has_notes || renewed) {
        out->role = PICTURE_PREFIX;
    }
    if (!start.has_sps && (renewed || (out->sync && heads->foreign)))
        out->sets = buffer_cursor(&heads->sets);
    if (!buffer_check(&heads->sets, err))
        return false;
    if (!buffer_check(&heads->head_with_lengths, err))
        return false;
    return buffer_check(&heads->head, err);
}
