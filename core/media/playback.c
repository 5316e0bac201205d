#include "core/media/playback.h"

#include "core/codec/entry.h"
#include "core/media/decoder.h"
#include "core/media/picture_head.h"

#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
#include <stdlib.h>

struct playback {
    struct demux *demux;
    AVCodecContext *decoder;
    AVPacket *packet;
    AVFrame *frame;
    /* Up to FFmpeg 6.1, the AV1 decoder delivers frames that an edit list hides. */
    bool hides;
    int64_t first_shown, last_shown; /* pts, of the packets so far */
    int64_t last_dts;
    bool has_keyframe;
    bool between_edits; /* the decoder drains, and `packet` waits for it to start afresh */
};

/* Only libvpx decodes the alpha plane that Matroska keeps beside the packets. */
static const AVCodec *decoder_with_alpha(const AVStream *stream)
{
    const AVDictionaryEntry *mode = av_dict_get(stream->metadata, "alpha_mode", NULL, 0);
    if (!mode || strcmp(mode->value, "1") != 0)
        return NULL;
    if (stream->codecpar->codec_id == AV_CODEC_ID_VP8)
        return avcodec_find_decoder_by_name("libvpx");
    if (stream->codecpar->codec_id == AV_CODEC_ID_VP9)
        return avcodec_find_decoder_by_name("libvpx-vp9");
    return NULL;
}

static bool open_decoder(struct playback *playback, struct error *err)
{
    const AVStream *stream = playback->demux->video;
    const AVCodec *special = decoder_with_alpha(stream);
    playback->decoder = special ? codec_context_new(special, stream->codecpar, err)
                                : decoder_context_new(stream->codecpar, err);
    if (!playback->decoder)
        return false;
    playback->decoder->max_pixels = LARGEST_PICTURE;
    playback->packet = av_packet_alloc();
    playback->frame = av_frame_alloc();
    if (!playback->packet || !playback->frame)
        return error_memory(err);
    playback->decoder->pkt_timebase = stream->time_base;
    return decoder_context_open(playback->decoder, err);
}

struct playback *playback_new(struct demux *demux, struct error *err)
{
    if (!demux)
        return NULL;
    struct playback *playback = allocate(1, sizeof *playback, err);
    if (!playback) {
        demux_free(demux);
        return NULL;
    }
    *playback = (struct playback){
        .demux = demux, .first_shown = INT64_MAX, .last_shown = INT64_MIN, .last_dts = INT64_MIN};
    if (open_decoder(playback, err))
        return playback;
    playback_free(playback);
    return NULL;
}

void playback_free(struct playback *playback)
{
    if (!playback)
        return;
    av_frame_free(&playback->frame);
    av_packet_free(&playback->packet);
    avcodec_free_context(&playback->decoder);
    demux_free(playback->demux);
    free(playback);
}

/* `packet` is NULL at an end. */
static bool send_packet(struct playback *playback, const AVPacket *packet, struct error *err)
{
    if (packet && (packet->flags & AV_PKT_FLAG_DISCARD)) {
        playback->hides = true;
    } else if (packet) {
        playback->first_shown = min64(playback->first_shown, packet->pts);
        playback->last_shown = max64(playback->last_shown, packet->pts);
    }
    int status = avcodec_send_packet(playback->decoder, packet);
    /* A stream may start with pictures that refer to what was cut off, and players go on. */
    if (status < 0 && status != AVERROR_INVALIDDATA)
        return error_from_av(err, status, "cannot decode");
    return true;
}

/* Of a stream of HEVC that was entered late, FFmpeg 5 paints the pictures before the first keyframe
 * on grey. They are no frames. */
