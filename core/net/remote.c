#include "core/net/remote.h"

#include "core/base/text.h"
#include "core/net/hub.h"
#include "core/net/redirect.h"
#include "core/net/s3.h"
#include "core/net/s3_request.h"

#include <stdio.h>
#include <stdlib.h>

enum { TRIES_OF_A_TARGET = 3, TRIES_WHILE_CHANGING = 3 };

struct remote {
    struct io *io;
    char *name;     /* of a file in an object store or on the Hub, its URI */
    struct url url; /* of any other */
};

static bool set_address(struct remote *remote, const char *uri, struct error *err)
{
    if (uri_is_s3(uri)) {
        struct s3_uri parts;
        if (!s3_split(uri, &parts, err))
            return false;
        remote->name = text_copy(uri, err);
    } else if (uri_is_hub(uri)) {
        struct hub_uri parts;
        if (!hub_split(uri, &parts, err))
            return false;
        remote->name = text_copy(uri, err);
    } else {
        if (!url_parse(uri, &remote->url, err))
            return false;
        http_trust(remote->io->http, uri);
        remote->name = url_public_name(uri, err);
    }
    return remote->name != NULL;
}

struct remote *remote_new(struct io *io, const char *uri, struct error *err)
{
    struct remote *remote = allocate(1, sizeof *remote, err);
    if (!remote)
        return NULL;
    remote->io = io;
    if (set_address(remote, uri, err))
        return remote;
    remote_free(remote);
    return NULL;
}

void remote_free(struct remote *remote)
{
    if (!remote)
        return;
    url_free(&remote->url);
    free(remote->name);
    free(remote);
}

const char *remote_name(const struct remote *remote)
{
    return remote->name;
}

/* Starts at the redirect's target, if there is one. Where a plain server's redirects lead from
 * there takes its place. */
static bool get_from(struct request *req, const struct redirect_start *start,
                     struct redirect *redirect, struct http_range *range, struct http_reply *reply)
{
    bool has_target = redirect && redirect->target.text;
    struct http_request request = {
        .url = start->url,
        .shortcut = has_target ? &redirect->target : NULL,
        .range = range,
        .tries = has_target && !start->is_hub ? TRIES_OF_A_TARGET : 0,
    };
    http_reply_free(reply);
    if (!redirect_call(req, start, &request, reply))
        return false;
    if (!reply->location || start->is_hub)
        return true;
    if (redirect)
        cache_forget(redirect);
    int hops = reply->redirects + (has_target ? redirect->hops : 0);
    redirect_remember(req, start, reply->location, hops);
    return true;
}

/* The target of a redirect is often signed for a while, so a failure there leads back. Returns
 * whether to try again. Running out of time says little about a target, and a Hub counts how often
 * it is asked. */
static bool drop_target(const struct redirect_start *start, struct redirect *redirect,
                        const struct error *err)
{
    if (!redirect || !redirect->target.text || err->code == ECANCELED || err->code == ENOMEM)
        return false;
    if (err->code != ETIMEDOUT || !start->is_hub)
        cache_forget(redirect);
    return err->code != ETIMEDOUT;
}

/* It tries the target that is known, then a new one, and at last the URL itself. */
static bool get_by_url(struct request *req, const struct redirect_start *start,
                       struct http_range *range, struct http_reply *reply)
{
    bool is_like_hub = start->is_hub || hub_is_file_url(start->url->text);
    struct redirect *redirect = redirect_recall(start);
    int hops = 0;
    if (redirect || !is_like_hub) {
        bool ok = get_from(req, start, redirect, range, reply);
        bool again = !ok && drop_target(start, redirect, &req->error);
        if (again && !is_like_hub)
            hops = redirect->hops;
        cache_release(redirect);
        if (!again)
            return ok;
    }
    http_reply_free(reply);
    redirect = redirect_resolve(req, start, hops);
    if (!redirect)
        return false;
    bool ok = get_from(req, start, redirect, range, reply);
    bool again = !ok && drop_target(start, redirect, &req->error);
    cache_release(redirect);
    if (!again)
        return ok;
    return get_from(req, start, NULL, range, reply);
}

static bool find_hub_url(struct request *req, struct remote *remote, struct url *out)
{
    struct hub_uri uri;
    if (!hub_split(remote->name, &uri, &req->error))
        return false;
    return hub_url(req, remote->io, &uri, HUB_FILE, out);
}

static bool get_from_hub(struct request *req, struct remote *remote, struct http_range *range,
                         struct http_reply *reply)
{
    struct url url;
    if (!find_hub_url(req, remote, &url))
        return false;
    struct redirect_start start = {remote->io, &url, .is_hub = true};
    bool ok = get_by_url(req, &start, range, reply);
    url_free(&url);
    return ok;
}

/* A file on the Hub has the version of its commit. The hosts that serve it have tags of their own.
 */
