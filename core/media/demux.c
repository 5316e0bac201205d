#include "core/media/demux.h"

#include "core/io/read.h"

#include <assert.h>
#include <libavcodec/version.h>
#include <libavutil/avstring.h>
#include <libavutil/opt.h>
#include <stdlib.h>

enum { BUFFER_SIZE = 65536 };

/* Containers that hold all of their media themselves, and raw streams. */
static const char allowed_formats[] =
    "mov,matroska,webm,mpegts,avi,flv,mpeg,asf,ogg,ivf,mxf,nut,dv,yuv4mpegpipe,rm,wtv,gxf,nsv,"
    "live_flv,swf,flic,gif,apng,h264,hevc,vvc,m4v,mpegvideo,obu,av1,mjpeg,h263,h261,vc1,vc1test,"
    "dirac,dnxhd,mpjpeg";

struct demux_reader {
    struct demux demux;
    struct demux_input input;
    struct region region; /* these two are contexts for `input` */
    struct cursor memory;
    int64_t position;
    AVIOContext *context;
    struct request *request; /* of the call under way; NULL between calls */
    struct error failure;    /* the source's, which demuxers tend to take for the end of the file */
    bool failed;
};

static bool read_region(struct request *req, void *context, struct range range, uint8_t *out)
{
    if (!request_check(req))
        return false;
    return region_read_range(req, context, &hint_file, range, out);
}

/* The deadline bounds waiting for a source, and memory takes none. */
static bool read_memory(struct request *req, void *context, struct range range, uint8_t *out)
{
    if (request_is_cancelled(req))
        return request_check(req);
    const struct cursor *memory = context;
    memcpy(out, cursor_at(*memory, range.start).data, range_length(range));
    return true;
}

static int read_bytes(void *opaque, uint8_t *out, int size)
{
    struct demux_reader *reader = opaque;
    int64_t length = min64(size, reader->input.length - reader->position);
    if (length <= 0)
        return AVERROR_EOF;
    struct range range = {reader->position, reader->position + length};
    if (reader->failed || !reader->request)
        return AVERROR_EXIT;
    if (!reader->input.read(reader->request, reader->input.context, range, out)) {
        reader->failure = reader->request->error;
        reader->failed = true;
        return AVERROR_EXIT;
    }
    reader->position = range.end;
    return (int)length;
}

static int64_t seek(void *opaque, int64_t offset, int whence)
{
    struct demux_reader *reader = opaque;
    if (whence & AVSEEK_SIZE)
        return reader->input.length;
    if ((whence & ~AVSEEK_FORCE) != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    reader->position = offset;
    return offset;
}

static int refuse_open(AVFormatContext *format, AVIOContext **context, const char *url, int flags,
                       AVDictionary **options)
{
    (void)format;
    (void)context;
    (void)url;
    (void)flags;
    (void)options;
    return AVERROR(EPERM);
}

static int has_failed(void *opaque)
{
    return ((const struct demux_reader *)opaque)->failed;
}

static bool check(const struct demux_reader *reader, int status, const char *what,
                  struct error *err)
{
    if (reader->failed) {
        *err = reader->failure;
        return false;
    }
    /* Demuxers say this of a false count or size, too. It stays ENOMEM, so that a real want of
     * memory is never remembered as damage. */
    if (status == AVERROR(ENOMEM))
        return error_set(err, ENOMEM, "%s: a size in it is damaged, or memory ran out", what);
    if (status < 0)
        return error_from_av(err, status, what);
    return true;
}

/* A raw stream of JPEGs is told from a single one by its name alone, which libavformat doesn't get.
 */
static bool find_mjpeg(struct demux_reader *reader, const AVInputFormat **container,
                       struct error *err)
{
    enum { LARGEST_JPEG = 16 << 20 };
    const uint32_t end_and_start = 0xffd9ffd8;
    uint32_t latest = 0;
    for (int at = 0; at < LARGEST_JPEG && latest != end_and_start && !avio_feof(reader->context);
         at++)
        latest = latest << 8 | (uint32_t)avio_r8(reader->context);
    const AVInputFormat *mjpeg = av_find_input_format("mjpeg");
    if (mjpeg && latest == end_and_start)
        *container = mjpeg;
    int status = (int)avio_seek(reader->context, 0, SEEK_SET);
    return check(reader, status, "cannot read the container", err);
}

static bool open_input(struct demux_reader *reader, struct error *err)
{
    uint8_t *buffer = av_malloc(BUFFER_SIZE);
    if (buffer)
        reader->context =
            avio_alloc_context(buffer, BUFFER_SIZE, 0, reader, read_bytes, NULL, seek);
    if (!reader->context) {
        av_free(buffer);
        return error_memory(err);
    }
    return true;
}

static bool find_container(struct demux_reader *reader, const AVInputFormat **container,
                           struct error *err)
{
    int status = av_probe_input_buffer2(reader->context, container, "", NULL, 0, 0);
    if (!check(reader, status, "not a video in any known container", err))
        return false;
    if (strcmp((*container)->name, "jpeg_pipe") == 0) {
        if (!find_mjpeg(reader, container, err))
            return false;
    }
    if (av_match_list((*container)->name, allowed_formats, ',') <= 0)
        return error_set(err, EREFUSED, "its format, %s, is no container of video that gopfs reads",
                         (*container)->name);
    return true;
}

/* The parser that libavformat runs on MPEG-1 in an MP4 gives each packet the next one's flags, so
 * that an edit list hides the wrong frames. */
static void leave_mpeg1_unparsed(AVFormatContext *format)
{
    if (av_match_name("mov", format->iformat->name) <= 0)
        return;
    for (unsigned i = 0; i < format->nb_streams; i++)
        if (format->streams[i]->codecpar->codec_id == AV_CODEC_ID_MPEG1VIDEO)
            format->flags |= AVFMT_FLAG_NOPARSE;
}

static bool open_container(struct demux_reader *reader, const AVInputFormat *container,
                           unsigned flags, struct error *err)
{
    AVFormatContext *format = avformat_alloc_context();
    if (!format)
        return error_memory(err);
    reader->demux.format = format;
    /* Demuxers that open others hand these lists on. */
    if (av_opt_set(format, "protocol_whitelist", "none", 0) < 0)
        return error_memory(err);
    if (av_opt_set(format, "format_whitelist", allowed_formats, 0) < 0)
        return error_memory(err);
    format->pb = reader->context;
    format->io_open = refuse_open;
    format->interrupt_callback = (AVIOInterruptCB){has_failed, reader};
    if (flags & DEMUX_GENERATE_PTS)
        format->flags |= AVFMT_FLAG_GENPTS;
    int status = avformat_open_input(&reader->demux.format, "", container, NULL);
    if (status >= 0)
        leave_mpeg1_unparsed(format);
    if (status >= 0 && (flags & DEMUX_STREAM_INFO))
        status = avformat_find_stream_info(format, NULL);
    return check(reader, status, "cannot read the container", err);
}

static bool find_video(struct demux *demux, struct error *err)
{
    for (unsigned i = 0; i < demux->format->nb_streams; i++) {
        AVStream *stream = demux->format->streams[i];
        if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
            !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC)) {
            demux->video = stream;
            return true;
        }
    }
    return error_set(err, EDAMAGED, "it has no video stream");
}

