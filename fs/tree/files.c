/* Files that need no video: a few bytes that the node holds, or a stretch of a source. */
#include "fs/tree/node.h"

#include "core/io/read.h"

static bool read_text(struct request *req, struct node *node, struct range range, void *out)
{
    (void)req;
    memcpy(out, (const char *)node_data(node) + range.start, (size_t)range_length(range));
    return true;
}

const struct node_ops text_file = {NODE_FILE, .read = read_text};
const struct node_ops changing_text_file = {NODE_FILE, .changes = true, .read = read_text};
const struct node_ops text_link = {NODE_LINK, .read = read_text};

struct node *text_node(struct slot slot, const struct node_ops *kind, const char *text,
                       struct error *err)
{
    size_t size = strlen(text);
    return node_new(slot, &(struct node_parts){kind, (int64_t)size, .data = text, size}, err);
}

struct node *json_node(struct slot slot, json_t *value, struct error *err)
{
    struct buffer text = {0};
    struct node *node = NULL;
    if (json_write(value, true, &text, err))
        node = text_node(slot, &text_file, buffer_text(&text), err);
    buffer_free(&text);
    return node;
}

static bool read_region(struct request *req, struct node *node, struct range range, void *out)
{
    return fetch_region(req, node_data(node), range, out);
}

static const struct node_ops region_file = {NODE_FILE, .read = read_region};

struct node *region_node(struct slot slot, const struct region *region, struct error *err)
{
    struct node_parts parts = {&region_file, region->length, .data = region, sizeof *region};
    if (!slot.parent || slot.parent->source != region->source)
        parts.source = region->source;
    return node_new(slot, &parts, err);
}
