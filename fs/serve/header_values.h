/* What the headers of a request ask for, by RFC 9110. Each takes NULL for a header that is absent.
 */
#pragma once

#include "core/base/numbers.h"

#include <stdbool.h>

enum range_answer { RANGE_WHOLE, RANGE_PART, RANGE_UNSATISFIABLE };

/* Sets `*bytes` to what a Range header selects of a file. One that is malformed, or has several
 * ranges, selects the whole. */
enum range_answer header_range(const char *value, int64_t size, struct range *bytes);

/* Whether an If-None-Match or If-Match header is "*" or lists `etag`, which has its quotes. */
bool header_has_etag(const char *value, const char *etag);

/* Whether an Accept header names JSON, and not HTML before it. */
bool header_wants_json(const char *value);
