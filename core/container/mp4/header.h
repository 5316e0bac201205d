/* Writes the ftyp, the moov and the start of the mdat of an MP4 whose samples come from another:
 * a cut or a splice. Or just a moov, for samples that stay where they are. No I/O. */
#pragma once

#include "core/container/mp4/movie.h"
#include "core/container/mp4/table_writer.h"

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

/* Appends the body of a moov with these tables, the video's and the audio's, and frees them.
 * Audio without samples is left out. From `movie` come the timescales, edits and descriptions, and
 * the placements, which are the usual ones if they are empty. Its own samples don't matter. */
void header_write_tables(const struct movie *movie, struct table_writer tables[2],
                         struct buffer *out);

/* A header that holds one sample description, and with `audio` the audio's first: all that a
 * demuxer needs to name the codecs and to set up their decoders. */
void header_write_description(const struct movie *movie, int description, bool audio,
                              struct buffer *out);
