#include "fs/tree/html/entries.h"

#include "core/base/text.h"
#include "core/video/file_type.h"
#include "fs/tree/blob.h"
#include "fs/tree/html/links.h"
#include "fs/tree/html/summary.h"
#include "fs/tree/walk.h"

#include <stdio.h>
#include <stdlib.h>

enum { CARDS_A_PAGE = 24, FILES_A_PAGE = 48 };
enum { QUICK_ENTRIES = 900 }; /* fewer than S3 lists in one answer */
#define LONGEST_COUNTING (SECONDS(1) / 4)

struct entry_search {
    struct request req;
    struct node *directory;
    const struct entry_query *query;
    json_t *items;
    int64_t step, seen, count;
    int64_t count_until; /* 0 until the page is full */
    bool stopped, failed;
};

static bool is_full(const struct entry_search *search)
{
    return search->count - search->step > search->query->skip;
}

/* `directory` is NULL for a file. */
static void add_match(struct entry_search *search, const char *name, const char *directory)
{
    int64_t place = search->count++ - search->query->skip;
    if (place < 0 || place >= search->step)
        return;
    json_t *item = json_object();
    json_put(&item, "name", link_of(name));
    if (directory)
        json_put(&item, "path", link_of(directory));
    json_push(&search->items, item);
}

/* Its directory's name, with a slash, if the entry is a directory or has one by name. */
static bool directory_of(const struct node *parent, const struct node_entry *entry, char *out,
                         size_t size)
{
    if (entry->type != NODE_FILE)
        snprintf(out, size, "%s/", entry->name);
    else if (parent->folder && file_type_of_name(entry->name) != TYPE_OTHER)
        snprintf(out, size, "%s.d/", entry->name);
    else if (node_is_blob(parent) && file_type_of_name(entry->name) == TYPE_VIDEO)
        snprintf(out, size, "%.*s/", (int)strcspn(entry->name, "."), entry->name);
    else
        return false;
    return true;
}

static bool deserves_card(const struct node *parent, const char *name)
{
    if (parent->folder)
        return name[0] != '.';
    return !text_is(name, ".gopfs") && !text_is(name, "rows");
}

static bool find_match(struct entry_search *search, const char *name, bool *matches)
{
    const char *filter = search->query->filter;
    *matches = strcasestr(name, filter) != NULL;
    if (*matches)
        return true;
    return summary_has_task(&search->req, search->directory, name, filter, matches);
}

static bool goes_on(struct entry_search *search)
{
    if (search->query->quick)
        return ++search->seen < QUICK_ENTRIES;
    if (search->count_until)
        return clock_coarse() < search->count_until;
    if (is_full(search)) {
        search->count_until = clock_now() + LONGEST_COUNTING;
        search->req.deadline = 0;
        return true;
    }
    search->failed = !request_check(&search->req);
    return !search->failed;
}

static bool see_entry(void *context, const struct node_entry *entry)
{
    struct entry_search *search = context;
    char directory[NAME_MAX + 4];
    bool is_directory = directory_of(search->directory, entry, directory, sizeof directory);
    bool is_card = is_directory && deserves_card(search->directory, entry->name);
    bool matches = false;
    if (is_card == (search->query->list == ENTRIES_CARDS))
        search->failed = !find_match(search, entry->name, &matches);
    if (matches)
        add_match(search, entry->name, is_directory ? directory : NULL);
    search->stopped = search->failed || !goes_on(search);
    return !search->stopped;
}

static bool search_listing(struct entry_search *search)
{
    struct node_listing listing = {.visit = see_entry, .context = search};
    if (!node_list(&search->req, search->directory, &listing))
        search->failed = true;
    if (!search->failed)
        return true;
    search->stopped = true;
    return search->count_until && search->req.error.code == ETIMEDOUT;
}

static void put_path(struct buffer *out, const struct node *top, const struct node *node)
{
    if (node == top)
        return;
    put_path(out, top, node->parent);
    buffer_printf(out, "%s/", node->name);
}

/* What can't be read is an item too, and its card tells the cause. */
static bool see_node(struct request *req, void *context, struct node *node,
                     const struct error *failure)
{
    struct entry_search *search = context;
    if (failure && node == search->directory) {
        req->error = *failure;
        return false;
    }
    struct buffer path = {0};
    put_path(&path, search->directory, node);
    bool ok = buffer_check(&path, &req->error);
    if (ok && strcasestr(buffer_text(&path), search->query->filter))
        add_match(search, node->name, buffer_text(&path));
    buffer_free(&path);
    search->stopped = ok && is_full(search);
    if (!ok || search->stopped)
        return false;
    return request_check(req);
}

static bool search_beneath(struct entry_search *search)
{
    if (tree_walk(&search->req, search->directory, see_node, search))
        return true;
    return search->stopped;
}

bool entries_put(struct request *req, struct node *directory, const struct entry_query *query,
                 json_t **object)
{
    struct entry_search search = {
        .req = request_child(req),
        .directory = directory,
        .query = query,
        .items = json_array(),
        .step = query->list == ENTRIES_FILES ? FILES_A_PAGE : CARDS_A_PAGE,
    };
    bool ok = query->list == ENTRIES_BENEATH ? search_beneath(&search) : search_listing(&search);
    if (!ok) {
        req->error = search.req.error;
        json_decref(search.items);
        return false;
    }
    json_put(object, "items", search.items);
    json_put(object, "step", json_integer(search.step));
    json_put(object, "count", json_integer(search.count));
    json_put(object, "complete", json_boolean(!search.stopped));
    return true;
}
