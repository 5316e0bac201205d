/* Writes the ftyp, the moov and the start of the mdat of an MP4 whose samples come from another:
 * a cut or a splice. No I/O. */
#pragma once

#include "core/container/mp4/movie.h"

/* `count` samples that lie back to back in the source and differ in nothing. */
struct sample_run {
    int64_t offset;   /* in the source */
    int64_t position; /* in the cut's payload */
    uint32_t size, count, duration;
    int32_t shift;
    uint16_t description;
    bool sync;
};

struct cut_track {
    const struct movie_track *from;
    struct sample_run *runs;
    size_t count;
    int64_t delay, duration; /* of its edit, in the cut's timescale */
    int64_t start;           /* of its edit, in its own */
};

struct cut_movie {
    const struct movie *from;
    int64_t timescale, payload_size;
    struct cut_track tracks[2]; /* video, then audio */
    size_t track_count;
};

/* Appends all that stands before the payload. */
void header_write(const struct cut_movie *cut, struct buffer *out);

/* A header that holds one sample description, and with `audio` the audio's first: all that a
 * demuxer needs to name the codecs and to set up their decoders. */
void header_write_description(const struct movie *movie, int description, bool audio,
                              struct buffer *out);
