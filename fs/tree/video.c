#include "fs/tree/video.h"

#include "core/base/text.h"
#include "core/decode/encoded_clip.h"
#include "core/decode/sheet.h"
#include "core/video/file_type.h"
#include "core/video/sound_file.h"
#include "fs/tree/decoded.h"
#include "fs/tree/files.h"
#include "fs/tree/heat.h"
#include "fs/tree/members.h"
#include "fs/tree/names.h"

#include <assert.h>
#include <stdio.h>

#define STORED_STEM "video."

enum { GOP_DIGITS = 6 };

struct video_data {
    struct video_location location;
    _Atomic(const char *) extension; /* NULL until it is known */
};

/* This and the next two take a video's directory or a node below it. */
static struct node *directory_of(struct node *node)
{
    while (!node_is_video(node)) {
        assert(node->parent);
        node = node->parent;
    }
    return node;
}

static bool locate(struct request *req, struct node *node, struct video_location *location)
{
    struct node *directory = directory_of(node);
    const struct video_data *data = node_data(directory);
    *location = data->location;
    if (location->number >= 0)
        return true;
    if (!source_open(req, directory->source, SOURCE_HEAD))
        return node_source_failed(&req->error);
    location->bytes.length = directory->source->version.size;
    return true;
}

static bool check_video(struct request *req, struct source *source, void *context)
{
    struct video **checked = context;
    struct video_location whole = {
        .bytes = *region_of(source), .index.source = source, .number = -1};
    cache_release(*checked);
    *checked = video_open(req, &whole);
    return *checked != NULL;
}

/* For a use that needs the video to open. If it doesn't, the file's version is not pinned. Where
 * that took opening it, `checked` is left with the video. Release it in any case. */
static bool locate_usable(struct request *req, struct node *node, struct video_location *location,
                          struct video **checked)
{
    *checked = NULL;
    struct source *source = directory_of(node)->source;
    struct source_check check = {check_video, checked};
    if (source && !source_open_checked(req, source, SOURCE_HEAD, &check))
        return node_source_failed(&req->error);
    return locate(req, node, location);
}

/* A video's turn for memory ends when it is first released, so the one that was checked is kept. */
static struct video *video_of(struct request *req, struct node *node)
{
    struct video_location location;
    struct video *checked;
    bool located = locate_usable(req, node, &location, &checked);
    if (located && checked && video_is_at(checked, &location))
        return checked;
    cache_release(checked);
    if (!located)
        return NULL;
    struct video *video = video_open(req, &location);
    if (!video)
        node_source_failed(&req->error);
    return video;
}

/* A file counts as read once, at its first byte. */
static void note_read(struct node *file, struct range range, struct frames frames)
{
    if (range.start != 0)
        return;
    struct node *directory = directory_of(file);
    const struct video_data *data = node_data(directory);
    heat_note(file->context->heat, &(struct heat_place){directory, "", &data->location}, frames);
}

static bool fail_out_of_range(const struct video *video, struct error *err)
{
    return error_set(err, ENOENT, "out of range: the video has %lld frames",
                     (long long)video_frame_count(video));
}

static bool read_cut(struct request *req, struct node *node, struct range range, void *out)
{
    const struct cut *cut = node_data(node);
    struct video *video = video_of(req, node);
    if (!video)
        return false;
    bool ok = cut_read(req, video, cut, range, out);
    cache_release(video);
    if (ok)
        note_read(node, range, cut->frames);
    return ok;
}

static struct node *cut_node(struct request *req, struct node_slot slot, const struct video *video,
                             const struct cut *cut)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_cut};
    struct node_parts parts = {.ops = &ops, .data = cut, .data_size = sizeof *cut};
    if (!cut_size(req, video, cut, &parts.size))
        return NULL;
    return node_new(slot, &parts, &req->error);
}

