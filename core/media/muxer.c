#include "core/media/muxer.h"

#include "core/media/packets.h"

#include <assert.h>
#include <libavutil/opt.h>
#include <strings.h>
#include <unistd.h>

enum { BUFFER_SIZE = 262144 };
enum { IN_MP4 = 1, IN_QUICKTIME = 2 };

/* Codecs whose packets decode the same from the copy. In QuickTime, the keyframes of open MPEG-2
 * GOPs would not be marked as such. */
static const struct {
    enum AVCodecID codec;
    unsigned containers;
} video_codecs[] = {
    {AV_CODEC_ID_H264, IN_MP4 | IN_QUICKTIME},
    {AV_CODEC_ID_HEVC, IN_MP4 | IN_QUICKTIME},
    {AV_CODEC_ID_MPEG4, IN_MP4 | IN_QUICKTIME},
    {AV_CODEC_ID_MJPEG, IN_MP4 | IN_QUICKTIME},
    {AV_CODEC_ID_PNG, IN_MP4 | IN_QUICKTIME},
    {AV_CODEC_ID_JPEG2000, IN_MP4 | IN_QUICKTIME},
    {AV_CODEC_ID_AV1, IN_MP4},
    {AV_CODEC_ID_VP9, IN_MP4},
    {AV_CODEC_ID_MPEG1VIDEO, IN_MP4},
    {AV_CODEC_ID_MPEG2VIDEO, IN_MP4},
    {AV_CODEC_ID_PRORES, IN_QUICKTIME},
    {AV_CODEC_ID_DNXHD, IN_QUICKTIME},
    {AV_CODEC_ID_DVVIDEO, IN_QUICKTIME},
    {AV_CODEC_ID_H263, IN_QUICKTIME},
    {AV_CODEC_ID_MSMPEG4V3, IN_QUICKTIME},
};

static unsigned containers_of_video(const AVStream *video)
{
    for (size_t i = 0; i < COUNT_OF(video_codecs); i++)
        if (video_codecs[i].codec == video->codecpar->codec_id)
            return video_codecs[i].containers;
    return 0;
}

static const AVOutputFormat *container_for(unsigned containers)
{
    return av_guess_format(containers & IN_MP4 ? "mp4" : "mov", NULL, NULL);
}

static bool holds(unsigned container, enum AVCodecID codec)
{
    return avformat_query_codec(container_for(container), codec, FF_COMPLIANCE_NORMAL) == 1;
}

/* Few players know PCM in MP4, which only a recent FFmpeg writes. */
static unsigned containers_of_audio(const AVStream *audio)
{
    if (!audio || audio->codecpar->sample_rate <= 0)
        return 0;
    enum AVCodecID codec = audio->codecpar->codec_id;
    unsigned quicktime = holds(IN_QUICKTIME, codec) ? IN_QUICKTIME : 0;
    if (codec >= AV_CODEC_ID_PCM_S16LE && codec < AV_CODEC_ID_ADPCM_IMA_QT)
        return quicktime;
    return holds(IN_MP4, codec) ? IN_MP4 | quicktime : 0;
}

/* Where an MPEG-4 stream doesn't name its encoder, a decoder takes the quirks from AVI's tag. */
static bool needs_its_tag(const AVCodecParameters *codec)
{
    static const char *const quirky[] = {"XVID", "XVIX", "RMP4", "ZMP4", "SIPP", "DIVX"};
    if (codec->codec_id != AV_CODEC_ID_MPEG4)
        return false;
    size_t size = (size_t)codec->extradata_size;
    bool names_encoder = size && memmem(codec->extradata, size, "\0\0\1\xb2", 4);
    for (size_t i = 0; i < COUNT_OF(quirky) && !names_encoder; i++)
        if (strcasecmp(av_fourcc2str(codec->codec_tag), quirky[i]) == 0)
            return true;
    return false;
}

bool muxer_accepts(const AVStream *video, struct error *err)
{
    if (!containers_of_video(video) || needs_its_tag(video->codecpar))
        return error_set(err, EREFUSED, "MP4 cannot hold its codec, %s" CURE_BY_ENCODING,
                         avcodec_get_name(video->codecpar->codec_id));
    if (video->codecpar->width <= 0 || video->codecpar->height <= 0)
        return error_set(err, EDAMAGED, "no frame near its start says how large the picture is");
    return true;
}

