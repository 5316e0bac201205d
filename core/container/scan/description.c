#include "core/container/scan/description.h"

#include "core/container/mp4/box.h"
#include "core/io/files.h"
#include "core/media/muxer.h"

#include <sys/mman.h>
#include <unistd.h>

static bool write_packet(struct muxer *muxer, const AVStream *stream, const AVPacket *packet,
                         struct error *err)
{
    AVPacket *copy = av_packet_clone(packet);
    if (!copy)
        return error_memory(err);
    copy->pts = 0;
    copy->dts = 0;
    copy->duration = 1;
    copy->flags = AV_PKT_FLAG_KEY;
    bool ok = muxer_write(muxer, stream, copy, err);
    av_packet_free(&copy);
    if (!ok)
        return false;
    return muxer_finish(muxer, err);
}

static bool write_file(int file, const AVStream *video, const AVStream *audio,
                       const AVPacket *packet, struct error *err)
{
    if (!muxer_accepts(video, err))
        return false;
    struct muxer muxer;
    bool ok = muxer_open(&muxer, file, video, audio, err);
    const AVStream *stream = packet->stream_index == video->index ? muxer.video : muxer.audio;
    if (ok && !stream)
        ok = error_set(err, EREFUSED, "MP4 cannot hold its audio");
    if (ok)
        ok = write_packet(&muxer, stream, packet, err);
    muxer_close(&muxer);
    return ok;
}

static bool read_moov(int file, struct buffer *moov, struct error *err)
{
    struct range all = {0, lseek(file, 0, SEEK_END)};
    if (all.end < 0)
        return error_errno(err, errno);
    struct buffer bytes = {0};
    uint8_t *to = buffer_extend(&bytes, (size_t)all.end);
    bool ok = to ? file_read(file, all, to, err) : error_memory(err);
    if (ok) {
        struct cursor body = box_find(buffer_cursor(&bytes), "moov");
        if (!box_find(body, "trak").failed)
            buffer_put(moov, body.data, body.left);
    }
    buffer_free(&bytes);
    return ok;
}

bool description_make(const AVStream *video, const AVStream *audio, const AVPacket *packet,
                      struct buffer *moov, struct error *err)
{
    int file = memfd_create("gopfs", MFD_CLOEXEC);
    if (file < 0)
        return error_errno(err, errno);
    bool written = write_file(file, video, audio, packet, err);
    if (!written && err->code == EREFUSED && audio && packet->stream_index == video->index)
        written = write_file(file, video, NULL, packet, err);
    bool ok = written ? read_moov(file, moov, err) : err->code == EREFUSED;
    close(file);
    return ok;
}
