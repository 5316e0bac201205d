#include "core/media/packet_parser.h"

#include "core/media/libav.h"
#include "core/media/reorder.h"

#include <stdlib.h>

struct packet_parser {
    AVCodecContext *codec;         /* never opened: it only serves the parser */
    AVCodecParserContext *headers; /* for codecs that reorder pictures */
    struct nal_config nal;
    bool start_codes;
    struct buffer units;
    bool half_frame, starts_with_sps;
    int64_t packets;
    int64_t changed_at; /* the packet whose in-band parameter sets are in force, or 0 */
    /* Of the packet before: */
    int64_t pts;
    int picture_order;
};

static bool reorders(enum AVCodecID codec)
{
    return codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC || codec == AV_CODEC_ID_MPEG4 ||
           codec == AV_CODEC_ID_MPEG2VIDEO || codec == AV_CODEC_ID_MPEG1VIDEO;
}

static bool set_up_units(struct packet_parser *parser, struct error *err)
{
    enum AVCodecID id = parser->codec->codec_id;
    if (id != AV_CODEC_ID_H264 && id != AV_CODEC_ID_HEVC)
        return true;
    enum nal_codec codec = id == AV_CODEC_ID_H264 ? NAL_H264 : NAL_HEVC;
    struct cursor record =
        cursor_of(parser->codec->extradata, (size_t)parser->codec->extradata_size);
    parser->start_codes = cursor_peek_be(record, 0, 3) <= 1;
    if (!parser->start_codes)
        return nal_config_parse(codec, record, &parser->nal, err);
    parser->nal = (struct nal_config){.codec = codec, .record = cursor_of("", 0), .length_size = 4};
    return true;
}

static bool set_up(struct packet_parser *parser, const AVCodecParameters *codec, struct error *err)
{
    parser->pts = AV_NOPTS_VALUE;
    parser->codec = codec_context_new(NULL, codec, err);
    if (!parser->codec)
        return false;
    if (reorders(codec->codec_id)) {
        parser->headers = av_parser_init(codec->codec_id);
        if (!parser->headers)
            return error_set(err, ENOSYS, "cannot start FFmpeg's parser for %s",
                             avcodec_get_name(codec->codec_id));
        parser->headers->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    }
    return set_up_units(parser, err);
}

struct packet_parser *packet_parser_new(const AVCodecParameters *codec, struct error *err)
{
    struct packet_parser *parser = allocate(1, sizeof *parser, err);
    if (!parser)
        return NULL;
    if (set_up(parser, codec, err))
        return parser;
    packet_parser_free(parser);
    return NULL;
}

void packet_parser_free(struct packet_parser *parser)
{
    if (!parser)
        return;
    av_parser_close(parser->headers);
    avcodec_free_context(&parser->codec);
    buffer_free(&parser->units);
    free(parser);
}

/* Takes the bytes before the next `mark`, or all, and skips the mark. */
static struct cursor take_until(struct cursor *in, const char *mark, size_t size)
{
    const uint8_t *found = in->left ? memmem(in->data, in->left, mark, size) : NULL;
    struct cursor before = cursor_take(in, found ? (size_t)(found - in->data) : in->left);
    cursor_skip(in, size);
    return before;
}

static void put_lengths_for_start_codes(struct buffer *out, struct cursor in)
{
    buffer_clear(out);
    take_until(&in, "\0\0\1", 3);
    while (in.left) {
        struct cursor unit = take_until(&in, "\0\0\1", 3);
        buffer_put_be(out, unit.left, 4);
        buffer_put(out, unit.data, unit.left);
    }
}

static bool is_misordered(const struct packet_parser *parser, const AVPacket *packet, bool entry)
{
    if (parser->codec->codec_id == AV_CODEC_ID_MPEG4 &&
        mpeg_pictures_in(cursor_of(packet->data, (size_t)packet->size), true).count > 1)
        return true;
    if (entry || parser->pts == AV_NOPTS_VALUE || packet->pts < parser->pts)
        return false;
    if (parser->nal.codec != NAL_NONE)
        return parser->headers->output_picture_number < parser->picture_order;
    return parser->headers->pict_type == AV_PICTURE_TYPE_B;
}

