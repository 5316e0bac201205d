#include "core/storage/s3_pages.h"

#include "core/base/text.h"

#include <assert.h>
#include <stdlib.h>

enum { HEAP_OVERHEAD = 24 };

struct s3_generation {
    struct cached cached;
    int64_t second;
};

struct s3_page_load {
    struct s3_pages *pages;
    int64_t generation, number;
    const char *token;
};

bool s3_pages_init(struct s3_pages *pages, struct io *io, const char *uri, struct error *err)
{
    assert(text_ends_with_nocase(uri, "/"));
    *pages = (struct s3_pages){.io = io};
    if (!s3_split(uri, &pages->uri, err))
        return false;
    struct buffer name = {0};
    buffer_put_text(&name, uri);
    bool ok = digest_of(&name, &pages->id, err);
    buffer_free(&name);
    return ok;
}

void s3_pages_clear(struct s3_pages *pages)
{
    for (size_t i = 0; i < COUNT_OF(pages->tokens); i++)
        free(pages->tokens[i].text);
}

const struct s3_entry *s3_keys_find(const struct s3_page *keys, const char *key)
{
    int64_t found;
    FIND_FIRST(found, 0, keys->count, strcmp(keys->entries[at].key, key) >= 0);
    bool there = found < (int64_t)keys->count && text_is(keys->entries[found].key, key);
    return there ? &keys->entries[found] : NULL;
}

bool s3_keys_reach(const struct s3_page *keys, const char *key)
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

static bool check_page(const struct s3_query *query, const char *prefix, struct s3_page *keys,
                       struct error *err)
{
    if (text_is(keys->next_token, query->token))
        return error_set(err, EIO, "the server's listing repeats a page");
    return make_relative(keys, prefix, err);
}

static bool fetch_keys(struct request *req, struct s3_pages *pages, const struct s3_query *query,
                       struct s3_page *out)
{
    if (!s3_list(req, pages->io, query, out))
        return false;
    bool ok = check_page(query, pages->uri.key, out, &req->error);
    if (!ok)
        s3_page_free(out);
    return ok;
}

bool s3_pages_ask(struct request *req, struct s3_pages *pages, const char *start, int most,
                  struct s3_page *out)
{
    char *prefix = text_format(&req->error, "%s%s", pages->uri.key, start);
    if (!prefix)
        return false;
    struct s3_query query = {.store = &pages->uri.store,
                             .bucket = pages->uri.bucket,
                             .prefix = prefix,
                             .max_keys = most};
    bool ok = fetch_keys(req, pages, &query, out);
    free(prefix);
    return ok;
}

static size_t heap_of(const struct s3_page *keys, const char *prefix)
{
    size_t size = 0;
    for (size_t i = 0; i < keys->count; i++) {
        const struct s3_entry *entry = &keys->entries[i];
        size += sizeof *entry + strlen(prefix) + strlen(entry->key) + HEAP_OVERHEAD;
        if (entry->version.tag)
            size += strlen(entry->version.tag) + HEAP_OVERHEAD;
    }
    return size;
}

static void *load_page(struct request *req, void *context)
{
    const struct s3_page_load *load = context;
    const struct s3_uri *uri = &load->pages->uri;
    struct s3_cached_page *page = allocate(1, sizeof *page, &req->error);
    if (!page)
        return NULL;
    struct s3_query query = {
        .store = &uri->store, .bucket = uri->bucket, .prefix = uri->key, .token = load->token};
    if (!fetch_keys(req, load->pages, &query, &page->keys)) {
        free(page);
        return NULL;
    }
    page->generation = load->generation;
    page->number = load->number;
    page->fetched_at = clock_now();
    page->cached.cost = sizeof *page + heap_of(&page->keys, uri->key);
    return page;
}

static void destroy_page(void *value)
{
    struct s3_cached_page *page = value;
    s3_page_free(&page->keys);
    free(page);
}

static void *load_generation(struct request *req, void *context)
{
    (void)context;
    struct s3_generation *generation = allocate(1, sizeof *generation, &req->error);
    if (generation)
        *generation =
            (struct s3_generation){{.cost = sizeof *generation}, clock_now() / SECONDS(1)};
    return generation;
}

static const struct cache_kind page_kind = {CACHE_METADATA, load_page, destroy_page};
static const struct cache_kind generation_kind = {CACHE_METADATA, load_generation, free};

