#include "core/container/matroska/track_entry.h"

#include "core/container/matroska/ebml.h"
#include "core/media/codec_match.h"
#include "core/media/picture.h"

#include <libavutil/opt.h>

enum { TYPE_VIDEO_TRACK = 1, BITMAP_HEADER_SIZE = 40, BITMAP_BIT_FIELDS = 3 };

struct entry_request {
    const AVCodecParameters *codec;
    uint32_t tag; /* for the muxer; with 0 it chooses */
    bool with_alpha;
    const struct orientation *orientation;
};

/* Uncompressed RGB from AVI, which only its bits and its extradata describe. */
static bool is_bitmap(const AVCodecParameters *codec)
{
    return codec->codec_id == AV_CODEC_ID_RAWVIDEO && codec->codec_tag <= BITMAP_BIT_FIELDS;
}

/* Uncompressed, in the layout that its tag names. */
static bool is_tagged_raw(const AVCodecParameters *codec)
{
    return codec->codec_id == AV_CODEC_ID_RAWVIDEO && !is_bitmap(codec);
}

static int mux_header(const struct entry_request *request, AVFormatContext *format)
{
    AVStream *stream = avformat_new_stream(format, NULL);
    if (!stream)
        return AVERROR(ENOMEM);
    int status = avcodec_parameters_copy(stream->codecpar, request->codec);
    if (status >= 0 && request->with_alpha)
        status = av_dict_set(&stream->metadata, "alpha_mode", "1", 0);
    if (status >= 0)
        status = av_opt_set_int(format->priv_data, "allow_raw_vfw", 1, 0);
    if (status >= 0)
        status = avio_open_dyn_buf(&format->pb);
    if (status < 0)
        return status;
    stream->codecpar->codec_tag = request->tag;
    stream->sample_aspect_ratio = request->codec->sample_aspect_ratio;
    stream->time_base = (AVRational){1, 1000};
    format->pb->seekable = 0;
    return avformat_write_header(format, NULL);
}

/* An element's id or size, with the bit that marks its width. */
static uint64_t take_coded(struct cursor *in, unsigned *width)
{
    uint64_t first = cursor_peek_be(*in, 0, 1);
    *width = 1;
    while (*width < 8 && !(first & 0x100U >> *width))
        ++*width;
    return cursor_be(in, *width);
}

/* The body of the first element with this id, or a failed cursor. One of an unknown size, as the
 * segment is, takes all that follows. */
static struct cursor find_element(struct cursor in, enum ebml_id id)
{
    while (in.left && !in.failed) {
        unsigned width;
        uint64_t found = take_coded(&in, &width);
        uint64_t size = take_coded(&in, &width);
        size &= (UINT64_C(1) << 7 * width) - 1;
        struct cursor body = cursor_take(&in, size < in.left ? size : in.left);
        if (found == id)
            return body;
    }
    return (struct cursor){.failed = true};
}

/* The muxer's own loses the extradata's note that the rows go from the bottom up. */
static void put_bitmap_header(const AVCodecParameters *codec, struct buffer *out)
{
    int64_t size = BITMAP_HEADER_SIZE + (int64_t)codec->extradata_size;
    ebml_put_head(out, ID_CODEC_PRIVATE, size);
    buffer_put_le(out, (uint64_t)size, 4);
    buffer_put_le(out, (uint64_t)codec->width, 4);
    buffer_put_le(out, (uint32_t)(codec->extradata_size ? codec->height : -codec->height), 4);
    buffer_put_le(out, 1, 2); /* planes */
    buffer_put_le(out, (uint64_t)codec->bits_per_coded_sample, 2);
    buffer_put_le(out, codec->codec_tag, 4);
    buffer_put_zeros(out, 20);
    buffer_put(out, codec->extradata, (size_t)codec->extradata_size);
}

static void copy_element(struct cursor parent, enum ebml_id id, struct buffer *out)
{
    struct cursor body = find_element(parent, id);
    if (!body.failed)
        ebml_put_bytes(out, id, body);
}

/* A flat picture is mirrored by a half turn in yaw, and then rolled counter-clockwise. */
static void put_projection(const struct orientation *orientation, struct buffer *out)
{
    enum { RECTANGULAR = 0 };
    bool mirrored =
        orientation->transpose ^ orientation->flip_horizontal ^ orientation->flip_vertical;
    int roll = orientation->flip_vertical ? 180 : 0;
    if (orientation->transpose)
        roll = orientation->flip_horizontal ? -90 : 90;
    if (!mirrored && roll == 0)
        return;
    size_t projection = ebml_begin(out, ID_PROJECTION);
    ebml_put_number(out, ID_PROJECTION_TYPE, RECTANGULAR);
    ebml_put_float(out, ID_POSE_YAW, mirrored ? 180 : 0);
    ebml_put_float(out, ID_POSE_ROLL, roll);
    ebml_end(out, projection);
}

