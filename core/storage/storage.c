#include "core/storage/storage.h"

#include "core/io/disk_cache.h"
#include "core/io/range_cache.h"
#include "core/io/readahead.h"
#include "core/net/http.h"
#include "core/net/hub.h"
#include "core/net/s3_request.h"
#include "core/storage/scheme.h"

#include <stdlib.h>
#include <sys/resource.h>

#define METADATA_ON_DISK GIB(1)
#define TABLES_ON_DISK GIB(4)
enum { MOST_DESCRIPTORS = 256 };

static int64_t descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return MOST_DESCRIPTORS;
    return min64((int64_t)(limit.rlim_cur / 4), MOST_DESCRIPTORS);
}

static bool make_caches(struct io *io, struct error *err)
{
    io->cache = cache_new(options_cache_limit(&io->options), err);
    io->descriptors = cache_new(descriptor_limit(), err);
    io->ranges = range_cache_new(err);
    io->readahead = readahead_new(io->options.memory, err);
    io->metadata = disk_cache_new(io, "metadata", METADATA_ON_DISK, err);
    io->payload = disk_cache_new(io, "payload", io->options.disk_cache, err);
    io->tables = disk_cache_new(io, "tables", TABLES_ON_DISK, err);
    return io->cache && io->descriptors && io->ranges && io->readahead && io->metadata &&
           io->payload && io->tables;
}

struct io *io_new(struct request *req, const struct options *options)
{
    struct error *err = &req->error;
    struct io *io = allocate(1, sizeof *io, err);
    if (!io)
        return NULL;
    io->options = *options;
    io->nonce = random_bits();
    if (!make_caches(io, err))
        goto fail;
    io->pool = pool_new(err);
    if (!io->pool)
        goto fail;
    io->http = http_new(req, io);
    if (!io->http)
        goto fail;
    io->s3 = s3_new(io, err);
    if (!io->s3)
        goto fail;
    io->hub = hub_new(err);
    if (!io->hub)
        goto fail;
    return io;
fail:
    io_free(io);
    return NULL;
}

void io_free(struct io *io)
{
    if (!io)
        return;
    /* Jobs use all the rest, and cached values hold sources. */
    pool_free(io->pool);
    cache_free(io->cache);
    cache_free(io->descriptors);
    range_cache_free(io->ranges);
    readahead_free(io->readahead);
    disk_cache_free(io->metadata);
    disk_cache_free(io->payload);
    disk_cache_free(io->tables);
    hub_free(io->hub);
    s3_free(io->s3);
    http_free(io->http);
    free(io);
}

bool uri_is_remote(const char *uri)
{
    return scheme_of(uri)->remote;
}

struct source *source_new(struct io *io, const char *uri, const struct source_version *version,
                          struct error *err)
{
    struct source *source = scheme_of(uri)->source_new(io, uri, err);
    if (!source || !version)
        return source;
    if (!source_open_at(source, version, err)) {
        source_release(source);
        return NULL;
    }
    return source;
}

bool place_open(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                struct place *out)
{
    *out = (struct place){0};
    const struct scheme *scheme = scheme_of(uri);
    if (scheme->place_open)
        return scheme->place_open(req, io, uri, edge, out);
    return place_open_source(req, scheme->source_new, io, uri, edge, out);
}
