/* A video's directory: the stored bytes, and the JSON files that describe them. */
#include "fs/tree/node.h"

#include "core/base/text.h"

#include <stdio.h>

#define STORED_STEM "video."

struct video_data {
    struct video_place place;
    _Atomic(const char *) extension; /* NULL until it is known */
};

struct node *video_node(struct slot slot, const struct video_place *place, struct error *err)
{
    struct video_data data = {.place = *place};
    struct node_parts parts = {&video_directory, .source = place->bytes.source, .data = &data,
                               sizeof data};
    return node_new(slot, &parts, err);
}

bool place_of(struct node *node, struct video_place *place, struct error *err)
{
    while (node->kind != &video_directory)
        node = node->parent;
    *place = ((const struct video_data *)node_data(node))->place;
    if (place->number >= 0)
        return true;
    if (!source_open(node->source, SOURCE_HEAD, err))
        return source_failed(err);
    place->bytes.length = node->source->version.size;
    return true;
}

struct video *video_of(struct node *node, struct error *err)
{
    struct video_place place;
    struct video *video = place_of(node, &place, err) ? video_open(&place, err) : NULL;
    if (!video)
        source_failed(err);
    return video;
}

static const char *extension_of(struct node *directory, struct error *err)
{
    struct video_data *data = node_data(directory);
    struct video_place place;
    const char *extension = data->extension;
    if (!extension && place_of(directory, &place, err))
        extension = video_extension(&place, err);
    if (extension)
        data->extension = extension;
    else
        source_failed(err);
    return extension;
}

static struct node *make_stored(struct slot slot, const char *wanted, struct error *err)
{
    struct video_place place;
    const char *extension = extension_of(slot.parent, err);
    if (!extension || !place_of(slot.parent, &place, err))
        return NULL;
    return text_is(wanted, extension) ? region_node(slot, &place.bytes, err) : node_absent(err);
}

static struct node *make_meta(struct slot slot, struct error *err)
{
    struct video_place place;
    json_t *meta = place_of(slot.parent, &place, err) ? video_describe(&place, err) : NULL;
    if (meta)
        return json_node(slot, meta, err);
    source_failed(err);
    return NULL;
}

static bool read_listing(struct node *node, struct range range, void *out, struct error *err)
{
    const enum video_listing *which = node_data(node);
    struct video *video = video_of(node, err);
    bool ok = video && listing_read(video, *which, range, out, err);
    cache_release(video);
    return ok;
}

static struct node *make_listing(struct slot slot, enum video_listing which, struct error *err)
{
    static const struct node_kind kind = {NODE_FILE, .read = read_listing};
    struct node_parts parts = {&kind, .data = &which, sizeof which};
    struct video *video = video_of(slot.parent, err);
    bool ok = video && (listing_size(video, which, &parts.size, err) || source_failed(err));
    cache_release(video);
    return ok ? node_new(slot, &parts, err) : NULL;
}

static struct node *make_gop_lines(struct slot slot, struct error *err)
{
    return make_listing(slot, LISTING_GOPS, err);
}

static struct node *make_frame_list(struct slot slot, struct error *err)
{
    return make_listing(slot, LISTING_FRAMES, err);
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

static struct node *lookup(struct node *directory, const char *name, struct error *err)
{
    const char *extension = name;
    if (text_take(&extension, STORED_STEM))
        return make_stored(slot_in(directory, name), extension, err);
    return members_lookup(members, directory, name, err);
}

static bool list(struct node *directory, const struct listing *listing, struct error *err)
{
    if (listing->position == 0) {
        const char *extension = extension_of(directory, err);
        if (!extension)
            return false;
        char name[32];
        snprintf(name, sizeof name, STORED_STEM "%s", extension);
        if (!listing_show(listing, &(struct entry){name, NODE_FILE, 1}))
            return true;
    }
    members_list(members, 1, listing);
    return true;
}

const struct node_kind video_directory = {NODE_DIRECTORY, .lookup = lookup, .list = list};
