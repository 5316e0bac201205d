/* GOP files and clips. A size must cost no payload, yet the content depends on the first keyframe's
 * headers. So the size is an upper bound from the tables, the first read decides, and the room that
 * is left becomes a `free` box at the end. */
#include "core/container/mp4/mp4_cut.h"
#include "core/video/payload.h"
#include "core/video/random_access.h"

#include <stdlib.h>

enum { FREE_HEADER = 8, PIECES = 128 };
/* Stretches of the source that lie further apart are fetched separately. */
#define WIDEST_GAP MIB(2)

struct choices {
    struct selection plain;
    struct selection padded; /* if the first sample turns out to be no IDR */
    bool may_pad;
};

static bool choices_of(struct request *req, const struct video *video, struct frames frames,
                       struct choices *out)
{
    if (!start_select(req, video, frames, &out->plain))
        return false;
    out->padded = out->plain;
    out->may_pad = video_nal(video, 0)->codec == NAL_H264 &&
                   !(out->plain.sync == 0 && video->starts_with_idr) &&
                   selection_pad(&video->order, &out->padded);
    return true;
}

bool cut_hidden(struct request *req, const struct video *video, struct frames frames,
                int64_t *hidden)
{
    struct choices choices;
    if (!choices_of(req, video, frames, &choices))
        return false;
    *hidden = selection_count(&video->order, &choices.padded) - (frames.end - frames.first);
    return true;
}

static bool make_slice(const struct video *video, const struct selection *selection, bool audio,
                       struct cursor prefix, struct mp4_cut *out, struct error *err)
{
    /* H.264 can be entered only at an IDR, and the tables tell those only by their company. */
    bool doubtful =
        video_nal(video, 0)->codec == NAL_H264 && (video->order.open_gops || video->may_refresh);
    struct mp4_cut_request request = {&video->movie, &video->order, *selection,
                                      audio,         !doubtful,     prefix};
    return mp4_cut_make(&request, out, err);
}

static bool raise_size(const struct video *video, const struct selection *selection, bool audio,
                       bool spare, int64_t *size, struct error *err)
{
    struct mp4_cut slice;
    bool ok = make_slice(video, selection, audio, cursor_of(NULL, 0), &slice, err);
    int64_t room = start_room(video, selection);
    *size = max64(*size, slice.size + room + (room || spare ? FREE_HEADER : 0));
    mp4_cut_free(&slice);
    return ok;
}

static bool size_of(const struct video *video, const struct choices *choices, bool audio,
                    int64_t *size, struct error *err)
{
    *size = 0;
    return raise_size(video, &choices->plain, audio, choices->may_pad, size, err) &&
           (!choices->may_pad || raise_size(video, &choices->padded, audio, true, size, err));
}

bool cut_size(struct request *req, const struct video *video, const struct cut *cut, int64_t *size)
{
    struct choices choices;
    return choices_of(req, video, cut->frames, &choices) &&
           size_of(video, &choices, cut->audio, size, &req->error);
}

struct cut_file {
    struct cached cached;
    struct mp4_cut slice;
    int64_t size; /* with the free box */
    struct fetch_plan *plans;
    size_t plan_count, plan_capacity;
    _Atomic int64_t served;
};

static void destroy(void *value)
{
    struct cut_file *file = value;
    mp4_cut_free(&file->slice);
    free(file->plans);
    free(file);
}

static struct range source_range(const struct mp4_cut *slice, size_t extent)
{
    int64_t from = slice->extents[extent].from;
    return (struct range){from, from + mp4_cut_extent_size(slice, extent)};
}

/* Groups the extents into the stretches that are worth one request each. */
static bool plan_fetches(struct cut_file *file, const struct mp4_cut *slice, struct error *err)
{
    file->plan_count = 0;
    for (size_t i = 0; i < slice->count; i++) {
        if (slice->extents[i].made)
            continue;
        struct range range = source_range(slice, i);
        struct range *last = file->plan_count ? &file->plans[file->plan_count - 1].unit : NULL;
        if (last && range.start <= last->end + WIDEST_GAP &&
            range.end >= last->start - WIDEST_GAP) {
            *last = range_cover(*last, range);
            continue;
        }
        if (!array_reserve(&file->plans, &file->plan_capacity, file->plan_count,
                           sizeof *file->plans, err))
            return false;
        file->plans[file->plan_count++] = (struct fetch_plan){range, -1, 0};
    }
    return true;
}

static const struct fetch_plan *plan_for(const struct cut_file *file, struct range range)
{
    size_t i = 0;
    while (i + 1 < file->plan_count &&
           (range.start < file->plans[i].unit.start || range.end > file->plans[i].unit.end))
        i++;
    return &file->plans[i];
}

struct making {
    struct video *video;
    const struct cut *cut;
};

/* The first request should bring all that the file will need, before we know what that is. */
static bool plan_first_fetch(const struct making *making, const struct choices *choices,
                             struct cut_file *file, struct error *err)
{
    const struct video *video = making->video;
    const struct selection *likely = video->order.open_gops ? &choices->padded : &choices->plain;
    if (making->cut->audio) {
        struct mp4_cut slice;
        bool ok = make_slice(video, likely, true, cursor_of(NULL, 0), &slice, err) &&
                  plan_fetches(file, &slice, err);
        mp4_cut_free(&slice);
        if (!ok || file->plan_count)
            return ok;
    }
    if (!array_reserve(&file->plans, &file->plan_capacity, 0, sizeof *file->plans, err))
        return false;
    file->plans[file->plan_count++] =
        payload_plan(video, likely->first, start_last_needed(video, likely));
    return true;
}

