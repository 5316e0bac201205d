#include "core/storage/folder_s3.h"

#include "core/base/text.h"
#include "core/storage/remote_source.h"
#include "core/storage/s3_pages.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* A position is the low bits of a generation, a page's number and an index in it. */
enum { GENERATION_BITS = 22, GENERATION_SHIFT = PAGE_NUMBER_BITS + PAGE_INDEX_BITS };
#define LOW_BITS(value, count) ((value) & ((INT64_C(1) << (count)) - 1))

/* For so long a page also proves that a name is missing. Later, the name may have been uploaded. */
#define ABSENCE_LIFE SECONDS(1)
/* Keys such as "a.txt" sort between "a" and "a/". */
enum { NEIGHBOURS = 100 };

struct s3_folder {
    struct folder folder;
    struct s3_pages pages;
};

struct s3_folder_key {
    char text[NAME_MAX + 2];
};

static struct s3_folder_key key_as_prefix(const char *name)
{
    struct s3_folder_key key;
    snprintf(key.text, sizeof key.text, "%s/", name);
    return key;
}

static struct s3_folder *prefix_new(const struct folder *model, struct error *err)
{
    struct s3_folder *prefix = folder_new(sizeof *prefix, model, err);
    if (!prefix)
        return NULL;
    if (!s3_pages_init(&prefix->pages, model->io, prefix->folder.name, err)) {
        folder_release(&prefix->folder);
        return NULL;
    }
    return prefix;
}

static bool enter_prefix(struct request *req, struct folder *folder,
                         const struct folder_entry *entry, struct place *out)
{
    char *uri =
        text_format(&req->error, "%s%s%s", folder->name, entry->name, entry->is_folder ? "/" : "");
    if (!uri)
        return false;
    bool ok;
    if (entry->is_folder) {
        struct folder model = {
            .ops = folder->ops,
            .io = folder->io,
            .parent = folder,
            .name = uri,
            .mtime = folder->mtime,
        };
        out->folder = (struct folder *)prefix_new(&model, &req->error);
        ok = out->folder != NULL;
    } else {
        ok = place_of_source(req, remote_source_new, folder->io, uri, entry->version, out);
    }
    free(uri);
    return ok;
}

/* The prefix of an object's name may be on a later page, which the listing needs next anyway. */
static bool find_shadow(struct request *req, struct s3_pages *pages, struct s3_cached_page *page,
                        const char *name, bool *shadowed)
{
    struct s3_folder_key key = key_as_prefix(name);
    page = cache_retain(page);
    while (!s3_keys_reach(&page->keys, key.text)) {
        page = s3_pages_next(req, pages, page);
        if (!page)
            return false;
    }
    *shadowed = s3_keys_find(&page->keys, key.text) != NULL;
    cache_release(page);
    return true;
}

/* False for a key that no directory could hold, or that repeats the one before. */
static bool entry_of(const struct s3_cached_page *page, size_t index, struct s3_folder_key *name,
                     struct folder_entry *entry)
{
    const struct s3_entry *listed = &page->keys.entries[index];
    size_t length = strlen(listed->key);
    bool is_folder = length && listed->key[length - 1] == '/';
    if (length >= sizeof name->text || (index && text_is(listed[-1].key, listed->key)))
        return false;
    memcpy(name->text, listed->key, length);
    name->text[length - is_folder] = '\0';
    int64_t next = LOW_BITS(page->generation, GENERATION_BITS) << GENERATION_SHIFT |
                   page->number << PAGE_INDEX_BITS | ((int64_t)index + 1);
    *entry = (struct folder_entry){
        .name = name->text,
        .is_folder = is_folder,
        .version = is_folder ? NULL : &listed->version,
        .next = next,
    };
    return text_is_file_name(name->text);
}

struct s3_folder_visitor {
    folder_visit *visit;
    void *context;
    bool stopped;
};

static bool list_page(struct request *req, struct s3_pages *pages, struct s3_cached_page *page,
                      size_t index, struct s3_folder_visitor *visitor)
{
    for (; index < page->keys.count && !visitor->stopped; index++) {
        struct s3_folder_key name;
        struct folder_entry entry;
        if (!entry_of(page, index, &name, &entry))
            continue;
        bool shadowed = false;
        if (!entry.is_folder) {
            if (!find_shadow(req, pages, page, entry.name, &shadowed))
                return false;
        }
        if (!shadowed)
            visitor->stopped = !visitor->visit(visitor->context, &entry);
    }
    return true;
}

