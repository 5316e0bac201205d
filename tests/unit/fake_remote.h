/* Stands in for core/net/remote.h at link time: every URL is one object, whose requests are
 * counted.
 */
#pragma once

#include "core/net/remote.h"
#include "core/net/s3.h"
#include "core/net/s3_request.h"
#include "core/storage/storage.h"
#include "tests/unit/io_fixture.h"

static struct {
    int64_t size, delay;
    const char *tag;
    atomic_bool down;
    _Atomic int64_t requests, bytes, peak_memory;
} server;

struct remote {
    struct io *io;
};

static inline void serve(int64_t size, const char *tag)
{
    memset(&server, 0, sizeof server);
    server.size = size;
    server.tag = tag;
}

static inline void reset_counts(void)
{
    server.requests = server.bytes = 0;
}

struct http *http_new(struct io *owner, struct error *error)
{
    (void)owner;
    return allocate(1, 1, error);
}

void http_free(struct http *http)
{
    free(http);
}

struct s3 *s3_new(struct io *owner, struct error *error)
{
    (void)owner;
    return allocate(1, 1, error);
}

void s3_free(struct s3 *s3)
{
    free(s3);
}

bool uri_is_remote(const char *uri)
{
    return text_take(&uri, "http://");
}

struct remote *remote_new(struct io *owner, const char *uri, struct error *error)
{
    (void)uri;
    struct remote *remote = allocate(1, sizeof *remote, error);
    if (remote)
        remote->io = owner;
    return remote;
}

void remote_free(struct remote *remote)
{
    free(remote);
}

const char *remote_name(const struct remote *remote)
{
    (void)remote;
    return "the object";
}

static void raise_to(_Atomic int64_t *peak, int64_t value)
{
    for (int64_t old = *peak; old < value && !atomic_compare_exchange_weak(peak, &old, value);) {
    }
}

static bool answer(struct request *req, struct remote *remote, struct range range, void *out)
{
    if (server.down)
        return error_set(&req->error, EIO, "the server is down");
    server.requests++;
    server.bytes += range_length(range);
    raise_to(&server.peak_memory, cache_stats(remote->io->cache).used);
    if (server.delay)
        usleep((useconds_t)((server.delay) / 1000));
    fill(out, range);
    return true;
}

bool remote_probe(struct request *req, struct remote *remote, enum source_edge edge, size_t size,
                  void *out, struct remote_probe *probe)
{
    int64_t length = min64((int64_t)size, server.size);
    int64_t start = edge == SOURCE_HEAD ? 0 : server.size - length;
    probe->version = (struct source_version){.size = server.size, .tag = server.tag};
    probe->range = (struct range){start, start + length};
    return answer(req, remote, probe->range, out);
}

bool remote_read(struct request *req, struct remote *remote, const struct source_version *version,
                 struct range range, void *out)
{
    if (server.tag && !text_is(version->tag, server.tag))
        return error_set(&req->error, ESTALE, "the object has changed");
    return answer(req, remote, range, out);
}