static bool refuse_start(const struct selection *selection, struct error *err)
{
    return error_set(err, EREFUSED,
                     "sample %lld is marked as a keyframe, but these frames don't decode from it; "
                     "`gopfs pack` stores the true keyframes",
                     (long long)selection->first);
}

static bool decide(struct request *req, const struct making *making, const struct choices *choices,
                   struct cut_file *file)
{
    struct video *video = making->video;
    const struct selection *selection = &choices->plain;
    int64_t offset = samples_at(video_samples(video), selection->first).offset;
    const struct fetch_plan *plan = plan_for(file, (struct range){offset, offset + 1});
    struct start start;
    bool ok = start_read(req, video, plan, selection, &start);
    if (ok && choices->may_pad && !start.idr) {
        selection = &choices->padded;
        if (selection->first != choices->plain.first) {
            buffer_free(&start.prefix);
            ok = start_read(req, video, plan, selection, &start);
        }
    }
    ok = ok && (start.usable || refuse_start(selection, &req->error)) &&
         start_check_order(req, video, plan, selection, start.idr) &&
         make_slice(video, selection, making->cut->audio, buffer_cursor(&start.prefix),
                    &file->slice, &req->error);
    int64_t spare = file->size - file->slice.size;
    if (ok && spare && spare < FREE_HEADER)
        ok = error_set(&req->error, EREFUSED,
                       "it needs %zu bytes of parameter sets from an earlier keyframe, and has no "
                       "room for them; re-encode the video with `gopfs rewrite`",
                       start.prefix.size);
    buffer_free(&start.prefix);
    /* A padding that was not foreseen lies outside the plan. */
    if (ok && selection == &choices->padded && !video->order.open_gops)
        ok = plan_fetches(file, &file->slice, &req->error);
    return ok;
}

static void *load(struct request *req, void *context)
{
    const struct making *making = context;
    struct choices choices;
    struct cut_file *file = allocate(1, sizeof *file, &req->error);
    if (!file)
        return NULL;
    if (!choices_of(req, making->video, making->cut->frames, &choices) ||
        !size_of(making->video, &choices, making->cut->audio, &file->size, &req->error) ||
        !plan_first_fetch(making, &choices, file, &req->error) ||
        !decide(req, making, &choices, file)) {
        destroy(file);
        return NULL;
    }
    file->cached.cost = sizeof *file + file->slice.made.capacity +
                        file->slice.capacity * sizeof *file->slice.extents +
                        file->plan_capacity * sizeof *file->plans;
    return file;
}

static bool read_extents(struct request *req, struct video *video, const struct cut_file *file,
                         struct range range, uint8_t *out)
{
    const struct mp4_cut *slice = &file->slice;
    const struct fetch_plan *plan = file->plans;
    struct piece pieces[PIECES];
    size_t count = 0, extent;
    FIND_FIRST(extent, 1, slice->count, slice->extents[at].start > range.start);
    for (extent--; range.start < range.end; extent++) {
        struct range from = source_range(slice, extent);
        from.start += range.start - slice->extents[extent].start;
        from.end = min64(from.end, from.start + range_length(range));
        if (slice->extents[extent].made) {
            memcpy(out, slice->made.data + from.start, (size_t)range_length(from));
        } else {
            const struct fetch_plan *its = plan_for(file, from);
            if (count == PIECES || its != plan) {
                if (!payload_read_pieces(req, video, plan, pieces, count))
                    return false;
                count = 0;
            }
            plan = its;
            pieces[count++] = (struct piece){from, out};
        }
        out += range_length(from);
        range.start += range_length(from);
    }
    return payload_read_pieces(req, video, plan, pieces, count);
}

static void read_free_box(const struct cut_file *file, struct range range, uint8_t *out)
{
    uint8_t header[FREE_HEADER] = {0, 0, 0, 0, 'f', 'r', 'e', 'e'};
    int64_t start = file->slice.size, size = file->size - start;
    store_be(header, size > UINT32_MAX ? 0 : (uint64_t)size, 4);
    memset(out, 0, (size_t)range_length(range));
    for (int64_t at = range.start; at < min64(range.end, start + FREE_HEADER); at++)
        out[at - range.start] = header[at - start];
}

bool cut_read(struct request *req, struct video *video, const struct cut *cut, struct range range,
              void *out)
{
    static const struct cache_kind kind = {CACHE_OUTPUT, load, destroy};
    struct cache_key key = {&kind, video->id, {cut->frames.first, cut->frames.end, cut->audio}};
    struct cut_file *file = cache_get(req, video->cached.cache, &key, &(struct making){video, cut});
    if (!file)
        return false;
    int64_t border = clamp64(file->slice.size, range.start, range.end);
    bool ok = read_extents(req, video, file, (struct range){range.start, border}, out);
    read_free_box(file, (struct range){border, range.end}, (uint8_t *)out + (border - range.start));
    if (atomic_fetch_add(&file->served, range_length(range)) + range_length(range) >= file->size)
        cache_forget(file);
    cache_release(file);
    return ok;
}
