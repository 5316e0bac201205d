#include "fs/tree/files.h"

#include "core/io/read.h"
#include "core/pack/blob_check.h"

#include <assert.h>

enum { LARGEST_CHECKED = 16 << 20 };

static bool read_text(struct request *req, struct node *node, struct range range, void *out)
{
    (void)req;
    const char *text = node_data(node);
    memcpy(out, text + range.start, (size_t)range_length(range));
    return true;
}

static struct node *node_with_text(struct node_slot slot, const struct node_ops *ops,
                                   struct cursor text, struct error *err)
{
    struct node_parts parts = {
        .ops = ops,
        .size = (int64_t)text.left,
        .data = text.data,
        .data_size = text.left,
    };
    return node_new(slot, &parts, err);
}

struct node *text_node(struct node_slot slot, struct cursor text, struct error *err)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_text};
    return node_with_text(slot, &ops, text, err);
}

struct node *changing_text_node(struct node_slot slot, struct cursor text, struct error *err)
{
    static const struct node_ops ops = {.type = NODE_FILE, .changes = true, .read = read_text};
    return node_with_text(slot, &ops, text, err);
}

struct node *page_text_node(struct node_slot slot, struct cursor text, bool changes,
                            struct error *err)
{
    static const struct node_ops ops[] = {
        {.type = NODE_FILE, .page = true, .read = read_text},
        {.type = NODE_FILE, .page = true, .changes = true, .read = read_text},
    };
    return node_with_text(slot, &ops[changes], text, err);
}

struct node *link_node(struct node_slot slot, const char *target, struct error *err)
{
    static const struct node_ops ops = {.type = NODE_LINK, .read = read_text};
    assert(target[0] != '/');
    return node_with_text(slot, &ops, cursor_of(target, strlen(target)), err);
}

struct node *json_node(struct node_slot slot, json_t *value, struct error *err)
{
    struct buffer text = {0};
    struct node *node = NULL;
    if (json_write(value, true, &text, err))
        node = text_node(slot, cursor_of(text.data, text.size), err);
    buffer_free(&text);
    return node;
}

static bool read_region(struct request *req, struct node *node, struct range range, void *out)
{
    return region_read_range(req, node_data(node), &hint_file, range, out);
}

struct node *region_node(struct node_slot slot, const struct region *region, struct error *err)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_region};
    assert(source_is_open(region->source));
    struct node_parts parts = {
        .ops = &ops,
        .size = region->length,
        .data = region,
        .data_size = sizeof *region,
    };
    if (slot.parent->source != region->source)
        parts.source = region->source;
    return node_new(slot, &parts, err);
}

static bool read_value(struct request *req, struct node *node, struct range range, void *out)
{
    const struct stored_value *value = node_data(node);
    while (!node->source)
        node = node->parent;
    struct piece piece = {{value->bytes.start + range.start, value->bytes.start + range.end}, out};
    /* Whoever reads a damaged value to its end gets an error. */
    if (value->is_entry && piece.range.end == value->bytes.end &&
        range_length(value->bytes) <= LARGEST_CHECKED)
        return blob_read_entry(req, node->source, &value->plan, piece);
    return blob_read(req, node->source, &value->plan, piece);
}

struct node *value_node(struct node_slot slot, const struct stored_value *value, struct error *err)
{
    static const struct node_ops ops = {.type = NODE_FILE, .read = read_value};
    struct node_parts parts = {
        .ops = &ops,
        .size = range_length(value->bytes),
        .data = value,
        .data_size = sizeof *value,
    };
    return node_new(slot, &parts, err);
}
