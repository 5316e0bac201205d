/* A size must cost no payload, yet the content depends on the first keyframe's headers. So the size
 * is an upper bound from the track's table, the first read decides, and the room that is left
 * becomes a `free` box at the end. */
#include "core/video/cut.h"

#include "core/container/mp4/mp4_cut.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"
#include "core/video/random_access.h"
#include "core/video/timeline.h"

#include <stdlib.h>

enum { FREE_HEADER = 8, PIECES = 128 };
/* What planning takes for each frame: its packet, its run, and its share of audio and header. */
enum { SCRATCH_PER_FRAME = 128 };
/* Stretches of the source that lie further apart are fetched separately. */
#define WIDEST_GAP MIB(2)

struct cut_choices {
    struct selection plain;
    struct selection padded; /* if the first packet turns out to be no IDR */
    bool may_pad;
};

static bool choices_of(struct request *req, const struct video *video, struct frames frames,
                       struct cut_choices *out)
{
    if (!video_select(req, video, frames, &out->plain))
        return false;
    out->padded = out->plain;
    out->may_pad = false;
    bool known_idr = out->plain.sync == 0 && video->starts_with_idr;
    if (video_nal(video, 0)->codec == NAL_H264 && !known_idr)
        out->may_pad = selection_pad(&video->order, &out->padded);
    return true;
}

bool cut_hidden(struct request *req, const struct video *video, struct frames frames,
                int64_t *hidden)
{
    struct cut_choices choices;
    if (!choices_of(req, video, frames, &choices))
        return false;
    *hidden = selection_count(&video->order, &choices.padded) - (frames.end - frames.first);
    return true;
}

/* Free the result even if this fails. */
static bool make_mp4(struct request *req, const struct video *video,
                     const struct selection *selection, bool audio, struct cursor prefix,
                     struct mp4_cut *out)
{
    struct error *err = &req->error;
    /* H.264 can be entered only at an IDR, and a track tells those only by their company. */
    bool doubtful =
        video_nal(video, 0)->codec == NAL_H264 && (video->order.open_gops || video->may_refresh);
    *out = (struct mp4_cut){0};
    struct cache *cache = video->cached.cache;
    int64_t scratch = selection_count(&video->order, selection) * SCRATCH_PER_FRAME;
    if (!cache_reserve_scratch(req, cache, scratch))
        return false;
    struct timeline timeline;
    bool ok = timeline_make(&video->order, selection, !doubtful, &timeline, err);
    if (ok) {
        struct mp4_cut_request request = {.track = video->track,
                                          .packets = timeline.packets,
                                          .count = timeline.count,
                                          .spent = &timeline.packets,
                                          .shown = timeline.shown,
                                          .audio = audio,
                                          .prefix = prefix};
        ok = mp4_cut_make(&request, out, err);
    }
    free(timeline.packets);
    cache_unreserve_scratch(cache, scratch);
    return ok;
}

static bool raise_size(struct request *req, const struct video *video,
                       const struct selection *selection, bool audio, bool spare, int64_t *size)
{
    struct mp4_cut mp4;
    bool ok = make_mp4(req, video, selection, audio, cursor_of(NULL, 0), &mp4);
    int64_t room = random_access_room(video, selection);
    *size = max64(*size, mp4.size + room + (room || spare ? FREE_HEADER : 0));
    mp4_cut_free(&mp4);
    return ok;
}

static bool size_of(struct request *req, const struct video *video,
                    const struct cut_choices *choices, bool audio, int64_t *size)
{
    *size = 0;
    if (!raise_size(req, video, &choices->plain, audio, choices->may_pad, size))
        return false;
    if (!choices->may_pad)
        return true;
    return raise_size(req, video, &choices->padded, audio, true, size);
}

bool cut_size(struct request *req, const struct video *video, const struct cut *cut, int64_t *size)
{
    struct cut_choices choices;
    if (!choices_of(req, video, cut->frames, &choices))
        return false;
    return size_of(req, video, &choices, cut->audio, size);
}

struct cut_file {
    struct cached cached;
    struct mp4_cut mp4;
    int64_t size;            /* with the free box */
    struct read_hint *hints; /* one for each stretch of the source that is fetched together */
    size_t hint_count, hint_capacity;
    _Atomic int64_t served;
};

