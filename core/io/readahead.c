#include "core/io/readahead.h"

#include "core/base/clock.h"
#include "core/base/thread.h"

#include <assert.h>
#include <stdlib.h>

enum { STREAM_COUNT = 256 };
/* Random readers, sorted ones above all, often make runs of two, and now and then of three or four.
 * So the third unit brings a few more in its own request, and only the fifth opens a window. But
 * they give themselves away by their short runs: while there are none, the third opens a window.
 * That is too soon in the first part of a video, where a sorted reader has left none yet. */
enum { LIKELY_RUN = 3, SURE_RUN = 5, FIRST_PART = 16 };
/* What a quick reader takes in two round trips. It comes in requests of 1, 2, 3 and 4 tenths, so
 * that each ends just before it is needed. */
#define EARLY_WINDOW MIB(4)
enum { EARLY_GROWTH = 100, RAMP_PARTS = 10 };
#define LARGEST_WINDOW MIB(64)
#define BLOCK_SLACK (3 * READAHEAD_BLOCK)
#define PACE_TIME SECONDS(1)
#define ACTIVE_TIME SECONDS(2)

struct readahead_stream {
    struct digest id;
    struct range unit;
    struct range loaded; /* by this unit's last miss */
    int64_t next;
    int64_t run, consumed; /* units in order so far, and their bytes */
    int64_t recent;        /* those of about the last PACE_TIME */
    int64_t ahead;         /* where readahead has got to */
    int64_t ceiling;       /* if not 0, the most that a miss in this unit fetches */
    int64_t used_at;
    bool blocks;
};

struct readahead {
    pthread_mutex_t lock;
    int64_t room; /* for all windows */
    struct readahead_stream streams[STREAM_COUNT];
};

struct readahead *readahead_new(int64_t memory, struct error *err)
{
    struct readahead *readahead = allocate(1, sizeof *readahead, err);
    if (readahead)
        readahead->room = memory / 8;
    return readahead;
}

void readahead_free(struct readahead *readahead)
{
    free(readahead);
}

static bool is_alike(const struct readahead_stream *stream, const struct readahead_step *step)
{
    return digest_equal(stream->id, step->id) && stream->blocks == step->blocks && stream->run;
}

static bool continues(const struct readahead_stream *stream, const struct readahead_step *step)
{
    struct range unit = step->unit;
    if (step->blocks)
        return unit.start <= stream->next + BLOCK_SLACK && unit.end > stream->next;
    return unit.start == stream->next && unit.start > stream->unit.start;
}

static bool repeats(const struct readahead_stream *stream, const struct readahead_step *step)
{
    struct range unit = step->unit;
    if (step->blocks)
        return unit.end <= stream->next && unit.end >= stream->next - BLOCK_SLACK;
    return unit.start == stream->unit.start;
}

/* The longest run that `step` belongs to, or NULL. */
static struct readahead_stream *find(struct readahead *readahead, const struct readahead_step *step)
{
    struct readahead_stream *best = NULL;
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        struct readahead_stream *stream = &readahead->streams[i];
        if (is_alike(stream, step) && (repeats(stream, step) || continues(stream, step)) &&
            (!best || stream->run > best->run))
            best = stream;
    }
    return best;
}

static struct readahead_stream *start(struct readahead *readahead,
                                      const struct readahead_step *step)
{
    struct readahead_stream *oldest = readahead->streams;
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        struct readahead_stream *stream = &readahead->streams[i];
        if (stream->used_at < oldest->used_at)
            oldest = stream;
    }
    *oldest = (struct readahead_stream){.id = step->id, .blocks = step->blocks};
    return oldest;
}

static void advance(struct readahead_stream *stream, const struct readahead_step *step)
{
    int64_t bytes = step->unit.end - clamp64(stream->unit.end, step->unit.start, step->unit.end);
    stream->run++;
    stream->consumed += bytes;
    stream->recent += bytes;
    stream->unit = step->unit;
    stream->next = step->next;
    stream->loaded = (struct range){0};
    stream->ceiling = 0;
}

static int64_t largest_window(const struct readahead *readahead, int64_t now)
{
    int64_t active = 0;
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        const struct readahead_stream *stream = &readahead->streams[i];
        active += stream->run >= LIKELY_RUN && now - stream->used_at < ACTIVE_TIME;
    }
    return min64(LARGEST_WINDOW, readahead->room / max64(active, 1));
}

static bool knows_short_runs(const struct readahead *readahead, const struct readahead_stream *own)
{
    for (size_t i = 0; i < STREAM_COUNT; i++) {
        const struct readahead_stream *stream = &readahead->streams[i];
        if (stream != own && stream->run && stream->run < SURE_RUN && stream->next >= 0 &&
            !stream->blocks)
            return true;
    }
    return false;
}

