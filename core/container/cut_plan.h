/* What the writers of cuts have in common. A writer turns some packets of a track into a standalone
 * file of extents. The packets come in parts. A cut of one part is planned whole. Of a longer one
 * the plan keeps only a few numbers for each part, and the part's tables and extents are sections,
 * which are made when they are read: so memory hardly grows with a cut's length. No I/O. */
#pragma once

#include "core/container/extents.h"
#include "core/container/track.h"
#include "core/media/audio_format.h"

/* Some of the track's packets, at least one, in decode order and with the times that they have in
 * the cut. Each dts is the one before plus its duration; it may be later than its pts. A demuxer
 * may start at any that is `sync`, as the cut's first must be. */
struct cut_part {
    struct packet *packets; /* from malloc */
    size_t count;
};

/* Decoded sound, which starts with the first shown frame. */
struct cut_pcm {
    struct audio_format format;
    int64_t samples; /* 0: there is none */
};

struct cut_request {
    const struct track *track;
    size_t part_count;
    /* The caller frees the packets, also if this fails. */
    bool (*get_part)(const void *context, size_t number, struct cut_part *out, struct error *err);
    const void *context;
    struct range shown; /* the pts that the cut shows, on the track's time line */
    /* With several edits, which only MP4 takes, these are shown in turn. `shown` then starts with
     * the first, and is as long as all. */
    const struct range *edits;
    size_t edit_count;
    int64_t frames; /* how many it shows */
    int64_t first_dts;
    int64_t lead; /* the most that a dts is later than its pts */

    bool copy_audio; /* add the audio packets that are heard meanwhile. Only for MP4 */
    struct cut_pcm pcm;
    struct cursor prefix; /* goes in front of the first packet, as part of it */
    /* Of the video's codec, in the container's own form. If it is empty, the track's serve. */
    struct cursor description;
};

struct cut_plan {
    struct extents file;
    /* The stretches of the track's `media` that are worth one request each. */
    struct range *fetches;
    size_t fetch_count, fetch_capacity;
    void *notes; /* what the writer needs to make sections, from malloc */
    size_t notes_size;
};

struct cut_writer {
    /* `out` comes zeroed. Free it even if this fails. */
    bool (*plan)(const struct cut_request *request, struct cut_plan *out, struct error *err);
    /* Appends a section of the plan that an equal request gave. */
    bool (*section)(const struct cut_request *request, const struct cut_plan *plan, int64_t number,
                    struct extents *out, struct error *err);
};

void cut_plan_free(struct cut_plan *plan);
size_t cut_plan_cost(const struct cut_plan *plan);

/* The rest is for writers. */

/* Finishes the extents, and adds those of the media to the plan's fetches. */
bool cut_plan_add_fetches(struct cut_plan *plan, struct extents *extents, struct error *err);

/* The decode times that a part spans, counted from the first shown frame. The first part's start
 * and the last one's end are open. */
struct range cut_part_times(const struct cut_request *request, size_t number,
                            const struct cut_part *part);

/* PCM is stored in chunks of this many samples; the last may have fewer. */
int64_t cut_pcm_chunk(const struct cut_pcm *pcm);
/* The first sample of the first chunk that starts at such a time or later, or else their count. */
int64_t cut_pcm_border(const struct cut_request *request, int64_t time);
