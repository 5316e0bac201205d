#include "core/storage/folder_hub.h"

#include "core/base/text.h"
#include "core/net/hub_listing.h"
#include "core/storage/remote_source.h"

#include <stdlib.h>

/* A position is a page's number and an index in it. */
enum { INDEX_BITS = 24, MOST_PAGES = 10000 };

struct hub_folder {
    struct folder folder; /* its name is its URI, with a last slash */
    struct hub_commit commit;
    struct digest id;
};

struct cached_page {
    struct cached cached;
    struct hub_page page;
    int64_t number;
};

struct page_load {
    const struct hub_folder *directory;
    const struct cached_page *previous; /* or NULL */
};

static void destroy_page(void *value)
{
    hub_page_free(&((struct cached_page *)value)->page);
    free(value);
}

static void *load_page(struct request *req, void *context)
{
    const struct page_load *load = context;
    const struct folder *folder = &load->directory->folder;
    struct hub_uri uri;
    if (!hub_split(folder->name, &uri, &req->error))
        return NULL;
    struct cached_page *own = allocate(1, sizeof *own, &req->error);
    if (!own)
        return NULL;
    const char *link = load->previous ? load->previous->page.next : NULL;
    if (!hub_list(req, folder->io, &uri, link, &own->page)) {
        free(own);
        return NULL;
    }
    const struct hub_page *page = &own->page;
    own->number = load->previous ? load->previous->number + 1 : 0;
    own->cached.cost = sizeof *own + page->names.capacity + page->count * sizeof *page->entries +
                       (page->next ? strlen(page->next) : 0);
    return own;
}

static struct cache_key key_of(const struct hub_folder *directory, int64_t number)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_page, destroy_page};
    return (struct cache_key){&kind, directory->id, {number}};
}

/* The first page, or the one after `previous`, which it releases. */
static struct cached_page *get_page(struct request *req, const struct hub_folder *directory,
                                    struct cached_page *previous)
{
    int64_t number = previous ? previous->number + 1 : 0;
    struct cache_key key = key_of(directory, number);
    struct page_load load = {directory, previous};
    struct cached_page *page = NULL;
    if (number < MOST_PAGES)
        page = cache_get(req, directory->folder.io->cache, &key, &load);
    else
        error_format(&req->error, EIO, "the listing has more than %d pages", MOST_PAGES);
    cache_release(previous);
    return page;
}

/* It borrows `version`, which it fills. */
static struct folder_entry entry_of(const struct hub_folder *directory,
                                    const struct cached_page *own, int64_t index,
                                    struct source_version *version)
{
    const struct hub_entry *listed = &own->page.entries[index];
    *version = (struct source_version){listed->size, directory->commit.time, directory->commit.tag};
    return (struct folder_entry){
        .name = listed->name,
        .is_folder = listed->size < 0,
        .version = listed->size < 0 ? NULL : version,
        .next = (own->number << INDEX_BITS) + index + 1,
    };
}

/* Returns whether to go on. */
static bool list_page(const struct hub_folder *directory, const struct cached_page *own,
                      int64_t position, folder_visit *visit, void *context)
{
    int64_t first = max64(position - (own->number << INDEX_BITS), 0);
    for (int64_t index = first; index < (int64_t)own->page.count; index++) {
        struct source_version version;
        struct folder_entry entry = entry_of(directory, own, index, &version);
        if (!visit(context, &entry))
            return false;
    }
    return own->page.next != NULL;
}

static bool list_directory(struct request *req, struct folder *folder, int64_t position,
                           folder_visit *visit, void *context)
{
    const struct hub_folder *directory = (struct hub_folder *)folder;
    struct cache_key key = key_of(directory, position >> INDEX_BITS);
    struct cached_page *page = cache_peek(folder->io->cache, &key);
    if (!page)
        page = get_page(req, directory, NULL);
    while (page && list_page(directory, page, position, visit, context))
        page = get_page(req, directory, page);
    cache_release(page);
    return page != NULL;
}