static bool is_early(const struct readahead *readahead, const struct readahead_stream *stream,
                     const struct readahead_step *step)
{
    bool in_first_part = step->unit.start < step->limit / FIRST_PART;
    return !step->blocks && stream->run == (in_first_part ? SURE_RUN : LIKELY_RUN) &&
           !knows_short_runs(readahead, stream);
}

static void plan_early(struct readahead_stream *stream, const struct readahead_step *step,
                       int64_t largest, struct readahead_advice *advice)
{
    int64_t window = min64(min64(EARLY_GROWTH * stream->consumed, EARLY_WINDOW), largest);
    int64_t end = min64(step->unit.end + window, step->limit);
    if (end <= max64(stream->ahead, step->unit.end))
        return;
    advice->ahead = (struct range){max64(stream->ahead, step->unit.start), end};
    stream->ahead = end;
    advice->ramp = max64(divide_up(range_length(advice->ahead), RAMP_PARTS),
                         max64(range_length(step->unit), READAHEAD_BLOCK));
}

static void plan_ahead(struct readahead_stream *stream, const struct readahead_step *step,
                       int64_t largest, struct readahead_advice *advice)
{
    struct range unit = step->unit;
    /* What was fetched for this reader is not there: it was evicted, or never started. */
    if (step->missing < min64(step->asked.end, stream->ahead)) {
        stream->recent = min64(stream->recent, largest / 2) / 2;
        stream->ahead = 0;
    }
    /* A round trip is worth a megabyte, so small windows grow fast. Large ones follow the
     * reader's pace: on a slow link, many requests at once would all miss their deadlines. */
    int64_t window = stream->run < SURE_RUN
                         ? 3 * (stream->consumed / stream->run)
                         : min64(12 * stream->consumed, MIB(1) + 2 * stream->recent);
    window = min64(window, largest);
    int64_t end = min64(unit.end + window, step->limit);
    advice->chunk = max64(min64(clamp64(window / 8, MIB(2), MIB(8)), largest / 4),
                          max64(range_length(unit), 2 * READAHEAD_BLOCK));
    int64_t start = max64(stream->ahead, unit.start);
    bool worth_it = end - start >= min64(window / 4 * 3, advice->chunk) || end == step->limit;
    if (end > max64(start, unit.end) && worth_it) {
        advice->ahead = (struct range){start, end};
        stream->ahead = end;
    }
}

/* With more readers of large units than memory holds, a unit is evicted while it is being read.
 * Fetching it whole for every small read would multiply the bytes, so its requests shrink. */
static struct range choose_wanted(struct readahead_stream *stream,
                                  const struct readahead_step *step)
{
    struct range asked = step->asked, unit = step->unit;
    if (asked.start == unit.start)
        stream->ceiling = 0;
    else if (step->missing < min64(asked.end, stream->loaded.end) &&
             step->missing > stream->loaded.start)
        stream->ceiling = max64(range_length(stream->loaded) / 4, READAHEAD_BLOCK);
    if (!stream->ceiling)
        return unit;
    return (struct range){asked.start, clamp64(asked.start + stream->ceiling, asked.end, unit.end)};
}

struct readahead_advice readahead_advise(struct readahead *readahead,
                                         const struct readahead_step *step)
{
    assert(step->unit.start <= step->asked.start && step->asked.end <= step->unit.end);
    struct readahead_advice advice = {.chunk = READAHEAD_BLOCK};
    mutex_lock(&readahead->lock);
    int64_t now = clock_now();
    struct readahead_stream *stream = find(readahead, step);
    bool moves = !stream || !repeats(stream, step);
    if (!stream)
        stream = start(readahead, step);
    stream->recent = rescale(stream->recent, PACE_TIME, PACE_TIME + now - stream->used_at);
    stream->used_at = now;
    if (moves)
        advance(stream, step);
    else if (!step->blocks && step->next >= 0)
        stream->next = step->next;
    bool leads = moves && stream->next >= 0;
    if (leads && is_early(readahead, stream, step))
        plan_early(stream, step, largest_window(readahead, now), &advice);
    else if (leads && (stream->run == LIKELY_RUN || stream->run >= SURE_RUN))
        plan_ahead(stream, step, largest_window(readahead, now), &advice);
    advice.wanted = choose_wanted(stream, step);
    mutex_unlock(&readahead->lock);
    return advice;
}

void readahead_note_loaded(struct readahead *readahead, const struct readahead_step *step,
                           struct range wanted)
{
    mutex_lock(&readahead->lock);
    struct readahead_stream *stream = find(readahead, step);
    if (stream && repeats(stream, step))
        stream->loaded = wanted;
    mutex_unlock(&readahead->lock);
}
