/* A moov: its first video track and its first audio track. No I/O. Immutable once parsed; it
 * borrows the bytes that it was parsed from. */
#pragma once

#include "core/codec/nal.h"
#include "core/container/edit.h"
#include "core/container/mp4/samples.h"

enum { MOST_DESCRIPTIONS = 1024, MOST_EDITS = 1 << 16, MOST_FRAMES = 1 << 26 };
/* Offsets in a video's description. */
enum { VISUAL_WIDTH_AT = 32, VISUAL_ENTRY_SIZE = 86 };

struct description {
    struct cursor entry; /* the whole box */
    char type[5];
    struct nal_config nal;
};

struct movie_track {
    uint32_t id;
    int64_t timescale;
    /* The edit list: after `delay`, in the movie's timescale, it shows the media's [start, end). */
    bool edited, changes_speed;
    bool joined_edits; /* some went on where the one before ended, and were made one with it */
    int64_t delay, start, end;
    struct edit *later_edits; /* those that follow that one */
    int later_edit_count;
    struct cursor placement; /* tkhd from its layer on: volume, matrix and dimensions */
    unsigned language, stsd_version;
    struct description *descriptions;
    int description_count;
    struct samples samples; /* none: there is no such track */
};

struct movie {
    int64_t timescale;
    bool quicktime;
    struct cursor placement; /* mvhd from its rate on, up to the next track's id */
    struct movie_track video, audio;
    char *audio_problem;   /* why audio that is there can't be cut, or NULL */
    bool audio_needs_scan; /* which would mend that */
    size_t moov_size, heap;
};

/* `moov` is the box's body. If it announces fragments, its tables don't have all samples. */
bool movie_is_fragmented(struct cursor moov);

/* For a moov from a file of `file_size` bytes. Free the movie even if this fails. */
bool movie_parse(struct cursor moov, int64_t file_size, struct movie *out, struct error *err);
/* The same for a moov whose tracks need have no samples, as that of a fragmented file. A track that
 * is there has descriptions. */
bool movie_parse_header(struct cursor moov, int64_t file_size, struct movie *out,
                        struct error *err);
void movie_free(struct movie *movie);

bool description_is_pcm(const struct description *description);
