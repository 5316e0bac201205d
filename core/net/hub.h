/* Dataset repositories on the Hugging Face Hub. A revision is fixed at the commit that it names
 * when it is first used. Calls behave as http_call does, and their errors don't name the URI.
 * Thread-safe. */
#pragma once

#include "core/net/http.h"
#include "core/net/hub_uri.h"

/* What the requests share. It belongs in `io->hub`. Nothing is read before the first. */
struct hub *hub_new(struct error *err);
/* Takes NULL too. */
void hub_free(struct hub *hub);

struct hub_commit {
    char tag[72]; /* its hash in quotes, which is the version of each of its files */
    struct timespec time;
};

/* The first call for a revision takes a request. */
bool hub_commit(struct request *req, struct io *io, const struct hub_uri *uri,
                struct hub_commit *out);

/* Adds "hf://datasets/OWNER/NAME@REVISION": "HASH" to the text of a JSON object, for each revision
 * that is fixed. */
bool hub_write_commits(struct hub *hub, struct buffer *text, struct error *err);
/* Fixes the revisions that the text of such an object names. Call it before any other use. */
bool hub_set_commits(struct hub *hub, const char *text, struct error *err);

enum hub_route {
    HUB_FILE,    /* the bytes, or a redirect to them */
    HUB_LISTING, /* the first page of a directory's entries */
};

/* The URL of the path at its commit. After a failure there is nothing to free. */
bool hub_url(struct request *req, struct io *io, const struct hub_uri *uri, enum hub_route route,
             struct url *out);

/* As http_call, for a request to such a URL. It sends the token to the endpoint's origin alone, and
 * tells what the Hub's refusals mean. */
bool hub_call(struct request *req, struct io *io, const struct http_request *request,
              struct http_reply *reply);
