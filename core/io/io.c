#include "core/io/io.h"

#include "core/base/request.h"
#include "core/base/text.h"
#include "core/io/disk_cache.h"
#include "core/io/range_cache.h"
#include "core/io/readahead.h"
#include "core/net/remote.h"
#include "core/net/s3.h"
#include "core/net/s3_request.h"

#include <stdlib.h>
#include <sys/resource.h>

#define METADATA_SHELF GIB(1)
#define REMUXED_SHELF GIB(4)
enum { MOST_DESCRIPTORS = 256 };

static int64_t descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur / 4 < MOST_DESCRIPTORS)
        return (int64_t)limit.rlim_cur / 4;
    return MOST_DESCRIPTORS;
}

static bool make_parts(struct io *io, struct error *err)
{
    /* The last quarter is for what the allocator keeps between the cached values. */
    io->cache = cache_new(io->options.memory / 4 * 3, err);
    io->descriptors = cache_new(descriptor_limit(), err);
    io->pool = pool_new(err);
    io->spans = range_cache_new(err);
    io->streams = readahead_new(io->options.memory, err);
    io->metadata = disk_cache_new(io, "metadata", METADATA_SHELF, err);
    io->payload = disk_cache_new(io, "payload", io->options.disk_cache, err);
    io->remuxed =
        disk_cache_new(io, "remuxed", max64(REMUXED_SHELF, 2 * io->options.scan_limit), err);
    if (!io->cache || !io->descriptors || !io->pool || !io->spans || !io->streams ||
        !io->metadata || !io->payload || !io->remuxed)
        return false;
    io->http = http_new(io, err);
    if (!io->http)
        return false;
    io->s3 = s3_new(io, err);
    return io->s3 != NULL;
}

struct io *io_new(const struct io_options *options, struct error *err)
{
    struct io *io = allocate(1, sizeof *io, err);
    if (!io)
        return NULL;
    io->options = *options;
    io->nonce = random_bits();
    if (make_parts(io, err))
        return io;
    io_free(io);
    return NULL;
}

void io_free(struct io *io)
{
    if (!io)
        return;
    pool_free(io->pool);
    cache_free(io->cache);
    cache_free(io->descriptors);
    range_cache_free(io->spans);
    readahead_free(io->streams);
    disk_cache_free(io->metadata);
    disk_cache_free(io->payload);
    disk_cache_free(io->remuxed);
    s3_free(io->s3);
    http_free(io->http);
    free(io);
}

bool io_check_memory(const struct io *io, const char *what, int64_t bytes, struct error *err)
{
    return bytes <= max64(cache_limit(io->cache), MIB(64)) ||
           error_set(err, EFBIG, "%s needs %s; raise the option memory=", what,
                     text_of_size(bytes).text);
}
