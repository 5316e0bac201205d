#include "core/storage/s3_pages.h"

#include "core/base/text.h"

#include <stdlib.h>

enum { HEAP_OVERHEAD = 24 };

struct edition {
    struct cached cached;
    int64_t second;
};

struct page_request {
    struct pages *pages;
    int64_t edition, number;
    const char *token;
};

bool pages_init(struct pages *pages, struct io *io, const char *uri, struct error *err)
{
    *pages = (struct pages){.io = io, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct buffer name = {0};
    buffer_put_text(&name, uri);
    bool ok = s3_split(uri, &pages->uri, err) && digest_of(&name, &pages->id, err);
    buffer_free(&name);
    return ok;
}

void pages_clear(struct pages *pages)
{
    for (size_t i = 0; i < COUNT_OF(pages->bookmarks); i++)
        free(pages->bookmarks[i].token);
}

const struct s3_entry *keys_find(const struct s3_page *keys, const char *key)
{
    int64_t found;
    FIND_FIRST(found, 0, keys->count, strcmp(keys->entries[at].key, key) >= 0);
    bool there = found < (int64_t)keys->count && text_is(keys->entries[found].key, key);
    return there ? &keys->entries[found] : NULL;
}

bool keys_reach(const struct s3_page *keys, const char *key)
{
    return !keys->next_token ||
           (keys->count && strcmp(keys->entries[keys->count - 1].key, key) >= 0);
}

static bool make_relative(struct s3_page *keys, const char *prefix, struct error *err)
{
    if (keys->count >= 1 << PAGE_INDEX_BITS)
        return error_set(err, EIO, "the server listed %zu keys in one page", keys->count);
    for (size_t i = 0; i < keys->count; i++) {
        const char *rest = keys->entries[i].key;
        if (!text_take(&rest, prefix))
            return error_set(err, EIO, "the server listed %s, which is outside the prefix", rest);
        memmove(keys->entries[i].key, rest, strlen(rest) + 1);
    }
    return true;
}

static bool fetch_keys(struct request *req, struct pages *pages, const struct s3_query *query,
                       struct s3_page *out)
{
    if (!s3_list(req, pages->io, query, out))
        return false;
    bool ok = text_is(out->next_token, query->token)
                  ? error_set(&req->error, EIO, "the server's listing repeats a page")
                  : make_relative(out, pages->uri.key, &req->error);
    if (!ok)
        s3_page_free(out);
    return ok;
}

bool pages_ask(struct request *req, struct pages *pages, const char *start, int most,
               struct s3_page *out)
{
    char *prefix = text_format(&req->error, "%s%s", pages->uri.key, start);
    struct s3_query query = {pages->uri.bucket, prefix, .max_keys = most};
    bool ok = prefix && fetch_keys(req, pages, &query, out);
    free(prefix);
    return ok;
}

static void *load_page(struct request *req, void *context)
{
    const struct page_request *request = context;
    const struct s3_uri *uri = &request->pages->uri;
    struct s3_query query = {uri->bucket, uri->key, request->token};
    struct page *page = allocate(1, sizeof *page, &req->error);
    if (!page || !fetch_keys(req, request->pages, &query, &page->keys)) {
        free(page);
        return NULL;
    }
    page->edition = request->edition;
    page->number = request->number;
    page->fetched_at = clock_now();
    page->cached.cost = sizeof *page;
    for (size_t i = 0; i < page->keys.count; i++) {
        const struct s3_entry *entry = &page->keys.entries[i];
        page->cached.cost += sizeof *entry + strlen(uri->key) + strlen(entry->key) + HEAP_OVERHEAD +
                             (entry->version.tag ? strlen(entry->version.tag) + HEAP_OVERHEAD : 0);
    }
    return page;
}

static void destroy_page(void *value)
{
    struct page *page = value;
    s3_page_free(&page->keys);
    free(page);
}

static void *load_edition(struct request *req, void *context)
{
    (void)context;
    struct edition *edition = allocate(1, sizeof *edition, &req->error);
    if (edition)
        *edition = (struct edition){{.cost = sizeof *edition}, clock_now() / SECONDS(1)};
    return edition;
}

static const struct cache_kind page_kind = {CACHE_METADATA, load_page, destroy_page};
static const struct cache_kind edition_kind = {CACHE_METADATA, load_edition, free};

bool pages_edition(struct request *req, struct pages *pages, int64_t *edition)
{
    struct cache_key key = {&edition_kind, pages->id};
    for (;;) {
        struct edition *current = cache_get(req, pages->io->cache, &key, NULL);
        if (!current)
            return false;
        *edition = current->second;
        bool expired = clock_now() - SECONDS(*edition) > LISTING_LIFE;
        if (expired)
            cache_forget(current);
        cache_release(current);
        if (!expired)
            return true;
    }
}

static struct page *peek_page(struct pages *pages, int64_t edition, int64_t number)
{
    struct cache_key key = {&page_kind, pages->id, {edition, number}};
    return cache_peek(pages->io->cache, &key);
}

static struct page *get_page(struct request *req, struct page_request *request)
{
    struct pages *pages = request->pages;
    struct cache_key key = {&page_kind, pages->id, {request->edition, request->number}};
    return cache_get(req, pages->io->cache, &key, request);
}

struct page *pages_next(struct request *req, struct pages *pages, const struct page *page)
{
    struct page_request request = {pages, page->edition, page->number + 1, page->keys.next_token};
    if (request.number >= 1 << PAGE_NUMBER_BITS) {
        error_format(&req->error, EIO, "the listing has more than %d pages", 1 << PAGE_NUMBER_BITS);
        return NULL;
    }
    struct bookmark *bookmark = &pages->bookmarks[request.number % 2];
    mutex_lock(&pages->lock);
    free(bookmark->token);
    *bookmark = (struct bookmark){request.edition, request.number, strdup(request.token)};
    mutex_unlock(&pages->lock);
    return request_check(req) ? get_page(req, &request) : NULL;
}

/* A copy of a page's token, or NULL. */
static char *bookmarked_token(struct pages *pages, int64_t edition, int64_t number)
{
    const struct bookmark *bookmark = &pages->bookmarks[number % 2];
    mutex_lock(&pages->lock);
    bool fits = bookmark->token && bookmark->edition == edition && bookmark->number == number;
    char *token = fits ? strdup(bookmark->token) : NULL;
    mutex_unlock(&pages->lock);
    return token;
}

/* The nearest page, from `number` back, that takes at most one request. */
static struct page *nearest_page(struct request *req, struct pages *pages, int64_t edition,
                                 int64_t number)
{
    for (;; number--) {
        struct page *page = peek_page(pages, edition, number);
        if (page)
            return page;
        char *token = bookmarked_token(pages, edition, number);
        if (token || number == 0) {
            page = get_page(req, &(struct page_request){pages, edition, number, token});
            free(token);
            return page;
        }
    }
}

struct page *pages_get(struct request *req, struct pages *pages, int64_t edition, int64_t number)
{
    struct page *page = nearest_page(req, pages, edition, number);
    while (page && page->number < number && page->keys.next_token) {
        struct page *next = pages_next(req, pages, page);
        cache_release(page);
        page = next;
    }
    return page;
}

/* A page that is not in the cache counts as lying past the key. */
static bool is_at_or_past(struct pages *pages, int64_t edition, int64_t number, const char *key)
{
    struct page *page = peek_page(pages, edition, number);
    bool past = !page || keys_reach(&page->keys, key);
    cache_release(page);
    return past;
}

struct page *pages_peek(struct pages *pages, const char *key)
{
    struct edition *current =
        cache_peek(pages->io->cache, &(struct cache_key){&edition_kind, pages->id});
    if (!current)
        return NULL;
    int64_t edition = current->second, limit = 0, number;
    cache_release(current);
    while (!is_at_or_past(pages, edition, limit, key))
        limit = limit * 2 + 1;
    FIND_FIRST(number, limit / 2, limit, is_at_or_past(pages, edition, at, key));
    struct page *page = peek_page(pages, edition, number);
    if (page && keys_reach(&page->keys, key) && clock_now() - page->fetched_at <= LISTING_LIFE)
        return page;
    cache_release(page);
    return NULL;
}
