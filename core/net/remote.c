#include "core/net/remote.h"

#include "core/base/request.h"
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

/* RETIRED: use the scheme table's, which overrides this one. */
__attribute__((weak)) bool uri_is_remote(const char *uri)
{
    return uri_is_http(uri) || uri_is_s3(uri);
}

struct remote *remote_new(struct io *io, const char *uri, struct error *err)
{
    struct remote *remote = allocate(1, sizeof *remote, err);
    if (!remote)
        return NULL;
    remote->io = io;
    pthread_mutex_init(&remote->lock, NULL);
    if (uri_is_s3(uri)) {
        struct s3_uri parts;
        if (s3_split(uri, &parts, err))
            remote->name = text_copy(uri, err);
    } else if (url_parse(uri, &remote->url, err)) {
        http_trust(io->http, uri);
        remote->name = url_public_name(uri, err);
    }
    if (remote->name)
        return remote;
    remote_free(remote);
    return NULL;
}

void remote_free(struct remote *remote)
{
    if (!remote)
        return;
    pthread_mutex_destroy(&remote->lock);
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
    mutex_lock(&remote->lock);
    bool found = remote->target && url_parse(remote->target, out, &ignored);
    mutex_unlock(&remote->lock);
    return found;
}

static void remember_target(struct remote *remote, const char *target)
{
    mutex_lock(&remote->lock);
    free(remote->target);
    remote->target = target ? strdup(target) : NULL;
    mutex_unlock(&remote->lock);
}

/* The target of a redirect is often signed for a while, so any failure there leads back. */
static bool get_by_url(struct request *req, struct remote *remote, struct http_range *slice,
                       struct http_reply *reply)
{
    struct http_request request = {.url = &remote->url, .slice = slice};
    struct url target;
    if (recall_target(remote, &target)) {
        struct http_request direct = request;
        direct.shortcut = &target;
        direct.tries = TRIES_OF_A_TARGET;
        bool ok = http_call(req, remote->io->http, &direct, reply);
        url_free(&target);
        if (!ok || reply->location)
            remember_target(remote, ok ? reply->location : NULL);
        if (ok || req->error.code == ETIMEDOUT)
            return ok;
        http_reply_free(reply);
    }
    if (!http_call(req, remote->io->http, &request, reply))
        return false;
    if (reply->location)
        remember_target(remote, reply->location);
    return true;
}

static bool get_from_s3(struct request *req, struct remote *remote, struct http_range *slice,
                        struct http_reply *reply)
{
    struct s3_uri uri;
    if (!s3_split(remote->name, &uri, &req->error))
        return false;
    if (!*uri.key)
        return error_set(&req->error, ENOENT, "names a bucket, not an object");
    struct s3_request request = {.bucket = uri.bucket, .key = uri.key, .http.slice = slice};
    return s3_call(req, remote->io, &request, reply);
}

/* Yields the last status too. */
static bool get(struct request *req, struct remote *remote, struct http_range *slice, int *status)
{
    struct http_reply reply = {0};
    bool ok = (remote->url.text ? get_by_url : get_from_s3)(req, remote, slice, &reply);
    *status = reply.status;
    http_reply_free(&reply);
    return ok;
}

bool remote_read(struct request *req, struct remote *remote, const struct source_version *version,
                 struct range range, void *out)
{
    if (range_length(range) == 0)
        return true;
    struct http_range slice = http_range_of(version, range, out);
    int status;
    int64_t outer = request_limit(req, remote->io->options.timeout);
    bool ok = get(req, remote, &slice, &status);
    req->deadline = outer;
    if (!ok && (req->error.code == ENOENT || status == 416)) {
        req->error.code = ESTALE;
        error_wrap(&req->error, "%s since it was opened", status == 416 ? "changed" : "removed");
    }
    return ok;
}

/* For a server that takes no range from the end, as Azure's, or none that passes the end. */
static bool probe_in_steps(struct request *req, struct remote *remote, enum source_edge edge,
                           size_t size, void *out, struct remote_probe *probe)
{
    struct http_range slice = http_range_of_edge(SOURCE_HEAD, 1, out, probe);
    int status;
    if (!get(req, remote, &slice, &status)) {
        /* Only an empty object has no first byte. */
        *probe = (struct remote_probe){0};
        return status == 416;
    }
    int64_t length = min64(probe->version.size, (int64_t)size);
    int64_t start = edge == SOURCE_TAIL ? probe->version.size - length : 0;
    probe->range = (struct range){start, start + length};
    return remote_read(req, remote, &probe->version, probe->range, out);
}

static bool probe_once(struct request *req, struct remote *remote, enum source_edge edge,
                       size_t size, void *out, struct remote_probe *probe)
{
    struct http_range slice = http_range_of_edge(edge, size, out, probe);
    int status;
    if (get(req, remote, &slice, &status))
        return true;
    bool disliked =
        slice.unsupported || status == 416 ||
        (edge == SOURCE_TAIL && req->error.code == EIO && (status == 400 || status == 501));
    return disliked && probe_in_steps(req, remote, edge, size, out, probe) &&
           (probe->version.size > 0 || slice.coming.end <= 0 ||
            error_set(&req->error, EIO, "the server's replies contradict each other"));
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
