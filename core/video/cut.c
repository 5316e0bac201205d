/* A size must cost no payload, yet the content depends on the first keyframe's headers. So the size
 * is an upper bound from the track's table, the first read decides, and the room that is left
 * becomes a `free` box at the end. That happens only to H.264 and HEVC, and so only in MP4. */
#include "core/video/cut.h"

#include "core/container/mp4/sample_entry.h"
#include "core/video/cut_file.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"
#include "core/video/random_access.h"
#include "core/video/times.h"

#include <stdlib.h>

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

/* A cut as far as the tables tell. */
struct cut_draft {
    struct cut_choices choices;
    struct cut_setting setting;
    /* One, unless the frames cross edits of the source. Then the choices are those of the first. */
    struct timeline_edit *edits;
    size_t edit_count, edit_capacity;
    struct cut_layout plain, padded; /* of the choices, without a prefix */
    int64_t size;
};

static void draft_free(struct cut_draft *draft)
{
    buffer_free(&draft->setting.container.description);
    free(draft->edits);
    cut_layout_free(&draft->plain);
    cut_layout_free(&draft->padded);
}

static bool draft_choice(struct request *req, const struct video *video, struct cut_draft *draft,
                         const struct selection *selection, struct cut_layout *layout)
{
    draft->edits[0].selection = *selection;
    if (!cut_layout_plan(req, video, &draft->setting, draft->edits, draft->edit_count, layout))
        return false;
    int64_t room = random_access_room(video, selection);
    if (room || draft->choices.may_pad)
        room += FREE_HEADER;
    draft->size = max64(draft->size, extents_size(&layout->plan.file) + room);
    return true;
}

static bool add_edit(struct cut_draft *draft, struct timeline_edit edit, struct error *err)
{
    if (!array_reserve(&draft->edits, &draft->edit_capacity, draft->edit_count, sizeof edit, err))
        return false;
    draft->edits[draft->edit_count++] = edit;
    return true;
}

static bool draft_edits(struct request *req, const struct video *video, struct frames frames,
                        struct cut_draft *draft)
{
    while (frames.first < frames.end) {
        int64_t end = min64(video_edit_end(video, frames.first), frames.end);
        struct timeline_edit edit = {
            .last_duration =
                max64(video_played_time(video, end) - video_played_time(video, end - 1), 1)};
        if (!video_select(req, video, (struct frames){frames.first, end}, &edit.selection))
            return false;
        if (!add_edit(draft, edit, &req->error))
            return false;
        frames.first = end;
    }
    draft->choices = (struct cut_choices){.plain = draft->edits[0].selection};
    return true;
}

static bool draft_choices(struct request *req, const struct video *video, struct frames frames,
                          struct cut_draft *draft)
{
    bool in_range =
        frames.first >= 0 && frames.first < frames.end && frames.end <= video_frame_count(video);
    if (in_range && video_edit_end(video, frames.first) < frames.end &&
        draft->setting.container.format == CUT_MP4)
        return draft_edits(req, video, frames, draft);
    if (!choices_of(req, video, frames, &draft->choices))
        return false;
    return add_edit(draft, (struct timeline_edit){0}, &req->error);
}

/* Free the draft even if this fails. */
static bool draft_make(struct request *req, const struct video *video, const struct cut *cut,
                       struct cut_draft *out)
{
    *out = (struct cut_draft){0};
    if (!cut_setting_of(req, video, cut, &out->setting))
        return false;
    if (!draft_choices(req, video, cut->frames, out))
        return false;
    if (!draft_choice(req, video, out, &out->choices.plain, &out->plain))
        return false;
    if (!out->choices.may_pad)
        return true;
    return draft_choice(req, video, out, &out->choices.padded, &out->padded);
}

bool cut_size(struct request *req, const struct video *video, const struct cut *cut, int64_t *size)
{
    struct cut_draft draft;
    bool ok = draft_make(req, video, cut, &draft);
    *size = draft.size;
    draft_free(&draft);
    return ok;
}

struct cut_load {
    struct video *video;
    const struct cut *cut;
    struct cut_draft draft;
};

static bool make_hints(struct cut_file *file, size_t count, struct error *err)
{
    free(file->hints);
    file->hints = allocate(count, sizeof *file->hints, err);
    file->hint_count = count;
    return file->hints != NULL;
}

