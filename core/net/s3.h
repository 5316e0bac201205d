/* S3's names and listings. An s3:// URI is literal, as in the AWS CLI: '%', '?' and spaces are part
 * of the key. Calls behave as http_call does. Thread-safe. */
#pragma once

#include "core/io/source.h"
#include "core/net/s3_store.h"

struct s3_uri {
    struct s3_store store;
    char bucket[256];
    const char *key; /* points into the URI, after the bucket's slash; may be empty */
};

/* Whether `uri` starts with s3://, or with s3a://, s3n://, oss:// or gs://, which all that is said
 * of s3:// holds for too. In any letter case. */
bool uri_is_s3(const char *uri);
bool s3_split(const char *uri, struct s3_uri *out, struct error *err);

struct s3_entry {
    char *key;                     /* whole, with the query's prefix; a common prefix ends in '/' */
    bool is_prefix;                /* a common prefix, which has no version */
    struct source_version version; /* of an object; the page owns its tag */
};

struct s3_page {
    struct s3_entry *entries; /* objects and common prefixes together, in strcmp's order */
    size_t count;
    char *next_token; /* NULL on the last page; any other page may be empty too */
};

enum { S3_PAGE_SIZE = 1000 };

struct s3_query {
    const struct s3_store *store;
    const char *bucket;
    const char *prefix; /* may be empty */
    const char *token;  /* the previous page's next_token, or NULL */
    int max_keys;       /* 0: S3_PAGE_SIZE */
};

/* One page of ListObjectsV2, with "/" as the delimiter. A missing bucket is ENOENT; a prefix that
 * matches nothing gives an empty page. After a failure there is nothing to free. */
bool s3_list(struct request *req, struct io *io, const struct s3_query *query, struct s3_page *out);
void s3_page_free(struct s3_page *page);