static bool read_sound(struct request *req, struct node *node, struct range range, void *out)
{
    struct video *video = video_of(req, node);
    if (!video)
        return false;
    bool ok = sound_file_read(req, video, node_data(node), range, out);
    cache_release(video);
    return ok;
}

static struct node *sound_node(struct request *req, struct node_slot slot, struct video *video,
                               const struct sound_file *sound)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_sound};
    struct node_parts parts = {.ops = &ops, .data = sound, .data_size = sizeof *sound};
    if (!sound_file_size(req, video, sound, &parts.size))
        return NULL;
    return node_new(slot, &parts, &req->error);
}

static bool read_encoded(struct request *req, struct node *node, struct range range, void *out)
{
    const struct encoded_clip *clip = node_data(node);
    struct video *video = video_of(req, node);
    if (!video)
        return false;
    bool ok = encoded_clip_read(req, node->context->decoders, video, clip, range, out);
    cache_release(video);
    if (ok)
        note_read(node, range, clip->frames);
    return ok;
}

static struct node *encoded_node(struct request *req, struct node_slot slot, struct video *video,
                                 const struct encoded_clip *clip)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_encoded};
    struct node_parts parts = {.ops = &ops, .data = clip, .data_size = sizeof *clip};
    if (!encoded_clip_size(req, slot.context->decoders, video, clip, &parts.size))
        return NULL;
    return node_new(slot, &parts, &req->error);
}

static struct node *gop_node(struct request *req, struct node_slot slot, const struct video *video,
                             int64_t gop, enum cut_format format)
{
    struct cut cut = {.audio = false, .format = format};
    if (!video_gop(req, video, gop, &cut.frames))
        return NULL;
    return cut_node(req, slot, video, &cut);
}

static struct node *lookup_gop(struct request *req, struct node *directory, const char *name)
{
    int64_t gop;
    enum cut_format format;
    const char *suffix = name;
    if (!text_take_number(&suffix, &gop))
        return node_absent(&req->error);
    if (!cut_format_of_suffix(suffix, &format))
        return node_absent(&req->error);
    struct video *video = video_of(req, directory);
    if (!video)
        return NULL;
    struct node *node = gop_node(req, node_slot_in(directory, name), video, gop, format);
    cache_release(video);
    return node;
}

/* `*suffix` is NULL for a video that can't be cut. */
static bool find_gop_suffix(struct request *req, struct node *directory, const char **suffix)
{
    struct video *video = video_of(req, directory);
    if (!video)
        return false;
    bool ok = cut_usual_suffix(req, video, suffix);
    cache_release(video);
    return ok;
}

static bool list_gops(struct request *req, struct node *directory,
                      const struct node_listing *listing)
{
    struct video_location location;
    struct video *checked;
    bool located = locate_usable(req, directory, &location, &checked);
    cache_release(checked);
    if (!located)
        return false;
    struct gop_list *gops = gop_list_open(req, &location);
    if (!gops)
        return node_source_failed(&req->error);
    int64_t count = gops->keyframes->count;
    bool is_indexed = gops->keyframes->version != 0;
    cache_release(gops);
    /* Only an MP4 has a stored index, and listing it opens no video. */
    const char *suffix = ".mp4";
    if (!is_indexed && !find_gop_suffix(req, directory, &suffix))
        return false;
    if (!suffix)
        return true;

    int width = (int)max64(GOP_DIGITS, decimal_width(count - 1));
    struct video *video = NULL;
    if (listing->with_nodes)
        video = video_peek(&location);
    for (int64_t gop = listing->position; gop < count; gop++) {
        struct numbered_name name = name_of_number(gop, width, suffix);
        struct node_entry entry = {.name = name.text, .type = NODE_FILE, .next = gop + 1};
        /* A GOP that is at fault is listed all the same, and its lookup tells the cause. */
        if (video)
            entry.node = gop_node(req, node_slot_in(directory, name.text), video, gop, CUT_USUAL);
        if (!node_listing_show(listing, &entry))
            break;
    }
    cache_release(video);
    return true;
}

