/* Any request to S3: its address, its region and its signature. Thread-safe. */
#pragma once

#include "core/net/http.h"
#include "core/net/s3_store.h"

/* What the requests share. It belongs in `io->s3`. Nothing is read before the first. */
struct s3 *s3_new(struct io *io, struct error *err);
/* Takes NULL too. */
void s3_free(struct s3 *s3);

struct s3_request {
    const struct s3_store *store;
    const char *bucket;
    const char *key; /* literal; empty for the bucket itself */
    /* As it is signed: sorted by name, with '=' after each name, and values encoded with
     * text_put_encoded. May be NULL. */
    const char *query;
    struct http_request http; /* but for its URL, audience and signer */
};

/* As http_call. It also finds the bucket's region, and renews credentials that have run out. */
bool s3_call(struct request *req, struct io *io, const struct s3_request *request,
             struct http_reply *reply);
