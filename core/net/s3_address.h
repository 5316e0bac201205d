/* Where S3 is: from a bucket and a key to a URL. Immutable once loaded. */
#pragma once

#include "core/net/aws/profile.h"
#include "core/net/s3_store.h"
#include "core/net/url.h"

struct s3_address {
    struct url endpoint; /* all zeros for AWS itself */
    enum { S3_STYLE_AUTO, S3_STYLE_PATH, S3_STYLE_VIRTUAL } style;
    char region[AWS_REGION_SIZE];
    bool fips;       /* counts only without an endpoint */
    char *ca_bundle; /* or NULL */
};

/* From the environment and the profile. */
struct s3_address *s3_address_load(struct request *req);
/* Takes NULL too. */
void s3_address_free(struct s3_address *address);

struct s3_resource {
    const char *region, *bucket;
    const char *key;   /* literal; empty for the bucket itself */
    const char *query; /* encoded, or NULL */
    const struct s3_store *store;
};

/* Fails if the store needs an endpoint, and none is set. */
bool s3_address_reaches(const struct s3_address *address, const struct s3_store *store,
                        struct error *err);
/* After a failure there is nothing to free. */
bool s3_address_url(const struct s3_address *address, const struct s3_resource *resource,
                    struct url *out, struct error *err);
