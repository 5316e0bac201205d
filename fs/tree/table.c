/* A table's directory: `snapshots/`, `tags/` and `latest`. */
#include "fs/tree/table.h"

#include "core/base/text.h"
#include "fs/tree/names.h"

#include <stdio.h>

#define SNAPSHOTS "snapshots"

static const struct table_view *view_of(struct node *table_directory)
{
    const struct table_view *view;
    tables_find(NULL, table_directory->tree, table_directory->folder, TABLE_KNOWN, &view);
    return view;
}

static struct node *lookup_snapshot(struct request *req, struct node *directory, const char *name)
{
    const struct table_view *view = view_of(directory->parent);
    int64_t id;
    if (!name_to_number(name, "", &id) || id < view->snapshots.start || id >= view->snapshots.end)
        return node_absent(&req->error);
    struct snapshot *snapshot = snapshot_open(req, view->table, id);
    if (!snapshot && id == view->snapshots.end - 1)
        source_failed(&req->error);
    return snapshot_node(slot_in(directory, name), view->table, snapshot, &req->error);
}

static bool list_snapshots(struct request *req, struct node *directory,
                           const struct node_listing *listing)
{
    (void)req;
    struct range ids = view_of(directory->parent)->snapshots;
    int64_t first = max64(ids.start, listing->for_walk ? ids.end - 1 : listing->position);
    for (int64_t id = first; id < ids.end; id++) {
        struct numbered_name name = name_of_number(id, 1, "");
        if (!listing_show(listing, &(struct node_entry){name.text, NODE_DIRECTORY, id + 1}))
            break;
    }
    return true;
}

static struct node *lookup_tag(struct request *req, struct node *directory, const char *name)
{
    struct table *table = view_of(directory->parent)->table;
    return snapshot_node(slot_in(directory, name), table, snapshot_of_tag(req, table, name),
                         &req->error);
}

static bool show_tag(void *context, const char *name, int64_t next)
{
    return !text_is_file_name(name) ||
           listing_show(context, &(struct node_entry){name, NODE_DIRECTORY, next});
}

static bool list_tags(struct request *req, struct node *directory,
                      const struct node_listing *listing)
{
    struct table *table = view_of(directory->parent)->table;
    return table_list_tags(req, table, listing->position, show_tag, (void *)listing);
}

static struct node *make_latest(struct request *req, struct slot slot)
{
    struct range ids = view_of(slot.parent)->snapshots;
    if (ids.start >= ids.end)
        return node_absent(&req->error);
    char target[40];
    snprintf(target, sizeof target, SNAPSHOTS "/%lld", (long long)(ids.end - 1));
    return text_node(slot, &text_link, target, &req->error);
}

static const struct node_ops snapshots_directory = {
    NODE_DIRECTORY, .holds_videos = true, .lookup = lookup_snapshot, .list = list_snapshots};
static const struct node_ops tags_directory = {NODE_DIRECTORY, .lookup = lookup_tag,
                                               .list = list_tags};

static const struct member members[] = {
    {"latest", .make = make_latest},
    {SNAPSHOTS, &snapshots_directory},
    {"tags", &tags_directory},
    {0},
};

bool table_has_member(const char *name)
{
    const struct member *member = members;
    while (member->name && !text_is(member->name, name))
        member++;
    return member->name != NULL;
}

struct node *table_lookup(struct request *req, struct node *directory, const char *name)
{
    return members_lookup(req, members, directory, name);
}

void table_list(const struct table_view *view, const struct node_listing *listing)
{
    bool has_latest = view->snapshots.start < view->snapshots.end;
    struct node_entry latest = {members[0].name, NODE_LINK, 1};
    if (listing->position > 0 || !has_latest || listing_show(listing, &latest))
        members_list(members + 1, 1, listing);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    (void)req;
    table_list(view_of(directory), listing);
    return true;
}

struct node *table_node(struct slot slot, struct folder *folder, struct error *err)
{
    static const struct node_ops kind = {NODE_DIRECTORY, .holds_videos = true,
                                         .lookup = table_lookup, .list = list};
    return node_new(slot, &(struct node_parts){&kind, .folder = folder}, err);
}