static bool read_header(struct demux_reader *reader, unsigned flags, struct error *err)
{
    if (!open_input(reader, err))
        return false;
    const AVInputFormat *container = NULL;
    if (flags & DEMUX_MP4)
        container = av_find_input_format("mp4");
    else if (!find_container(reader, &container, err))
        return false;
    if (!open_container(reader, container, flags, err))
        return false;
    return find_video(&reader->demux, err);
}

/* Frees the reader if it fails. */
static struct demux *open_reader(struct request *req, struct demux_reader *reader, unsigned flags)
{
    reader->request = req;
    bool ok = read_header(reader, flags, &req->error);
    reader->request = NULL;
    if (ok)
        return &reader->demux;
    demux_free(&reader->demux);
    return NULL;
}

struct demux *demux_open(struct request *req, const struct region *region, unsigned flags)
{
    assert(region->source);
    struct demux_reader *reader = allocate(1, sizeof *reader, &req->error);
    if (!reader)
        return NULL;
    reader->region = *region;
    reader->input = (struct demux_input){region->length, read_region, &reader->region};
    return open_reader(req, reader, flags);
}

struct demux *demux_open_memory(struct request *req, struct cursor bytes, unsigned flags)
{
    struct demux_reader *reader = allocate(1, sizeof *reader, &req->error);
    if (!reader)
        return NULL;
    reader->memory = bytes;
    reader->input = (struct demux_input){(int64_t)bytes.left, read_memory, &reader->memory};
    return open_reader(req, reader, flags);
}

struct demux *demux_open_input(struct request *req, struct demux_input input, unsigned flags)
{
    struct demux_reader *reader = allocate(1, sizeof *reader, &req->error);
    if (!reader)
        return NULL;
    reader->input = input;
    return open_reader(req, reader, flags);
}

void demux_free(struct demux *demux)
{
    struct demux_reader *reader = (struct demux_reader *)demux;
    if (!reader)
        return;
    avformat_close_input(&demux->format);
    if (reader->context)
        av_freep(&reader->context->buffer);
    avio_context_free(&reader->context);
    free(reader);
}

bool demux_read(struct request *req, struct demux *demux, AVPacket *packet, bool *ended)
{
    struct demux_reader *reader = (struct demux_reader *)demux;
    assert(!reader->request);
    av_packet_unref(packet);
    reader->request = req;
    int status = av_read_frame(demux->format, packet);
    reader->request = NULL;
    /* A camera's multipart stream has no end, and its demuxer takes any for damage. */
    bool is_multipart = strcmp(demux->format->iformat->name, "mpjpeg") == 0;
    *ended = status == AVERROR_EOF ||
             (status == AVERROR_INVALIDDATA && is_multipart && avio_feof(reader->context));
    return check(reader, *ended ? 0 : status, "cannot read a packet", &req->error);
}

bool demux_seek(struct request *req, struct demux *demux, int64_t target, int flags)
{
    struct demux_reader *reader = (struct demux_reader *)demux;
    assert(!reader->request);
    reader->request = req;
    int status = av_seek_frame(demux->format, demux->video->index, target, flags);
    reader->request = NULL;
    return check(reader, status, "cannot seek", &req->error);
}

const int32_t *demux_display_matrix(const AVStream *stream)
{
    size_t size = 0;
    const void *data = NULL;
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 30, 100)
    const AVCodecParameters *codec = stream->codecpar;
    const AVPacketSideData *side = av_packet_side_data_get(
        codec->coded_side_data, codec->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    if (side) {
        data = side->data;
        size = side->size;
    }
#else
    data = av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
#endif
    return size >= 9 * sizeof(int32_t) ? data : NULL;
}
