/* Writes the ftyp, the moov and the start of the mdat of an MP4 whose samples come from another:
 * a cut or a splice. Or just a moov, for samples that stay where they are. No I/O. */
#pragma once

#include "core/container/mp4/movie.h"
#include "core/container/mp4/table_outline.h"

struct cut_track {
    const struct movie_track *from;
    struct sample_run *runs;
    size_t count;
    int64_t delay, duration; /* of its edit, in the cut's timescale */
    int64_t start;           /* of its edit, in its own */
    /* Optional: several edits that divide that one. The first starts at `start`, and the others
     * as far from it as these ranges say, in the track's timescale. */
    const struct range *edits;
    size_t edit_count;
};

struct cut_movie {
    const struct movie *from;
    int64_t timescale, payload_size;
    struct cut_track tracks[2]; /* video, then audio */
    size_t track_count;
};

/* Appends all that stands before the payload. */
void header_write(const struct cut_movie *cut, struct buffer *out);

/* Where the entries of a table belong in a header's bytes. */
struct header_gap {
    size_t at, track;
    enum sample_table table;
    int64_t size;
};

struct header_outline {
    struct buffer bytes;
    struct header_gap gaps[2 * SAMPLE_TABLES]; /* in order */
    size_t gap_count;
    unsigned offset_size; /* of the chunks' offsets */
};

/* The same without the entries of the tables, for which the boxes' sizes allow. The tracks' runs
 * don't matter. `out` comes zeroed, and the caller frees its bytes. */
void header_write_outline(const struct cut_movie *cut, const struct table_outline tables[2],
                          struct header_outline *out);

/* Appends the body of a moov with these tables, the video's and the audio's, and frees them.
 * Audio without samples is left out. From `movie` come the timescales, edits and descriptions, and
 * the placements, which are the usual ones if they are empty. Its own samples don't matter. */
void header_write_tables(const struct movie *movie, struct table_writer tables[2],
                         struct buffer *out);

/* A header that holds one sample description, and with `audio` the audio's first: all that a
 * demuxer needs to name the codecs and to set up their decoders. */
void header_write_description(const struct movie *movie, int description, bool audio,
                              struct buffer *out);
