#include "core/io/readahead.h"

#include "core/base/request.h"

#include <stdlib.h>

enum { STREAM_COUNT = 256 };
/* Random readers, sorted ones above all, often make runs of two, and now and then of three or four.
 * So the third unit brings a few more in its own request, and only the fifth opens a window. */
enum { LIKELY_RUN = 3, SURE_RUN = 5 };
#define LARGEST_WINDOW MIB(64)
#define BLOCK_SLACK (3 * STREAM_BLOCK)
#define PACE_TIME SECONDS(1)
#define ACTIVE_TIME SECONDS(2)

struct stream {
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
    struct stream all[STREAM_COUNT];
};

struct readahead *readahead_new(int64_t memory, struct error *err)
{
    struct readahead *streams = allocate(1, sizeof *streams, err);
    if (streams) {
        pthread_mutex_init(&streams->lock, NULL);
        streams->room = memory / 8;
    }
    return streams;
}

void readahead_free(struct readahead *streams)
{
    free(streams);
}

static bool is_alike(const struct stream *stream, const struct stream_step *step)
{
    return digest_equal(stream->id, step->id) && stream->blocks == step->blocks && stream->run;
}

static bool continues(const struct stream *stream, const struct stream_step *step)
{
    struct range unit = step->plan.unit;
    if (step->blocks)
        return unit.start <= stream->next + BLOCK_SLACK && unit.end > stream->next;
    return unit.start == stream->next && unit.start > stream->unit.start;
}

static bool repeats(const struct stream *stream, const struct stream_step *step)
{
    struct range unit = step->plan.unit;
    if (step->blocks)
        return unit.end <= stream->next && unit.end >= stream->next - BLOCK_SLACK;
    return unit.start == stream->unit.start;
}

/* The longest run that `step` belongs to, or NULL. */
static struct stream *find(struct readahead *streams, const struct stream_step *step)
{
    struct stream *best = NULL;
    for (struct stream *stream = streams->all; stream < streams->all + STREAM_COUNT; stream++)
        if (is_alike(stream, step) && (repeats(stream, step) || continues(stream, step)) &&
            (!best || stream->run > best->run))
            best = stream;
    return best;
}

static struct stream *start(struct readahead *streams, const struct stream_step *step)
{
    struct stream *oldest = streams->all;
    for (struct stream *stream = streams->all; stream < streams->all + STREAM_COUNT; stream++)
        if (stream->used_at < oldest->used_at)
            oldest = stream;
    *oldest = (struct stream){.id = step->id, .blocks = step->blocks};
    return oldest;
}

static void advance(struct stream *stream, const struct fetch_plan *plan)
{
    int64_t bytes = plan->unit.end - clamp64(stream->unit.end, plan->unit.start, plan->unit.end);
    stream->run++;
    stream->consumed += bytes;
    stream->recent += bytes;
    stream->unit = plan->unit;
    stream->next = plan->next;
    stream->loaded = (struct range){0};
    stream->ceiling = 0;
}

static int64_t largest_window(const struct readahead *streams, int64_t now)
{
    int64_t active = 0;
    for (const struct stream *stream = streams->all; stream < streams->all + STREAM_COUNT; stream++)
        active += stream->run >= LIKELY_RUN && now - stream->used_at < ACTIVE_TIME;
    return min64(LARGEST_WINDOW, streams->room / max64(active, 1));
}

static void plan_ahead(struct stream *stream, const struct stream_step *step, int64_t largest,
                       struct stream_advice *advice)
{
    struct range unit = step->plan.unit;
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
    int64_t end = min64(unit.end + window, step->plan.limit);
    advice->chunk = max64(min64(clamp64(window / 8, MIB(2), MIB(8)), largest / 4),
                          max64(range_length(unit), 2 * STREAM_BLOCK));
    int64_t start = max64(stream->ahead, unit.start);
    bool worth_it = end - start >= min64(window / 4 * 3, advice->chunk) || end == step->plan.limit;
    if (end > max64(start, unit.end) && worth_it) {
        advice->ahead = (struct range){start, end};
        stream->ahead = end;
    }
}

/* With more readers of large units than memory holds, a unit is evicted while it is being read.
 * Fetching it whole for every small read would multiply the bytes, so its requests shrink. */
static struct range choose_wanted(struct stream *stream, const struct stream_step *step)
{
    struct range asked = step->asked, unit = step->plan.unit;
    if (asked.start == unit.start)
        stream->ceiling = 0;
    else if (step->missing < min64(asked.end, stream->loaded.end) &&
             step->missing > stream->loaded.start)
        stream->ceiling = max64(range_length(stream->loaded) / 4, STREAM_BLOCK);
    if (!stream->ceiling)
        return unit;
    return (struct range){asked.start, clamp64(asked.start + stream->ceiling, asked.end, unit.end)};
}

struct stream_advice readahead_advise(struct readahead *streams, const struct stream_step *step)
{
    struct stream_advice advice = {.chunk = STREAM_BLOCK};
    mutex_lock(&streams->lock);
    int64_t now = clock_now();
    struct stream *stream = find(streams, step);
    bool moves = !stream || !repeats(stream, step);
    if (!stream)
        stream = start(streams, step);
    stream->recent = rescale(stream->recent, PACE_TIME, PACE_TIME + now - stream->used_at);
    stream->used_at = now;
    if (moves)
        advance(stream, &step->plan);
    else if (!step->blocks && step->plan.next >= 0)
        stream->next = step->plan.next;
    if (moves && stream->next >= 0 && (stream->run == LIKELY_RUN || stream->run >= SURE_RUN))
        plan_ahead(stream, step, largest_window(streams, now), &advice);
    advice.wanted = choose_wanted(stream, step);
    mutex_unlock(&streams->lock);
    return advice;
}

void readahead_note_loaded(struct readahead *streams, const struct stream_step *step,
                           struct range wanted)
{
    mutex_lock(&streams->lock);
    struct stream *stream = find(streams, step);
    if (stream && repeats(stream, step))
        stream->loaded = wanted;
    mutex_unlock(&streams->lock);
}
