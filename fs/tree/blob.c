#include "fs/tree/blob.h"

#include "core/io/read.h"
#include "fs/tree/blob_list.h"
#include "fs/tree/blob_names.h"
#include "fs/tree/files.h"
#include "fs/tree/members.h"
#include "fs/tree/video.h"

#include <assert.h>
#include <stdlib.h>

static bool find_format(struct request *req, const struct blob *blob, int64_t row,
                        struct value_format *format)
{
    uint8_t head[VALUE_HEAD_SIZE];
    struct region value = blob_value(blob, row);
    struct range range = {0, min64(value.length, sizeof head)};
    if (!region_read_range(req, &value, &hint_metadata, range, head))
        return node_source_failed(&req->error);
    *format = value_format_of(cursor_of(head, (size_t)range.end));
    return true;
}

static bool has_bytes(const struct blob *blob, int64_t row)
{
    return blob_kind_of(blob, row) == BLOB_VALUE && blob_value(blob, row).length > 0;
}

static bool find_first_format(struct request *req, const struct blob *blob,
                              struct value_format *format)
{
    for (int64_t row = 0; row < blob->row_count; row++)
        if (has_bytes(blob, row))
            return find_format(req, blob, row, format);
    *format = value_format_of((struct cursor){0});
    return true;
}

/* What a file's first value says of them all. */
struct blob_traits {
    struct cached cached;
    enum blob_shape shape;
    struct value_format format;
};

static void *load_traits(struct request *req, void *context)
{
    const struct blob *blob = context;
    struct blob_traits found = {.cached.cost = sizeof found};
    if (!blob_find_shape(req, blob, &found.shape))
        return NULL;
    if (!find_first_format(req, blob, &found.format))
        return NULL;
    struct blob_traits *traits = allocate(1, sizeof *traits, &req->error);
    if (traits)
        *traits = found;
    return traits;
}

/* An open file, and as much of its type as has been needed. */
struct blob_view {
    struct blob *blob;
    struct blob_type type;
    struct value_format format;
};

enum blob_need { NEED_SHAPE, NEED_FORMAT };

static bool is_nested(const struct blob_view *view)
{
    return view->type.shape == BLOB_ARRAY || view->type.shape == BLOB_MAP;
}

/* Release the view's blob with cache_release. */
static bool view_open(struct request *req, struct source *source, struct blob_type type,
                      enum blob_need need, struct blob_view *view)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_traits, free};
    *view = (struct blob_view){.type = type};
    view->blob = blob_open(req, source);
    if (!view->blob)
        return node_source_failed(&req->error);
    if (is_nested(view) || (type.shape == BLOB_SCALAR && need == NEED_SHAPE))
        return true;

    struct cache_key key = {.kind = &kind, .id = source->id};
    struct blob_traits *traits = cache_get(req, source->io->cache, &key, view->blob);
    if (!traits) {
        cache_release(view->blob);
        return node_source_failed(&req->error);
    }
    if (type.shape == BLOB_UNKNOWN)
        view->type.shape = traits->shape;
    view->format = traits->format;
    cache_release(traits);
    return true;
}

static bool view_of(struct request *req, struct node *directory, enum blob_need need,
                    struct blob_view *view)
{
    assert(node_is_blob(directory));
    const struct blob_type *type = node_data(directory);
    return view_open(req, directory->source, *type, need, view);
}

static struct numbered_name listed_name(const struct blob_view *view, int64_t row)
{
    int width = (int)max64(VIDEO_DIGITS, decimal_width(view->blob->row_count - 1));
    return name_of_number(row, width, is_nested(view) ? "" : view->format.extension);
}

static bool check_has_value(const struct blob *blob, int64_t row, struct error *err)
{
    if (row < 0 || row >= blob->row_count)
        return error_set(err, ENOENT, "out of range: the file has %lld rows",
                         (long long)blob->row_count);
    enum blob_kind kind = blob_kind_of(blob, row);
    if (kind != BLOB_VALUE)
        return error_set(err, ENOENT, "the row is %s",
                         kind == BLOB_NULL ? "NULL" : "a placeholder");
    return true;
}

bool blob_row_name(struct request *req, struct source *source, struct blob_type type, int64_t row,
                   struct numbered_name *name)
{
    struct blob_view view;
    if (!view_open(req, source, type, NEED_FORMAT, &view))
        return false;
    bool ok = check_has_value(view.blob, row, &req->error);
    if (ok)
        *name = listed_name(&view, row);
    cache_release(view.blob);
    return ok;
}

static struct node *make_summary(struct request *req, struct node_slot slot)
{
    static const char *const shapes[] = {
        [BLOB_SCALAR] = "blob", [BLOB_ARRAY] = "array", [BLOB_MAP] = "map"};
    struct blob_view view;
    if (!view_of(req, slot.parent, NEED_SHAPE, &view))
        return NULL;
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
    cache_release(view.blob);
    return json_node(slot, summary, &req->error);
}

static const struct node_member members[] = {{"blob.json", .make = make_summary}, {0}};

