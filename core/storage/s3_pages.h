/* The pages of one S3 prefix, in the cache. The pages of one pass over the prefix make an edition,
 * which is named by the second in which it began. Thread-safe. */
#pragma once

#include "core/base/request.h"
#include "core/net/s3.h"

#define LISTING_LIFE SECONDS(60)
enum { PAGE_NUMBER_BITS = 20, PAGE_INDEX_BITS = 14 };

struct pages {
    struct io *io;
    struct s3_uri uri;
    struct digest id;
    /* The way to the last page that was listed and to the next, which eviction must not lose: a
     * slow reader would start from the first page again and again. */
    pthread_mutex_t lock;
    struct bookmark {
        int64_t edition, number;
        char *token;
    } bookmarks[2];
};

/* Release it with cache_release. */
struct page {
    struct cached cached;
    struct s3_page keys; /* each key counts from the prefix */
    int64_t edition, number, fetched_at;
};

/* `uri` ends in a slash and outlives `pages`, which needs clearing even after a failure. */
bool pages_init(struct pages *pages, struct io *io, const char *uri, struct error *err);
void pages_clear(struct pages *pages);

/* The edition for a listing that starts now: a new one after LISTING_LIFE. */
bool pages_edition(struct request *req, struct pages *pages, int64_t *edition);
/* A page, or the last one if there are fewer. */
struct page *pages_get(struct request *req, struct pages *pages, int64_t edition, int64_t number);
/* The page after one that has a next_token. */
struct page *pages_next(struct request *req, struct pages *pages, const struct page *page);
/* The page that would hold `key`, if it is in the cache and within LISTING_LIFE. No I/O. */
struct page *pages_peek(struct pages *pages, const char *key);

/* Asks for up to `most` keys that start with `start`, past the cache. They count from the prefix.
 */
bool pages_ask(struct request *req, struct pages *pages, const char *start, int most,
               struct s3_page *out);

const struct s3_entry *keys_find(const struct s3_page *keys, const char *key);
/* Whether no later page can hold `key`. */
bool keys_reach(const struct s3_page *keys, const char *key);