bool s3_pages_generation(struct request *req, struct s3_pages *pages, int64_t *generation)
{
    struct cache_key key = {&generation_kind, pages->id};
    for (;;) {
        struct s3_generation *current = cache_get(req, pages->io->cache, &key, NULL);
        if (!current)
            return false;
        *generation = current->second;
        bool expired = clock_now() - SECONDS(*generation) > LISTING_LIFE;
        if (expired)
            cache_forget(current);
        cache_release(current);
        if (!expired)
            return true;
    }
}

static struct s3_cached_page *peek_page(struct s3_pages *pages, int64_t generation, int64_t number)
{
    struct cache_key key = {&page_kind, pages->id, {generation, number}};
    return cache_peek(pages->io->cache, &key);
}

static struct s3_cached_page *get_page(struct request *req, struct s3_pages *pages,
                                       int64_t generation, int64_t number, const char *token)
{
    struct s3_page_load load = {
        .pages = pages, .generation = generation, .number = number, .token = token};
    struct cache_key key = {&page_kind, pages->id, {generation, number}};
    return cache_get(req, pages->io->cache, &key, &load);
}

/* Without memory it is not remembered, which only costs requests. */
static void remember_token(struct s3_pages *pages, int64_t generation, int64_t number,
                           const char *text)
{
    struct s3_pages_token *token = &pages->tokens[number % 2];
    mutex_lock(&pages->lock);
    free(token->text);
    *token = (struct s3_pages_token){generation, number, strdup(text)};
    mutex_unlock(&pages->lock);
}

/* A copy of a page's token, or NULL. */
static char *recall_token(struct s3_pages *pages, int64_t generation, int64_t number)
{
    const struct s3_pages_token *token = &pages->tokens[number % 2];
    char *copy = NULL;
    mutex_lock(&pages->lock);
    if (token->text && token->generation == generation && token->number == number)
        copy = strdup(token->text);
    mutex_unlock(&pages->lock);
    return copy;
}

static struct s3_cached_page *get_next(struct request *req, struct s3_pages *pages,
                                       const struct s3_cached_page *page)
{
    int64_t number = page->number + 1;
    if (number >= 1 << PAGE_NUMBER_BITS) {
        error_format(&req->error, EIO, "the listing has more than %d pages", 1 << PAGE_NUMBER_BITS);
        return NULL;
    }
    remember_token(pages, page->generation, number, page->keys.next_token);
    if (!request_check(req))
        return NULL;
    return get_page(req, pages, page->generation, number, page->keys.next_token);
}

struct s3_cached_page *s3_pages_next(struct request *req, struct s3_pages *pages,
                                     struct s3_cached_page *page)
{
    assert(page->keys.next_token);
    struct s3_cached_page *next = get_next(req, pages, page);
    cache_release(page);
    return next;
}

/* The nearest page, from `number` back, that takes at most one request. */
static struct s3_cached_page *nearest_page(struct request *req, struct s3_pages *pages,
                                           int64_t generation, int64_t number)
{
    for (;; number--) {
        struct s3_cached_page *page = peek_page(pages, generation, number);
        if (page)
            return page;
        char *token = recall_token(pages, generation, number);
        if (token || number == 0) {
            page = get_page(req, pages, generation, number, token);
            free(token);
            return page;
        }
    }
}

struct s3_cached_page *s3_pages_get(struct request *req, struct s3_pages *pages, int64_t generation,
                                    int64_t number)
{
    assert(number >= 0);
    struct s3_cached_page *page = nearest_page(req, pages, generation, number);
    while (page && page->number < number && page->keys.next_token)
        page = s3_pages_next(req, pages, page);
    return page;
}

/* A page that is not in the cache counts as lying past the key. */
static bool is_at_or_past(struct s3_pages *pages, int64_t generation, int64_t number,
                          const char *key)
{
    struct s3_cached_page *page = peek_page(pages, generation, number);
    bool past = !page || s3_keys_reach(&page->keys, key);
    cache_release(page);
    return past;
}

struct s3_cached_page *s3_pages_peek(struct s3_pages *pages, const char *key)
{
    struct s3_generation *current =
        cache_peek(pages->io->cache, &(struct cache_key){&generation_kind, pages->id});
    if (!current)
        return NULL;
    int64_t generation = current->second;
    cache_release(current);
    int64_t limit = 0;
    while (!is_at_or_past(pages, generation, limit, key))
        limit = limit * 2 + 1;
    int64_t number;
    FIND_FIRST(number, limit / 2, limit, is_at_or_past(pages, generation, at, key));
    struct s3_cached_page *page = peek_page(pages, generation, number);
    if (page && s3_keys_reach(&page->keys, key) && clock_now() - page->fetched_at <= LISTING_LIFE)
        return page;
    cache_release(page);
    return NULL;
}
