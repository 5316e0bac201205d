#include "core/media/reorder.h"

#include "core/media/libav.h"

#include <limits.h>
#include <stdlib.h>

struct reorder {
    AVCodecContext *context;
    AVCodecParserContext *parser; /* for the codecs that count their pictures' order */
    int latest;
};

static bool set_up(struct reorder *reorder, const AVCodecParameters *parameters, struct error *err)
{
    reorder->latest = INT_MIN;
    reorder->context = codec_context_new(NULL, parameters, err);
    if (!reorder->context)
        return false;
    if (parameters->codec_id != AV_CODEC_ID_H264 && parameters->codec_id != AV_CODEC_ID_HEVC)
        return true;
    reorder->parser = av_parser_init(parameters->codec_id);
    if (!reorder->parser)
        return error_memory(err);
    reorder->parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    return true;
}

struct reorder *reorder_new(const AVCodecParameters *parameters, struct error *err)
{
    struct reorder *reorder = allocate(1, sizeof *reorder, err);
    if (!reorder)
        return NULL;
    if (set_up(reorder, parameters, err))
        return reorder;
    reorder_free(reorder);
    return NULL;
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
    while (packet.left) {
        const uint8_t *at = memmem(packet.data, packet.left, start, 4);
        if (!at)
            break;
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
