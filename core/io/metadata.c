/* Opening remote sources and reading their metadata. The first and the last SOURCE_EDGE_SIZE bytes
 * are read whole and stay in the range cache, since parsers come back to them in small steps. */
#include "core/io/backing.h"

#include "core/io/net/remote.h"
#include "core/io/spans.h"
#include "core/io/store.h"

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

bool metadata_open(struct source *source, enum source_edge edge, struct error *err)
{
    /* An empty entry says that the shelf had this edge of some version of this URI. */
    struct store *shelf = source->io->metadata;
    struct digest hint, key;
    if (!key_of(source->uri, strlen(source->uri), (struct range){-1, edge}, &hint, err))
        return false;
    uint8_t bytes[SOURCE_EDGE_SIZE];
    bool known = store_get(shelf, hint, bytes, 0);
    struct remote_probe probe;
    if (!remote_probe(backing_of(source)->remote, edge, known ? 1 : sizeof bytes, bytes, &probe,
                      err) ||
        !source_set_version(source, &probe.version, err))
        return false;
    if (known)
        return true;
    spans_add(source, probe.range, bytes);
    if (backing_of(source)->persistent &&
        key_of(&source->id, sizeof source->id, probe.range, &key, err)) {
        store_put(shelf, key, bytes, (size_t)range_length(probe.range));
        store_put(shelf, hint, bytes, 0);
    }
    return true;
}

static bool fetch(struct source *source, struct range range, struct range near, uint8_t *out,
                  struct error *err)
{
    if (near.start > range.start || near.end < range.end) {
        struct range rest = spans_get_ends(source, range, out);
        return source_read(source, rest, out + (rest.start - range.start), err);
    }
    struct span_reader reader = {source};
    bool ok = spans_read(&reader, range, near, out, err);
    spans_end_reading(&reader);
    return ok;
}

static bool read_through_shelf(struct source *source, struct range range, struct range near,
                               uint8_t *out, struct error *err)
{
    struct store *shelf = backing_of(source)->persistent ? source->io->metadata : NULL;
    size_t size = (size_t)range_length(range);
    struct digest key;
    if (!key_of(&source->id, sizeof source->id, range, &key, err))
        return false;
    if (shelf && store_get(shelf, key, out, size)) {
        source->io->disk_hits++;
        return true;
    }
    if (!fetch(source, range, near, out, err))
        return false;
    if (shelf)
        store_put(shelf, key, out, size);
    return true;
}

static bool read_in_edge(struct source *source, struct range edge, struct range range, void *out,
                         struct error *err)
{
    if (range_length(spans_get_ends(source, range, out)) == 0)
        return true;
    uint8_t bytes[SOURCE_EDGE_SIZE];
    if (!read_through_shelf(source, edge, (struct range){0}, bytes, err))
        return false;
    spans_add(source, edge, bytes);
    memcpy(out, bytes + (range.start - edge.start), (size_t)range_length(range));
    return true;
}

bool source_read_metadata_near(struct source *source, struct range range, struct range near,
                               void *out, struct error *err)
{
    if (!source->remote || range.start == range.end)
        return source_read(source, range, out, err);
    if (!range_check(range, source->version.size, err))
        return false;
    struct range head = edge_of(source, SOURCE_HEAD), tail = edge_of(source, SOURCE_TAIL);
    if (range.end <= head.end)
        return read_in_edge(source, head, range, out, err);
    if (range.start >= tail.start)
        return read_in_edge(source, tail, range, out, err);
    return read_through_shelf(source, range, near, out, err);
}

bool source_read_metadata(struct source *source, struct range range, void *out, struct error *err)
{
    return source_read_metadata_near(source, range, (struct range){0}, out, err);
}
