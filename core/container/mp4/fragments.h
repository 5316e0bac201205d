/* Joins a fragmented file's moov and moofs into the tables of one plain moov, with the times that
 * libavformat gives them. No I/O.
 *
 * Where libavformat would have to decide what is shown, as when fragments overlap in time or a
 * table is damaged, the result is `irregular` and of no use. That is no error: a scan serves it. */
#pragma once

#include "core/container/mp4/movie.h"
#include "core/container/mp4/table_writer.h"

struct fragments {
    bool irregular;
    struct movie movie; /* of the file's own moov, whose bytes it borrows */

    /* The rest is private. Pairs are the video's, then the audio's. */
    struct cursor mvex;
    int64_t file_size, most_samples;
    struct table_writer tables[2];
    int64_t last_dts[2], next_dts[2];
    int64_t first_size[2];
    bool is_uniform[2]; /* its samples are alike, as those of PCM are, and so take no memory */
    bool cut_off[2];
    int64_t least_shift;     /* of the video's pts from its dts */
    int64_t audio_timescale; /* of its tables */
    int64_t dropped;         /* audio packets */
};

/* `moov` is the box's body. `memory` bounds what a few bytes may claim. Free the result even if
 * this fails. */
bool fragments_begin(struct cursor moov, int64_t file_size, int64_t memory, struct fragments *out,
                     struct error *err);
void fragments_free(struct fragments *fragments);

/* Takes the body of the moof that starts at `offset`, in the order of the file. A track ends before
 * its first sample that the file doesn't hold whole. */
void fragments_add(struct fragments *fragments, int64_t offset, struct cursor moof);
/* The heap that the tables hold so far. */
size_t fragments_cost(const struct fragments *fragments);

/* Appends the body of the plain moov, unless the file is irregular. It shows every frame: FFmpeg
 * lets an edit list move the fragments' times, but hide nothing. */
void fragments_finish(struct fragments *fragments, struct buffer *moov, struct track_clock *clock);