#if LIBAVFORMAT_VERSION_MAJOR >= 61
static int write_bytes(void *opaque, const uint8_t *data, int size)
#else
static int write_bytes(void *opaque, uint8_t *data, int size)
#endif
{
    struct muxer *muxer = opaque;
    for (int done = 0; done < size;) {
        ssize_t part = pwrite(muxer->descriptor, data + done, size - done, muxer->position);
        if (part < 0 && errno == EINTR)
            continue;
        if (part <= 0) {
            muxer->write_errno = part < 0 ? errno : ENOSPC;
            return AVERROR(muxer->write_errno);
        }
        done += (int)part;
        muxer->position += part;
    }
    return size;
}

static int64_t seek(void *opaque, int64_t offset, int whence)
{
    struct muxer *muxer = opaque;
    if (whence != SEEK_SET)
        return AVERROR(ENOSYS);
    muxer->position = offset;
    return offset;
}

static int read_bytes(void *opaque, uint8_t *data, int size)
{
    struct muxer *muxer = opaque;
    ssize_t part = pread(muxer->descriptor, data, (size_t)size, muxer->read_position);
    if (part < 0)
        muxer->write_errno = errno;
    if (part <= 0)
        return AVERROR_EOF;
    muxer->read_position += part;
    return (int)part;
}

static int64_t seek_to_read(void *opaque, int64_t offset, int whence)
{
    struct muxer *muxer = opaque;
    if (whence != SEEK_SET)
        return AVERROR(ENOSYS);
    muxer->read_position = offset;
    return offset;
}

static AVIOContext *new_io(struct muxer *muxer, bool writes)
{
    uint8_t *buffer = av_malloc(BUFFER_SIZE);
    if (!buffer)
        return NULL;
    AVIOContext *context =
        avio_alloc_context(buffer, BUFFER_SIZE, writes, muxer, writes ? NULL : read_bytes,
                           writes ? write_bytes : NULL, writes ? seek : seek_to_read);
    if (!context)
        av_free(buffer);
    return context;
}

static int free_io(AVFormatContext *format, AVIOContext *context)
{
    (void)format;
    if (context)
        av_freep(&context->buffer);
    avio_context_free(&context);
    return 0;
}

/* To make room for the moov, libavformat opens the file again. */
static int open_again(AVFormatContext *format, AVIOContext **out, const char *url, int flags,
                      AVDictionary **options)
{
    (void)url;
    (void)options;
    assert(flags == AVIO_FLAG_READ);
    *out = new_io(format->opaque, false);
    return *out ? 0 : AVERROR(ENOMEM);
}

static bool check(struct muxer *muxer, int status, struct error *err)
{
    if (muxer->write_errno) {
        error_from_errno(err, muxer->write_errno);
        return error_wrap(err, "cannot write its copy as MP4");
    }
    if (status >= 0)
        return true;
    if (status == AVERROR(ENOMEM))
        return error_memory(err);
    muxer->rejected = true;
    return error_set(err, EREFUSED, "cannot copy it into an MP4: %s" CURE_BY_ENCODING,
                     av_err2str(status));
}

static AVStream *add_stream(struct muxer *muxer, const AVStream *from, int timescale)
{
    AVStream *stream = avformat_new_stream(muxer->format, NULL);
    if (!stream)
        return NULL;
    if (avcodec_parameters_copy(stream->codecpar, from->codecpar) < 0)
        return NULL;
    /* Only its tag tells a decoder the depth of ProRes. */
    if (from->codecpar->codec_id != AV_CODEC_ID_PRORES)
        stream->codecpar->codec_tag = 0;
    stream->time_base = (AVRational){1, timescale};
    stream->avg_frame_rate = from->avg_frame_rate;
    if (from->sample_aspect_ratio.num)
        stream->codecpar->sample_aspect_ratio = from->sample_aspect_ratio;
    stream->sample_aspect_ratio = stream->codecpar->sample_aspect_ratio;
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 30, 100)
    for (int i = 0; i < from->nb_side_data; i++) {
        const AVPacketSideData *side = &from->side_data[i];
        uint8_t *copy = av_stream_new_side_data(stream, side->type, side->size);
        if (!copy)
            return NULL;
        memcpy(copy, side->data, side->size);
    }
