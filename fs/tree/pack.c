/* A `.video` pack: a directory for each video, `pack.json` and `rows/`. */
#include "fs/tree/node.h"

#include "core/pack/pack.h"
#include "fs/tree/names.h"

struct pack *pack_of(struct request *req, struct node *node)
{
    struct pack *pack = pack_open(req, node->source);
    if (!pack)
        source_failed(&req->error);
    return pack;
}

static struct node *make_summary(struct request *req, struct slot slot)
{
    struct pack *pack = pack_of(req, slot.parent);
    if (!pack)
        return NULL;
    const struct source *source = slot.parent->source;
    json_t *summary = json_object();
    json_put(&summary, "videos", json_integer(pack->video_count));
    json_put(&summary, "rows", json_integer(pack->row_count));
    json_put(&summary, "runs", json_integer(pack->run_count));
    json_put(&summary, "bytes", json_integer(source->version.size));
    json_put(&summary, "uri", json_text(source->name));
    cache_release(pack);
    return json_node(slot, summary, &req->error);
}

static const struct member members[] = {
    {"pack.json", .make = make_summary},
    {"rows", &rows_directory},
    {0},
};

static struct node *packed_video_node(struct slot slot, const struct pack *pack, int64_t video,
                                      struct error *err)
{
    if (video >= pack->video_count) {
        error_format(err, ENOENT, "out of range: the pack has %lld videos",
                     (long long)pack->video_count);
        return NULL;
    }
    struct video_location place = {pack_video(pack, video), pack_index(pack, video), video};
    /* The cached footer may have come through another handle on the same bytes. */
    place.bytes.source = place.index.source = slot.parent->source;
    return video_node(slot, &place, err);
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    int64_t video;
    if (!name_to_number(name, "", &video))
        return members_lookup(req, members, directory, name);
    struct pack *pack = pack_of(req, directory);
    struct node *node =
        pack ? packed_video_node(slot_in(directory, name), pack, video, &req->error) : NULL;
    cache_release(pack);
    return node;
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct pack *pack = pack_of(req, directory);
    if (!pack)
        return false;
    bool more = true;
    for (int64_t video = listing->position; more && video < pack->video_count; video++) {
        struct numbered_name name = name_of_number(video, VIDEO_DIGITS, "");
        struct node_entry entry = {name.text, NODE_DIRECTORY, video + 1};
        if (listing->with_nodes)
            entry.node = packed_video_node(slot_in(directory, name.text), pack, video, &req->error);
        more = listing_show(listing, &entry);
    }
    if (more)
        members_list(members, pack->video_count, listing);
    cache_release(pack);
    return true;
}

struct node *pack_node(struct slot slot, struct source *source, struct error *err)
{
    static const struct node_ops kind = {NODE_DIRECTORY, .holds_videos = true, .lookup = lookup,
                                         .list = list};
    return node_new(slot, &(struct node_parts){&kind, .source = source}, err);
}
