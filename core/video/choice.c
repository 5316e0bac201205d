#include "core/video/choice.h"

#include "core/base/clock.h"
#include "core/video/times.h"

#include <assert.h>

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

static int64_t time_of(const struct choice *choice, int64_t at)
{
    int128 twice = (int128)2 * at * choice->pace.nanoseconds / choice->pace.frames;
    int128 time = choice->start + (twice + 1) / 2;
    return time > INT64_MAX / 2 ? INT64_MAX / 2 : (int64_t)time;
}

static bool find_frame(const struct choice *choice, const struct video *video, int64_t at,
                       int64_t *frame, struct error *err)
{
    return choice_frame_at(video, time_of(choice, at), choice->nearest, frame, err);
}

bool choice_frame_at(const struct video *video, int64_t time, bool nearest, int64_t *frame,
                     struct error *err)
{
    (void)nearest;
    return video_frame_at(video, time, frame, err);
}

static bool is_inside(const struct choice *choice, const struct video *video, int64_t at,
                      int64_t end)
{
    if (end >= 0 && time_of(choice, at) >= end)
        return false;
    int64_t frame;
    struct error past_the_end;
    return find_frame(choice, video, at, &frame, &past_the_end);
}

bool choice_timed(const struct video *video, struct range times, struct pace pace, bool nearest,
                  struct choice *out, struct error *err)
{
    *out = (struct choice){
        .kind = CHOICE_TIMED, .start = times.start, .pace = pace, .nearest = nearest};
    if (!find_frame(out, video, 0, &out->span.first, err))
        return false;
    struct frames before_the_end;
    if (times.end >= 0 && !video_frames_between(video, -SECONDS(1), times.end, &before_the_end, err))
        return false;
    FIND_FIRST(out->count, 1, INT64_C(1) << 48, !is_inside(out, video, at, times.end));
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
