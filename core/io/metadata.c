/* Opening remote sources and reading their metadata. The first and the last SOURCE_EDGE_SIZE bytes
 * are read whole and stay in the range cache, since parsers come back to them in small steps. */
#include "core/io/backing.h"

#include "core/io/disk_cache.h"
#include "core/io/range_cache.h"
#include "core/net/remote.h"

static struct range edge_of(const struct source *source, enum source_edge edge)
{
    int64_t size = source->version.size, length = min64(size, SOURCE_EDGE_SIZE);
    return edge == SOURCE_HEAD ? (struct range){0, length} : (struct range){size - length, size};
}

static bool key_of(const void *owner, size_t size, struct range range, struct digest *key,
                   struct error *err)
{
    struct buffer content = {0};
    buffer_put(&content, owner, size);
    buffer_put_le(&content, (uint64_t)range.start, 8);
    buffer_put_le(&content, (uint64_t)range.end, 8);
    bool ok = digest_of(&content, key, err);
    buffer_free(&content);
    return ok;
}

bool metadata_open(struct request *req, struct source *source, enum source_edge edge)
{
    /* An empty entry says that the shelf had this edge of some version of this URI. */
    struct disk_cache *shelf = source->io->metadata;
    struct digest hint, key;
    if (!key_of(source->uri, strlen(source->uri), (struct range){-1, edge}, &hint, &req->error))
        return false;
    uint8_t bytes[SOURCE_EDGE_SIZE];
    bool known = disk_cache_get(shelf, hint, bytes, 0);
    struct remote_probe probe;
    if (!remote_probe(req, backing_of(source)->remote, edge, known ? 1 : sizeof bytes, bytes,
                      &probe) ||
        !source_set_version(source, &probe.version, &req->error))
        return false;
    if (known)
        return true;
    range_cache_add(req, source, probe.range, bytes);
    if (backing_of(source)->persistent &&
        key_of(&source->id, sizeof source->id, probe.range, &key, &req->error)) {
        disk_cache_put(req, shelf, key, bytes, (size_t)range_length(probe.range));
        disk_cache_put(req, shelf, hint, bytes, 0);
    }
    return true;
}

static bool fetch(struct request *req, struct source *source, struct range range, struct range near,
                  uint8_t *out)
{
    if (near.start > range.start || near.end < range.end) {
        struct range rest = range_cache_get_ends(source, range, out);
        return source_read(req, source, rest, out + (rest.start - range.start));
    }
    struct span_reader reader = {source};
    bool ok = range_cache_read(req, &reader, range, near, out);
    range_cache_end_reading(&reader);
    return ok;
}

static bool read_through_shelf(struct request *req, struct source *source, struct range range,
                               struct range near, uint8_t *out)
{
    struct disk_cache *shelf = backing_of(source)->persistent ? source->io->metadata : NULL;
    size_t size = (size_t)range_length(range);
    struct digest key;
    if (!key_of(&source->id, sizeof source->id, range, &key, &req->error))
        return false;
    if (shelf && disk_cache_get(shelf, key, out, size)) {
        source->io->disk_hits++;
        return true;
    }
    if (!fetch(req, source, range, near, out))
        return false;
    if (shelf)
        disk_cache_put(req, shelf, key, out, size);
    return true;
}

static bool read_in_edge(struct request *req, struct source *source, struct range edge,
                         struct range range, void *out)
{
    if (range_length(range_cache_get_ends(source, range, out)) == 0)
        return true;
    uint8_t bytes[SOURCE_EDGE_SIZE];
    if (!read_through_shelf(req, source, edge, (struct range){0}, bytes))
        return false;
    range_cache_add(req, source, edge, bytes);
    memcpy(out, bytes + (range.start - edge.start), (size_t)range_length(range));
    return true;
}

bool source_read_metadata_near(struct request *req, struct source *source, struct range range,
                               struct range near, void *out)
{
    if (!source->remote || range.start == range.end)
        return source_read(req, source, range, out);
    if (!range_check(range, source->version.size, &req->error))
        return false;
    struct range head = edge_of(source, SOURCE_HEAD), tail = edge_of(source, SOURCE_TAIL);
    if (range.end <= head.end)
        return read_in_edge(req, source, head, range, out);
    if (range.start >= tail.start)
        return read_in_edge(req, source, tail, range, out);
    return read_through_shelf(req, source, range, near, out);
}

bool source_read_metadata(struct request *req, struct source *source, struct range range, void *out)
{
    return source_read_metadata_near(req, source, range, (struct range){0}, out);
}
