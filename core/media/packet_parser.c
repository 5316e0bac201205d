#include "core/media/packet_parser.h"

#include "core/media/reorder.h"

#include <stdlib.h>

struct packet_parser {
    AVCodecContext *codec;        /* never opened: it only serves the parser */
    AVCodecParserContext *parser; /* for codecs that reorder pictures */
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

static bool set_up_units(struct packet_parser *judge, struct error *err)
{
    enum AVCodecID id = judge->codec->codec_id;
    if (id != AV_CODEC_ID_H264 && id != AV_CODEC_ID_HEVC)
        return true;
    enum nal_codec codec = id == AV_CODEC_ID_H264 ? NAL_H264 : NAL_HEVC;
    struct cursor record = cursor_of(judge->codec->extradata, (size_t)judge->codec->extradata_size);
    judge->start_codes = cursor_peek_be(record, 0, 3) <= 1;
    if (!judge->start_codes)
        return nal_config_parse(codec, record, &judge->nal, err);
    judge->nal = (struct nal_config){.codec = codec, .record = cursor_of("", 0), .length_size = 4};
    return true;
}

static bool set_up(struct packet_parser *judge, const AVCodecParameters *codec, struct error *err)
{
    judge->pts = AV_NOPTS_VALUE;
    judge->codec = avcodec_alloc_context3(NULL);
    if (!judge->codec || avcodec_parameters_to_context(judge->codec, codec) < 0)
        return error_memory(err);
    if (reorders(codec->codec_id)) {
        judge->parser = av_parser_init(codec->codec_id);
        if (!judge->parser)
            return error_set(err, ENOSYS, "cannot start FFmpeg's parser for %s",
                             avcodec_get_name(codec->codec_id));
        judge->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    }
    return set_up_units(judge, err);
}

struct packet_parser *packet_parser_new(const AVCodecParameters *codec, struct error *err)
{
    struct packet_parser *judge = allocate(1, sizeof *judge, err);
    if (judge && set_up(judge, codec, err))
        return judge;
    packet_parser_free(judge);
    return NULL;
}

void packet_parser_free(struct packet_parser *judge)
{
    if (!judge)
        return;
    av_parser_close(judge->parser);
    avcodec_free_context(&judge->codec);
    buffer_free(&judge->units);
    free(judge);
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

static bool is_misordered(const struct packet_parser *judge, const AVPacket *packet, bool entry)
{
    if (judge->codec->codec_id == AV_CODEC_ID_MPEG4 &&
        mpeg_pictures_in(cursor_of(packet->data, (size_t)packet->size), true).count > 1)
        return true;
    if (entry || judge->pts == AV_NOPTS_VALUE || packet->pts < judge->pts)
        return false;
    if (judge->nal.codec != NAL_NONE)
        return judge->parser->output_picture_number < judge->picture_order;
    return judge->parser->pict_type == AV_PICTURE_TYPE_B;
}

static void judge_order(struct packet_parser *judge, const AVPacket *packet,
                        struct packet_facts *out)
{
    uint8_t *frame;
    int size;
    av_parser_parse2(judge->parser, judge->codec, &frame, &size, packet->data, packet->size,
                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, -1);
    out->misordered = is_misordered(judge, packet, out->entry || out->keyframe);
    /* In the older codecs, B-frames come before the last picture that is none. */
    if (judge->nal.codec != NAL_NONE || judge->parser->pict_type != AV_PICTURE_TYPE_B)
        judge->pts = packet->pts;
    judge->picture_order = judge->parser->output_picture_number;
}

static bool is_lone_field(const struct packet_parser *judge, struct cursor sample)
{
    if (judge->nal.codec != NAL_H264 || !judge->parser)
        return false;
    enum AVPictureStructure structure = judge->parser->picture_structure;
    if (structure != AV_PICTURE_STRUCTURE_TOP_FIELD &&
        structure != AV_PICTURE_STRUCTURE_BOTTOM_FIELD)
        return false;
    /* libavformat cuts a stream with start codes into single fields. */
    return judge->start_codes || nal_is_lone_field(&judge->nal, sample);
}

static bool has_hidden_sets(struct packet_parser *judge, const AVPacket *packet,
                            const struct nal_head *head)
{
    if (judge->packets == 0)
        judge->starts_with_sps = head->has_sps;
    if (av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, NULL))
        judge->changed_at = 0;
    else if (head->has_sps)
        judge->changed_at = head->foreign_sets ? judge->packets : 0;
    if (judge->starts_with_sps || !judge->changed_at || head->has_sps ||
        !(packet->flags & AV_PKT_FLAG_KEY))
        return false;
    return head->idr || (head->age_period > 1 && judge->changed_at % head->age_period == 0);
}

static void judge_units(struct packet_parser *judge, const AVPacket *packet, struct cursor sample,
                        struct packet_facts *out)
{
    const struct nal_config *nal = &judge->nal;
    struct nal_head head = nal_head_parse(nal, sample);
    if (!head.found)
        return;
    out->hidden_sets = !judge->start_codes && has_hidden_sets(judge, packet, &head);
    out->entry = out->entry && head.entry;
    out->keyframe = nal_is_keyframe(nal, &head);
    out->idr = head.idr;
    out->reference = head.reference;
    out->recovery = head.idr || head.recovery < 0 ? 0 : head.recovery;
}

bool packet_parser_parse(struct packet_parser *judge, const AVPacket *packet, bool thorough,
                         struct packet_facts *out, struct error *err)
{
    bool flagged = packet->flags & AV_PKT_FLAG_KEY;
    *out = (struct packet_facts){.entry = flagged, .keyframe = flagged};
    struct cursor sample = cursor_of(packet->data, (size_t)packet->size);
    if (judge->start_codes && (thorough || flagged)) {
        put_lengths_for_start_codes(&judge->units, sample);
        judge_units(judge, packet, buffer_cursor(&judge->units), out);
    } else if (judge->nal.codec != NAL_NONE && !judge->start_codes) {
        judge_units(judge, packet, sample, out);
    }
    if (judge->parser)
        judge_order(judge, packet, out);
    /* Without a size, the parser has met no parameter sets yet, and neither would a decoder. */
    if (judge->start_codes && judge->parser && judge->parser->width <= 0)
        out->entry = false;
    bool lone = is_lone_field(judge, sample);
    out->second_field = lone && judge->half_frame;
    judge->half_frame = lone && !judge->half_frame;
    judge->packets++;
    return buffer_check(&judge->units, err);
}