static const struct node_ops gops_ops = {
    .type = NODE_DIRECTORY,
    .lookup = lookup_gop,
    .list = list_gops,
};

static struct node *pictures_node(struct request *req, struct node_slot slot, struct video *video,
                                  const struct sample_name *name, struct choice choice)
{
    struct frame_run run = {0};
    if (!locate(req, slot.parent, &run.video))
        return NULL;
    struct frame_set set = {choice, &run, 1, cursor_of("", 1)};
    return decoded_node(req, slot, name, &set, video);
}

/* Moves a range's end to the nearest start of a frame, or to the video's end. */
static int64_t nearest_edge(const struct video *video, int64_t time)
{
    int64_t frame;
    struct error left_to_range;
    if (time < 0 || !video_frame_at(video, time, &frame, &left_to_range))
        return time;
    return choice_start_of(video, choice_nearest_start(video, time, frame));
}

/* In frames or nanoseconds, with -1 for an open end. */
static struct range ends_of(const struct sample_name *name)
{
    return (struct range){max64(name->moments[0].value, 0),
                          name->moment_count > 1 ? name->moments[1].value : -1};
}

static bool range_frames(const struct video *video, const struct sample_name *name,
                         struct frames *out, struct error *err)
{
    struct range ends = ends_of(name);
    if (name->moments[0].is_time && name->nearest)
        ends = (struct range){nearest_edge(video, ends.start), nearest_edge(video, ends.end)};
    if (name->moments[0].is_time)
        return video_frames_between(video, ends.start, ends.end, out, err);
    int64_t count = video_frame_count(video);
    *out = (struct frames){ends.start, ends.end < 0 ? count : ends.end};
    if (out->first >= count || out->end > count)
        return fail_out_of_range(video, err);
    return true;
}

/* `frames` is the stretch that the choice is of. */
static bool choose_by_time(const struct video *video, const struct sample_name *name,
                           struct frames *frames, struct choice *out, struct error *err)
{
    struct range times = ends_of(name);
    if (!name->moments[0].is_time) {
        if (!range_frames(video, name, frames, err))
            return false;
        times = (struct range){choice_start_of(video, frames->first),
                               choice_start_of(video, frames->end)};
    }
    if (!choice_timed(video, times, name->pace, name->nearest, out, err))
        return false;
    if (!video_frames_between(video, 0, times.end, frames, err))
        return false;
    *frames = (struct frames){out->span.first, max64(frames->end, out->span.end)};
    return true;
}

static bool choose_in_range(const struct video *video, const struct sample_name *name,
                            struct frames *frames, struct choice *out, struct error *err)
{
    if (name->pace.frames > 0)
        return choose_by_time(video, name, frames, out, err);
    if (!range_frames(video, name, frames, err))
        return false;
    *out = sample_name_choice(name, *frames);
    return true;
}

static struct node *range_node(struct request *req, struct node_slot slot, struct video *video,
                               const struct sample_name *name)
{
    struct frames frames;
    struct choice choice;
    if (!choose_in_range(video, name, &frames, &choice, &req->error))
        return NULL;
    if (name->content == CONTENT_PICTURES)
        return pictures_node(req, slot, video, name, choice);
    if (name->content == CONTENT_ENCODED)
        return encoded_node(req, slot, video, &(struct encoded_clip){frames, choice, name->spec});
    if (name->content == CONTENT_CUT) {
        struct cut cut = {.frames = frames, .audio = true, .format = name->cut_format};
        return cut_node(req, slot, video, &cut);
    }
    struct sound_file sound = {.format = name->content == CONTENT_WAV ? SOUND_WAV : SOUND_NPY,
                               .frames = frames,
                               .rate = name->rate,
                               .mono = name->mono};
    return sound_node(req, slot, video, &sound);
}

