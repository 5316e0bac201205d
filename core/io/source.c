#include "core/io/source.h"

#include "core/base/text.h"

#include <assert.h>
#include <stdlib.h>

/* What malloc adds to a block. */
enum { ALLOCATION_COST = 16 };

void source_charge(struct source *source, int64_t bytes)
{
    assert(!source->open);
    source->cost += bytes;
    cache_charge(source->io->cache, bytes);
}

void *source_allocate(struct io *io, const struct source_ops *ops, size_t size, const char *uri,
                      struct error *err)
{
    assert(size >= sizeof(struct source));
    size_t uri_size = strlen(uri) + 1;
    struct source *source = allocate(1, size + uri_size, err);
    if (!source)
        return NULL;
    char *copy = (char *)source + size;
    memcpy(copy, uri, uri_size);
    *source = (struct source){
        .ops = ops,
        .io = io,
        .uri = copy,
        .name = copy,
        .remote = ops->remote,
        .whole.source = source,
        .references = 1,
    };
    source_charge(source, (int64_t)(size + uri_size) + ALLOCATION_COST);
    return source;
}

struct source *source_retain(struct source *source)
{
    assert(source->references > 0);
    source->references++;
    return source;
}

void source_release(struct source *source)
{
    if (!source)
        return;
    assert(source->references > 0);
    if (--source->references > 0)
        return;
    cache_charge(source->io->cache, -source->cost);
    if (source->ops->free)
        source->ops->free(source);
    free((char *)source->version.tag);
    free(source);
}

static bool is_strong_etag(const char *tag)
{
    return *tag && strncmp(tag, "W/", 2) != 0;
}

static bool identify(struct source *source, const struct source_version *version, struct error *err)
{
    const char *tag = version->tag ? version->tag : "";
    source->persistent = source->remote && is_strong_etag(tag);
    struct buffer identity = {0};
    buffer_put(&identity, source->uri, strlen(source->uri) + 1);
    buffer_put(&identity, tag, strlen(tag) + 1);
    buffer_put_le(&identity, (uint64_t)version->size, 8);
    /* A listing and a header round an object's time differently, and a strong ETag needs none. */
    if (!source->persistent) {
        uint64_t detail = source->remote ? source->io->nonce : (uint64_t)version->mtime.tv_nsec;
        buffer_put_le(&identity, (uint64_t)version->mtime.tv_sec, 8);
        buffer_put_le(&identity, detail, 8);
    }
    bool ok = digest_of(&identity, &source->id, err);
    buffer_free(&identity);
    return ok;
}

bool source_set_version(struct source *source, const struct source_version *version,
                        struct error *err)
{
    assert(!source->open);
    if (!identify(source, version, err))
        return false;
    char *tag = NULL;
    if (version->tag) {
        tag = text_copy(version->tag, err);
        if (!tag)
            return false;
        source_charge(source, (int64_t)strlen(tag) + ALLOCATION_COST);
    }
    if (source->version.tag)
        source_charge(source, -(int64_t)strlen(source->version.tag) - ALLOCATION_COST);
    free((char *)source->version.tag);
    source->version = (struct source_version){version->size, version->mtime, tag};
    source->whole.length = version->size;
    return true;
}

bool source_open_at(struct source *source, const struct source_version *version, struct error *err)
{
    if (!source_set_version(source, version, err))
        return false;
    source->open = true;
    return true;
}

bool source_is_open(const struct source *source)
{
    return source->open;
}

bool source_close(struct source *source)
{
    assert(source->open);
    if (source->references > 1)
        return false;
    source->open = false;
    source->was_open = true;
    source->former_mtime = source->version.mtime;
    return true;
}

struct source_opening {
    struct source *source;
    enum source_edge edge;
    const struct source_check *check;
    bool has_tried; /* rather than waited for another's attempt */
};

/* The value is empty: it only lets those who open one source at once wait for one attempt. */
static void *open_once(struct request *req, void *context)
{
    struct source_opening *opening = context;
    opening->has_tried = true;
    struct source *source = opening->source;
    struct cached *done = allocate(1, sizeof *done, &req->error);
    if (!done || source->open)
        return done;
    bool ok;
    if (source->gate)
        ok = source->gate->open(req, source->gate, source, opening->edge, opening->check);
    else
        ok = source->ops->open(req, source, opening->edge);
    if (!ok) {
        free(done);
        return NULL;
    }
    source->open = true;
    return done;
}

bool source_open_checked(struct request *req, struct source *source, enum source_edge edge,
                         const struct source_check *check)
{
    static const struct cache_kind kind = {CACHE_METADATA, open_once, free};
    if (source->open)
        return true;
    struct cache_key key = {.kind = &kind, .numbers = {(intptr_t)source}};
    struct source_opening opening = {source, edge, check};
    void *done = cache_get(req, source->io->descriptors, &key, &opening);
    /* Only a check finds faults in the data, and another caller's need not be ours. */
    while (!done && !opening.has_tried && error_is_permanent(&req->error))
        done = cache_get(req, source->io->descriptors, &key, &opening);
    if (!done)
        return false;
    cache_forget(done);
    cache_release(done);
    return true;
}

bool source_open(struct request *req, struct source *source, enum source_edge edge)
{
    return source_open_checked(req, source, edge, NULL);
}
