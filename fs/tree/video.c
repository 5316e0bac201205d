/* A video's directory: the stored bytes, and the JSON files that describe them. */
#include "fs/tree/node.h"

#include "core/base/text.h"

#include <stdio.h>

#define STORED_STEM "video."

struct video_data {
    struct video_location place;
    _Atomic(const char *) extension; /* NULL until it is known */
};

struct node *video_node(struct slot slot, const struct video_location *place, struct error *err)
{
    struct video_data data = {.place = *place};
    struct node_parts parts = {&video_directory, .source = place->bytes.source, .data = &data,
                               sizeof data};
    return node_new(slot, &parts, err);
}

bool place_of(struct request *req, struct node *node, struct video_location *place)
{
    while (node->kind != &video_directory)
        node = node->parent;
    *place = ((const struct video_data *)node_data(node))->place;
    if (place->number >= 0)
        return true;
    if (!source_open(req, node->source, SOURCE_HEAD))
        return source_failed(&req->error);
    place->bytes.length = node->source->version.size;
    return true;
}

struct video *video_of(struct request *req, struct node *node)
{
    struct video_location place;
    struct video *video = place_of(req, node, &place) ? video_open(req, &place) : NULL;
    if (!video)
        source_failed(&req->error);
    return video;
}

static const char *extension_of(struct request *req, struct node *directory)
{
    struct video_data *data = node_data(directory);
    struct video_location place;
    const char *extension = data->extension;
    if (!extension && place_of(req, directory, &place))
        extension = video_extension(req, &place);
    if (extension)
        data->extension = extension;
    else
        source_failed(&req->error);
    return extension;
}

static struct node *make_stored(struct request *req, struct slot slot, const char *wanted)
{
    struct video_location place;
    const char *extension = extension_of(req, slot.parent);
    if (!extension || !place_of(req, slot.parent, &place))
        return NULL;
    return text_is(wanted, extension) ? region_node(slot, &place.bytes, &req->error)
                                      : node_absent(&req->error);
}

static struct node *make_meta(struct request *req, struct slot slot)
{
    struct video_location place;
    json_t *meta = place_of(req, slot.parent, &place) ? video_describe(req, &place) : NULL;
    if (meta)
        return json_node(slot, meta, &req->error);
    source_failed(&req->error);
    return NULL;
}

static bool read_listing(struct request *req, struct node *node, struct range range, void *out)
{
    const enum video_listing *which = node_data(node);
    struct video *video = video_of(req, node);
    bool ok = video && listing_read(req, video, *which, range, out);
    cache_release(video);
    return ok;
}

static struct node *make_listing(struct request *req, struct slot slot, enum video_listing which)
{
    static const struct node_ops kind = {NODE_FILE, .read = read_listing};
    struct node_parts parts = {&kind, .data = &which, sizeof which};
    struct video *video = video_of(req, slot.parent);
    bool ok = video &&
              (listing_size(video, which, &parts.size, &req->error) || source_failed(&req->error));
    cache_release(video);
    return ok ? node_new(slot, &parts, &req->error) : NULL;
}

static struct node *make_gop_lines(struct request *req, struct slot slot)
{
    return make_listing(req, slot, LISTING_GOPS);
}

static struct node *make_frame_list(struct request *req, struct slot slot)
{
    return make_listing(req, slot, LISTING_FRAMES);
}

static const struct member members[] = {
    {"meta.json", .make = make_meta},
    {"gops.jsonl", .make = make_gop_lines},
    {"frames.json", .make = make_frame_list},
    {"gops", &gops_directory},
    {"clips", &clips_directory},
    {"frames", &frames_directory},
    {0},
};

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    const char *extension = name;
    if (text_take(&extension, STORED_STEM))
        return make_stored(req, slot_in(directory, name), extension);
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
        if (!listing_show(listing, &(struct node_entry){name, NODE_FILE, 1}))
            return true;
    }
    members_list(members, 1, listing);
    return true;
}

const struct node_ops video_directory = {NODE_DIRECTORY, .lookup = lookup, .list = list};
