#include "core/media/reorder.h"

#include <libavcodec/avcodec.h>
#include <limits.h>
#include <stdlib.h>

struct reorder {
    AVCodecContext *context;
    AVCodecParserContext *parser; /* for the codecs that count their pictures' order */
    int latest;
};

struct reorder *reorder_new(const AVCodecParameters *parameters, struct error *err)
{
    struct reorder *reorder = allocate(1, sizeof *reorder, err);
    if (!reorder)
        return NULL;
    bool counted =
        parameters->codec_id == AV_CODEC_ID_H264 || parameters->codec_id == AV_CODEC_ID_HEVC;
    reorder->latest = INT_MIN;
    reorder->context = avcodec_alloc_context3(NULL);
    reorder->parser = counted ? av_parser_init(parameters->codec_id) : NULL;
    if (!reorder->context || (counted && !reorder->parser) ||
        avcodec_parameters_to_context(reorder->context, parameters) < 0) {
        error_memory(err);
        reorder_free(reorder);
        return NULL;
    }
    if (counted)
        reorder->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    return reorder;
}

void reorder_free(struct reorder *reorder)
{
    if (!reorder)
        return;
    av_parser_close(reorder->parser);
    avcodec_free_context(&reorder->context);
    free(reorder);
}

struct mpeg_pictures mpeg_pictures_in(struct cursor packet, bool mpeg4)
{
    const char *start = mpeg4 ? "\0\0\1\xb6" : "\0\0\1\0";
    struct mpeg_pictures found = {0};
    for (const uint8_t *at; packet.left && (at = memmem(packet.data, packet.left, start, 4));) {
        cursor_skip(&packet, (uint64_t)(at - packet.data) + 4);
        uint64_t header = cursor_peek_be(packet, 0, 2);
        found.count++;
        found.has_b |= mpeg4 ? header >> 14 == 2 : (header >> 3 & 7) == 3;
    }
    return found;
}

bool reorder_goes_back(struct reorder *reorder, struct buffer *packet, bool keyframe)
{
    bool mpeg4 = reorder->context->codec_id == AV_CODEC_ID_MPEG4;
    if (!reorder->parser)
        return mpeg_pictures_in(buffer_cursor(packet), mpeg4).has_b;
    int size = (int)packet->size, whole_size;
    uint8_t *whole;
    buffer_put_zeros(packet, AV_INPUT_BUFFER_PADDING_SIZE);
    if (packet->failed || size == 0)
        return false;
    av_parser_parse2(reorder->parser, reorder->context, &whole, &whole_size, packet->data, size,
                     AV_NOPTS_VALUE, AV_NOPTS_VALUE, 0);
    /* An IDR, which the container may have left unmarked, starts the count again. */
    int before = keyframe || reorder->parser->key_frame == 1 ? INT_MIN : reorder->latest;
    reorder->latest = reorder->parser->output_picture_number;
    return reorder->latest < before;
}
