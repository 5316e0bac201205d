#include "core/container/edit_list.h"

#include "core/container/mp4/movie.h"

int edit_list_count(const struct track *track)
{
    return 1 + track->movie->video.later_edit_count;
}

struct edit edit_list_get(const struct track *track, int number)
{
    assert(number >= 0 && number < edit_list_count(track));
    if (number == 0)
        return (struct edit){.media = track->ops->edit(track)};
    return track->movie->video.later_edits[number - 1];
}

/* The played times are the ones to be rounded, so that edits that meet still do. */
static struct edit audio_edit(const struct movie_track *audio, int64_t number, int64_t rate)
{
    struct edit edit = number ? audio->later_edits[number - 1]
                              : (struct edit){.media = {audio->start, audio->end}};
    int64_t shift = rescale(edit.shift, rate, audio->timescale);
    int64_t start = rescale(edit.media.start + edit.shift, rate, audio->timescale);
    int64_t end = rescale(edit.media.end + edit.shift, rate, audio->timescale);
    return (struct edit){{start - shift, end - shift}, shift};
}

static int64_t played_end(struct edit edit)
{
    return edit.media.end + edit.shift;
}

struct edit edit_list_audio_from(const struct track *track, int64_t time, int64_t rate)
{
    const struct movie_track *audio = &track->movie->audio;
    int64_t number;
    FIND_FIRST(number, 0, audio->later_edit_count, played_end(audio_edit(audio, at, rate)) > time);
    return audio_edit(audio, number, rate);
}
