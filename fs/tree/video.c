#include "fs/tree/video.h"

#include "core/base/text.h"
#include "core/decode/images.h"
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

static struct video *video_of(struct request *req, struct node *node)
{
    struct video_location location;
    if (!locate(req, node, &location))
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
    heat_note(file->context->heat, directory, &data->location, frames);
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

static bool read_image(struct request *req, struct node *node, struct range range, void *out)
{
    const struct image *image = node_data(node);
    struct video *video = video_of(req, node);
    if (!video)
        return false;
    bool ok = image_read(req, node->context->decoders, video, image, range, out);
    cache_release(video);
    if (ok && image->kind != IMAGE_SHEET)
        note_read(node, range, image->frames);
    return ok;
}

static struct node *image_node(struct request *req, struct node_slot slot, struct video *video,
                               const struct image *image)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_image};
    struct node_parts parts = {.ops = &ops, .data = image, .data_size = sizeof *image};
    if (!image_size(req, slot.context->decoders, video, image, &parts.size)) {
        node_source_failed(&req->error);
        return NULL;
    }
    return node_new(slot, &parts, &req->error);
}

static struct node *gop_node(struct request *req, struct node_slot slot, const struct video *video,
                             int64_t gop)
{
    struct cut cut = {.audio = false};
    if (!video_gop(req, video, gop, &cut.frames))
        return NULL;
    return cut_node(req, slot, video, &cut);
}

static struct node *lookup_gop(struct request *req, struct node *directory, const char *name)
{
    int64_t gop;
    if (!name_to_number(name, ".mp4", &gop))
        return node_absent(&req->error);
    struct video *video = video_of(req, directory);
    if (!video)
        return NULL;
    struct node *node = gop_node(req, node_slot_in(directory, name), video, gop);
    cache_release(video);
    return node;
}

static bool list_gops(struct request *req, struct node *directory,
                      const struct node_listing *listing)
{
    struct video_location location;
    if (!locate(req, directory, &location))
        return false;
    struct gop_list *gops = gop_list_open(req, &location);
    if (!gops)
        return node_source_failed(&req->error);
    int64_t count = gops->keyframes->count;
    cache_release(gops);

    int width = (int)max64(GOP_DIGITS, decimal_width(count - 1));
    struct video *video = NULL;
    if (listing->with_nodes)
        video = video_peek(&location);
    for (int64_t gop = listing->position; gop < count; gop++) {
        struct numbered_name name = name_of_number(gop, width, ".mp4");
        struct node_entry entry = {.name = name.text, .type = NODE_FILE, .next = gop + 1};
        /* A GOP that is at fault is listed all the same, and its lookup tells the cause. */
        if (video)
            entry.node = gop_node(req, node_slot_in(directory, name.text), video, gop);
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

static bool clip_frames(const struct video *video, const struct clip_name *clip, struct frames *out,
                        struct error *err)
{
    if (clip->is_time)
        return video_frames_between(video, clip->from, clip->to, out, err);
    int64_t count = video_frame_count(video);
    *out = (struct frames){clip->from, clip->to < 0 ? count : clip->to};
    if (out->first >= count || out->end > count)
        return fail_out_of_range(video, err);
    return true;
}

static struct node *clip_node(struct request *req, struct node_slot slot, struct video *video,
                              const struct clip_name *clip)
{
    struct frames frames;
    if (!clip_frames(video, clip, &frames, &req->error))
        return NULL;
    if (!clip->is_array)
        return cut_node(req, slot, video, &(struct cut){.frames = frames, .audio = true});
    struct image image = {.kind = IMAGE_ARRAY, .frames = frames, .spec = clip->spec};
    return image_node(req, slot, video, &image);
}

static struct node *lookup_clip(struct request *req, struct node *directory, const char *name)
{
    struct clip_name clip;
    if (!name_to_clip(name, &clip))
        return node_absent(&req->error);
    struct video *video = video_of(req, directory);
    if (!video)
        return NULL;
    struct node *node = clip_node(req, node_slot_in(directory, name), video, &clip);
    cache_release(video);
    return node;
}

static const struct node_ops clips_ops = {.type = NODE_DIRECTORY, .lookup = lookup_clip};

static bool frame_at(const struct video *video, struct moment at, int64_t *frame, struct error *err)
{
    if (!at.is_time)
        *frame = at.value;
    else if (!video_frame_at(video, at.value, frame, err))
        return false;
    if (*frame >= video_frame_count(video))
        return fail_out_of_range(video, err);
    return true;
}

static struct node *frame_node(struct request *req, struct node_slot slot, struct video *video,
                               const struct frame_name *name)
{
    int64_t frame;
    if (!frame_at(video, name->at, &frame, &req->error))
        return NULL;
    struct image image = {
        .kind = name->is_sheet ? IMAGE_SHEET : IMAGE_FRAME,
        .frames = {frame, frame + 1},
        .spec = name->spec,
    };
    return image_node(req, slot, video, &image);
}

static struct node *lookup_frame(struct request *req, struct node *directory, const char *name)
{
    struct frame_name frame;
    if (!name_to_frame(name, &frame))
        return node_absent(&req->error);
    struct video *video = video_of(req, directory);
    if (!video)
        return NULL;
    struct node *node = frame_node(req, node_slot_in(directory, name), video, &frame);
    cache_release(video);
    return node;
}

static const struct node_ops frames_ops = {.type = NODE_DIRECTORY, .lookup = lookup_frame};

static const char *extension_of(struct request *req, struct node *directory)
{
    struct video_data *data = node_data(directory);
    const char *extension = data->extension;
    if (extension)
        return extension;
    struct video_location location;
    if (!locate(req, directory, &location))
        return NULL;
    extension = video_extension(req, &location);
    if (!extension) {
        node_source_failed(&req->error);
        return NULL;
    }
    data->extension = extension;
    return extension;
}

static struct node *stored_node(struct request *req, struct node_slot slot, const char *wanted)
{
    const char *extension = extension_of(req, slot.parent);
    if (!extension)
        return NULL;
    if (!text_is(wanted, extension))
        return node_absent(&req->error);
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
