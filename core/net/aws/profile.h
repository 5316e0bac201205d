/* One profile of ~/.aws/config and ~/.aws/credentials, as the files are now. */
#pragma once

#include "core/base/json.h"
#include "core/base/request.h"

/* An object of strings, which the caller releases; a nested setting has a name like
 * "s3.addressing_style". With NULL for `name`, it is $AWS_PROFILE or the default one, which alone
 * may be missing. */
json_t *aws_profile_load(struct request *req, const char *name);

/* The value of `variable`, else of the profile's `key`, else NULL. */
const char *aws_setting(const json_t *profile, const char *variable, const char *key);

/* The configured endpoint of a service, such as "s3", or NULL. */
const char *aws_endpoint(const json_t *profile, const char *service);
const char *aws_region(const json_t *profile);
bool aws_uses_fips(const json_t *profile);
/* The configured file of certificates, or NULL in `*path`. The caller frees it. */
bool aws_ca_bundle(const json_t *profile, char **path, struct error *err);

enum { AWS_REGION_SIZE = 64 };
bool aws_is_region(const char *text);
/* "amazonaws.com", but for China. */
const char *aws_domain(const char *region);

/* Seconds since 1970 of a time like "2026-01-31T12:00:00.000Z" or "...+01:00". */
bool aws_parse_time(const char *text, int64_t *seconds);
