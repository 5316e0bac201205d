#include "fs/tree/table_snapshot.h"

#include "core/base/text.h"
#include "core/pack/pack.h"
#include "core/paimon/row_values.h"
#include "core/paimon/rows.h"
#include "core/paimon/state.h"
#include "core/storage/pins.h"
#include "fs/tree/blob.h"
#include "fs/tree/files.h"
#include "fs/tree/json_rows.h"
#include "fs/tree/members.h"
#include "fs/tree/names.h"
#include "fs/tree/pack.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define SUMMARY_NAME "snapshot.json"
#define VALUES_NAME "rows"

/* The node keeps its snapshot, which is small, so that finding a row asks no server for it. */
struct snapshot_data {
    struct table *table;
    struct snapshot *snapshot;
};

struct column_data {
    int64_t field_id;
    bool is_video;
};

struct column_view {
    struct table_state *state;
    const struct column *column;
};

/* Release it with cache_release. */
static struct table_state *state_of(struct request *req, const struct node *snapshot)
{
    const struct snapshot_data *data = node_data(snapshot);
    struct table_state *state = state_open(req, data->table, data->snapshot);
    if (!state)
        node_source_failed(&req->error);
    return state;
}

/* For a column's `rows/` or `files/`. Release the state with cache_release. */
static bool column_view_open(struct request *req, struct node *directory, struct column_view *view)
{
    const struct column_data *column = node_data(directory->parent);
    view->state = state_of(req, directory->parent->parent);
    if (!view->state)
        return false;
    view->column = schema_column(view->state->schema, column->field_id);
    if (!view->column) {
        cache_release(view->state);
        return error_set(&req->error, ESTALE, "the table's schema has changed");
    }
    return true;
}

static struct blob_type column_blob_type(const struct column *column)
{
    if (column->kind == COLUMN_MAP)
        return (struct blob_type){BLOB_MAP, blob_key_of(column->key_type)};
    return (struct blob_type){column->kind == COLUMN_ARRAY ? BLOB_ARRAY : BLOB_SCALAR};
}

static struct source *open_pinned(struct request *req, struct pins *pins, struct table *table,
                                  const struct table_file *file)
{
    struct source *source = table_file_open(req, table, file);
    if (!source)
        return NULL;
    if (pins_add(pins, source, &req->error))
        return source;
    error_prefix(&req->error, "%s", source->name);
    source_release(source);
    return NULL;
}

static struct node *file_node(struct request *req, struct node_slot slot,
                              const struct column_view *view)
{
    const struct table_file *file = state_file_named(view->state, slot.name);
    if (!file || file->field_id != view->column->id)
        return node_absent(&req->error);
    struct source *source = open_pinned(req, slot.context->pins, view->state->table, file);
    if (!source) {
        node_source_failed(&req->error);
        return NULL;
    }
    struct node *node;
    if (file->kind == FILE_VIDEO)
        node = pack_node(slot, source, &req->error);
    else
        node = blob_node(slot, source, column_blob_type(view->column), &req->error);
    source_release(source);
    return node;
}

static struct node *lookup_file(struct request *req, struct node *directory, const char *name)
{
    struct column_view view;
    if (!column_view_open(req, directory, &view))
        return NULL;
    struct node *node = file_node(req, node_slot_in(directory, name), &view);
    cache_release(view.state);
    return node;
}

static bool list_files(struct request *req, struct node *directory,
                       const struct node_listing *listing)
{
    struct column_view view;
    if (!column_view_open(req, directory, &view))
        return false;
    const struct file_set *set = state_files(view.state, view.column->id);
    for (int64_t at = listing->position; at < (int64_t)set->count; at++) {
        struct node_entry entry = {
            .name = set->files[at]->name,
            .type = NODE_DIRECTORY,
            .next = at + 1,
        };
        if (!node_listing_show(listing, &entry))
            break;
    }
    cache_release(view.state);
    return true;
}

static const struct node_ops files_ops = {
    .type = NODE_DIRECTORY,
    .holds_videos = true,
    .lookup = lookup_file,
    .list = list_files,
};

struct column_row {
    int64_t id;
    const char *kind;
    const struct table_file *file; /* NULL without a value */
    struct source *source;         /* the file's */
    int64_t file_row;
    int64_t video, frame; /* or -1 */
};

