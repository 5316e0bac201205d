/* libavformat's MP4 and QuickTime writer on a descriptor, for streams that are copied. Time 0 is
 * where the edit lists start. For one thread at a time. */
#pragma once

#include "core/media/demux.h"

struct muxer {
    AVFormatContext *format;
    AVStream *video; /* its time base is 1 over the denominator of the original's */
    AVStream *audio; /* NULL without audio, or if the file cannot hold it */
    bool rejected;   /* libavformat would not take a stream or a packet */
    int descriptor, write_errno;
    int64_t position, read_position;
    bool moov_first;
};

/* Fails, with EREFUSED, for a codec that neither kind of file holds exactly. */
bool muxer_accepts(const AVStream *video, struct error *err);

/* Starts the file afresh. `audio` may be NULL. Close it even if this fails, and don't move it. */
bool muxer_open(struct muxer *muxer, int descriptor, const AVStream *video, const AVStream *audio,
                struct error *err);
/* The same for a file that plays while it is downloaded. Finishing reads it back, to move it. */
bool muxer_open_moov_first(struct muxer *muxer, int descriptor, const AVStream *video,
                           const AVStream *audio, struct error *err);
void muxer_close(struct muxer *muxer);

/* Takes the packet's content. Its times are in the time base of `stream`. */
bool muxer_write(struct muxer *muxer, const AVStream *stream, AVPacket *packet, struct error *err);
bool muxer_finish(struct muxer *muxer, struct error *err);
