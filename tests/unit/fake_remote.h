/* A remote kind of source for tests: every URL is one object, whose requests are counted. */
#pragma once

#include "tests/unit/io_fixture.h"

static struct {
    int64_t size, delay;
    const char *tag;
    atomic_bool down;
    _Atomic int64_t requests, bytes, peak_memory;

    pthread_mutex_t lock;
    struct condition changed;
    bool stalled; /* a request is counted, and then waits */
} server;

static inline void serve(int64_t size, const char *tag)
{
    memset(&server, 0, sizeof server);
    server.size = size;
    server.tag = tag;
}

static inline void reset_counts(void)
{
    server.requests = 0;
    server.bytes = 0;
}

static inline void stall(bool stalled)
{
    mutex_lock(&server.lock);
    server.stalled = stalled;
    condition_broadcast(&server.changed);
    mutex_unlock(&server.lock);
}

static void raise_to(_Atomic int64_t *peak, int64_t value)
{
    int64_t old = *peak;
    while (old < value)
        if (atomic_compare_exchange_weak(peak, &old, value))
            return;
}

static bool await_server(struct request *req)
{
    bool ok = true;
    mutex_lock(&server.lock);
    while (ok && server.stalled)
        ok = request_wait(req, &server.changed, &server.lock);
    mutex_unlock(&server.lock);
    if (!ok)
        return false;
    return request_sleep(req, server.delay);
}

static bool answer(struct request *req, struct source *source, struct range range, void *out)
{
    if (server.down)
        return error_set(&req->error, EIO, "the server is down");
    server.requests++;
    server.bytes += range_length(range);
    raise_to(&server.peak_memory, cache_stats(source->io->cache).used);
    if (!await_server(req))
        return false;
    fill(out, range);
    return true;
}

static bool probe_fake(struct request *req, struct source *source, enum source_edge edge,
                       size_t size, void *out, struct range *range)
{
    int64_t length = min64((int64_t)size, server.size);
    int64_t start = edge == SOURCE_HEAD ? 0 : server.size - length;
    *range = (struct range){start, start + length};
    if (!answer(req, source, *range, out))
        return false;
    struct source_version version = {.size = server.size, .tag = server.tag};
    return source_set_version(source, &version, &req->error);
}

static bool open_fake(struct request *req, struct source *source, enum source_edge edge)
{
    return source_open_by_probe(req, source, edge, probe_fake);
}

static bool read_fake(struct request *req, struct source *source, int64_t base,
                      const struct piece *pieces, size_t count)
{
    if (server.tag && !text_is(source->version.tag, server.tag))
        return error_set(&req->error, ESTALE, "the object has changed");
    for (size_t i = 0; i < count; i++) {
        struct range range = {base + pieces[i].range.start, base + pieces[i].range.end};
        if (range.start == range.end)
            continue;
        if (!answer(req, source, range, pieces[i].out))
            return false;
    }
    return true;
}

static inline struct source *new_fake_source(void)
{
    static const struct source_ops ops = {.remote = true, .open = open_fake, .read = read_fake};
    struct source *source =
        source_allocate(io, &ops, sizeof *source, "fake://server/object", &attempt.error);
    assert_non_null(source);
    return source;
}

static inline struct source *open_fake_source(void)
{
    struct source *source = new_fake_source();
    assert_true(source_open(&attempt, source, SOURCE_TAIL));
    return source;
}