static bool take_commit(struct request *req, struct remote *remote, struct remote_probe *probe)
{
    struct hub_uri uri;
    if (!hub_split(remote->name, &uri, &req->error))
        return false;
    struct hub_commit commit;
    if (!hub_commit(req, remote->io, &uri, &commit))
        return false;
    snprintf(probe->tag, sizeof probe->tag, "%s", commit.tag);
    probe->version.tag = probe->tag;
    probe->version.mtime = commit.time;
    return true;
}

bool remote_ask_version(struct request *req, struct remote *remote, struct remote_probe *probe)
{
    *probe = (struct remote_probe){.version.size = -1};
    if (!uri_is_hub(remote->name))
        return true;
    struct url url;
    if (!find_hub_url(req, remote, &url))
        return false;
    struct redirect_start start = {remote->io, &url, .is_hub = true};
    struct redirect *redirect = redirect_resolve(req, &start, 0);
    url_free(&url);
    if (!redirect)
        return false;
    probe->version.size = redirect->size;
    cache_release(redirect);
    return take_commit(req, remote, probe);
}

static bool get_from_s3(struct request *req, struct remote *remote, struct http_range *range,
                        struct http_reply *reply)
{
    struct s3_uri uri;
    if (!s3_split(remote->name, &uri, &req->error))
        return false;
    if (!*uri.key)
        return error_set(&req->error, ENOENT, "names a bucket, not an object");
    struct s3_request request = {
        .store = &uri.store, .bucket = uri.bucket, .key = uri.key, .http.range = range};
    return s3_call(req, remote->io, &request, reply);
}

/* Yields the last status too. */
static bool get(struct request *req, struct remote *remote, struct http_range *range, int *status)
{
    struct http_reply reply = {0};
    bool ok;
    if (remote->url.text)
        ok = get_by_url(req, &(struct redirect_start){remote->io, &remote->url}, range, &reply);
    else if (uri_is_hub(remote->name))
        ok = get_from_hub(req, remote, range, &reply);
    else
        ok = get_from_s3(req, remote, range, &reply);
    *status = reply.status;
    http_reply_free(&reply);
    return ok;
}

bool remote_read(struct request *req, struct remote *remote, const struct source_version *version,
                 struct range range, void *out, int64_t *arrived)
{
    *arrived = 0;
    if (range_length(range) == 0)
        return true;
    struct source_version size_alone = {.size = version->size};
    if (uri_is_hub(remote->name))
        version = &size_alone;
    struct http_range transfer = http_range_of(version, range, out);
    int status;
    int64_t outer = request_limit(req, remote->io->options.timeout);
    bool ok = get(req, remote, &transfer, &status);
    req->deadline = outer;
    if (ok || req->error.code == ETIMEDOUT || req->error.code == ECANCELED)
        *arrived = transfer.filled;
    if (!ok && (req->error.code == ENOENT || status == 416)) {
        req->error.code = ESTALE;
        error_prefix(&req->error, "%s since it was opened", status == 416 ? "changed" : "removed");
    }
    return ok;
}

/* For a server that takes no range from the end, as Azure's, or none that passes the end. */
static bool probe_in_steps(struct request *req, struct remote *remote, enum source_edge edge,
                           size_t size, void *out, struct remote_probe *probe)
{
    struct http_range transfer = http_range_of_edge(SOURCE_HEAD, 1, out, probe);
    int status;
    if (!get(req, remote, &transfer, &status)) {
        /* Only an empty object has no first byte. */
        *probe = (struct remote_probe){0};
        return status == 416;
    }
    int64_t length = min64(probe->version.size, (int64_t)size);
    int64_t start = edge == SOURCE_TAIL ? probe->version.size - length : 0;
    probe->range = (struct range){start, start + length};
    int64_t arrived;
    return remote_read(req, remote, &probe->version, probe->range, out, &arrived);
}

static bool probe_once(struct request *req, struct remote *remote, enum source_edge edge,
                       size_t size, void *out, struct remote_probe *probe)
{
    struct http_range transfer = http_range_of_edge(edge, size, out, probe);
    int status;
    if (get(req, remote, &transfer, &status))
        return true;
    bool disliked =
        transfer.unsupported || status == 416 ||
        (edge == SOURCE_TAIL && req->error.code == EIO && (status == 400 || status == 501));
    if (!disliked)
        return false;
    if (!probe_in_steps(req, remote, edge, size, out, probe))
        return false;
    if (probe->version.size == 0 && transfer.coming.end > 0)
        return error_set(&req->error, EIO, "the server's replies contradict each other");
    return true;
}

bool remote_probe(struct request *req, struct remote *remote, enum source_edge edge, size_t size,
                  void *out, struct remote_probe *probe)
{
    int64_t outer = request_limit(req, remote->io->options.timeout);
    bool ok = probe_once(req, remote, edge, size, out, probe);
    for (int tries = 1; !ok && req->error.code == ESTALE && tries < TRIES_WHILE_CHANGING; tries++)
        ok = probe_once(req, remote, edge, size, out, probe);
    if (ok && uri_is_hub(remote->name))
        ok = take_commit(req, remote, probe);
    req->deadline = outer;
    return ok;
}
