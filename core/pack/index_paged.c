#include "core/pack/index_paged.h"

#include "core/io/read.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

struct paged_index {
    struct keyframes base;
    struct index_header header;
    struct range *ranges;
    struct index_record *records;
    int64_t page_count;
    uint8_t *bytes; /* the whole index as stored, if that was at hand */
};

struct index_page {
    struct cached cached;
    struct keyframe entries[];
};

struct index_page_load {
    const struct paged_index *index;
    int64_t number;
};

static int64_t entries_in(const struct paged_index *index, int64_t page)
{
    return min64(index->header.count - page * KEYFRAMES_PER_PAGE, KEYFRAMES_PER_PAGE);
}

static bool decode(const struct paged_index *index, int64_t number, const uint8_t *encoded,
                   struct keyframe *out, struct error *err)
{
    const struct index_record *record = &index->records[number];
    if (!index_decode_page(cursor_of(encoded, record->length), index->header.codec, record, out,
                           entries_in(index, number), err))
        return error_wrap(err, "page %" PRId64, number);
    return true;
}

static bool read_page(struct request *req, const struct paged_index *index, int64_t number,
                      struct keyframe *out)
{
    const struct index_record *record = &index->records[number];
    if (index->bytes)
        return decode(index, number, index->bytes + record->offset, out, &req->error);
    struct range range = {record->offset, record->offset + record->length};
    uint8_t *encoded = allocate(record->length, 1, &req->error);
    if (!encoded)
        return false;
    bool ok = region_read_range(req, &index->header.region, &hint_metadata, range, encoded);
    if (ok)
        ok = decode(index, number, encoded, out, &req->error);
    free(encoded);
    return ok;
}

static void *load_page(struct request *req, void *context)
{
    const struct index_page_load *load = context;
    size_t size = sizeof(struct index_page) +
                  (size_t)entries_in(load->index, load->number) * sizeof(struct keyframe);
    struct index_page *page = allocate(1, size, &req->error);
    if (!page)
        return NULL;
    if (!read_page(req, load->index, load->number, page->entries)) {
        free(page);
        return NULL;
    }
    page->cached.cost = size;
    return page;
}

static struct index_page *get_page(struct request *req, const struct paged_index *index,
                                   int64_t number)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_page, free};
    assert(number >= 0 && number < index->page_count);
    const struct region *region = &index->header.region;
    struct cache_key key = {&kind, region->source->id, {region->offset, region->length, number}};
    struct index_page *page =
        cache_get(req, region->source->io->cache, &key, &(struct index_page_load){index, number});
    if (!page)
        error_prefix(&req->error, "keyframe index");
    return page;
}

static bool paged_read(struct request *req, const struct keyframes *base, int64_t gop,
                       int64_t count, struct keyframe *out)
{
    while (count > 0) {
        struct index_page *page =
            get_page(req, (const struct paged_index *)base, gop / KEYFRAMES_PER_PAGE);
        if (!page)
            return false;
        int64_t first = gop % KEYFRAMES_PER_PAGE;
        int64_t part = min64(count, KEYFRAMES_PER_PAGE - first);
        memcpy(out, page->entries + first, (size_t)part * sizeof *out);
        cache_release(page);
        out += part;
        gop += part;
        count -= part;
    }
    return true;
}

static bool paged_get(struct request *req, const struct keyframes *base, int64_t gop,
                      struct keyframe *out)
{
    /* The directory has each page's first entry, so finding a GOP's end takes no second page. */
    if (gop % KEYFRAMES_PER_PAGE != 0)
        return paged_read(req, base, gop, 1, out);
    *out = ((const struct paged_index *)base)->records[gop / KEYFRAMES_PER_PAGE].first;
    return true;
}

static bool paged_before(struct request *req, const struct keyframes *base, int64_t frame,
                         int64_t *gop)
{
    const struct paged_index *index = (const struct paged_index *)base;
    int64_t next_page, after;
    FIND_FIRST(next_page, 1, index->page_count, index->records[at].first.frame > frame);
    int64_t number = next_page - 1;
    struct index_page *page = get_page(req, index, number);
    if (!page)
        return false;
    FIND_FIRST(after, 1, entries_in(index, number), page->entries[at].frame > frame);
    cache_release(page);
    *gop = number * KEYFRAMES_PER_PAGE + after - 1;
    return true;
}