static void put_video(struct cursor muxed, const struct orientation *orientation,
                      struct buffer *out)
{
    size_t video = ebml_begin(out, ID_VIDEO);
    buffer_put(out, muxed.data, muxed.left);
    put_projection(orientation, out);
    ebml_end(out, video);
}

/* The muxer takes only the few tags that AVI has, so it was given one of those. */
static void restore_tag(const AVCodecParameters *codec, struct buffer *entry)
{
    struct cursor tag =
        find_element(find_element(buffer_cursor(entry), ID_VIDEO), ID_UNCOMPRESSED_FOURCC);
    if (tag.left == sizeof codec->codec_tag)
        store_le(entry->data + (tag.data - entry->data), codec->codec_tag, (unsigned)tag.left);
}

static void put_entry(const struct entry_request *request, struct cursor header, struct buffer *out)
{
    struct cursor tracks = find_element(find_element(header, ID_SEGMENT), ID_TRACKS);
    struct cursor entry = find_element(tracks, ID_TRACK_ENTRY);
    ebml_put_number(out, ID_TRACK_NUMBER, VIDEO_TRACK_NUMBER);
    ebml_put_number(out, ID_TRACK_UID, VIDEO_TRACK_NUMBER);
    ebml_put_number(out, ID_TRACK_TYPE, TYPE_VIDEO_TRACK);
    ebml_put_text(out, ID_LANGUAGE, "und");
    if (request->with_alpha)
        ebml_put_number(out, ID_MAX_BLOCK_ADDITION_ID, 1);
    copy_element(entry, ID_CODEC_ID, out);
    put_video(find_element(entry, ID_VIDEO), request->orientation, out);
    if (is_tagged_raw(request->codec))
        restore_tag(request->codec, out);
    if (is_bitmap(request->codec))
        put_bitmap_header(request->codec, out);
    else
        copy_element(entry, ID_CODEC_PRIVATE, out);
}

/* Writes nothing if the muxer rejects the codec. */
static bool mux_entry(const struct entry_request *request, struct buffer *out, struct error *err)
{
    AVFormatContext *format = NULL;
    int status = avformat_alloc_output_context2(&format, NULL, "matroska", NULL);
    if (status >= 0)
        status = mux_header(request, format);
    if (format && format->pb) {
        uint8_t *header;
        int size = avio_close_dyn_buf(format->pb, &header);
        if (status >= 0 && header)
            put_entry(request, cursor_of(header, (size_t)size), out);
        av_free(header);
    }
    avformat_free_context(format);
    if (status == AVERROR(ENOMEM))
        return error_memory(err);
    return buffer_check(out, err);
}

static bool reads_back(struct request *req, const AVCodecParameters *codec, struct cursor entry,
                       bool *matches)
{
    struct buffer file = {0};
    size_t segment = ebml_begin_segment(&file);
    ebml_put_head(&file, ID_TRACKS, ebml_size(ID_TRACK_ENTRY, (int64_t)entry.left));
    ebml_put_bytes(&file, ID_TRACK_ENTRY, entry);
    size_t cluster = ebml_begin(&file, ID_CLUSTER);
    ebml_put_number(&file, ID_TIMESTAMP, 0);
    ebml_end(&file, cluster);
    ebml_end(&file, segment);
    bool ok = codec_match_header(req, codec, &file, matches);
    buffer_free(&file);
    return ok;
}

/* The source's own tag goes first, as some decoders tell their variants by it. */
bool track_entry_write(struct request *req, const AVCodecParameters *codec, bool with_alpha,
                       const struct orientation *orientation, struct buffer *out)
{
    uint32_t tags[] = {is_tagged_raw(codec) ? MKTAG('I', '4', '2', '0') : codec->codec_tag, 0};
    size_t end = is_tagged_raw(codec) ? 1 : COUNT_OF(tags);
    for (size_t i = is_bitmap(codec) || !codec->codec_tag ? 1 : 0; i < end; i++) {
        struct entry_request request = {codec, tags[i], with_alpha, orientation};
        if (!mux_entry(&request, out, &req->error))
            return false;
        if (out->size == 0)
            continue;
        bool matches;
        if (!reads_back(req, codec, buffer_cursor(out), &matches))
            return false;
        if (matches)
            return true;
        buffer_clear(out);
    }
    return true;
}