static bool find_frame(struct request *req, struct column_row *row)
{
    struct pack *pack = pack_open(req, row->source);
    if (!pack)
        return error_wrap(&req->error, "%s", row->source->name);
    const struct pack_run *run = pack_run_of(pack, row->file_row);
    row->video = run->video;
    row->frame = pack_run_frame(run, row->file_row);
    cache_release(pack);
    return true;
}

static bool find_value(struct request *req, struct pins *pins, struct table *table,
                       const struct row_span *span, struct column_row *row)
{
    row->kind = span->file->kind == FILE_VIDEO ? "frame" : "blob";
    row->file = span->file;
    row->file_row = span->file_row + (row->id - span->rows.start);
    row->source = open_pinned(req, pins, table, span->file);
    if (!row->source)
        return false;
    if (span->file->kind != FILE_VIDEO)
        return true;
    return find_frame(req, row);
}

/* Release the row's source even if this fails. */
static bool find_row(struct request *req, struct pins *pins, const struct column_view *view,
                     int64_t id, struct column_row *row)
{
    *row = (struct column_row){.id = id, .video = -1, .frame = -1};
    struct row_span span;
    if (!rows_find(req, view->state, view->column->id, id, &span))
        return node_source_failed(&req->error);
    if (span.kind == ROW_MISSING)
        return error_set(&req->error, ENOENT, "the snapshot has no such row id");
    if (span.kind != ROW_VALUE) {
        row->kind = span.kind == ROW_DELETED ? "deleted" : "null";
        return true;
    }
    if (!find_value(req, pins, view->state->table, &span, row))
        return node_source_failed(&req->error);
    return true;
}

static json_t *describe_row(const struct column_row *row)
{
    json_t *object = json_object();
    json_put(&object, "row", json_integer(row->id));
    json_put(&object, "kind", json_string(row->kind));
    json_put(&object, "file", row->file ? json_text(row->file->name) : json_null());
    json_put(&object, "file_row", row->file ? json_integer(row->file_row) : json_null());
    json_put(&object, "video", row->video < 0 ? json_null() : json_integer(row->video));
    json_put(&object, "frame", row->video < 0 ? json_null() : json_integer(row->frame));
    return object;
}

static char *value_target(struct request *req, const struct column_row *row, struct blob_type type,
                          const char *suffix)
{
    if (!*suffix) {
        struct numbered_name listed;
        if (!blob_row_name(req, row->source, type, row->file_row, &listed))
            return NULL;
        return text_format(&req->error, "../files/%s/%s", row->file->name, listed.text);
    }
    /* A single value takes any extension. */
    if (type.shape != BLOB_SCALAR || suffix[0] != '.' || !suffix[1]) {
        error_from_errno(&req->error, ENOENT);
        return NULL;
    }
    return text_format(&req->error, "../files/%s/%0*lld%s", row->file->name, VIDEO_DIGITS,
                       (long long)row->file_row, suffix);
}

/* `suffix` is what follows the row id in the slot's name. */
static struct node *row_node(struct request *req, struct node_slot slot,
                             const struct column *column, const struct column_row *row,
                             const char *suffix)
{
    if (text_is(suffix, ".json"))
        return json_node(slot, describe_row(row), &req->error);
    if (!row->file) {
        error_format(&req->error, ENOENT, "no value: the row's kind is %s", row->kind);
        return NULL;
    }
    char *target = value_target(req, row, column_blob_type(column), suffix);
    if (!target)
        return NULL;
    struct node *node = link_node(slot, target, &req->error);
    free(target);
    return node;
}

/* A row's JSON, or its value in a blob column. */
static struct node *lookup_value(struct request *req, struct node *directory, const char *name)
{
    const char *suffix = name;
    int64_t id;
    if (!text_take_number(&suffix, &id))
        return node_absent(&req->error);
    /* No range of rows can hold it. */
    if (id == INT64_MAX)
        return node_absent(&req->error);
    struct column_view view;
    if (!column_view_open(req, directory, &view))
        return NULL;
    struct column_row row;
    struct node *node = NULL;
    if (find_row(req, directory->context->pins, &view, id, &row))
        node = row_node(req, node_slot_in(directory, name), view.column, &row, suffix);
    source_release(row.source);
    cache_release(view.state);
    return node;
}

