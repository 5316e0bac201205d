#include "fs/tree/table.h"

#include "core/base/text.h"
#include "fs/tree/files.h"
#include "fs/tree/members.h"
#include "fs/tree/names.h"
#include "fs/tree/table_snapshot.h"

#include <assert.h>
#include <stdio.h>

#define LATEST_NAME "latest"
#define SNAPSHOTS_NAME "snapshots"

static const struct table_view *view_of(const struct node *table_directory)
{
    const struct table_view *view =
        tables_known(table_directory->context->tables, table_directory->folder);
    assert(view);
    return view;
}

static struct node *lookup_snapshot(struct request *req, struct node *directory, const char *name)
{
    const struct table_view *view = view_of(directory->parent);
    int64_t id;
    if (!name_to_number(name, "", &id))
        return node_absent(&req->error);
    if (id < view->snapshots.start || id >= view->snapshots.end)
        return node_absent(&req->error);
    struct snapshot *snapshot = snapshot_open(req, view->table, id);
    if (!snapshot) {
        /* An older one may have expired, but the latest ought to be there. */
        if (id == view->snapshots.end - 1)
            node_source_failed(&req->error);
        return NULL;
    }
    return snapshot_node(node_slot_in(directory, name), view->table, snapshot, &req->error);
}

static bool list_snapshots(struct request *req, struct node *directory,
                           const struct node_listing *listing)
{
    (void)req;
    struct range ids = view_of(directory->parent)->snapshots;
    int64_t first = max64(ids.start, listing->for_walk ? ids.end - 1 : listing->position);
    for (int64_t id = first; id < ids.end; id++) {
        struct numbered_name name = name_of_number(id, 1, "");
        struct node_entry entry = {.name = name.text, .type = NODE_DIRECTORY, .next = id + 1};
        if (!node_listing_show(listing, &entry))
            break;
    }
    return true;
}

static const struct node_ops snapshots_ops = {
    .type = NODE_DIRECTORY,
    .holds_videos = true,
    .lookup = lookup_snapshot,
    .list = list_snapshots,
};

static struct node *lookup_tag(struct request *req, struct node *directory, const char *name)
{
    struct table *table = view_of(directory->parent)->table;
    struct snapshot *snapshot = snapshot_of_tag(req, table, name);
    if (!snapshot)
        return NULL;
    return snapshot_node(node_slot_in(directory, name), table, snapshot, &req->error);
}

static bool show_tag(void *listing, const char *name, int64_t next)
{
    if (!text_is_file_name(name))
        return true;
    struct node_entry entry = {.name = name, .type = NODE_DIRECTORY, .next = next};
    return node_listing_show(listing, &entry);
}

static bool list_tags(struct request *req, struct node *directory,
                      const struct node_listing *listing)
{
    struct table *table = view_of(directory->parent)->table;
    return table_list_tags(req, table, listing->position, show_tag, (void *)listing);
}

static const struct node_ops tags_ops = {
    .type = NODE_DIRECTORY,
    .lookup = lookup_tag,
    .list = list_tags,
};

static struct node *make_latest(struct request *req, struct node_slot slot)
{
    struct range ids = view_of(slot.parent)->snapshots;
    if (ids.start >= ids.end)
        return node_absent(&req->error);
    char target[40];
    snprintf(target, sizeof target, SNAPSHOTS_NAME "/%lld", (long long)(ids.end - 1));
    return link_node(slot, target, &req->error);
}

static const struct node_member members[] = {
    {LATEST_NAME, .make = make_latest},
    {SNAPSHOTS_NAME, .directory = &snapshots_ops},
    {"tags", .directory = &tags_ops},
    {0},
};

bool table_has_member(const char *name)
{
    return members_find(members, name) != NULL;
}

struct node *table_lookup(struct request *req, struct node *directory, const char *name)
{
    return members_lookup(req, members, directory, name);
}

void table_list(const struct table_view *view, const struct node_listing *listing)
{
    /* The first member is a symlink, and a table without snapshots lacks it. */
    if (listing->position == 0 && view->snapshots.start < view->snapshots.end) {
        struct node_entry latest = {.name = LATEST_NAME, .type = NODE_LINK, .next = 1};
        if (!node_listing_show(listing, &latest))
            return;
    }
    members_list(members + 1, 1, listing);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    (void)req;
    table_list(view_of(directory), listing);
    return true;
}

struct node *table_node(struct node_slot slot, struct folder *folder, struct error *err)
{
    static const struct node_ops ops = {
        .type = NODE_DIRECTORY,
        .holds_videos = true,
        .lookup = table_lookup,
        .list = list,
    };
    return node_new(slot, &(struct node_parts){.ops = &ops, .folder = folder}, err);
}
