/* A `.blob` file: a file or a directory for each row that has a value, and `blob.json`. */
#include "fs/tree/blob.h"

#include "core/pack/blob_check.h"
#include "fs/tree/blob_names.h"

#include <stdlib.h>

enum { LARGEST_CHECKED = 16 << 20 };

static bool read_value(struct request *req, struct node *node, struct range range, void *out)
{
    const struct stored_value *value = node_data(node);
    while (!node->source)
        node = node->parent;
    struct piece piece = {{value->bytes.start + range.start, value->bytes.start + range.end}, out};
    /* Whoever reads a damaged value to its end gets an error. */
    if (value->is_entry && piece.range.end == value->bytes.end &&
        range_length(value->bytes) <= LARGEST_CHECKED)
        return blob_read_checked(req, node->source, &value->plan, piece);
    return fetch_pieces(req, node->source, &value->plan, &piece, 1);
}

struct node *value_node(struct slot slot, const struct stored_value *value, struct error *err)
{
    static const struct node_ops kind = {NODE_FILE, .read = read_value};
    struct node_parts parts = {&kind, range_length(value->bytes), .data = value, sizeof *value};
    return node_new(slot, &parts, err);
}

static bool find_format(struct request *req, const struct blob *blob, int64_t row,
                        struct value_format *format)
{
    uint8_t head[VALUE_HEAD_SIZE];
    struct region value = blob_value(blob, row);
    struct range range = {0, min64(value.length, sizeof head)};
    if (!region_read_metadata(req, &value, range, head))
        return source_failed(&req->error);
    *format = value_format_of(cursor_of(head, (size_t)range.end));
    return true;
}

/* What a file's first value says of them all. */
struct sample {
    struct cached cached;
    enum blob_shape shape;
    struct value_format format;
};

static void *load_sample(struct request *req, void *context)
{
    const struct blob *blob = context;
    struct sample found = {.cached.cost = sizeof found,
                           .format = value_format_of((struct cursor){0})};
    int64_t row = 0;
    while (row < blob->row_count && blob_value(blob, row).length <= 0)
        row++;
    if (!blob_find_shape(req, blob, &found.shape) ||
        (row < blob->row_count && !find_format(req, blob, row, &found.format)))
        return NULL;
    struct sample *sample = allocate(1, sizeof *sample, &req->error);
    if (sample)
        *sample = found;
    return sample;
}

/* An open file, and as much of its type as has been needed. */
struct view {
    struct blob *blob;
    struct blob_type type;
    struct value_format format;
};

static bool is_nested(const struct view *view)
{
    return view->type.shape == BLOB_ARRAY || view->type.shape == BLOB_MAP;
}

/* Release the view's blob even if this fails. */
static bool view_open(struct request *req, struct view *view, struct source *source,
                      struct blob_type type, bool with_format)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_sample, free};
    *view = (struct view){blob_open(req, source), type};
    if (!view->blob)
        return source_failed(&req->error);
    if (is_nested(view) || (type.shape == BLOB_SCALAR && !with_format))
        return true;
    struct sample *sample =
        cache_get(req, source->io->cache, &(struct cache_key){&kind, source->id}, view->blob);
    if (!sample)
        return source_failed(&req->error);
    if (type.shape == BLOB_UNKNOWN)
        view->type.shape = sample->shape;
    view->format = sample->format;
    cache_release(sample);
    return true;
}

static bool view_of(struct request *req, struct view *view, struct node *directory,
                    bool with_format)
{
    const struct blob_type *type = node_data(directory);
    return view_open(req, view, directory->source, *type, with_format);
}

static struct numbered_name listed_name(const struct view *view, int64_t row)
{
    return name_of_number(row, (int)max64(VIDEO_DIGITS, decimal_width(view->blob->row_count - 1)),
                          is_nested(view) ? "" : view->format.extension);
}

static bool check_has_value(const struct blob *blob, int64_t row, struct error *err)
{
    if (row < 0 || row >= blob->row_count)
        return error_set(err, ENOENT, "out of range: the file has %lld rows",
                         (long long)blob->row_count);
    enum blob_kind kind = blob_kind_of(blob, row);
    return kind == BLOB_VALUE ||
           error_set(err, ENOENT, "the row is %s", kind == BLOB_NULL ? "NULL" : "a placeholder");
}

bool blob_row_name(struct request *req, struct source *source, struct blob_type type, int64_t row,
                   struct numbered_name *name)
{
    struct view view;
    bool ok =
        view_open(req, &view, source, type, true) && check_has_value(view.blob, row, &req->error);
    if (ok)
        *name = listed_name(&view, row);
    cache_release(view.blob);
    return ok;
}