struct column_rows {
    struct column_view view;
    struct pins *pins;
};

static bool frames_in_pack(struct request *req, const struct column_rows *own,
                           const struct row_span *span, struct row_frames *out)
{
    struct source *source = open_pinned(req, own->pins, own->view.state->table, span->file);
    if (!source)
        return false;
    struct pack *pack = pack_open(req, source);
    if (pack)
        pack_row_frames(pack, source, span->file_row, out);
    else
        error_prefix(&req->error, "%s", source->name);
    source_release(source);
    if (!pack)
        return false;
    cache_release(pack);
    out->count = range_length(span->rows);
    struct numbered_name video = name_of_number(out->video.number, VIDEO_DIGITS, "");
    snprintf(out->directory, sizeof out->directory, "files/%s/%s", span->file->name, video.text);
    return true;
}

static bool find_frames(struct request *req, const void *context, struct range rows,
                        struct row_frames *out)
{
    const struct column_rows *own = context;
    struct row_span span;
    if (!rows_find_span(req, own->view.state, own->view.column->id, rows, &span))
        return node_source_failed(&req->error);
    if (span.kind == ROW_MISSING)
        return error_set(&req->error, ENOENT, "the snapshot has no row id %lld",
                         (long long)rows.start);
    if (span.kind != ROW_VALUE)
        return error_set(&req->error, ENOENT, "row %lld has no frame: its kind is %s",
                         (long long)rows.start, span.kind == ROW_DELETED ? "deleted" : "null");
    if (!frames_in_pack(req, own, &span, out))
        return node_source_failed(&req->error);
    return true;
}

/* Files that share rows end together. */
static int64_t end_of_rows(const struct table_state *state)
{
    const struct file_set *normal = &state->normal;
    return normal->count ? normal->files[normal->count - 1]->rows.end : 0;
}

static struct node *lookup_frames(struct request *req, struct node *directory, const char *name)
{
    struct sample_name parsed;
    if (!sample_name_parse(name, IN_ROWS, &parsed, &req->error))
        return NULL;
    struct column_rows own = {.pins = directory->context->pins};
    if (!column_view_open(req, directory, &own.view))
        return NULL;
    struct row_finder finder = {
        .find = find_frames, .context = &own, .end = end_of_rows(own.view.state), .loads = true};
    struct node *node = rows_node(req, node_slot_in(directory, name), &parsed, &finder);
    cache_release(own.view.state);
    return node;
}

static struct node *lookup_row(struct request *req, struct node *directory, const char *name)
{
    const struct column_data *column = node_data(directory->parent);
    int64_t id;
    if (column->is_video && !name_to_number(name, ".json", &id))
        return lookup_frames(req, directory, name);
    if (!text_is_file_name(name))
        return node_absent(&req->error);
    return lookup_value(req, directory, name);
}

static const struct node_ops rows_ops = {
    .type = NODE_DIRECTORY,
    .long_names = true,
    .lookup = lookup_row,
};

static bool write_values(struct request *req, struct node *directory, struct range rows,
                         struct buffer *out)
{
    struct table_state *state = state_of(req, directory->parent);
    if (!state)
        return false;
    bool ok = row_values_write(req, state, directory->context->pins, rows, out);
    cache_release(state);
    return ok;
}

/* In the snapshot's own `rows/`. */
static struct node *lookup_values(struct request *req, struct node *directory, const char *name)
{
    struct table_state *state = state_of(req, directory->parent);
    if (!state)
        return NULL;
    struct json_rows table = {write_values, end_of_rows(state), state->snapshot->source->remote};
    struct node *node = json_rows_lookup(req, node_slot_in(directory, name), &table);
    cache_release(state);
    return node;
}

static const struct node_ops values_ops = {
    .type = NODE_DIRECTORY,
    .long_names = true,
    .lookup = lookup_values,
};

static const struct node_member column_members[] = {
    {"files", .directory = &files_ops},
    {"rows", .directory = &rows_ops},
    {0},
};

