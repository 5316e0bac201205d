#include "core/io/backing.h"

#include "core/base/text.h"
#include "core/io/cache_file.h"
#include "core/io/files.h"
#include "core/net/remote.h"

#include <stdlib.h>

/* A remote takes this much, and twice its URI. */
enum { REMOTE_COST = 256, ALLOCATION_COST = 16 };
/* An entry holds a descriptor. At this share of the budget each, their number is bounded too. */
enum { MOST_ENTRIES = 512 };

static void charge(struct backing *backing, int64_t bytes)
{
    backing->cost += bytes;
    cache_charge(backing->source.io->cache, bytes);
}

static struct backing *backing_new(struct io *io, const char *uri, struct error *err)
{
    size_t size = strlen(uri) + 1;
    struct backing *backing = allocate(1, sizeof *backing + size, err);
    if (!backing)
        return NULL;
    memcpy(backing->uri, uri, size);
    backing->source = (struct source){.io = io, .uri = backing->uri, .name = backing->uri};
    backing->references = 1;
    charge(backing, (int64_t)(sizeof *backing + size) + ALLOCATION_COST);
    return backing;
}

static struct backing *new_local(struct io *io, const char *uri, struct error *err)
{
    text_take(&uri, "file://");
    char *path = path_absolute(uri, err);
    struct backing *backing = path ? backing_new(io, path, err) : NULL;
    free(path);
    return backing;
}

static struct backing *new_remote(struct io *io, const char *uri, struct error *err)
{
    struct remote *remote = remote_new(io, uri, err);
    struct backing *backing = remote ? backing_new(io, uri, err) : NULL;
    if (!backing) {
        remote_free(remote);
        return NULL;
    }
    backing->remote = remote;
    backing->source.remote = true;
    backing->source.name = remote_name(remote);
    charge(backing, REMOTE_COST + 2 * (int64_t)strlen(uri));
    return backing;
}

struct source *source_new(struct io *io, const char *uri, const struct source_version *version,
                          struct error *err)
{
    struct backing *backing =
        uri_is_remote(uri) ? new_remote(io, uri, err) : new_local(io, uri, err);
    if (!backing)
        return NULL;
    if (version && !source_set_version(&backing->source, version, err)) {
        source_release(&backing->source);
        return NULL;
    }
    backing->open = version != NULL;
    return &backing->source;
}

struct source *source_of_entry(struct io *io, struct entry *entry, struct error *err)
{
    struct backing *backing = backing_new(io, entry->path ? entry->path : "a temporary file", err);
    if (!backing) {
        entry_close(entry);
        return NULL;
    }
    backing->entry = entry;
    backing->source.version.size = entry->size;
    backing->source.whole = (struct region){&backing->source, 0, entry->size};
    /* Another writer may have given the same key other bytes. */
    backing->source.id = (struct digest){{entry->key.words[0], random_bits()}};
    backing->open = true;
    charge(backing, cache_limit(io->cache) / MOST_ENTRIES);
    return &backing->source;
}

static bool identify(struct backing *backing, const struct source_version *version,
                     struct error *err)
{
    struct source *source = &backing->source;
    const char *tag = version->tag ? version->tag : "";
    backing->persistent = source->remote && *tag && !text_take(&(const char *){tag}, "W/");
    struct buffer identity = {0};
    buffer_put(&identity, source->uri, strlen(source->uri) + 1);
    buffer_put(&identity, tag, strlen(tag) + 1);
    buffer_put_le(&identity, (uint64_t)version->size, 8);
    /* A listing and a header round an object's time differently, and a strong ETag needs none. */
    if (!backing->persistent) {
        buffer_put_le(&identity, (uint64_t)version->mtime.tv_sec, 8);
        buffer_put_le(&identity,
                      source->remote ? source->io->nonce : (uint64_t)version->mtime.tv_nsec, 8);
    }
    bool ok = digest_of(&identity, &source->id, err);
    buffer_free(&identity);
    return ok;
}

bool source_set_version(struct source *source, const struct source_version *version,
                        struct error *err)
{
    char *tag = NULL;
    if (!identify(backing_of(source), version, err) ||
        (version->tag && !(tag = text_copy(version->tag, err))))
        return false;
    free((char *)source->version.tag);
    source->version = (struct source_version){version->size, version->mtime, tag};
    source->whole = (struct region){source, 0, version->size};
    if (tag)
        charge(backing_of(source), (int64_t)strlen(tag) + ALLOCATION_COST);
    return true;
}

struct opening {
    struct source *source;
    enum source_edge edge;
};

/* The value is empty: it only lets those who open one source at once wait for one attempt. */
static void *open_once(struct request *req, void *context)
{
    const struct opening *opening = context;
    struct source *source = opening->source;
    struct cached *done = allocate(1, sizeof *done, &req->error);
    if (!done || source_is_open(source))
        return done;
    if (source->remote ? metadata_open(req, source, opening->edge) : local_open(req, source)) {
        backing_of(source)->open = true;
        return done;
    }
    free(done);
    return NULL;
}

bool source_open(struct request *req, struct source *source, enum source_edge edge)
{
    static const struct cache_kind kind = {CACHE_METADATA, open_once, free};
    if (source_is_open(source))
        return true;
    struct cache_key key = {.kind = &kind, .numbers = {(intptr_t)source}};
    void *done = cache_get(req, source->io->descriptors, &key, &(struct opening){source, edge});
    if (!done)
        return false;
    cache_forget(done);
    cache_release(done);
    return true;
}

bool source_is_open(const struct source *source)
{
    return ((const struct backing *)source)->open;
}

struct source *source_retain(struct source *source)
{
    backing_of(source)->references++;
    return source;
}

void source_release(struct source *source)
{
    struct backing *backing = backing_of(source);
    if (!source || --backing->references)
        return;
    charge(backing, -backing->cost);
    remote_free(backing->remote);
    entry_close(backing->entry);
    free((char *)source->version.tag);
    free(backing);
}

bool source_read(struct request *req, struct source *source, struct range range, void *out)
{
    struct backing *backing = backing_of(source);
    if (!range_check(range, source->version.size, &req->error))
        return false;
    if (range.start == range.end)
        return true;
    if (backing->remote)
        return remote_read(req, backing->remote, &source->version, range, out);
    if (backing->entry)
        return entry_read(backing->entry, range, out, &req->error);
    return local_read(req, source, &(struct piece){range, out}, 1);
}