static bool frame_at(const struct video *video, struct moment at, bool nearest, int64_t *frame,
                     struct error *err)
{
    if (at.is_time)
        return choice_frame_at(video, at.value, nearest, frame, err);
    *frame = at.value;
    if (*frame >= video_frame_count(video))
        return fail_out_of_range(video, err);
    return true;
}

static bool list_frames(const struct video *video, const struct sample_name *name, int64_t *list,
                        struct error *err)
{
    for (int i = 0; i < name->moment_count; i++) {
        if (frame_at(video, name->moments[i], name->nearest, &list[i], err))
            continue;
        if (name->selection == SELECT_LIST)
            error_prefix(err, "item %d of the list", i + 1);
        return false;
    }
    return true;
}

static struct node *listed_node(struct request *req, struct node_slot slot, struct video *video,
                                const struct sample_name *name)
{
    int64_t list[LONGEST_LIST];
    int64_t count = name->moment_count;
    if (!list_frames(video, name, list, &req->error))
        return NULL;
    if (name->selection == SELECT_KEYFRAMES && !sheet_keyframes(req, video, list, &count))
        return NULL;
    return pictures_node(req, slot, video, name, choice_listed(list, count));
}

static struct node *lookup_sample(struct request *req, struct node_slot slot, enum name_place place)
{
    struct sample_name name;
    if (!sample_name_parse(slot.name, place, &name, &req->error))
        return NULL;
    struct video *video = video_of(req, slot.parent);
    if (!video)
        return NULL;
    struct node *node;
    if (name.selection == SELECT_RANGE)
        node = range_node(req, slot, video, &name);
    else
        node = listed_node(req, slot, video, &name);
    cache_release(video);
    return node ? node : sample_name_failed(&name, &req->error);
}

static struct node *lookup_clip(struct request *req, struct node *directory, const char *name)
{
    return lookup_sample(req, node_slot_in(directory, name), IN_CLIPS);
}

static struct node *lookup_frame(struct request *req, struct node *directory, const char *name)
{
    return lookup_sample(req, node_slot_in(directory, name), IN_FRAMES);
}

static const struct node_ops clips_ops = {
    .type = NODE_DIRECTORY,
    .long_names = true,
    .lookup = lookup_clip,
};

static const struct node_ops frames_ops = {
    .type = NODE_DIRECTORY,
    .long_names = true,
    .lookup = lookup_frame,
};

static bool is_window(const struct node *directory)
{
    const struct video_data *data = node_data(directory);
    return data->location.window.frames > 0;
}

/* One that has no clip is listed all the same, and its lookup tells the cause. */
static const char *window_extension(struct request *req, struct node *directory)
{
    const char *suffix = NULL;
    if (!find_gop_suffix(req, directory, &suffix) && !error_is_permanent(&req->error))
        return NULL;
    return suffix ? suffix + 1 : "mp4";
}

static const char *extension_of(struct request *req, struct node *directory)
{
    struct video_data *data = node_data(directory);
    const char *extension = data->extension;
    if (extension)
        return extension;
    struct video_location location;
    if (!locate(req, directory, &location))
        return NULL;
    if (is_window(directory))
        extension = window_extension(req, directory);
    else
        extension = video_extension(req, &location);
    if (!extension) {
        node_source_failed(&req->error);
        return NULL;
    }
    data->extension = extension;
    return extension;
}

/* A window has no stored bytes of its own, and a clip stands for them. */
static struct node *window_clip_node(struct request *req, struct node_slot slot)
{
    struct video *video = video_of(req, slot.parent);
    if (!video)
        return NULL;
    struct cut cut = {.frames = {0, video_frame_count(video)}, .audio = true};
    struct node *node = cut_node(req, slot, video, &cut);
    cache_release(video);
    return node;
}