/* Lists from `index` in `page` on, and releases that. */
static bool list_from(struct request *req, struct s3_pages *pages, struct s3_cached_page *page,
                      size_t index, struct s3_folder_visitor *visitor)
{
    for (;; index = 0) {
        bool ok = list_page(req, pages, page, index, visitor);
        if (!ok || visitor->stopped || !page->keys.next_token) {
            cache_release(page);
            return ok;
        }
        page = s3_pages_next(req, pages, page);
        if (!page)
            return false;
    }
}

static bool list_prefix(struct request *req, struct folder *folder, int64_t position,
                        folder_visit *visit, void *context)
{
    struct s3_pages *pages = &((struct s3_folder *)folder)->pages;
    int64_t now = clock_now() / SECONDS(1);
    int64_t generation = now - LOW_BITS(now - (position >> GENERATION_SHIFT), GENERATION_BITS);
    int64_t number = LOW_BITS(position >> PAGE_INDEX_BITS, PAGE_NUMBER_BITS);
    size_t index = (size_t)LOW_BITS(position, PAGE_INDEX_BITS);
    if (position == 0) {
        if (!s3_pages_generation(req, pages, &generation))
            return false;
    }
    struct s3_cached_page *page = s3_pages_get(req, pages, generation, number);
    if (!page)
        return false;
    /* The listing has become shorter than the position. */
    if (page->number < number)
        index = page->keys.count;
    struct s3_folder_visitor visitor = {.visit = visit, .context = context};
    return list_from(req, pages, page, index, &visitor);
}

static struct s3_cached_page *get_first_page(struct request *req, struct s3_pages *pages)
{
    int64_t generation;
    if (!s3_pages_generation(req, pages, &generation))
        return NULL;
    return s3_pages_get(req, pages, generation, 0);
}

static bool list_first_page(struct request *req, struct folder *folder, folder_visit *visit,
                            void *context, bool *is_cut)
{
    struct s3_cached_page *page = get_first_page(req, &((struct s3_folder *)folder)->pages);
    if (!page)
        return false;
    bool more = true;
    for (size_t i = 0; more && i < page->keys.count; i++) {
        struct s3_folder_key name;
        struct folder_entry entry;
        if (entry_of(page, i, &name, &entry))
            more = visit(context, &entry);
    }
    *is_cut = more && page->keys.next_token;
    cache_release(page);
    return true;
}

static bool is_found(const struct place *place)
{
    return place->folder || place->source;
}

/* These, down to `search`, leave `out` empty if they don't find the name. */

static bool take_from(struct request *req, struct folder *folder, const struct s3_page *keys,
                      const char *name, struct place *out)
{
    struct folder_entry entry = {.name = name};
    const struct s3_entry *object = s3_keys_find(keys, name);
    if (s3_keys_find(keys, key_as_prefix(name).text))
        entry.is_folder = true;
    else if (object)
        entry.version = &object->version;
    else
        return true;
    return enter_prefix(req, folder, &entry, out);
}

/* Sets `absent` if the cached pages are fresh enough to prove that the name is missing. */
static bool find_in_pages(struct request *req, struct s3_folder *prefix, const char *name,
                          struct place *out, bool *absent)
{
    struct s3_folder_key as_prefix = key_as_prefix(name);
    const char *keys[] = {as_prefix.text, name};
    *absent = true;
    for (size_t i = 0; i < COUNT_OF(keys) && !is_found(out); i++) {
        struct s3_cached_page *page = s3_pages_peek(&prefix->pages, keys[i]);
        if (!page || clock_now() - page->fetched_at >= ABSENCE_LIFE)
            *absent = false;
        if (!page)
            continue;
        bool ok = take_from(req, &prefix->folder, &page->keys, name, out);
        cache_release(page);
        if (!ok)
            return false;
    }
    return true;
}

/* A prefix takes the place of an object that `out` holds. */
static bool find_as_prefix(struct request *req, struct s3_folder *prefix, const char *name,
                           struct place *out)
{
    struct s3_page keys;
    if (!s3_pages_ask(req, &prefix->pages, key_as_prefix(name).text, 1, &keys))
        return false;
    bool exists = keys.count || keys.next_token;
    s3_page_free(&keys);
    if (!exists)
        return true;
    place_release(out);
    struct folder_entry entry = {.name = name, .is_folder = true};
    return enter_prefix(req, &prefix->folder, &entry, out);
}