static bool is_for_decoder(struct playback *playback, const AVPacket *packet)
{
    if (packet->stream_index != playback->demux->video->index || !packet->size)
        return false;
    if (entry_is_header(playback->decoder->codec_id, packet_bytes(packet)))
        return false;
    playback->has_keyframe |= packet->flags & AV_PKT_FLAG_KEY;
    return playback->has_keyframe || playback->decoder->codec_id != AV_CODEC_ID_HEVC ||
           !(playback->demux->format->iformat->flags & (AVFMT_TS_DISCONT | AVFMT_NOTIMESTAMPS));
}

static bool feed(struct request *req, struct playback *playback)
{
    AVPacket *packet = playback->packet;
    bool ended;
    do {
        if (!demux_read(req, playback->demux, packet, &ended))
            return false;
    } while (!ended && !is_for_decoder(playback, packet));
    playback->between_edits = !ended && playback->hides &&
                              demux_starts_edit(playback->demux, packet, &playback->last_dts);
    return send_packet(playback, ended || playback->between_edits ? NULL : packet, &req->error);
}

static bool start_edit(struct playback *playback, struct error *err)
{
    avcodec_flush_buffers(playback->decoder);
    playback->between_edits = false;
    playback->first_shown = INT64_MAX;
    playback->last_shown = INT64_MIN;
    return send_packet(playback, playback->packet, err);
}

static bool is_hidden(const struct playback *playback, int64_t pts)
{
    return playback->hides && pts != AV_NOPTS_VALUE &&
           (pts < playback->first_shown || pts > playback->last_shown);
}

bool playback_next(struct request *req, struct playback *playback, const AVFrame **frame)
{
    AVFrame *next = playback->frame;
    for (;;) {
        int status = avcodec_receive_frame(playback->decoder, next);
        if (status == AVERROR_EOF && playback->between_edits) {
            if (!start_edit(playback, &req->error))
                return false;
            continue;
        }
        if (status == AVERROR_EOF) {
            *frame = NULL;
            return true;
        }
        if (status == AVERROR(EAGAIN)) {
            if (!feed(req, playback))
                return false;
            continue;
        }
        if (status < 0)
            return error_from_av(&req->error, status, "cannot decode");
        if (!is_hidden(playback, next->pts))
            break;
    }
    *frame = next;
    if (next->decode_error_flags || (next->flags & AV_FRAME_FLAG_CORRUPT))
        return error_set(&req->error, EDAMAGED, "the decoder finds it damaged");
    return true;
}

/* Containers fill the unused part of a palette in different ways. */
static bool have_same_colours(const AVFrame *a, const AVFrame *b)
{
    const uint32_t *ours = (const uint32_t *)a->data[1], *theirs = (const uint32_t *)b->data[1];
    if (memcmp(ours, theirs, AVPALETTE_SIZE) == 0)
        return true;
    for (ptrdiff_t row = 0; row < a->height; row++) {
        const uint8_t *pixels = a->data[0] + row * a->linesize[0];
        for (int column = 0; column < a->width; column++)
            if (ours[pixels[column]] != theirs[pixels[column]])
                return false;
    }
    return true;
}

bool frames_have_same_pixels(const AVFrame *a, const AVFrame *b)
{
    bool gains_alpha = a->format == AV_PIX_FMT_YUV420P && b->format == AV_PIX_FMT_YUVA420P;
    if ((a->format != b->format && !gains_alpha) || a->width != b->width || a->height != b->height)
        return false;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(a->format);
    for (int plane = 0; plane < av_pix_fmt_count_planes(a->format); plane++) {
        int bytes = av_image_get_linesize(a->format, a->width, plane);
        int shift = plane == 1 || plane == 2 ? layout->log2_chroma_h : 0;
        for (ptrdiff_t row = 0; row < AV_CEIL_RSHIFT(a->height, shift); row++)
            if (bytes < 0 || memcmp(a->data[plane] + row * a->linesize[plane],
                                    b->data[plane] + row * b->linesize[plane], (size_t)bytes) != 0)
                return false;
    }
    return a->format != AV_PIX_FMT_PAL8 || have_same_colours(a, b);
}
