/* libavformat on our own I/O. It sees one video's bytes and nothing else: no playlist, no external
 * reference, no other file or URL. For one thread at a time. */
#pragma once

#include "core/base/cursor.h"
#include "core/io/source.h"
#include "core/media/libav.h"

#include <libavformat/avformat.h>

enum demux_flags {
    DEMUX_STREAM_INFO = 1,  /* decode a little, to learn what the container's header leaves out */
    DEMUX_GENERATE_PTS = 2, /* derive missing pts from the packets that follow */
    DEMUX_MP4 = 4,          /* it is known to be one, which spares the probe */
};

/* Look at these freely, but read only through demux_read: outside it, I/O has no request and fails.
 */
struct demux {
    AVFormatContext *format;
    AVStream *video; /* the first that is no cover art */
};

struct demux_input {
    int64_t length;
    bool (*read)(struct request *req, void *context, struct range range, uint8_t *out);
    void *context;
};

/* The source, the memory or the context must outlive the result. A file without video is EDAMAGED.
 */
struct demux *demux_open(struct request *req, const struct region *region, unsigned flags);
struct demux *demux_open_memory(struct request *req, struct cursor bytes, unsigned flags);
struct demux *demux_open_input(struct request *req, struct demux_input input, unsigned flags);
/* Takes NULL too. */
void demux_free(struct demux *demux);

/* Replaces `packet` by the next one, of any stream, or sets `ended`. A failure of the source is
 * reported as it was, and never passes for the end. */
bool demux_read(struct request *req, struct demux *demux, AVPacket *packet, bool *ended);

/* av_seek_frame, in the video stream. */
bool demux_seek(struct request *req, struct demux *demux, int64_t target, int flags);

/* The nine numbers of a stream's display matrix, or NULL. */
const int32_t *demux_display_matrix(const AVStream *stream);

/* libavformat plays an MP4's edits one after another, each from its keyframe on, and so goes back
 * in time between them. This says whether a decoder is to start afresh at a packet, or it would
 * lose frames of open GOPs. That of H.264 copes by itself, and can't start afresh at all of them.
 * It must see each video packet; `last_dts` starts as INT64_MIN. */
static inline bool demux_starts_edit(const struct demux *demux, const AVPacket *packet,
                                     int64_t *last_dts)
{
    bool goes_back = packet->dts != AV_NOPTS_VALUE && packet->dts <= *last_dts;
    *last_dts = packet->dts;
    return goes_back && packet->flags & AV_PKT_FLAG_KEY &&
           demux->video->codecpar->codec_id != AV_CODEC_ID_H264;
}
