#include "core/video/choice.h"

#include "core/video/times.h"

#include <assert.h>
#include <math.h>

#define LATEST_TIME (INT64_MAX / 2)
#define MOST_TIMES (INT64_C(1) << 48)

struct choice choice_stepped(struct frames range, int64_t step)
{
    assert(range.first < range.end && step > 0);
    int64_t steps = (range.end - 1 - range.first) / step;
    return (struct choice){.kind = CHOICE_STEPPED,
                           .count = steps + 1,
                           .span = {range.first, range.first + steps * step + 1},
                           .step = step};
}

struct choice choice_spread(struct frames range, int64_t count)
{
    assert(range.first < range.end && count > 0);
    if (count == 1)
        range.end = range.first + 1;
    if (count == range.end - range.first)
        return choice_stepped(range, 1);
    return (struct choice){.kind = CHOICE_SPREAD, .count = count, .span = range};
}

struct choice choice_listed(const int64_t *list, int64_t count)
{
    assert(count > 0);
    struct choice choice = {
        .kind = CHOICE_LISTED, .count = count, .span = {list[0], list[0]}, .list = list};
    for (int64_t i = 0; i < count; i++) {
        choice.span.first = min64(choice.span.first, list[i]);
        choice.span.end = max64(choice.span.end, list[i] + 1);
    }
    return choice;
}

int64_t choice_start_of(const struct video *video, int64_t frame)
{
    return llround(fmin(video_seconds(video, frame) * 1e9, (double)LATEST_TIME));
}

int64_t choice_nearest_start(const struct video *video, int64_t time, int64_t frame)
{
    int64_t since = time - choice_start_of(video, frame);
    return frame + (choice_start_of(video, frame + 1) - time < since);
}

bool choice_frame_at(const struct video *video, int64_t time, bool nearest, int64_t *frame,
                     struct error *err)
{
    if (!video_frame_at(video, max64(time, 0), frame, err))
        return false;
    if (nearest && *frame + 1 < video_frame_count(video))
        *frame = choice_nearest_start(video, time, *frame);
    return true;
}

static int64_t time_of(const struct choice *choice, int64_t at)
{
    int128 twice = (int128)2 * at * choice->pace.nanoseconds / choice->pace.frames;
    int128 time = choice->start + (twice + 1) / 2;
    return time > LATEST_TIME ? LATEST_TIME : (int64_t)(time < 0 ? 0 : time);
}

static bool find_frame(const struct choice *choice, const struct video *video, int64_t at,
                       int64_t *frame, struct error *err)
{
    return choice_frame_at(video, time_of(choice, at), choice->nearest, frame, err);
}

static bool is_before(const struct choice *choice, const struct video *video, int64_t at,
                      int64_t end, int64_t end_frame)
{
    int64_t time = time_of(choice, at);
    int64_t frame;
    struct error past_the_end;
    if (end >= 0 && time >= end)
        return false;
    if (!video_frame_at(video, time, &frame, &past_the_end))
        return false;
    /* A time just before the end may mean the same frame's start as the end does. */
    return frame < end_frame;
}

bool choice_timed(const struct video *video, struct range times, struct pace pace, bool nearest,
                  struct choice *out, struct error *err)
{
    *out = (struct choice){
        .kind = CHOICE_TIMED, .start = times.start, .pace = pace, .nearest = nearest};
    if (!find_frame(out, video, 0, &out->span.first, err))
        return false;
    struct frames before;
    if (!video_frames_between(video, 0, times.end, &before, err))
        return false;
    FIND_FIRST(out->count, 0, MOST_TIMES, !is_before(out, video, at, times.end, before.end));
    if (out->count == 0)
        return error_set(err, ENOENT, "both times mean the start of the same frame");
    out->span.end = choice_frame(out, video, out->count - 1) + 1;
    return true;
}

static int64_t timed_frame(const struct choice *choice, const struct video *video, int64_t at)
{
    int64_t frame = 0;
    struct error never;
    bool found = find_frame(choice, video, at, &frame, &never);
    assert(found);
    (void)found;
    return frame;
}

static int64_t spread_frame(const struct choice *choice, int64_t at)
{
    int128 gaps = choice->count - 1, length = choice->span.end - 1 - choice->span.first;
    return choice->span.first + (int64_t)((2 * length * at + gaps) / (2 * gaps));
}

int64_t choice_frame(const struct choice *choice, const struct video *video, int64_t at)
{
    assert(at >= 0 && at < choice->count);
    if (choice->kind == CHOICE_STEPPED)
        return choice->span.first + at * choice->step;
    if (choice->kind == CHOICE_SPREAD)
        return spread_frame(choice, at);
    if (choice->kind == CHOICE_TIMED)
        return timed_frame(choice, video, at);
    return choice->list[at];
}

bool choice_is_consecutive(const struct choice *choice)
{
    if (choice->kind == CHOICE_TIMED || choice->count != choice->span.end - choice->span.first)
        return false;
    for (int64_t at = 0; choice->kind == CHOICE_LISTED && at < choice->count; at++)
        if (choice->list[at] != choice->span.first + at)
            return false;
    return true;
}
