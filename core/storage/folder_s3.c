/* An S3 prefix. Where a name is both a key and a prefix, the prefix wins: the key is most often an
 * empty marker for it. */
#include "core/storage/folder_kind.h"

#include "core/base/text.h"
#include "core/storage/s3_pages.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* A position is the low bits of an edition, a page's number and an index in it. */
enum { EDITION_BITS = 22, EDITION_SHIFT = PAGE_NUMBER_BITS + PAGE_INDEX_BITS };
#define LOW_BITS(value, count) ((value) & ((INT64_C(1) << (count)) - 1))

/* For so long a page also proves that a name is missing. Later, the name may have been uploaded. */
#define ABSENCE_LIFE SECONDS(1)
/* Keys such as "a.txt" sort between "a" and "a/". */
enum { NEIGHBOURS = 100 };

struct prefix {
    struct folder folder;
    struct pages pages;
};

struct key {
    char text[NAME_MAX + 2];
};

static const struct folder_kind prefix_kind;

static struct key key_as_prefix(const char *name)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s/", name);
    return key;
}

static struct prefix *prefix_new(const struct folder *model, struct error *err)
{
    struct prefix *prefix = folder_new(sizeof *prefix, model, err);
    if (!prefix || pages_init(&prefix->pages, model->io, prefix->folder.name, err))
        return prefix;
    folder_release(&prefix->folder);
    return NULL;
}

static bool enter_prefix(struct request *req, struct folder *folder,
                         const struct folder_entry *entry, struct place *out)
{
    char *uri =
        text_format(&req->error, "%s%s%s", folder->name, entry->name, entry->is_folder ? "/" : "");
    if (entry->is_folder) {
        struct folder model = {&prefix_kind, folder->io, folder, uri, .mtime = folder->mtime};
        out->folder = (struct folder *)prefix_new(&model, &req->error);
        return out->folder != NULL;
    }
    bool ok = uri && place_of_file(req, folder->io, uri, entry->version, out);
    free(uri);
    return ok;
}

/* The prefix of an object's name may be on a later page, which the listing needs next anyway. */
static bool is_shadowed(struct request *req, struct pages *pages, struct page *page,
                        const char *name, bool *shadowed)
{
    struct key key = key_as_prefix(name);
    page = cache_retain(page);
    while (page && !keys_reach(&page->keys, key.text)) {
        struct page *next = pages_next(req, pages, page);
        cache_release(page);
        page = next;
    }
    if (!page)
        return false;
    *shadowed = keys_find(&page->keys, key.text) != NULL;
    cache_release(page);
    return true;
}

/* False for a key that no directory could hold, or that repeats the one before. */
static bool entry_of(const struct page *page, size_t index, struct key *name,
                     struct folder_entry *entry)
{
    const struct s3_entry *listed = &page->keys.entries[index];
    size_t length = strlen(listed->key);
    bool is_folder = length && listed->key[length - 1] == '/';
    if (length >= sizeof name->text || (index && text_is(listed[-1].key, listed->key)))
        return false;
    memcpy(name->text, listed->key, length);
    name->text[length - is_folder] = '\0';
    int64_t next = LOW_BITS(page->edition, EDITION_BITS) << EDITION_SHIFT |
                   page->number << PAGE_INDEX_BITS | ((int64_t)index + 1);
    *entry =
        (struct folder_entry){name->text, is_folder, is_folder ? NULL : &listed->version, next};
    return text_is_file_name(name->text);
}

struct visitor {
    folder_visit *visit;
    void *context;
    bool stopped;
};

static bool list_page(struct request *req, struct pages *pages, struct page *page, size_t index,
                      struct visitor *visitor)
{
    for (; index < page->keys.count && !visitor->stopped; index++) {
        struct key name;
        struct folder_entry entry;
        bool shadowed = false;
        if (!entry_of(page, index, &name, &entry))
            continue;
        if (!entry.is_folder && !is_shadowed(req, pages, page, entry.name, &shadowed))
            return false;
        visitor->stopped = !shadowed && !visitor->visit(visitor->context, &entry);
    }
    return true;
}

static bool list_prefix(struct request *req, struct folder *folder, int64_t position,
                        folder_visit *visit, void *context)
{
    struct pages *pages = &((struct prefix *)folder)->pages;
    int64_t now = clock_now() / SECONDS(1);
    int64_t edition = now - LOW_BITS(now - (position >> EDITION_SHIFT), EDITION_BITS);
    int64_t number = LOW_BITS(position >> PAGE_INDEX_BITS, PAGE_NUMBER_BITS);
    size_t index = (size_t)LOW_BITS(position, PAGE_INDEX_BITS);
    if (position == 0 && !pages_edition(req, pages, &edition))
        return false;
    struct visitor visitor = {visit, context, false};
    for (struct page *page = pages_get(req, pages, edition, number), *next; page; page = next) {
        bool ok = page->number < number || list_page(req, pages, page, index, &visitor);
        bool more = ok && !visitor.stopped && page->keys.next_token;
        next = more ? pages_next(req, pages, page) : NULL;
        cache_release(page);
        if (!more)
            return ok;
        index = 0;
    }
    return false;
}