static struct node *lookup_in_column(struct request *req, struct node *directory, const char *name)
{
    /* A column of that name shares its directory with the snapshot's rows. */
    if (text_is(directory->name, VALUES_NAME) && json_rows_is_name(name))
        return lookup_values(req, directory, name);
    return members_lookup(req, column_members, directory, name);
}

static bool list_column(struct request *req, struct node *directory,
                        const struct node_listing *listing)
{
    (void)req;
    (void)directory;
    members_list(column_members, 0, listing);
    return true;
}

static struct node *column_node(struct node_slot slot, struct column_data data, struct error *err)
{
    static const struct node_ops ops = {
        .type = NODE_DIRECTORY,
        .long_names = true,
        .holds_videos = true,
        .lookup = lookup_in_column,
        .list = list_column,
    };
    struct node_parts parts = {.ops = &ops, .data = &data, .data_size = sizeof data};
    return node_new(slot, &parts, err);
}

struct column_name {
    char text[NAME_MAX + 4];
};

/* Percent-encodes what a file name can't hold, or the dots of a name that is taken. */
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

static const struct column *column_shown_as(const struct schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        if (column->kind != COLUMN_NORMAL && text_is(name_of_column(column).text, name))
            return column;
    }
    return NULL;
}

static struct schema *schema_of(struct request *req, struct node *directory)
{
    const struct snapshot_data *data = node_data(directory);
    struct schema *schema = schema_open(req, data->table, data->snapshot->schema_id);
    if (!schema)
        node_source_failed(&req->error);
    return schema;
}

static struct node *make_summary(struct request *req, struct node_slot slot)
{
    const struct snapshot_data *data = node_data(slot.parent);
    const struct buffer *text = &data->snapshot->text;
    return text_node(slot, cursor_of(text->data, text->size), &req->error);
}

static const struct node_member snapshot_members[] = {{SUMMARY_NAME, .make = make_summary}, {0}};

static struct node *lookup_in_snapshot(struct request *req, struct node *directory,
                                       const char *name)
{
    if (members_find(snapshot_members, name))
        return members_lookup(req, snapshot_members, directory, name);
    struct schema *schema = schema_of(req, directory);
    if (!schema)
        return NULL;
    const struct column *column = column_shown_as(schema, name);
    struct column_data data = {.field_id = -1};
    if (column)
        data = (struct column_data){column->id, column->kind == COLUMN_VIDEO};
    cache_release(schema);
    struct node_slot slot = node_slot_in(directory, name);
    if (data.field_id >= 0)
        return column_node(slot, data, &req->error);
    if (text_is(name, VALUES_NAME))
        return node_new(slot, &(struct node_parts){.ops = &values_ops}, &req->error);
    return node_absent(&req->error);
}

static void show_columns(const struct schema *schema, const struct node_listing *listing)
{
    int64_t count = (int64_t)schema->column_count;
    for (int64_t at = listing->position; at < count; at++) {
        if (schema->columns[at].kind == COLUMN_NORMAL)
            continue;
        struct column_name name = name_of_column(&schema->columns[at]);
        struct node_entry entry = {.name = name.text, .type = NODE_DIRECTORY, .next = at + 1};
        if (!node_listing_show(listing, &entry))
            return;
    }
    members_list(snapshot_members, count, listing);
}

static bool list_snapshot(struct request *req, struct node *directory,
                          const struct node_listing *listing)
{
    struct schema *schema = schema_of(req, directory);
    if (!schema)
        return false;
    show_columns(schema, listing);
    cache_release(schema);
    return true;
}

static void free_snapshot(struct node *node)
{
    struct snapshot_data *data = node_data(node);
    cache_release(data->snapshot);
}

struct node *snapshot_node(struct node_slot slot, struct table *table, struct snapshot *snapshot,
                           struct error *err)
{
    static const struct node_ops ops = {
        .type = NODE_DIRECTORY,
        .holds_videos = true,
        .lookup = lookup_in_snapshot,
        .list = list_snapshot,
        .free = free_snapshot,
    };
    struct snapshot_data data = {table, snapshot};
    struct node_parts parts = {
        .ops = &ops,
        .source = snapshot->source,
        .data = &data,
        .data_size = sizeof data,
    };
    struct node *node = node_new(slot, &parts, err);
    if (!node)
        cache_release(snapshot);
    return node;
}