static bool take_fetches(struct cut_file *file, const struct cut_plan *plan, struct error *err)
{
    if (plan->fetch_count == 0)
        return true;
    if (!make_hints(file, plan->fetch_count, err))
        return false;
    for (size_t i = 0; i < plan->fetch_count; i++)
        file->hints[i] =
            (struct read_hint){.use = READ_PAYLOAD, .unit = plan->fetches[i], .next = -1};
    return true;
}

/* The first request should bring all that the file will need, before we know what that is. */
static bool plan_first_fetch(struct request *req, const struct cut_load *load,
                             struct cut_file *file)
{
    const struct video *video = load->video;
    const struct cut_draft *draft = &load->draft;
    bool pads = draft->choices.may_pad && video->order.open_gops;
    const struct cut_layout *likely = pads ? &draft->padded : &draft->plain;
    if (draft->edit_count > 1 || (load->cut->audio && video_is_remote(video))) {
        if (!take_fetches(file, &likely->plan, &req->error))
            return false;
    }
    if (file->hint_count)
        return true;
    if (!make_hints(file, 1, &req->error))
        return false;
    const struct selection *selection = &likely->timeline.edits[0].selection;
    int64_t last = random_access_last_needed(video, selection);
    file->hints[0] = video_hint(video, selection->first, last);
    file->hints[0].unit.end += track_parts(video->track, last).alpha_size;
    return true;
}

