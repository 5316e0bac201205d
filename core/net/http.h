/* The HTTP client. A call blocks, follows redirects, retries through faults, and ends with its
 * request or after the `timeout` option, whichever comes first. A server whose RateLimit header
 * says that its quota is used up gets no request until that renews; if that is past the deadline,
 * the call is ETIMEDOUT at once. It counts the requests, bytes and retries in `io`. Thread-safe.
 * After a fork, the child opens connections of its own. */
#pragma once

#include "core/io/io.h"
#include "core/net/http_request.h"

/* What all calls share: connections, headers and what is known of servers. It belongs in
 * `io->http`. It reads `io->options` and the header file, starts no thread and opens no
 * connection. */
struct http *http_new(struct request *req, struct io *io);
/* No call may be running. Takes NULL too. */
void http_free(struct http *http);

/* Names the one origin that gets the user's headers and bearer token: that of the first `uri` given
 * here, or none if that is no http(s) URL. Call it with what the user typed, or with a list's first
 * line, so that neither a URL inside the data nor the order of reads can choose it. Failing that,
 * the first remote_new of an http(s) URL does. */
void http_trust(struct http *http, const char *uri);

/* Succeeds on a status of 2xx. Either way the caller frees `reply`, which is the last that came.
 * Its `location` is where redirects led, if anywhere. */
bool http_call(struct request *req, struct http *http, const struct http_request *request,
               struct http_reply *reply);

/* Puts the `location` of redirect number `count`, from 1, in the place of `url`. */
bool http_follow(const char *location, int count, struct url *url, struct error *err);
