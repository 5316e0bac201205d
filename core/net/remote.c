#include "core/net/remote.h"

#include "core/base/text.h"
#include "core/net/s3.h"
#include "core/net/s3_request.h"

#include <stdlib.h>

enum { TRIES_OF_A_TARGET = 3, TRIES_WHILE_CHANGING = 3 };

struct remote {
    struct io *io;
    char *name;     /* of an S3 object, its URI */
    struct url url; /* of any other */
    pthread_mutex_t lock;
    char *target; /* where redirects led last, or NULL */
};

static bool set_address(struct remote *remote, const char *uri, struct error *err)
{
    if (uri_is_s3(uri)) {
        struct s3_uri parts;
        if (!s3_split(uri, &parts, err))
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
    free(remote->target);
    free(remote->name);
    free(remote);
}

const char *remote_name(const struct remote *remote)
{
    return remote->name;
}

static bool recall_target(struct remote *remote, struct url *out)
{
    struct error ignored;
    bool found = false;
    mutex_lock(&remote->lock);
    if (remote->target)
        found = url_parse(remote->target, out, &ignored);
    mutex_unlock(&remote->lock);
    return found;
}

/* NULL forgets it, as does a want of memory. */
static void remember_target(struct remote *remote, const char *target)
{
    mutex_lock(&remote->lock);
    free(remote->target);
    remote->target = NULL;
    if (target)
        remote->target = strdup(target);
    mutex_unlock(&remote->lock);
}

/* Starts at `target`, unless that is NULL. */
static bool get_from(struct request *req, struct remote *remote, const struct url *target,
                     struct http_range *range, struct http_reply *reply)
{
    struct http_request request = {
        .url = &remote->url,
        .shortcut = target,
        .range = range,
        .tries = target ? TRIES_OF_A_TARGET : 0,
    };
    if (!http_call(req, remote->io->http, &request, reply))
        return false;
    if (reply->location)
        remember_target(remote, reply->location);
    return true;
}

/* The target of a redirect is often signed for a while, so any failure there leads back. A
 * cancellation says nothing about the target. */
static bool get_by_url(struct request *req, struct remote *remote, struct http_range *range,
                       struct http_reply *reply)
{
    struct url target;
    if (recall_target(remote, &target)) {
        bool ok = get_from(req, remote, &target, range, reply);
        url_free(&target);
        if (ok || req->error.code == ECANCELED)
            return ok;
        remember_target(remote, NULL);
        if (req->error.code == ETIMEDOUT)
            return false;
        http_reply_free(reply);
    }
    return get_from(req, remote, NULL, range, reply);
}

static bool get_from_s3(struct request *req, struct remote *remote, struct http_range *range,
                        struct http_reply *reply)
{
    struct s3_uri uri;
    if (!s3_split(remote->name, &uri, &req->error))
        return false;
    if (!*uri.key)
        return error_set(&req->error, ENOENT, "names a bucket, not an object");
    struct s3_request request = {.bucket = uri.bucket, .key = uri.key, .http.range = range};
    return s3_call(req, remote->io, &request, reply);
}

/* Yields the last status too. */
static bool get(struct request *req, struct remote *remote, struct http_range *range, int *status)
{
    struct http_reply reply = {0};
    bool ok;
    if (remote->url.text)
        ok = get_by_url(req, remote, range, &reply);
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
    req->deadline = outer;
    return ok;
}