/* Reads the first keyframe's headers, which say whether the padding is needed. */
static bool choose(struct request *req, const struct cut_load *load, const struct read_hint *hint,
                   const struct selection **chosen, struct random_access *start)
{
    const struct cut_choices *choices = &load->draft.choices;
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

static bool read_palette(struct request *req, struct video *video, const struct cut_file *file,
                         int64_t number, uint8_t *out)
{
    struct packet packet = video_packet(video, number);
    int64_t end = packet.offset + packet.size;
    struct piece piece = {{end - PALETTE_SIZE, end}, out};
    return video_read_media(req, video, cut_file_hint(file, piece.range), &piece, 1);
}

/* A sample description has one palette, so all that the packets have must be the same. */
static bool take_palette(struct request *req, struct video *video,
                         const struct selection *selection, struct cut_file *file)
{
    uint8_t first[PALETTE_SIZE], other[PALETTE_SIZE];
    if (track_parts(video->track, selection->first).palette_size != PALETTE_SIZE)
        return error_set(&req->error, EREFUSED, "its keyframe has no palette");
    if (!read_palette(req, video, file, selection->first, first))
        return false;
    for (int64_t packet = selection->first + 1; packet <= selection->last; packet++) {
        if (track_parts(video->track, packet).palette_size != PALETTE_SIZE)
            continue;
        if (!read_palette(req, video, file, packet, other))
            return false;
        if (memcmp(first, other, PALETTE_SIZE) != 0)
            return error_set(&req->error, EREFUSED,
                             "its palette changes at sample %lld, which QuickTime can't hold; read "
                             "the same frames as .y4m or .npy",
                             (long long)packet);
    }
    sample_entry_set_palette(&file->setting.container.description, first);
    return true;
}

/* The draft's layout serves, unless the payload has something to add to it. */
static bool settle_layout(struct request *req, struct cut_load *load,
                          const struct selection *selection, struct buffer *prefix,
                          struct cut_file *file)
{
    struct cut_draft *draft = &load->draft;
    struct cut_layout *drafted =
        selection == &draft->choices.plain ? &draft->plain : &draft->padded;
    file->layout = *drafted;
    file->layout.prefix = *prefix;
    *drafted = (struct cut_layout){0};
    *prefix = (struct buffer){0};
    if (file->setting.container.has_palette) {
        if (!take_palette(req, load->video, selection, file))
            return false;
    } else if (file->layout.prefix.size == 0) {
        return true;
    }
    draft->edits[0].selection = *selection;
    return cut_layout_plan(req, load->video, &file->setting, draft->edits, draft->edit_count,
                           &file->layout);
}

static bool is_same(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

/* A decoder isn't restarted between edits, so each must start where it forgets all that was. */
static bool check_edit(struct request *req, struct video *video, const struct cut_file *file,
                       const struct selection *selection, bool is_first)
{
    int64_t offset = video_packet(video, selection->first).offset;
    const struct read_hint *hint = cut_file_hint(file, (struct range){offset, offset + 1});
    struct random_access start = {0};
    bool ok = random_access_read(req, video, hint, selection, &start);
    enum nal_codec codec = video_nal(video, 0)->codec;
    bool needs_idr = codec == NAL_H264 || (codec == NAL_HEVC && !is_first);
    bool has_sets = start.prefix.size == 0 || is_same(&start.prefix, &file->layout.prefix);
    buffer_free(&start.prefix);
    if (!ok)
        return false;
    if (!start.usable || (needs_idr && !start.idr) || !has_sets)
        return error_set(
            &req->error, EREFUSED,
            "its edit list jumps to sample %lld, where a decoder doesn't start afresh; "
            "take the parts on either side, or the same frames with @encode.mp4",
            (long long)selection->first);
    return random_access_check_order(req, video, hint, selection, start.idr);
}

static bool make_content(struct request *req, struct cut_load *load, struct cut_file *file,
                         struct random_access *start)
{
    struct video *video = load->video;
    const struct cut_choices *choices = &load->draft.choices;
    int64_t offset = video_packet(video, choices->plain.first).offset;
    const struct read_hint *hint = cut_file_hint(file, (struct range){offset, offset + 1});
    const struct selection *selection;
    if (!choose(req, load, hint, &selection, start))
        return false;
    if (!start->usable)
        return error_set(&req->error, EREFUSED,
                         "sample %lld is marked as a keyframe, but these frames don't decode from "
                         "it; mount with check_keyframes, or store the true keyframes with "
                         "`gopfs pack`",
                         (long long)selection->first);
    if (!random_access_check_order(req, video, hint, selection, start->idr))
        return false;
    if (!settle_layout(req, load, selection, &start->prefix, file))
        return false;
    const struct cut_draft *draft = &load->draft;
    for (size_t i = 0; draft->edit_count > 1 && i < draft->edit_count; i++)
        if (!check_edit(req, video, file, &draft->edits[i].selection, i == 0))
            return false;
    int64_t spare = file->size - extents_size(&file->layout.plan.file);
    if (spare && spare < FREE_HEADER)
        return error_set(
            &req->error, EREFUSED,
            "it needs %zu bytes of parameter sets from an earlier keyframe, and has no "
            "room for them; re-encode the video with `gopfs rewrite`",
            file->layout.prefix.size);
    /* A padding that was not foreseen lies outside the first fetch. */
    if (selection == &choices->padded && !video->order.open_gops)
        return take_fetches(file, &file->layout.plan, &req->error);
    return true;
}

static bool make_file(struct request *req, struct cut_load *load, struct cut_file *file)
{
    struct random_access start = {0};
    bool ok = false;
    if (!draft_make(req, load->video, load->cut, &load->draft))
        goto done;
    file->size = load->draft.size;
    file->setting = load->draft.setting;
    load->draft.setting = (struct cut_setting){0};
    if (!plan_first_fetch(req, load, file))
        goto done;
    ok = make_content(req, load, file, &start);

done:
    buffer_free(&start.prefix);
    draft_free(&load->draft);
    return ok;
}

static void destroy(void *value)
{
    struct cut_file *file = value;
    buffer_free(&file->setting.container.description);
    cut_layout_free(&file->layout);
    free(file->hints);
    free(file);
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
    file->cached.cost = sizeof *file + file->setting.container.description.capacity +
                        cut_layout_cost(&file->layout) + file->hint_count * sizeof *file->hints;
    return file;
}

bool cut_read(struct request *req, struct video *video, const struct cut *cut, struct range range,
              void *out)
{
    assert(range.start >= 0 && range.start <= range.end);
    static const struct cache_kind kind = {CACHE_OUTPUT, load_file, destroy};
    /* The last number is left for the file's sections. */
    struct cache_key key = {
        .kind = &kind,
        .id = video->id,
        .numbers = {cut->frames.first, cut->frames.end, (int64_t)cut->format * 2 + cut->audio}};
    struct cut_load load = {.video = video, .cut = cut};
    struct cut_file *file = cache_get(req, video->cached.cache, &key, &load);
    if (!file)
        return false;
    bool ok = cut_file_read(req, video, file, range, out);
    int64_t served = atomic_fetch_add(&file->served, range_length(range)) + range_length(range);
    if (served >= file->size)
        cache_forget(file);
    cache_release(file);
    return ok;
}
