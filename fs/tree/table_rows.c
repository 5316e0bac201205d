/* A column's `rows/`: where each row id's value lies, as JSON or as a symlink into `files/`. */
#include "fs/tree/table.h"

#include "core/base/text.h"
#include "core/pack/pack.h"
#include "core/paimon/rows.h"
#include "fs/tree/blob.h"

#include <stdlib.h>

struct row {
    int64_t id;
    const char *kind;
    const struct table_file *file; /* NULL without a value */
    struct source *source;         /* the file's */
    int64_t file_row;
    int64_t video, frame; /* or -1 */
};

static bool find_frame(struct request *req, struct row *row)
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

/* Release the row's source even if this fails. */
static bool find_row(struct request *req, const struct column_view *view, int64_t id,
                     struct row *row)
{
    struct row_span span;
    *row = (struct row){id, .video = -1, .frame = -1};
    if (!rows_find(req, view->state, view->column->id, id, &span))
        return source_failed(&req->error);
    if (span.kind == ROW_MISSING)
        return error_set(&req->error, ENOENT, "the snapshot has no such row id");
    if (span.kind != ROW_VALUE) {
        row->kind = span.kind == ROW_DELETED ? "deleted" : "null";
        return true;
    }
    bool is_frame = span.file->kind == FILE_VIDEO;
    row->kind = is_frame ? "frame" : "blob";
    row->file = span.file;
    row->file_row = span.file_row + (id - span.rows.start);
    row->source = table_file_open(req, view->state->table, span.file);
    return (row->source && (!is_frame || find_frame(req, row))) || source_failed(&req->error);
}

static json_t *describe(const struct row *row)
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

static char *frame_target(const struct row *row, const char *name, struct error *err)
{
    struct frame_name frame;
    if (name_to_frame(name, &frame) && !frame.at.is_time)
        return text_format(err, "../files/%s/%0*lld/frames/%lld%s", row->file->name, VIDEO_DIGITS,
                           (long long)row->video, (long long)row->frame, frame.suffix);
    node_absent(err);
    return NULL;
}

/* A single value takes any extension. */
static char *value_target(struct request *req, const struct row *row, struct blob_type type,
                          const char *suffix)
{
    struct numbered_name listed;
    if (!*suffix)
        return blob_row_name(req, row->source, type, row->file_row, &listed)
                   ? text_format(&req->error, "../files/%s/%s", row->file->name, listed.text)
                   : NULL;
    if (type.shape == BLOB_SCALAR && suffix[0] == '.' && suffix[1])
        return text_format(&req->error, "../files/%s/%0*lld%s", row->file->name, VIDEO_DIGITS,
                           (long long)row->file_row, suffix);
    node_absent(&req->error);
    return NULL;
}

static struct node *link_node(struct request *req, struct slot slot, const struct column *column,
                              const struct row *row, const char *suffix)
{
    if (!row->file) {
        error_format(&req->error, ENOENT, "no value: the row's kind is %s", row->kind);
        return NULL;
    }
    char *target = row->file->kind == FILE_VIDEO
                       ? frame_target(row, slot.name, &req->error)
                       : value_target(req, row, column_blob_type(column), suffix);
    struct node *node = target ? text_node(slot, &text_link, target, &req->error) : NULL;
    free(target);
    return node;
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    const char *suffix = name;
    int64_t id;
    if (!text_take_number(&suffix, &id) || id == INT64_MAX)
        return node_absent(&req->error);
    struct column_view view;
    if (!column_view_open(req, directory, &view))
        return NULL;
    struct slot slot = slot_in(directory, name);
    struct row row;
    struct node *node = NULL;
    if (find_row(req, &view, id, &row))
        node = text_is(suffix, ".json") ? json_node(slot, describe(&row), &req->error)
                                        : link_node(req, slot, view.column, &row, suffix);
    source_release(row.source);
    cache_release(view.state);
    return node;
}

const struct node_ops table_rows_directory = {NODE_DIRECTORY, .lookup = lookup};