static struct node *make_summary(struct request *req, struct slot slot)
{
    static const char *const shapes[] = {
        [BLOB_SCALAR] = "blob", [BLOB_ARRAY] = "array", [BLOB_MAP] = "map"};
    struct view view;
    struct node *node = NULL;
    if (view_of(req, &view, slot.parent, false)) {
        const struct blob *blob = view.blob;
        const char *shape = shapes[view.type.shape];
        int64_t absent = blob->null_count + blob->placeholder_count;
        json_t *summary = json_object();
        json_put(&summary, "type", shape ? json_string(shape) : json_null());
        json_put(&summary, "rows", json_integer(blob->row_count));
        json_put(&summary, "values", json_integer(blob->row_count - absent));
        json_put(&summary, "nulls", json_integer(blob->null_count));
        json_put(&summary, "placeholders", json_integer(blob->placeholder_count));
        json_put(&summary, "bytes", json_integer(blob->source->version.size));
        json_put(&summary, "uri", json_text(slot.parent->source->name));
        node = json_node(slot, summary, &req->error);
    }
    cache_release(view.blob);
    return node;
}

static const struct member members[] = {{"blob.json", .make = make_summary}, {0}};

static struct node *listed_node(struct slot slot, const struct view *view, int64_t row,
                                struct error *err)
{
    if (is_nested(view))
        return blob_list_node(slot, row, view->type, err);
    struct region data = blob_value(view->blob, row);
    struct stored_value value = {
        blob_plan(view->blob, row), {data.offset, data.offset + data.length}, true};
    return value_node(slot, &value, err);
}

static struct node *value_directory(struct slot slot, const struct blob *blob, int64_t row,
                                    struct error *err)
{
    struct video_location place = {blob_value(blob, row), .number = row};
    /* The cached index may have come through another handle on the same bytes. */
    place.bytes.source = place.index.source = slot.parent->source;
    return video_node(slot, &place, err);
}

static struct node *video_value_node(struct request *req, struct slot slot, const struct blob *blob,
                                     int64_t row)
{
    struct value_format format = {0};
    if (!find_format(req, blob, row, &format))
        return NULL;
    if (format.is_video)
        return value_directory(slot, blob, row, &req->error);
    error_format(&req->error, ENOENT, "the value is no video; its file's name needs an extension");
    return NULL;
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    int64_t row;
    const char *dot = strchr(name, '.');
    if (!name_to_number(name, dot ? dot : "", &row))
        return members_lookup(req, members, directory, name);
    struct slot slot = slot_in(directory, name);
    struct view view;
    struct node *node = NULL;
    if (view_of(req, &view, directory, false) && check_has_value(view.blob, row, &req->error)) {
        if (is_nested(&view) ? !dot : dot && dot[1])
            node = listed_node(slot, &view, row, &req->error);
        else
            node = dot ? node_absent(&req->error) : video_value_node(req, slot, view.blob, row);
    }
    cache_release(view.blob);
    return node;
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct view view;
    bool ok = view_of(req, &view, directory, true), more = ok;
    for (int64_t row = listing->position; more && row < view.blob->row_count; row++) {
        if (blob_kind_of(view.blob, row) != BLOB_VALUE)
            continue;
        struct numbered_name name = listed_name(&view, row);
        struct node_entry entry = {name.text, is_nested(&view) ? NODE_DIRECTORY : NODE_FILE,
                                   row + 1};
        if (listing->with_nodes)
            entry.node = listed_node(slot_in(directory, name.text), &view, row, &req->error);
        more = listing_show(listing, &entry);
    }
    if (more)
        members_list(members, view.blob->row_count, listing);
    cache_release(view.blob);
    return ok;
}

static const struct node_ops blob_directory = {NODE_DIRECTORY, .lookup = lookup, .list = list};

struct node *blob_node(struct slot slot, struct source *source, struct blob_type type,
                       struct error *err)
{
    struct node_parts parts = {&blob_directory, .source = source, .data = &type, sizeof type};
    return node_new(slot, &parts, err);
}

bool node_is_blob(const struct node *node)
{
    return node->kind == &blob_directory;
}

struct blob *node_blob(struct request *req, struct node *node, struct blob_type *type)
{
    *type = *(const struct blob_type *)node_data(node);
    struct blob *blob = blob_open(req, node->source);
    if (!blob)
        error_prefix(&req->error, "%s", node->source->name);
    return blob;
}

bool node_blob_videos(struct request *req, struct node *node,
                      bool (*visit)(struct request *req, void *context, struct node *node,
                                    const struct error *failure),
                      void *context)
{
    struct view view;
    struct request left_to_node_blob = request_child(req);
    bool ok = true;
    bool has_videos = view_of(&left_to_node_blob, &view, node, true) && view.format.is_video;
    for (int64_t row = 0; ok && has_videos && row < view.blob->row_count; row++) {
        if (blob_value(view.blob, row).length <= 0)
            continue;
        struct numbered_name name = name_of_number(row, VIDEO_DIGITS, "");
        struct node *video = value_directory(slot_in(node, name.text), view.blob, row, &req->error);
        ok = video && visit(req, context, video, NULL);
        node_release(video);
    }
    cache_release(view.blob);
    return ok;
}