static struct node *listed_node(struct node_slot slot, const struct blob_view *view, int64_t row,
                                struct error *err)
{
    if (is_nested(view))
        return blob_list_node(slot, row, view->type, err);
    struct region data = blob_value(view->blob, row);
    struct stored_value value = {
        .plan = blob_plan_of(view->blob, row),
        .bytes = {data.offset, data.offset + data.length},
        .is_entry = true,
    };
    return value_node(slot, &value, err);
}

static struct node *value_video_node(struct node_slot slot, const struct blob *blob, int64_t row,
                                     struct error *err)
{
    struct video_location location = {.bytes = blob_value(blob, row), .number = row};
    /* The cached index may have come through another handle on the same bytes. */
    location.bytes.source = slot.parent->source;
    location.index.source = slot.parent->source;
    return video_node(slot, &location, err);
}

/* `extension` is the rest of the slot's name: empty, or from its first dot. */
static struct node *row_node(struct request *req, struct node_slot slot,
                             const struct blob_view *view, int64_t row, const char *extension)
{
    if (!check_has_value(view->blob, row, &req->error))
        return NULL;
    bool has_extension = extension[0] != '\0';
    if (has_extension && (is_nested(view) || !extension[1]))
        return node_absent(&req->error);
    if (has_extension || is_nested(view))
        return listed_node(slot, view, row, &req->error);

    struct value_format format;
    if (!find_format(req, view->blob, row, &format))
        return NULL;
    if (!format.is_video) {
        error_format(&req->error, ENOENT,
                     "the value is no video; its file's name needs an extension");
        return NULL;
    }
    return value_video_node(slot, view->blob, row, &req->error);
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    const char *extension = strchrnul(name, '.');
    int64_t row;
    if (!name_to_number(name, extension, &row))
        return members_lookup(req, members, directory, name);
    struct blob_view view;
    if (!view_of(req, directory, NEED_SHAPE, &view))
        return NULL;
    struct node *node = row_node(req, node_slot_in(directory, name), &view, row, extension);
    cache_release(view.blob);
    return node;
}

static void show_entries(struct node *directory, const struct blob_view *view,
                         const struct node_listing *listing)
{
    struct error left_to_lookup;
    for (int64_t row = listing->position; row < view->blob->row_count; row++) {
        if (blob_kind_of(view->blob, row) != BLOB_VALUE)
            continue;
        struct numbered_name name = listed_name(view, row);
        struct node_entry entry = {
            .name = name.text,
            .type = is_nested(view) ? NODE_DIRECTORY : NODE_FILE,
            .next = row + 1,
        };
        if (listing->with_nodes)
            entry.node =
                listed_node(node_slot_in(directory, name.text), view, row, &left_to_lookup);
        if (!node_listing_show(listing, &entry))
            return;
    }
    members_list(members, view->blob->row_count, listing);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct blob_view view;
    if (!view_of(req, directory, NEED_FORMAT, &view))
        return false;
    show_entries(directory, &view, listing);
    cache_release(view.blob);
    return true;
}

static const struct node_ops blob_ops = {.type = NODE_DIRECTORY, .lookup = lookup, .list = list};

struct node *blob_node(struct node_slot slot, struct source *source, struct blob_type type,
                       struct error *err)
{
    struct node_parts parts = {
        .ops = &blob_ops,
        .source = source,
        .data = &type,
        .data_size = sizeof type,
    };
    return node_new(slot, &parts, err);
}

bool node_is_blob(const struct node *node)
{
    return node->ops == &blob_ops;
}

struct blob *node_blob(struct request *req, struct node *node, struct blob_type *type)
{
    assert(node_is_blob(node));
    *type = *(const struct blob_type *)node_data(node);
    struct blob *blob = blob_open(req, node->source);
    if (!blob)
        error_prefix(&req->error, "%s", node->source->name);
    return blob;
}

static bool show_videos(struct request *req, struct node *directory, const struct blob *blob,
                        node_visitor *visit, void *context)
{
    for (int64_t row = 0; row < blob->row_count; row++) {
        if (request_is_cancelled(req))
            return request_check(req);
        if (!has_bytes(blob, row))
            continue;
        struct numbered_name name = name_of_number(row, VIDEO_DIGITS, "");
        struct node *video =
            value_video_node(node_slot_in(directory, name.text), blob, row, &req->error);
        if (!video)
            return false;
        bool ok = visit(req, context, video, NULL);
        node_release(video);
        if (!ok)
            return false;
    }
    return true;
}

bool node_blob_videos(struct request *req, struct node *node, node_visitor *visit, void *context)
{
    struct blob_view view;
    if (!view_of(req, node, NEED_FORMAT, &view)) {
        if (req->error.code == ECANCELED || req->error.code == ETIMEDOUT)
            return error_wrap(&req->error, "%s", node->source->name);
        return true;
    }
    bool ok = true;
    if (view.format.is_video)
        ok = show_videos(req, node, view.blob, visit, context);
    cache_release(view.blob);
    return ok;
}