static void destroy(void *value)
{
    struct cut_file *file = value;
    mp4_cut_free(&file->mp4);
    free(file->hints);
    free(file);
}

static struct range source_range(const struct mp4_cut *mp4, size_t extent)
{
    int64_t from = mp4->extents[extent].from;
    return (struct range){from, from + mp4_cut_extent_size(mp4, extent)};
}

static bool add_hint(struct cut_file *file, struct read_hint hint, struct error *err)
{
    if (!array_reserve(&file->hints, &file->hint_capacity, file->hint_count, sizeof hint, err))
        return false;
    file->hints[file->hint_count++] = hint;
    return true;
}

/* Groups the extents into the stretches that are worth one request each. */
static bool plan_fetches(struct cut_file *file, const struct mp4_cut *mp4, struct error *err)
{
    file->hint_count = 0;
    for (size_t i = 0; i < mp4->count; i++) {
        if (mp4->extents[i].made)
            continue;
        struct range range = source_range(mp4, i);
        struct range *last = file->hint_count ? &file->hints[file->hint_count - 1].unit : NULL;
        if (last && range.start <= last->end + WIDEST_GAP &&
            range.end >= last->start - WIDEST_GAP) {
            *last = range_cover(*last, range);
            continue;
        }
        if (!add_hint(file, (struct read_hint){.use = READ_PAYLOAD, .unit = range, .next = -1},
                      err))
            return false;
    }
    return true;
}

static const struct read_hint *hint_for(const struct cut_file *file, struct range range)
{
    size_t i = 0;
    while (i + 1 < file->hint_count &&
           (range.start < file->hints[i].unit.start || range.end > file->hints[i].unit.end))
        i++;
    return &file->hints[i];
}

struct cut_load {
    struct video *video;
    const struct cut *cut;
    struct cut_choices choices;
};

static bool plan_clip(struct request *req, const struct video *video,
                      const struct selection *selection, struct cut_file *file)
{
    struct mp4_cut mp4;
    bool ok = make_mp4(req, video, selection, true, cursor_of(NULL, 0), &mp4);
    if (ok)
        ok = plan_fetches(file, &mp4, &req->error);
    mp4_cut_free(&mp4);
    return ok;
}

/* The first request should bring all that the file will need, before we know what that is. */
static bool plan_first_fetch(struct request *req, const struct cut_load *load,
                             struct cut_file *file)
{
    const struct video *video = load->video;
    const struct selection *likely =
        video->order.open_gops ? &load->choices.padded : &load->choices.plain;
    if (load->cut->audio && video->location.bytes.source->remote) {
        if (!plan_clip(req, video, likely, file))
            return false;
    }
    if (file->hint_count)
        return true;
    int64_t last = random_access_last_needed(video, likely);
    return add_hint(file, video_hint(video, likely->first, last), &req->error);
}

/* Reads the first keyframe's headers, which say whether the padding is needed. */
static bool choose(struct request *req, const struct cut_load *load, const struct read_hint *hint,
                   const struct selection **chosen, struct random_access *start)
{
    const struct cut_choices *choices = &load->choices;
    *chosen = &choices->plain;
    if (!random_access_read(req, load->video, hint, &choices->plain, start))
        return false;
    if (!choices->may_pad || start->idr)
        return true;
    *chosen = &choices->padded;
    if (choices->padded.first == choices->plain.first)
        return true;
    buffer_free(&start->prefix);
    return random_access_read(req, load->video, hint, &choices->padded, start);
}

static bool make_content(struct request *req, const struct cut_load *load, struct cut_file *file,
                         struct random_access *start)
{
    struct video *video = load->video;
    int64_t offset = video_packet(video, load->choices.plain.first).offset;
    const struct read_hint *hint = hint_for(file, (struct range){offset, offset + 1});
    const struct selection *selection;
    if (!choose(req, load, hint, &selection, start))
        return false;
    if (!start->usable)
        return error_set(&req->error, EREFUSED,
                         "sample %lld is marked as a keyframe, but these frames don't decode from "
                         "it; `gopfs pack` stores the true keyframes",
                         (long long)selection->first);
    if (!random_access_check_order(req, video, hint, selection, start->idr))
        return false;
    if (!make_mp4(req, video, selection, load->cut->audio, buffer_cursor(&start->prefix),
                  &file->mp4))
        return false;
    int64_t spare = file->size - file->mp4.size;
    if (spare && spare < FREE_HEADER)
        return error_set(
            &req->error, EREFUSED,
            "it needs %zu bytes of parameter sets from an earlier keyframe, and has no "
            "room for them; re-encode the video with `gopfs rewrite`",
            start->prefix.size);
    /* A padding that was not foreseen lies outside the first fetch. */
    if (selection == &load->choices.padded && !video->order.open_gops)
        return plan_fetches(file, &file->mp4, &req->error);
    return true;
}

