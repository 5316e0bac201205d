/* Which display index each frame is. With one edit they differ by a constant. Several show
 * stretches of the track in any order, and may repeat them. Immutable once built. */
#pragma once

#include "core/pack/keyframes.h"
#include "core/video/order.h"

/* An edit that shows at least one frame. */
struct shown_edit {
    struct range indexes; /* display indexes */
    int64_t first_frame;
    int64_t shift; /* from a pts to the played time: see core/container/edit_list.h */
    /* Its first GOP among the video's, and among those of the track. */
    int64_t first_gop, track_gop;
};

struct edits {
    struct keyframes gops; /* see edits_cut_gops */
    const struct keyframes *track_gops;
    const struct order *order;
    struct shown_edit *items;
    int64_t count; /* at least 1 */
    int64_t frame_count;
    struct range cover; /* from the lowest display index that is shown to the highest */
    size_t heap;
};

/* No display index below `first_whole` is shown. It borrows the order. Free the edits even if this
 * fails. */
bool edits_build(const struct order *order, int64_t first_whole, struct edits *out,
                 struct error *err);
void edits_free(struct edits *edits);

/* These also take the count of frames, as the one after the last edit's last. */
static inline const struct shown_edit *edits_of_frame(const struct edits *edits, int64_t frame)
{
    int64_t after;
    FIND_FIRST(after, 1, edits->count, edits->items[at].first_frame > frame);
    return &edits->items[after - 1];
}

static inline int64_t edits_display_index(const struct edits *edits, int64_t frame)
{
    const struct shown_edit *edit = edits_of_frame(edits, frame);
    return edit->indexes.start + frame - edit->first_frame;
}

/* The frame after the last one of its edit. */
static inline int64_t edits_end_of(const struct edits *edits, int64_t frame)
{
    const struct shown_edit *edit = edits_of_frame(edits, frame);
    return edit->first_frame + range_length(edit->indexes);
}

/* The played time at which a frame starts, or for the count of frames the end. */
int64_t edits_time(const struct edits *edits, int64_t frame);

/* Sets `gops`, in which each edit starts a GOP too. `track_gops` are those of a video that shows
 * all of `cover`, and outlive the edits. */
bool edits_cut_gops(struct request *req, struct edits *edits, const struct keyframes *track_gops);
