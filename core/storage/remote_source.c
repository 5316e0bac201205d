#include "core/storage/remote_source.h"

#include "core/io/read.h"
#include "core/net/remote.h"

#include <stdlib.h>

/* A remote takes this much, and twice its URI. */
enum { REMOTE_COST = 256 };

struct remote_source {
    struct source source;
    struct remote *remote;
};

static struct remote *remote_of(struct source *source)
{
    return ((struct remote_source *)source)->remote;
}

static bool probe_remote(struct request *req, struct source *source, enum source_edge edge,
                         size_t size, void *out, struct range *range)
{
    struct remote_probe probe;
    if (!remote_probe(req, remote_of(source), edge, size, out, &probe))
        return false;
    *range = probe.range;
    return source_set_version(source, &probe.version, &req->error);
}

static bool open_remote(struct request *req, struct source *source, enum source_edge edge)
{
    struct remote_probe told;
    if (!remote_ask_version(req, remote_of(source), &told))
        return false;
    if (told.version.size >= 0 && !source->edge_size)
        return source_set_version(source, &told.version, &req->error);
    return source_open_by_probe(req, source, edge, probe_remote);
}

/* What had arrived of a transfer when its request ended. The next one that starts at the same byte
 * of the same version goes on from there. */
struct partial {
    struct cached cached;
    int64_t size;
    uint8_t bytes[];
};

static void *load_partial(struct request *req, void *context)
{
    const struct piece *arrived = context;
    int64_t size = range_length(arrived->range);
    struct partial *partial = allocate(1, sizeof *partial + (size_t)size, &req->error);
    if (!partial)
        return NULL;
    partial->cached.cost = sizeof *partial + (size_t)size;
    partial->size = size;
    memcpy(partial->bytes, arrived->out, (size_t)size);
    return partial;
}

static bool read_resuming(struct request *req, struct source *source, struct range range,
                          uint8_t *out)
{
    static const struct cache_kind kind = {CACHE_PAYLOAD, load_partial, free};
    struct cache *cache = source->io->cache;
    struct cache_key key = {&kind, source->id, {range.start}};
    struct partial *partial = cache_peek(cache, &key);
    int64_t kept = 0;
    if (partial) {
        kept = min64(partial->size, range_length(range));
        memcpy(out, partial->bytes, (size_t)kept);
    }
    struct range rest = {range.start + kept, range.end};
    int64_t arrived;
    bool ok = remote_read(req, remote_of(source), &source->version, rest, out + kept, &arrived);
    if (partial && (ok || arrived))
        cache_forget(partial);
    cache_release(partial);
    if (!ok && arrived) {
        struct request attempt = request_child(req);
        struct piece all = {{range.start, rest.start + arrived}, out};
        cache_release(cache_get(&attempt, cache, &key, &all));
    }
    return ok;
}

static bool read_remote(struct request *req, struct source *source, int64_t base,
                        const struct piece *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct range range = {base + pieces[i].range.start, base + pieces[i].range.end};
        if (range.start == range.end)
            continue;
        if (!read_resuming(req, source, range, pieces[i].out))
            return false;
    }
    return true;
}

static void free_remote(struct source *source)
{
    remote_free(remote_of(source));
}

static const struct source_ops remote_ops = {
    .remote = true,
    .open = open_remote,
    .read = read_remote,
    .free = free_remote,
};

struct source *remote_source_new(struct io *io, const char *uri, struct error *err)
{
    struct remote *remote = remote_new(io, uri, err);
    if (!remote)
        return NULL;
    struct remote_source *own = source_allocate(io, &remote_ops, sizeof *own, uri, err);
    if (!own) {
        remote_free(remote);
        return NULL;
    }
    own->remote = remote;
    own->source.name = remote_name(remote);
    source_charge(&own->source, REMOTE_COST + 2 * (int64_t)strlen(uri));
    return &own->source;
}
