#include "fs/tree/blob_list.h"

#include "core/base/text.h"
#include "fs/tree/blob_names.h"
#include "fs/tree/files.h"
#include "fs/tree/names.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>

struct blob_list_data {
    int64_t row;
    struct blob_type type;
};

struct blob_elements {
    int64_t row;
    struct blob *blob;
    struct blob_list *list;
    struct key_names *names; /* of a map */
};

/* Close them even if this fails. */
static bool elements_open(struct request *req, struct node *directory, struct blob_elements *all)
{
    const struct blob_list_data *data = node_data(directory);
    *all = (struct blob_elements){.row = data->row};
    all->blob = blob_open(req, directory->parent->source);
    if (!all->blob)
        return node_source_failed(&req->error);
    all->list = blob_list_open(req, all->blob, data->row, data->type.shape);
    if (!all->list)
        return node_source_failed(&req->error);
    if (data->type.shape != BLOB_MAP)
        return true;
    all->names = key_names_open(req, all->blob, data->row, all->list, data->type.key);
    return all->names != NULL;
}

static void elements_close(struct blob_elements *all)
{
    cache_release(all->names);
    cache_release(all->list);
    cache_release(all->blob);
}

static struct node *element_node(struct node_slot slot, const struct blob_elements *all,
                                 int64_t element, struct error *err)
{
    struct stored_value value = {
        .plan = blob_plan_of(all->blob, all->row),
        .bytes = blob_span(&all->list->values, element),
    };
    if (range_length(value.plan.unit) > BLOB_SMALL_ENTRY) {
        value.plan.unit = value.bytes;
        value.plan.next = value.bytes.end;
    }
    return value_node(slot, &value, err);
}

/* Any extension will do, but there has to be one. A map's key may hold dots of its own. */
static bool find_element(const struct blob_elements *all, const char *name, int64_t *element,
                         struct error *err)
{
    const char *dot = all->names ? strrchr(name, '.') : strchr(name, '.');
    if (!dot || !dot[1])
        return error_errno(err, ENOENT);
    if (all->names)
        return key_names_find(all->names, name, (size_t)(dot - name), element, err);
    if (!name_to_number(name, dot, element))
        return error_errno(err, ENOENT);
    if (*element >= all->list->count)
        return error_errno(err, ENOENT);
    return true;
}

static struct node *named_node(struct node_slot slot, const struct blob_elements *all,
                               struct error *err)
{
    int64_t element;
    if (!find_element(all, slot.name, &element, err))
        return NULL;
    if (all->list->values.kinds[element] != BLOB_VALUE) {
        error_format(err, ENOENT, "the element is NULL");
        return NULL;
    }
    return element_node(slot, all, element, err);
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    struct blob_elements all;
    struct node *node = NULL;
    if (elements_open(req, directory, &all))
        node = named_node(node_slot_in(directory, name), &all, &req->error);
    elements_close(&all);
    return node;
}

/* That of the first element that isn't empty. */
static bool find_format(struct request *req, const struct blob_elements *all,
                        struct value_format *format)
{
    const int64_t *offsets = all->list->values.offsets;
    int64_t after;
    FIND_FIRST(after, 0, all->list->count, offsets[at] > offsets[0]);
    uint8_t head[VALUE_HEAD_SIZE];
    struct range range = {offsets[0], min64(offsets[after], offsets[0] + VALUE_HEAD_SIZE)};
    if (!blob_peek(req, all->blob, all->row, range, head))
        return node_source_failed(&req->error);
    *format = value_format_of(cursor_of(head, (size_t)range_length(range)));
    return true;
}

static bool show_elements(struct request *req, struct node *directory,
                          const struct blob_elements *all, const struct node_listing *listing)
{
    struct value_format format;
    if (!find_format(req, all, &format))
        return false;
    int width = (int)max64(VIDEO_DIGITS, decimal_width(all->list->count - 1));
    struct error left_to_lookup;
    for (int64_t element = listing->position; element < all->list->count; element++) {
        if (all->list->values.kinds[element] != BLOB_VALUE)
            continue;
        struct numbered_name position = name_of_number(element, width, "");
        const char *stem = all->names ? key_names_get(all->names, element) : position.text;
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%s%s", stem, format.extension);
        struct node_entry entry = {.name = name, .type = NODE_FILE, .next = element + 1};
        if (listing->with_nodes)
            entry.node = element_node(node_slot_in(directory, name), all, element, &left_to_lookup);
        if (!node_listing_show(listing, &entry))
            break;
    }
    return true;
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct blob_elements all;
    bool ok = elements_open(req, directory, &all);
    if (ok)
        ok = show_elements(req, directory, &all, listing);
    elements_close(&all);
    return ok;
}

struct node *blob_list_node(struct node_slot slot, int64_t row, struct blob_type type,
                            struct error *err)
{
    static const struct node_ops ops = {.type = NODE_DIRECTORY, .lookup = lookup, .list = list};
    assert(slot.parent->source);
    assert(type.shape == BLOB_ARRAY || type.shape == BLOB_MAP);
    struct blob_list_data data = {row, type};
    struct node_parts parts = {.ops = &ops, .data = &data, .data_size = sizeof data};
    return node_new(slot, &parts, err);
}