static struct node *stored_node(struct request *req, struct node_slot slot, const char *wanted)
{
    const char *extension = extension_of(req, slot.parent);
    if (!extension)
        return NULL;
    if (!text_is(wanted, extension)) {
        if (file_type_of_name(slot.name) != TYPE_VIDEO)
            return node_absent(&req->error);
        error_format(&req->error, EMISNAMED, "the video is " STORED_STEM "%s", extension);
        return NULL;
    }
    if (is_window(slot.parent))
        return window_clip_node(req, slot);
    struct video_location location;
    if (!locate(req, slot.parent, &location))
        return NULL;
    return region_node(slot, &location.bytes, &req->error);
}

static struct node *make_meta(struct request *req, struct node_slot slot)
{
    struct video_location location;
    if (!locate(req, slot.parent, &location))
        return NULL;
    json_t *meta = video_describe(req, &location);
    if (!meta) {
        node_source_failed(&req->error);
        return NULL;
    }
    return json_node(slot, meta, &req->error);
}

static bool read_lines(struct request *req, struct node *node, struct range range, void *out)
{
    const enum video_listing *which = node_data(node);
    struct video *video = video_of(req, node);
    if (!video)
        return false;
    bool ok = listing_read(req, video, *which, range, out);
    cache_release(video);
    return ok;
}

static struct node *lines_node(struct request *req, struct node_slot slot, enum video_listing which)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_lines};
    struct video *video = video_of(req, slot.parent);
    if (!video)
        return NULL;
    struct node_parts parts = {.ops = &ops, .data = &which, .data_size = sizeof which};
    bool ok = listing_size(video, which, &parts.size, &req->error);
    cache_release(video);
    if (!ok) {
        node_source_failed(&req->error);
        return NULL;
    }
    return node_new(slot, &parts, &req->error);
}

static struct node *make_gop_lines(struct request *req, struct node_slot slot)
{
    return lines_node(req, slot, LISTING_GOPS);
}

static struct node *make_frame_lines(struct request *req, struct node_slot slot)
{
    return lines_node(req, slot, LISTING_FRAMES);
}

static const struct node_member members[] = {
    {"meta.json", .make = make_meta},
    {"gops.jsonl", .make = make_gop_lines},
    {"frames.json", .make = make_frame_lines},
    {"gops", .directory = &gops_ops},
    {"clips", .directory = &clips_ops},
    {"frames", .directory = &frames_ops},
    {0},
};

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    const char *extension = name;
    if (text_take(&extension, STORED_STEM))
        return stored_node(req, node_slot_in(directory, name), extension);
    return members_lookup(req, members, directory, name);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    if (listing->position == 0) {
        const char *extension = extension_of(req, directory);
        if (!extension)
            return false;
        char name[32];
        snprintf(name, sizeof name, STORED_STEM "%s", extension);
        struct node_entry stored = {.name = name, .type = NODE_FILE, .next = 1};
        if (!node_listing_show(listing, &stored))
            return true;
    }
    members_list(members, 1, listing);
    return true;
}

static void describe(const struct node *directory, struct buffer *out)
{
    const struct video_data *data = node_data(directory);
    buffer_put_text(out, video_name(&data->location).text);
}

static const struct node_ops video_ops = {
    .type = NODE_DIRECTORY,
    .lookup = lookup,
    .list = list,
    .describe = describe,
};

struct node *video_node(struct node_slot slot, const struct video_location *location,
                        struct error *err)
{
    struct video_data data = {.location = *location};
    struct node_parts parts = {
        .ops = &video_ops,
        .source = location->bytes.source,
        .data = &data,
        .data_size = sizeof data,
    };
    return node_new(slot, &parts, err);
}

bool node_is_video(const struct node *node)
{
    return node->ops == &video_ops;
}

bool node_video(struct request *req, struct node *node, struct video_location *location)
{
    if (locate(req, node, location))
        return true;
    node_add_error_path(node, NULL, &req->error);
    return false;
}