static void paged_free(struct keyframes *base)
{
    struct paged_index *index = (struct paged_index *)base;
    source_release(index->header.region.source);
    free(index->ranges);
    free(index->records);
    free(index->bytes);
    free(index);
}

static bool take_record(struct cursor *in, struct index_record *record, struct error *err)
{
    struct cursor fields = cursor_take(in, INDEX_RECORD_CHECKED);
    uint32_t crc = index_crc(fields);
    uint32_t expected = cursor_le32(in);
    record->offset = cursor_le64(&fields);
    record->length = cursor_le32(&fields);
    record->crc = cursor_le32(&fields);
    record->first = index_take_entry(&fields);
    record->last = index_take_entry(&fields);
    if (crc != expected)
        return error_set(err, EDAMAGED, "checksum %08x, expected %08x", crc, expected);
    return true;
}

/* `offset` is where its page must start. */
static bool read_record(struct paged_index *index, struct cursor *in, int64_t number,
                        int64_t offset, struct error *err)
{
    struct index_record *record = &index->records[number];
    if (!take_record(in, record, err))
        return false;
    if (record->offset != offset)
        return error_set(err, EDAMAGED, "the page starts at %" PRId64 ", expected %" PRId64,
                         record->offset, offset);
    if (record->length == 0 || record->length > INDEX_LARGEST_PAGE)
        return error_set(err, EDAMAGED, "the page has %u bytes", record->length);
    struct keyframe ends[] = {record->first, record->last};
    return index_check_entries(number ? &record[-1].last : NULL, ends,
                               min64(entries_in(index, number), 2), index->header.video_length,
                               err);
}

static bool read_directory(struct paged_index *index, struct cursor bytes, struct error *err)
{
    index->records = allocate((size_t)index->page_count, sizeof *index->records, err);
    if (!index->records)
        return false;
    struct cursor in = cursor_at(bytes, (uint64_t)index->header.ranges_end);
    int64_t offset = index->header.entries_at;
    for (int64_t i = 0; i < index->page_count; i++) {
        if (!read_record(index, &in, i, offset, err))
            return error_wrap(err, "directory record %" PRId64, i);
        offset += index->records[i].length;
    }
    if (offset != index->header.region.length)
        return error_set(err, EDAMAGED, "its pages end at byte %" PRId64 " of %" PRId64, offset,
                         index->header.region.length);
    return true;
}

static bool keep_if_whole(struct paged_index *index, struct cursor bytes, struct error *err)
{
    if ((int64_t)bytes.left != index->header.region.length)
        return true;
    index->bytes = allocate(bytes.left, 1, err);
    if (!index->bytes)
        return false;
    memcpy(index->bytes, bytes.data, bytes.left);
    index->base.heap += bytes.left;
    return true;
}

struct keyframes *index_paged_new(const struct index_header *header, struct cursor bytes,
                                  struct range *ranges, struct error *err)
{
    static const struct keyframes_provider provider = {
        .get = paged_get, .before = paged_before, .free = paged_free, .read = paged_read};
    assert(header->version == 2 && (int64_t)bytes.left >= header->entries_at);
    struct paged_index *index = allocate(1, sizeof *index, err);
    if (!index) {
        free(ranges);
        return NULL;
    }
    source_retain(header->region.source);
    index->header = *header;
    index->ranges = ranges;
    index->page_count = divide_up(header->count, KEYFRAMES_PER_PAGE);
    index->base = (struct keyframes){
        .provider = &provider,
        .count = header->count,
        .heap = sizeof *index + (size_t)header->range_count * sizeof *ranges +
                (size_t)index->page_count * sizeof *index->records,
        .version = 2,
        .compression = header->codec == INDEX_CODEC_NONE ? "none" : "delta-zlib",
        .metadata = ranges,
        .metadata_count = (size_t)header->range_count,
    };
    if (!read_directory(index, bytes, err))
        goto fail;
    if (!keep_if_whole(index, bytes, err))
        goto fail;
    return &index->base;
fail:
    paged_free(&index->base);
    return NULL;
}