static struct hub_folder *directory_new(const struct folder *model, const struct hub_commit *commit,
                                        struct error *err)
{
    struct hub_folder *directory = folder_new(sizeof *directory, model, err);
    if (!directory)
        return NULL;
    directory->commit = *commit;
    directory->folder.mtime = commit->time;
    struct buffer name = {0};
    buffer_put_text(&name, model->name);
    bool ok = digest_of(&name, &directory->id, err);
    buffer_free(&name);
    if (ok)
        return directory;
    folder_release(&directory->folder);
    return NULL;
}

static bool enter_directory(struct request *req, struct folder *folder,
                            const struct folder_entry *entry, struct place *out)
{
    struct error *err = &req->error;
    char *uri = text_format(err, "%s%s%s", folder->name, entry->name, entry->is_folder ? "/" : "");
    if (!uri)
        return false;
    bool ok;
    if (entry->is_folder) {
        const struct hub_commit *commit = &((struct hub_folder *)folder)->commit;
        struct folder model = {.ops = folder->ops, .io = folder->io, .parent = folder, .name = uri};
        out->folder = (struct folder *)directory_new(&model, commit, err);
        ok = out->folder != NULL;
    } else {
        ok = place_of_source(req, remote_source_new, folder->io, uri, entry->version, out);
    }
    free(uri);
    return ok;
}

/* Or -1. */
static int64_t index_of(const struct hub_page *page, const char *name)
{
    int64_t index;
    FIND_FIRST(index, 0, page->count, strcmp(page->entries[at].name, name) >= 0);
    return index < (int64_t)page->count && text_is(page->entries[index].name, name) ? index : -1;
}

static bool find_in_directory(struct request *req, struct folder *folder, const char *name,
                              const enum source_edge *edge, struct place *out)
{
    (void)edge;
    const struct hub_folder *directory = (struct hub_folder *)folder;
    struct cached_page *own = get_page(req, directory, NULL);
    while (own && own->page.next && index_of(&own->page, name) < 0)
        own = get_page(req, directory, own);
    if (!own)
        return false;
    int64_t index = index_of(&own->page, name);
    bool ok;
    if (index < 0) {
        ok = error_errno(&req->error, ENOENT);
    } else {
        struct source_version version;
        struct folder_entry entry = entry_of(directory, own, index, &version);
        ok = enter_directory(req, folder, &entry, out);
    }
    cache_release(own);
    return ok;
}

static void free_directory(struct folder *folder)
{
    (void)folder;
}

static const struct folder_ops directory_ops = {
    .list = list_directory,
    .find = find_in_directory,
    .enter = enter_directory,
    .free = free_directory,
};

/* Fetches the first page. `uri` may lack the last slash. */
static struct folder *open_top(struct request *req, struct io *io, const char *uri,
                               const struct hub_commit *commit)
{
    char *name = text_format(&req->error, "%s%s", uri, text_ends_with_nocase(uri, "/") ? "" : "/");
    if (!name)
        return NULL;
    struct folder model = {.ops = &directory_ops, .io = io, .name = name};
    struct hub_folder *directory = directory_new(&model, commit, &req->error);
    free(name);
    if (!directory)
        return NULL;
    struct cached_page *first = get_page(req, directory, NULL);
    cache_release(first);
    if (first)
        return &directory->folder;
    folder_release(&directory->folder);
    return NULL;
}

bool place_open_hub(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                    struct place *out)
{
    struct hub_uri parts;
    if (!hub_split(uri, &parts, &req->error))
        return false;
    struct hub_commit commit;
    if (!hub_commit(req, io, &parts, &commit))
        return error_wrap(&req->error, "%s", uri);
    if (*parts.path && !text_ends_with_nocase(uri, "/")) {
        if (place_open_source(req, remote_source_new, io, uri, edge, out))
            return true;
        if (req->error.code != ENOENT)
            return false;
    }
    out->folder = open_top(req, io, uri, &commit);
    if (!out->folder)
        return error_wrap(&req->error, "%s", uri);
    return true;
}