static void parse_order(struct packet_parser *parser, const AVPacket *packet,
                        struct packet_facts *out)
{
    uint8_t *frame;
    int size;
    av_parser_parse2(parser->headers, parser->codec, &frame, &size, packet->data, packet->size,
                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
    out->misordered = is_misordered(parser, packet, out->entry || out->keyframe);
    /* In the older codecs, B-frames come before the last picture that is none. */
    if (parser->nal.codec != NAL_NONE || parser->headers->pict_type != AV_PICTURE_TYPE_B)
        parser->pts = packet->pts;
    parser->picture_order = parser->headers->output_picture_number;
}

static bool is_lone_field(const struct packet_parser *parser, struct cursor bytes)
{
    if (parser->nal.codec != NAL_H264 || !parser->headers)
        return false;
    enum AVPictureStructure structure = parser->headers->picture_structure;
    if (structure != AV_PICTURE_STRUCTURE_TOP_FIELD &&
        structure != AV_PICTURE_STRUCTURE_BOTTOM_FIELD)
        return false;
    /* libavformat cuts a stream with start codes into single fields. */
    return parser->start_codes || nal_is_lone_field(&parser->nal, bytes);
}

/* Notes which sets are in force, and says whether this keyframe's are hidden. */
static bool track_hidden_sets(struct packet_parser *parser, const AVPacket *packet,
                              const struct nal_head *head)
{
    if (parser->packets == 0)
        parser->starts_with_sps = head->has_sps;
    if (av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL))
        parser->changed_at = 0;
    else if (head->has_sps)
        parser->changed_at = head->foreign_sets ? parser->packets : 0;
    if (parser->starts_with_sps || !parser->changed_at || head->has_sps ||
        !(packet->flags & AV_PKT_FLAG_KEY))
        return false;
    return head->idr || (head->age_period > 1 && parser->changed_at % head->age_period == 0);
}

static void parse_units(struct packet_parser *parser, const AVPacket *packet, struct cursor bytes,
                        struct packet_facts *out)
{
    const struct nal_config *nal = &parser->nal;
    struct nal_head head = nal_head_parse(nal, bytes);
    if (!head.found)
        return;
    if (!parser->start_codes)
        out->hidden_sets = track_hidden_sets(parser, packet, &head);
    out->entry = out->entry && head.entry;
    out->keyframe = nal_is_keyframe(nal, &head);
    out->idr = head.idr;
    out->reference = head.reference;
    out->recovery = head.idr || head.recovery < 0 ? 0 : head.recovery;
}

bool packet_parser_parse(struct packet_parser *parser, const AVPacket *packet, bool thorough,
                         struct packet_facts *out, struct error *err)
{
    bool flagged = packet->flags & AV_PKT_FLAG_KEY;
    *out = (struct packet_facts){.entry = flagged, .keyframe = flagged};
    struct cursor bytes = cursor_of(packet->data, (size_t)packet->size);
    if (parser->start_codes && (thorough || flagged)) {
        put_lengths_for_start_codes(&parser->units, bytes);
        parse_units(parser, packet, buffer_cursor(&parser->units), out);
    } else if (parser->nal.codec != NAL_NONE && !parser->start_codes) {
        parse_units(parser, packet, bytes, out);
    }
    if (parser->headers)
        parse_order(parser, packet, out);
    /* Without a size, the parser has met no parameter sets yet, and neither would a decoder. */
    if (parser->start_codes && parser->headers && parser->headers->width <= 0)
        out->entry = false;
    bool lone = is_lone_field(parser, bytes);
    out->second_field = lone && parser->half_frame;
    parser->half_frame = lone && !parser->half_frame;
    parser->packets++;
    return buffer_check(&parser->units, err);
}