static struct page *first_page(struct request *req, struct pages *pages)
{
    int64_t edition;
    return pages_edition(req, pages, &edition) ? pages_get(req, pages, edition, 0) : NULL;
}

bool folder_first_page(struct request *req, struct folder *folder, folder_visit *visit,
                       void *context, bool *is_cut)
{
    struct page *page = first_page(req, &((struct prefix *)folder)->pages);
    if (!page)
        return false;
    bool more = true;
    for (size_t i = 0; more && i < page->keys.count; i++) {
        struct key name;
        struct folder_entry entry;
        more = !entry_of(page, i, &name, &entry) || visit(context, &entry);
    }
    *is_cut = more && page->keys.next_token;
    cache_release(page);
    return true;
}

/* These leave `out` empty if they don't find the name. */

static bool take_from(struct request *req, struct folder *folder, const struct s3_page *keys,
                      const char *name, struct place *out)
{
    const struct s3_entry *object = keys_find(keys, name);
    struct folder_entry entry = {name, keys_find(keys, key_as_prefix(name).text) != NULL};
    if (!entry.is_folder && object)
        entry.version = &object->version;
    return !(entry.is_folder || object) || enter_prefix(req, folder, &entry, out);
}

static bool find_in_pages(struct request *req, struct prefix *prefix, const char *name,
                          struct place *out, bool *absent)
{
    struct key as_prefix = key_as_prefix(name);
    const char *keys[] = {as_prefix.text, name};
    bool ok = true;
    *absent = true;
    for (size_t i = 0; i < COUNT_OF(keys) && ok && !out->folder && !out->source; i++) {
        struct page *page = pages_peek(&prefix->pages, keys[i]);
        *absent = *absent && page && clock_now() - page->fetched_at < ABSENCE_LIFE;
        ok = !page || take_from(req, &prefix->folder, &page->keys, name, out);
        cache_release(page);
    }
    return ok;
}

static bool find_as_prefix(struct request *req, struct prefix *prefix, const char *name,
                           struct place *out)
{
    struct s3_page keys;
    if (!pages_ask(req, &prefix->pages, key_as_prefix(name).text, 1, &keys))
        return false;
    bool there = keys.count || keys.next_token;
    s3_page_free(&keys);
    if (there)
        place_release(out);
    return !there || enter_prefix(req, &prefix->folder, &(struct folder_entry){name, true}, out);
}

static bool find_by_listing(struct request *req, struct prefix *prefix, const char *name,
                            struct place *out)
{
    struct s3_page keys;
    if (!pages_ask(req, &prefix->pages, name, NEIGHBOURS, &keys))
        return false;
    bool ok =
        take_from(req, &prefix->folder, &keys, name, out) &&
        (keys_reach(&keys, key_as_prefix(name).text) || find_as_prefix(req, prefix, name, out));
    s3_page_free(&keys);
    return ok;
}

static bool find_by_opening(struct request *req, struct prefix *prefix, const char *name,
                            enum source_edge edge, struct place *out)
{
    if (!enter_prefix(req, &prefix->folder, &(struct folder_entry){name}, out))
        return false;
    if (!source_open(req, out->source, edge)) {
        place_release(out);
        if (req->error.code != ENOENT)
            return false;
    }
    return (out->source && out->source->version.size) || find_as_prefix(req, prefix, name, out);
}

static bool find_in_prefix(struct request *req, struct folder *folder, const char *name,
                           const enum source_edge *edge, struct place *out)
{
    struct prefix *prefix = (struct prefix *)folder;
    bool absent;
    bool ok = find_in_pages(req, prefix, name, out, &absent);
    if (ok && !out->folder && !out->source)
        ok = edge ? find_by_opening(req, prefix, name, *edge, out)
                  : absent || find_by_listing(req, prefix, name, out);
    if (!ok)
        place_release(out);
    return ok && (out->folder || out->source || error_errno(&req->error, ENOENT));
}

static void clear_prefix(struct folder *folder)
{
    pages_clear(&((struct prefix *)folder)->pages);
}

static const struct folder_kind prefix_kind = {list_prefix, find_in_prefix, enter_prefix,
                                               clear_prefix};

struct folder *folder_of_prefix(struct request *req, struct io *io, const char *uri, bool *empty)
{
    char *name = text_format(&req->error, "%s%s", uri, text_ends_with_nocase(uri, "/") ? "" : "/");
    /* A prefix has no time of its own. */
    struct folder model = {&prefix_kind, io, .name = name, .mtime = {time(NULL)}};
    struct prefix *prefix = prefix_new(&model, &req->error);
    if (!prefix)
        return NULL;
    struct page *first = first_page(req, &prefix->pages);
    if (!first) {
        folder_release(&prefix->folder);
        return NULL;
    }
    *empty = !first->keys.count && !first->keys.next_token;
    cache_release(first);
    return &prefix->folder;
}