static bool make_file(struct request *req, struct cut_load *load, struct cut_file *file)
{
    if (!choices_of(req, load->video, load->cut->frames, &load->choices))
        return false;
    if (!size_of(req, load->video, &load->choices, load->cut->audio, &file->size))
        return false;
    if (!plan_first_fetch(req, load, file))
        return false;
    struct random_access start = {0};
    bool ok = make_content(req, load, file, &start);
    buffer_free(&start.prefix);
    return ok;
}

static void *load_file(struct request *req, void *context)
{
    struct cut_file *file = allocate(1, sizeof *file, &req->error);
    if (!file)
        return NULL;
    if (!make_file(req, context, file)) {
        destroy(file);
        return NULL;
    }
    file->cached.cost = sizeof *file + file->mp4.made.capacity +
                        file->mp4.capacity * sizeof *file->mp4.extents +
                        file->hint_capacity * sizeof *file->hints;
    return file;
}

static bool read_extents(struct request *req, struct video *video, const struct cut_file *file,
                         struct range range, uint8_t *out)
{
    const struct mp4_cut *mp4 = &file->mp4;
    const struct read_hint *hint = file->hints;
    struct piece pieces[PIECES];
    size_t count = 0, extent;
    FIND_FIRST(extent, 1, mp4->count, mp4->extents[at].start > range.start);
    for (extent--; range.start < range.end; extent++) {
        struct range from = source_range(mp4, extent);
        from.start += range.start - mp4->extents[extent].start;
        from.end = min64(from.end, from.start + range_length(range));
        if (mp4->extents[extent].made) {
            memcpy(out, mp4->made.data + from.start, (size_t)range_length(from));
        } else {
            const struct read_hint *its = hint_for(file, from);
            if (count == PIECES || its != hint) {
                if (!video_read_media(req, video, hint, pieces, count))
                    return false;
                count = 0;
            }
            hint = its;
            pieces[count++] = (struct piece){from, out};
        }
        out += range_length(from);
        range.start += range_length(from);
    }
    return video_read_media(req, video, hint, pieces, count);
}

static void read_free_box(const struct cut_file *file, struct range range, uint8_t *out)
{
    uint8_t header[FREE_HEADER] = {0, 0, 0, 0, 'f', 'r', 'e', 'e'};
    int64_t start = file->mp4.size, size = file->size - start;
    store_be(header, size > UINT32_MAX ? 0 : (uint64_t)size, 4);
    memset(out, 0, (size_t)range_length(range));
    for (int64_t at = range.start; at < min64(range.end, start + FREE_HEADER); at++)
        out[at - range.start] = header[at - start];
}

bool cut_read(struct request *req, struct video *video, const struct cut *cut, struct range range,
              void *out)
{
    assert(range.start >= 0 && range.start <= range.end);
    static const struct cache_kind kind = {CACHE_OUTPUT, load_file, destroy};
    struct cache_key key = {.kind = &kind,
                            .id = video->id,
                            .numbers = {cut->frames.first, cut->frames.end, cut->audio}};
    struct cut_load load = {.video = video, .cut = cut};
    struct cut_file *file = cache_get(req, video->cached.cache, &key, &load);
    if (!file)
        return false;
    int64_t border = clamp64(file->mp4.size, range.start, range.end);
    bool ok = read_extents(req, video, file, (struct range){range.start, border}, out);
    read_free_box(file, (struct range){border, range.end}, (uint8_t *)out + (border - range.start));
    int64_t served = atomic_fetch_add(&file->served, range_length(range)) + range_length(range);
    if (served >= file->size)
        cache_forget(file);
    cache_release(file);
    return ok;
}