#endif
    return stream;
}

static bool has_colour_tags(const AVCodecParameters *codec)
{
    return codec->color_space != AVCOL_SPC_UNSPECIFIED || codec->color_range == AVCOL_RANGE_JPEG ||
           codec->color_primaries != AVCOL_PRI_UNSPECIFIED ||
           codec->color_trc != AVCOL_TRC_UNSPECIFIED;
}

static int write_header(struct muxer *muxer)
{
    AVFormatContext *format = muxer->format;
    format->flags |= AVFMT_FLAG_BITEXACT;
    format->strict_std_compliance = FF_COMPLIANCE_EXPERIMENTAL; /* FLAC, before FFmpeg 6 */
    void *options = format->priv_data;
    int timescale = muxer->video->time_base.den;
    int status = av_opt_set_int(options, "video_track_timescale", timescale, 0);
    /* Edits are counted in this: whole video ticks, and fine enough to place the audio. */
    if (status >= 0)
        status =
            av_opt_set_int(options, "movie_timescale", timescale * divide_up(10000, timescale), 0);
    if (status >= 0)
        status = av_opt_set_int(options, "use_editlist", 1, 0);
    if (status >= 0 && muxer->moov_first)
        status = av_opt_set(options, "movflags", "+faststart", 0);
    if (status >= 0 && has_colour_tags(muxer->video->codecpar))
        status = av_opt_set(options, "movflags", "+write_colr", 0);
    if (status < 0)
        return status;
    return avformat_write_header(format, NULL);
}

static bool start_file(struct muxer *muxer, const AVStream *video, const AVStream *audio,
                       struct error *err)
{
    if (ftruncate(muxer->descriptor, 0) != 0) {
        muxer->write_errno = errno;
        return check(muxer, 0, err);
    }
    unsigned shared = containers_of_video(video) & containers_of_audio(audio);
    const AVOutputFormat *container = container_for(shared ? shared : containers_of_video(video));
    int status = avformat_alloc_output_context2(&muxer->format, container, NULL, NULL);
    if (status < 0)
        return check(muxer, status, err);

    muxer->format->opaque = muxer;
    muxer->format->io_open = open_again;
    muxer->format->io_close2 = free_io;
    muxer->format->pb = new_io(muxer, true);
    if (!muxer->format->pb)
        return error_memory(err);
    muxer->video = add_stream(muxer, video, video->time_base.den);
    if (!muxer->video)
        return error_memory(err);
    if (shared) {
        muxer->audio = add_stream(muxer, audio, audio->codecpar->sample_rate);
        if (!muxer->audio)
            return error_memory(err);
    }
    return check(muxer, write_header(muxer), err);
}

bool muxer_open(struct muxer *muxer, int descriptor, const AVStream *video, const AVStream *audio,
                struct error *err)
{
    *muxer = (struct muxer){.descriptor = descriptor};
    return start_file(muxer, video, audio, err);
}

bool muxer_open_moov_first(struct muxer *muxer, int descriptor, const AVStream *video,
                           const AVStream *audio, struct error *err)
{
    *muxer = (struct muxer){.descriptor = descriptor, .moov_first = true};
    return start_file(muxer, video, audio, err);
}

void muxer_close(struct muxer *muxer)
{
    if (!muxer->format)
        return;
    AVIOContext *context = muxer->format->pb;
    avformat_free_context(muxer->format);
    muxer->format = NULL;
    free_io(NULL, context);
}

bool muxer_write(struct muxer *muxer, const AVStream *stream, AVPacket *packet, struct error *err)
{
    assert(stream == muxer->video || stream == muxer->audio);
    packet->stream_index = stream->index;
    packet->flags &= AV_PKT_FLAG_KEY;
    return check(muxer, av_interleaved_write_frame(muxer->format, packet), err);
}

bool muxer_finish(struct muxer *muxer, struct error *err)
{
    return check(muxer, av_write_trailer(muxer->format), err);
}
