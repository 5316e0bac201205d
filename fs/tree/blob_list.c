/* One row's array or map: a file for each element that isn't NULL. */
#include "fs/tree/blob.h"

#include "core/base/text.h"
#include "core/pack/blob_check.h"
#include "fs/tree/blob_names.h"

#include <limits.h>
#include <stdio.h>

struct list_data {
    int64_t row;
    struct blob_type type;
};

struct elements {
    int64_t row;
    struct blob *blob;
    struct blob_list *list;
    struct key_names *names; /* of a map */
};

/* Close them even if this fails. */
static bool elements_open(struct request *req, struct elements *all, struct node *directory)
{
    const struct list_data *data = node_data(directory);
    *all = (struct elements){data->row, blob_open(req, directory->parent->source)};
    if (all->blob)
        all->list = blob_list_open(req, all->blob, data->row, data->type.shape);
    if (!all->list) {
        source_failed(&req->error);
        return false;
    }
    return data->type.shape != BLOB_MAP ||
           (all->names = key_names_open(req, all->blob, data->row, all->list, data->type.key));
}

static void elements_close(struct elements *all)
{
    cache_release(all->names);
    cache_release(all->list);
    cache_release(all->blob);
}

static struct node *element_node(struct slot slot, const struct elements *all, int64_t element,
                                 struct error *err)
{
    struct stored_value value = {blob_plan(all->blob, all->row),
                                 blob_span(&all->list->values, element)};
    if (range_length(value.plan.unit) > BLOB_SMALL_ENTRY) {
        value.plan.unit = value.bytes;
        value.plan.next = value.bytes.end;
    }
    return value_node(slot, &value, err);
}

static bool find_element(const struct elements *all, const char *name, int64_t *element,
                         struct error *err)
{
    const char *dot = all->names ? strrchr(name, '.') : strchr(name, '.');
    if (!dot || !dot[1])
        return error_errno(err, ENOENT);
    if (all->names && !key_names_find(all->names, name, (size_t)(dot - name), element, err))
        return false;
    if (!all->names && !(name_to_number(name, dot, element) && *element < all->list->count))
        return error_errno(err, ENOENT);
    return all->list->values.kinds[*element] == BLOB_VALUE ||
           error_set(err, ENOENT, "the element is NULL");
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    struct elements all;
    struct node *node = NULL;
    int64_t element = 0;
    if (elements_open(req, &all, directory) && find_element(&all, name, &element, &req->error))
        node = element_node(slot_in(directory, name), &all, element, &req->error);
    elements_close(&all);
    return node;
}

/* That of the first element that isn't empty. */
static bool find_format(struct request *req, const struct elements *all,
                        struct value_format *format)
{
    const int64_t *offsets = all->list->values.offsets;
    int64_t after;
    FIND_FIRST(after, 0, all->list->count, offsets[at] > offsets[0]);
    uint8_t head[VALUE_HEAD_SIZE];
    struct range range = {offsets[0], min64(offsets[after], offsets[0] + VALUE_HEAD_SIZE)};
    if (!blob_peek(req, all->blob, all->row, range, head))
        return source_failed(&req->error);
    *format = value_format_of(cursor_of(head, (size_t)range_length(range)));
    return true;
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct elements all;
    struct value_format format;
    bool ok = elements_open(req, &all, directory) && find_format(req, &all, &format), more = ok;
    for (int64_t element = listing->position; more && element < all.list->count; element++) {
        if (all.list->values.kinds[element] != BLOB_VALUE)
            continue;
        int width = (int)max64(VIDEO_DIGITS, decimal_width(all.list->count - 1));
        struct numbered_name position = name_of_number(element, width, "");
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%s%s",
                 all.names ? key_names_get(all.names, element) : position.text, format.extension);
        struct node_entry entry = {name, NODE_FILE, element + 1};
        if (listing->with_nodes)
            entry.node = element_node(slot_in(directory, name), &all, element, &req->error);
        more = listing_show(listing, &entry);
    }
    elements_close(&all);
    return ok;
}

struct node *blob_list_node(struct slot slot, int64_t row, struct blob_type type, struct error *err)
{
    static const struct node_ops kind = {NODE_DIRECTORY, .lookup = lookup, .list = list};
    struct list_data data = {row, type};
    return node_new(slot, &(struct node_parts){&kind, .data = &data, sizeof data}, err);
}
