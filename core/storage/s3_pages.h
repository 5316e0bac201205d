/* The pages of one S3 prefix, in the cache. The pages of one pass over the prefix make a
 * generation, which is named by the second in which it began. Thread-safe. */
#pragma once

#include "core/base/request.h"
#include "core/net/s3.h"

#define LISTING_LIFE SECONDS(60)
enum { PAGE_NUMBER_BITS = 20, PAGE_INDEX_BITS = 14 };

struct s3_pages {
    struct io *io;
    struct s3_uri uri;
    struct digest id;
    /* The way to the last page that was listed and to the next, which eviction must not lose: a
     * slow reader would start from the first page again and again. */
    pthread_mutex_t lock;
    struct s3_pages_token {
        int64_t generation, number;
        char *text;
    } tokens[2];
};

/* Release it with cache_release. */
struct s3_cached_page {
    struct cached cached;
    struct s3_page keys; /* each key counts from the prefix */
    int64_t generation, number, fetched_at;
};

/* `uri` ends in a slash and outlives `pages`, which needs clearing even after a failure. */
bool s3_pages_init(struct s3_pages *pages, struct io *io, const char *uri, struct error *err);
void s3_pages_clear(struct s3_pages *pages);

/* The generation for a listing that starts now: a new one after LISTING_LIFE. */
bool s3_pages_generation(struct request *req, struct s3_pages *pages, int64_t *generation);
/* A page, or the last one if there are fewer. */
struct s3_cached_page *s3_pages_get(struct request *req, struct s3_pages *pages, int64_t generation,
                                    int64_t number);
/* The page after one that has a next_token. It releases `page`, even if it fails. */
struct s3_cached_page *s3_pages_next(struct request *req, struct s3_pages *pages,
                                     struct s3_cached_page *page);
/* The page that would hold `key`, if it is in the cache and within LISTING_LIFE. No I/O. */
struct s3_cached_page *s3_pages_peek(struct s3_pages *pages, const char *key);

/* Asks for up to `most` keys that start with `start`, past the cache. They count from the prefix.
 */
bool s3_pages_ask(struct request *req, struct s3_pages *pages, const char *start, int most,
                  struct s3_page *out);

const struct s3_entry *s3_keys_find(const struct s3_page *keys, const char *key);
/* Whether no later page can hold `key`. */
bool s3_keys_reach(const struct s3_page *keys, const char *key);
