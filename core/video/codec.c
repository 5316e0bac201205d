#include "core/video/codec.h"

#include "core/container/mp4/header.h"

struct demux *codec_describe(struct request *req, const struct video *video, int64_t description,
                             bool audio)
{
    struct buffer header = {0};
    header_write_description(&video->movie, description, audio, &header);
    struct demux *demux = buffer_check(&header, &req->error)
                              ? demux_open_memory(req, buffer_cursor(&header), 0)
                              : NULL;
    buffer_free(&header);
    return demux;
}

/* The decoder goes by the SPS, but lets a container crop H.264 within the last macroblock. */
static void prefer_coded_size(struct video *video, const struct nal_config *nal)
{
    const struct sps *sps = &nal->sps;
    bool cropped = nal->codec == NAL_H264 && divide_up(video->width, 16) * 16 == sps->width &&
                   divide_up(video->height, 16) * 16 == sps->height;
    if (sps->width && !cropped) {
        video->width = sps->width;
        video->height = sps->height;
    }
}

bool codec_identify(struct request *req, struct video *video)
{
    int64_t first = order_sample(&video->order, video->shown.start);
    int64_t description = samples_at(video_samples(video), first).description;
    struct demux *demux = codec_describe(req, video, description, false);
    if (!demux)
        return false;
    const AVCodecParameters *parameters = demux->video->codecpar;
    video->codec = parameters->codec_id ? avcodec_get_name(parameters->codec_id) : "unknown";
    struct cursor entry = video->movie.video.descriptions[description].entry;
    video->width = (int)cursor_peek_be(entry, VISUAL_WIDTH_AT, 2);
    video->height = (int)cursor_peek_be(entry, VISUAL_WIDTH_AT + 2, 2);
    prefer_coded_size(video, video_nal(video, description));
    struct error skew;
    video->skewed = !orientation_of(demux_display_matrix(demux->video), &video->orientation, &skew);
    video->picture = (struct video_picture){video->codec, video->width, video->height,
                                            video->orientation, video->skewed};
    demux_free(demux);
    return true;
}
