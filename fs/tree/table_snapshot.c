/* One snapshot or tag: `snapshot.json`, and a directory for each video or blob column. */
#include "fs/tree/table.h"

#include "core/base/text.h"

#include <limits.h>
#include <stdio.h>

#define SUMMARY_NAME "snapshot.json"

/* The node keeps its snapshot, which is small, so that finding a row asks no server for it. */
struct held_snapshot {
    struct table *table;
    struct snapshot *snapshot;
};

static const struct member column_members[] = {
    {"files", &table_files_directory},
    {"rows", &table_rows_directory},
    {0},
};

static struct node *lookup_in_column(struct request *req, struct node *directory, const char *name)
{
    return members_lookup(req, column_members, directory, name);
}

static bool list_column(struct request *req, struct node *directory,
                        const struct node_listing *listing)
{
    (void)directory, (void)&req->error;
    members_list(column_members, 0, listing);
    return true;
}

/* Its data is the field id. */
static const struct node_ops column_directory = {NODE_DIRECTORY, .holds_videos = true,
                                                 .lookup = lookup_in_column, .list = list_column};

bool column_view_open(struct request *req, struct node *directory, struct column_view *view)
{
    const int64_t *field_id = node_data(directory->parent);
    const struct held_snapshot *held = node_data(directory->parent->parent);
    view->state = state_open(req, held->table, held->snapshot);
    if (!view->state)
        return source_failed(&req->error);
    view->column = schema_column(view->state->schema, *field_id);
    if (view->column)
        return true;
    cache_release(view->state);
    return error_set(&req->error, ESTALE, "the table's schema has changed");
}

struct blob_type column_blob_type(const struct column *column)
{
    if (column->kind == COLUMN_MAP)
        return (struct blob_type){BLOB_MAP, blob_key_of(column->key_type)};
    return (struct blob_type){column->kind == COLUMN_ARRAY ? BLOB_ARRAY : BLOB_SCALAR};
}

struct column_name {
    char text[NAME_MAX + 4];
};

static struct column_name name_of_column(const struct column *column)
{
    const char *from = column->name;
    bool is_taken = text_is(from, ".") || text_is(from, "..") || text_is(from, SUMMARY_NAME);
    struct column_name name = {""};
    size_t size = 0;
    for (; *from && size <= NAME_MAX; from++) {
        unsigned char byte = (unsigned char)*from;
        if (byte < ' ' || strchr(is_taken ? "." : "/%\x7f", byte))
            size += (size_t)snprintf(name.text + size, sizeof name.text - size, "%%%02X", byte);
        else
            name.text[size++] = *from;
    }
    if (size == 0 || size > NAME_MAX)
        snprintf(name.text, sizeof name.text, "%%~%lld", (long long)column->id);
    return name;
}

static struct schema *schema_of(struct request *req, struct node *directory)
{
    const struct held_snapshot *held = node_data(directory);
    struct schema *schema = schema_open(req, held->table, held->snapshot->schema_id);
    if (!schema)
        source_failed(&req->error);
    return schema;
}

static struct node *make_summary(struct request *req, struct slot slot)
{
    const struct held_snapshot *held = node_data(slot.parent);
    const struct buffer *text = &held->snapshot->text;
    struct node_parts parts = {&text_file, (int64_t)text->size, .data = text->data, text->size};
    return node_new(slot, &parts, &req->error);
}

static const struct member members[] = {{SUMMARY_NAME, .make = make_summary}, {0}};

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    if (text_is(name, SUMMARY_NAME))
        return members_lookup(req, members, directory, name);
    struct schema *schema = schema_of(req, directory);
    if (!schema)
        return NULL;
    int64_t id = -1;
    for (size_t i = 0; i < schema->column_count && id < 0; i++) {
        const struct column *column = &schema->columns[i];
        if (column->kind != COLUMN_NORMAL && text_is(name_of_column(column).text, name))
            id = column->id;
    }
    cache_release(schema);
    struct node_parts parts = {&column_directory, .data = &id, sizeof id};
    return id < 0 ? node_absent(&req->error)
                  : node_new(slot_in(directory, name), &parts, &req->error);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct schema *schema = schema_of(req, directory);
    if (!schema)
        return false;
    int64_t count = (int64_t)schema->column_count;
    bool more = true;
    for (int64_t at = listing->position; more && at < count; at++) {
        struct column_name name = name_of_column(&schema->columns[at]);
        if (schema->columns[at].kind != COLUMN_NORMAL)
            more = listing_show(listing, &(struct node_entry){name.text, NODE_DIRECTORY, at + 1});
    }
    if (more)
        members_list(members, count, listing);
    cache_release(schema);
    return true;
}

static void clear(struct node *node)
{
    cache_release(((struct held_snapshot *)node_data(node))->snapshot);
}

struct node *snapshot_node(struct slot slot, struct table *table, struct snapshot *snapshot,
                           struct error *err)
{
    static const struct node_ops kind = {NODE_DIRECTORY, .holds_videos = true, .lookup = lookup,
                                         .list = list, .clear = clear};
    if (!snapshot)
        return NULL;
    struct held_snapshot held = {table, snapshot};
    struct node_parts parts = {&kind, .source = snapshot->source, .data = &held, sizeof held};
    struct node *node = node_new(slot, &parts, err);
    if (!node)
        cache_release(snapshot);
    return node;
}
