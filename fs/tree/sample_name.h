/* The names of `frames/`, `clips/` and `rows/`: a selection, options that start with `@`, and an
 * extension. No I/O and no allocation. */
#pragma once

#include "core/media/picture.h"
#include "core/video/choice.h"
#include "core/video/cut_format.h"

enum {
    LONGEST_SAMPLE_NAME = 1024, /* what FUSE passes on */
    LONGEST_LIST = LONGEST_SAMPLE_NAME / 2,
    LARGEST_COUNT = 1000000,
    HIGHEST_FPS = 10000,
};

/* "123", "12.5s" or "1.25e4ms". */
struct moment {
    bool is_time;
    int64_t value; /* a frame or a row; or nanoseconds, which may be up to 1 ms below 0 */
};

enum name_place { IN_FRAMES, IN_CLIPS, IN_ROWS };

struct sample_name {
    enum { SELECT_ONE, SELECT_LIST, SELECT_RANGE, SELECT_KEYFRAMES } selection;
    enum { CONTENT_PICTURES, CONTENT_CUT, CONTENT_ENCODED, CONTENT_WAV, CONTENT_AUDIO } content;
    const char *suffix; /* what follows the selection, inside the name */

    /* Options. What the name lacks is 0. At most one of the first three is set. */
    int64_t step, count;
    struct pace pace;
    bool nearest, mono;
    int rate;
    struct picture_spec spec;
    enum cut_format cut_format;

    /* A range has two of one kind, or one if it runs to the end. */
    int moment_count;
    struct moment moments[LONGEST_LIST];
};

/* Fails with a sentence that says what would be right, and after a near miss names the file: as
 * EMISNAMED, or as ENOENT for a name that programs look for on their own, such as subtitles. */
bool sample_name_parse(const char *text, enum name_place place, struct sample_name *out,
                       struct error *err);

/* What the name's step or count chooses of a range. */
struct choice sample_name_choice(const struct sample_name *name, struct frames range);

/* Makes EMISNAMED of the ENOENT or EFBIG of a lookup, so that it is logged. That one frame or row
 * doesn't exist stays a plain answer, which loops ask for. Returns NULL. */
struct node *sample_name_failed(const struct sample_name *name, struct error *err);
