#include "fs/tree/episode.h"

#include "core/lerobot/samples.h"
#include "fs/tree/files.h"
#include "fs/tree/json_rows.h"
#include "fs/tree/members.h"
#include "fs/tree/video.h"

#include <assert.h>

struct numbered_name episode_name(int64_t index)
{
    return name_of_number(index, VIDEO_DIGITS, "");
}

struct dataset *node_dataset(struct request *req, const struct node *node,
                             const struct episode **episode)
{
    *episode = NULL;
    if (node_is_episodes(node))
        return dataset_open(req, node_data(node));
    struct dataset *dataset = dataset_open(req, node_data(node->parent));
    if (!dataset)
        return NULL;
    *episode = dataset_episode(dataset, *(const int64_t *)node_data(node), &req->error);
    if (*episode)
        return dataset;
    cache_release(dataset);
    return NULL;
}

static struct node *make_summary(struct request *req, struct node_slot slot)
{
    const struct episode *episode;
    struct dataset *dataset = node_dataset(req, slot.parent, &episode);
    if (!dataset)
        return NULL;
    json_t *summary = episode_describe(dataset, episode);
    cache_release(dataset);
    return json_node(slot, summary, &req->error);
}

static bool write_rows(struct request *req, struct node *directory, struct range frames,
                       struct buffer *out)
{
    const struct episode *episode;
    struct dataset *dataset = node_dataset(req, directory, &episode);
    if (!dataset)
        return false;
    bool ok = episode_put_rows(req, dataset, episode, frames, out);
    cache_release(dataset);
    return ok;
}

static struct node *make_data(struct request *req, struct node_slot slot)
{
    const struct episode *episode;
    struct dataset *dataset = node_dataset(req, slot.parent, &episode);
    if (!dataset)
        return NULL;
    assert(episode);
    struct json_rows table = {.write = write_rows, .end = episode->length};
    cache_release(dataset);
    return json_rows_node(req, slot, &table, (struct range){0, table.end});
}

static const struct node_member members[] = {
    {"episode.json", .make = make_summary},
    {"data.jsonl", .make = make_data},
    {0},
};

static struct node *camera_node(struct request *req, struct node_slot slot,
                                const struct dataset *dataset, const struct episode *episode)
{
    int64_t camera = feature_keys_find(&dataset->info->cameras, slot.name);
    if (camera < 0)
        return node_absent(&req->error);
    struct video_location location;
    if (!episode_video(req, &(struct episode_camera){dataset, episode, camera}, &location))
        return NULL;
    struct node *node = video_node(slot, &location, &req->error);
    source_release(location.bytes.source);
    return node;
}

static struct node *lookup_in_episode(struct request *req, struct node *directory, const char *name)
{
    if (members_find(members, name))
        return members_lookup(req, members, directory, name);
    const struct episode *episode;
    struct dataset *dataset = node_dataset(req, directory, &episode);
    if (!dataset)
        return NULL;
    struct node *node = camera_node(req, node_slot_in(directory, name), dataset, episode);
    cache_release(dataset);
    return node;
}

static bool list_episode(struct request *req, struct node *directory,
                         const struct node_listing *listing)
{
    const struct episode *episode;
    struct dataset *dataset = node_dataset(req, directory, &episode);
    if (!dataset)
        return false;
    const struct feature_keys *cameras = &dataset->info->cameras;
    bool more = true;
    for (int64_t i = listing->position; more && i < cameras->count; i++)
        more = node_listing_show(listing,
                                 &(struct node_entry){cameras->keys[i], NODE_DIRECTORY, i + 1});
    if (more)
        members_list(members, cameras->count, listing);
    cache_release(dataset);
    return true;
}

static const struct node_ops episode_ops = {
    .type = NODE_DIRECTORY,
    .lookup = lookup_in_episode,
    .list = list_episode,
};

static struct node *episode_node(struct node_slot slot, int64_t index, struct error *err)
{
    struct node_parts parts = {.ops = &episode_ops, .data = &index, .data_size = sizeof index};
    return node_new(slot, &parts, err);
}

static struct node *lookup_episode(struct request *req, struct node *directory, const char *name)
{
    int64_t index;
    if (!name_to_number(name, "", &index))
        return node_absent(&req->error);
    struct dataset *dataset = dataset_open(req, node_data(directory));
    if (!dataset)
        return NULL;
    bool exists = dataset_episode(dataset, index, &req->error) != NULL;
    cache_release(dataset);
    return exists ? episode_node(node_slot_in(directory, name), index, &req->error) : NULL;
}

static bool list_episodes(struct request *req, struct node *directory,
                          const struct node_listing *listing)
{
    struct dataset *dataset = dataset_open(req, node_data(directory));
    if (!dataset)
        return false;
    struct error left_to_lookup;
    for (int64_t i = listing->position; i < dataset->count; i++) {
        int64_t index = dataset->episodes[i].index;
        struct numbered_name name = episode_name(index);
        struct node_entry entry = {.name = name.text, .type = NODE_DIRECTORY, .next = i + 1};
        if (listing->with_nodes)
            entry.node = episode_node(node_slot_in(directory, name.text), index, &left_to_lookup);
        if (!node_listing_show(listing, &entry))
            break;
    }
    cache_release(dataset);
    return true;
}

static const struct node_ops episodes_ops = {
    .type = NODE_DIRECTORY,
    .lookup = lookup_episode,
    .list = list_episodes,
};

struct node *episodes_node(struct node_slot slot, const struct dataset_root *root,
                           struct error *err)
{
    struct node_parts parts = {.ops = &episodes_ops, .data = root, .data_size = sizeof *root};
    return node_new(slot, &parts, err);
}

bool node_is_episodes(const struct node *node)
{
    return node->ops == &episodes_ops;
}

bool node_is_episode(const struct node *node)
{
    return node->ops == &episode_ops;
}