static bool find_by_listing(struct request *req, struct s3_folder *prefix, const char *name,
                            struct place *out)
{
    struct s3_page keys;
    if (!s3_pages_ask(req, &prefix->pages, name, NEIGHBOURS, &keys))
        return false;
    bool ok = take_from(req, &prefix->folder, &keys, name, out);
    bool complete = s3_keys_reach(&keys, key_as_prefix(name).text);
    s3_page_free(&keys);
    if (!ok || complete)
        return ok;
    return find_as_prefix(req, prefix, name, out);
}

static bool find_by_opening(struct request *req, struct s3_folder *prefix, const char *name,
                            enum source_edge edge, struct place *out)
{
    struct folder_entry entry = {.name = name};
    if (!enter_prefix(req, &prefix->folder, &entry, out))
        return false;
    if (source_open(req, out->source, edge)) {
        if (out->source->version.size > 0)
            return true;
    } else {
        place_release(out);
        if (req->error.code != ENOENT)
            return false;
    }
    return find_as_prefix(req, prefix, name, out);
}

static bool search(struct request *req, struct s3_folder *prefix, const char *name,
                   const enum source_edge *edge, struct place *out)
{
    bool absent;
    if (!find_in_pages(req, prefix, name, out, &absent))
        return false;
    if (is_found(out))
        return true;
    if (edge)
        return find_by_opening(req, prefix, name, *edge, out);
    if (absent)
        return true;
    return find_by_listing(req, prefix, name, out);
}

static bool find_in_prefix(struct request *req, struct folder *folder, const char *name,
                           const enum source_edge *edge, struct place *out)
{
    if (!search(req, (struct s3_folder *)folder, name, edge, out)) {
        place_release(out);
        return false;
    }
    if (!is_found(out))
        return error_errno(&req->error, ENOENT);
    return true;
}

static void free_prefix(struct folder *folder)
{
    s3_pages_clear(&((struct s3_folder *)folder)->pages);
}

static const struct folder_ops prefix_ops = {
    .list = list_prefix,
    .first_page = list_first_page,
    .find = find_in_prefix,
    .enter = enter_prefix,
    .free = free_prefix,
};

/* Fetches the first page. `uri` may lack the last slash. */
static struct folder *open_top(struct request *req, struct io *io, const char *uri, bool *empty)
{
    char *name = text_format(&req->error, "%s%s", uri, text_ends_with_nocase(uri, "/") ? "" : "/");
    if (!name)
        return NULL;
    /* A prefix has no time of its own. */
    struct folder model = {.ops = &prefix_ops, .io = io, .name = name, .mtime = {time(NULL)}};
    struct s3_folder *prefix = prefix_new(&model, &req->error);
    free(name);
    if (!prefix)
        return NULL;
    struct s3_cached_page *first = get_first_page(req, &prefix->pages);
    if (!first) {
        folder_release(&prefix->folder);
        return NULL;
    }
    *empty = !first->keys.count && !first->keys.next_token;
    cache_release(first);
    return &prefix->folder;
}

/* `out` holds an empty object, or nothing if the request's error says that there is none. */
static bool prefer_prefix(struct request *req, struct io *io, const char *uri, struct place *out)
{
    struct request listing = request_child(req);
    bool empty;
    struct folder *folder = open_top(&listing, io, uri, &empty);
    if (!folder) {
        /* One may be allowed to read an object, but not to list. */
        if (out->source && !request_is_over(req))
            return true;
        place_release(out);
        req->error = listing.error;
        return error_wrap(&req->error, "%s", uri);
    }
    if (empty) {
        folder_release(folder);
        return out->source != NULL;
    }
    place_release(out);
    out->folder = folder;
    return true;
}

bool place_open_s3(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                   struct place *out)
{
    struct s3_uri parts;
    if (!s3_split(uri, &parts, &req->error))
        return false;
    if (!*parts.key || text_ends_with_nocase(uri, "/")) {
        bool empty;
        out->folder = open_top(req, io, uri, &empty);
        if (!out->folder)
            return error_wrap(&req->error, "%s", uri);
        return true;
    }
    if (place_open_source(req, remote_source_new, io, uri, edge, out)) {
        if (out->source->version.size > 0)
            return true;
    } else if (req->error.code != ENOENT) {
        return false;
    }
    return prefer_prefix(req, io, uri, out);
}
