/* AWS Signature Version 4. libcurl has its own, but what that signs, and whether it allows a
 * literal path, differs between its versions. */
#pragma once

#include "core/net/http_request.h"

#include <time.h>

struct sigv4_request {
    const struct http_signer *signer;
    const char *method;
    const struct url *url; /* its path and query are signed with the escapes that they have */
    struct cursor body;
    time_t time;
};

/* `headers` has lines of "Name: value", each followed by a zero byte, and no name twice. Adds Host
 * and the x-amz- headers, and then Authorization, which covers them all. False for want of
 * memory. */
bool sigv4_sign(const struct sigv4_request *request, struct buffer *headers);
