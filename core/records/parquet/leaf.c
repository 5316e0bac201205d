#include "core/records/parquet/leaf.h"

#include <assert.h>
#include <stdlib.h>

/* The bytes that one list covers grow between these, with its distance from the chunk's start. */
#define SHORTEST_STRETCH MIB(2)
#define LONGEST_STRETCH MIB(16)
/* A request for each header is cheaper than the bytes between, if pages are this large. */
#define LARGE_PAGE KIB(256)
/* A header holds statistics, and so two whole values. */
#define USUAL_HEADER KIB(1)
#define LARGEST_HEADER MIB(32)

enum { MOST_LISTED = 4096 };

struct listed_page {
    struct page_header header;
    int64_t start, body; /* offsets in the file */
    struct range rows;   /* of the file, that start in the page */
};

/* How far the pages of a chunk have been listed. */
struct chunk_progress {
    int64_t offset, row, entries;
    struct listed_page dictionary; /* its `body` is 0 if there is none */
};

/* The data pages of a stretch of a chunk; at least one. The next list starts from its `end`. */
struct page_list {
    struct cached cached;
    struct chunk_progress end;
    size_t count, capacity;
    struct listed_page *pages;
};

static const struct parquet_group *group_of(const struct leaf_reader *leaf)
{
    return &leaf->fetcher->footer->groups[leaf->group];
}

static const struct parquet_chunk *chunk_of(const struct leaf_reader *leaf)
{
    return &group_of(leaf)->chunks[leaf->field->first_leaf];
}

static struct io *io_of(const struct leaf_reader *leaf)
{
    return leaf->fetcher->source->io;
}

static struct cache_key key_of(const struct leaf_reader *leaf, const struct cache_kind *kind,
                               int64_t offset)
{
    int64_t number = (int64_t)leaf->field->first_leaf;
    return (struct cache_key){kind, leaf->fetcher->source->id, {leaf->group, number, offset}};
}

/* The caller frees the bytes. */
static uint8_t *read_bytes(struct request *req, const struct leaf_reader *leaf, struct range range,
                           int64_t ahead)
{
    struct piece piece = {range, allocate((size_t)range_length(range), 1, &req->error)};
    if (!piece.out)
        return NULL;
    if (chunk_fetch(req, leaf->fetcher, leaf->group, leaf->field->first_leaf, &piece, ahead))
        return piece.out;
    free(piece.out);
    return NULL;
}

struct page_load {
    const struct leaf_reader *leaf;
    const struct listed_page *listed;
    int64_t ahead;
};

static void *load_page(struct request *req, void *context)
{
    const struct page_load *load = context;
    const struct leaf_reader *leaf = load->leaf;
    const struct page_header *header = &load->listed->header;
    int64_t rows = range_length(group_of(leaf)->rows);
    struct cache_need need = {page_memory(header, rows), leaf->fetcher->source->remote};
    if (!io_check_memory(io_of(leaf), "a page", need.bytes, &req->error))
        return NULL;
    if (!cache_admit(req, io_of(leaf)->cache, need))
        return NULL;
    struct range range = {load->listed->body, load->listed->body + header->stored_size};
    uint8_t *body = read_bytes(req, leaf, range, load->ahead);
    if (!body)
        return NULL;
    return page_decode(header, leaf->field, chunk_of(leaf)->codec, body, &req->error);
}

static struct parquet_page *open_page(struct request *req, const struct leaf_reader *leaf,
                                      const struct listed_page *listed, int64_t ahead)
{
    static const struct cache_kind kind = {CACHE_PAYLOAD, load_page, page_free};
    struct cache_key key = key_of(leaf, &kind, listed->start);
    return cache_get(req, io_of(leaf)->cache, &key, &(struct page_load){leaf, listed, ahead});
}

static bool read_header(struct request *req, const struct leaf_reader *leaf, int64_t ahead,
                        struct listed_page *page)
{
    int64_t end = chunk_of(leaf)->bytes.end;
    for (int64_t size = USUAL_HEADER; size <= LARGEST_HEADER; size *= 32) {
        struct range range = {page->start, min64(page->start + size, end)};
        uint8_t *bytes = read_bytes(req, leaf, range, ahead);
        if (!bytes)
            return false;
        struct cursor in = cursor_of(bytes, (size_t)range_length(range));
        bool ok = page_header_read(&in, &page->header);
        free(bytes);
        page->body = range.end - (int64_t)in.left;
        if (ok && page->header.stored_size <= end - page->body)
            return true;
        if (!in.failed || range.end == end)
            break;
    }
    return error_set(&req->error, EDAMAGED, "the page header at byte %lld is damaged",
                     (long long)page->start);
}

static bool fail_rows(const struct leaf_reader *leaf, struct error *err)
{
    return error_set(err, EDAMAGED, "its pages don't hold the %lld rows of row group %lld",
                     (long long)range_length(group_of(leaf)->rows), (long long)leaf->group);
}

static bool is_complete(const struct leaf_reader *leaf, const struct chunk_progress *progress)
{
    return progress->entries >= chunk_of(leaf)->entries;
}

/* Only its levels tell how many rows start in a page of lists. */
static bool count_rows(struct request *req, const struct leaf_reader *leaf, int64_t ahead,
                       struct listed_page *listed)
{
    int64_t rows = listed->header.entries;
    if (leaf->field->repetition > 0) {
        struct parquet_page *page = open_page(req, leaf, listed, ahead);
        if (!page)
            return false;
        rows = page->rows;
        cache_release(page);
    }
    listed->rows.end = listed->rows.start + rows;
    return true;
}

static bool list_page(struct request *req, const struct leaf_reader *leaf, int64_t ahead,
                      struct page_list *list)
{
    struct chunk_progress *end = &list->end;
    struct listed_page page = {.start = end->offset, .rows = {end->row, end->row}};
    if (end->offset == chunk_of(leaf)->bytes.end)
        return fail_rows(leaf, &req->error);
    if (!read_header(req, leaf, ahead, &page))
        return false;
    end->offset = page.body + page.header.stored_size;
    if (page.header.type == PAGE_DICTIONARY) {
        if (page.start != chunk_of(leaf)->bytes.start)
            return error_set(&req->error, EDAMAGED, "a dictionary is not its chunk's first page");
        end->dictionary = page;
        return true;
    }
    if (page.header.entries == 0)
        return true;
    if (!count_rows(req, leaf, ahead, &page))
        return false;
    end->row = page.rows.end;
    end->entries += page.header.entries;
    if (!array_reserve(&list->pages, &list->capacity, list->count, sizeof page, &req->error))
        return false;
    list->pages[list->count++] = page;
    return true;
}

static bool list_pages(struct request *req, const struct leaf_reader *leaf, struct page_list *list)
{
    const struct parquet_chunk *chunk = chunk_of(leaf);
    const struct chunk_progress *end = &list->end;
    int64_t start = end->offset;
    int64_t stretch = clamp64(start - chunk->bytes.start, SHORTEST_STRETCH, LONGEST_STRETCH);
    int64_t last_size = LARGE_PAGE;
    while (!is_complete(leaf, end) && list->count < MOST_LISTED &&
           (list->count == 0 || end->offset - start < stretch)) {
        if (request_is_cancelled(req))
            return request_check(req);
        int64_t before = end->offset;
        bool reads_on = leaf->field->repetition > 0 || last_size < LARGE_PAGE;
        if (!list_page(req, leaf, reads_on ? stretch : 0, list))
            return false;
        last_size = end->offset - before;
    }
    int64_t rows_end = group_of(leaf)->rows.end;
    if (end->row > rows_end || (is_complete(leaf, end) && end->row < rows_end) ||
        end->entries > chunk->entries)
        return fail_rows(leaf, &req->error);
    /* A long chunk may take longer than one wait may. */
    if (!is_complete(leaf, end))
        request_extend(req, io_of(leaf)->options.timeout);
    return true;
}

static void destroy_list(void *value)
{
    struct page_list *list = value;
    free(list->pages);
    free(list);
}

struct list_load {
    const struct leaf_reader *leaf;
    const struct chunk_progress *from;
};

static void *load_list(struct request *req, void *context)
{
    const struct list_load *load = context;
    struct page_list *list = allocate(1, sizeof *list, &req->error);
    if (!list)
        return NULL;
    list->end = *load->from;
    if (!list_pages(req, load->leaf, list)) {
        destroy_list(list);
        return NULL;
    }
    /* Most chunks have one page, and a dataset has many chunks. */
    struct listed_page *fitting = reallocarray(list->pages, list->count, sizeof *fitting);
    if (fitting) {
        list->pages = fitting;
        list->capacity = list->count;
    }
    list->cached.cost = sizeof *list + list->capacity * sizeof *list->pages;
    return list;
}

static bool open_list(struct request *req, struct leaf_reader *leaf,
                      const struct chunk_progress *from)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_list, destroy_list};
    struct cache_key key = key_of(leaf, &kind, from->offset);
    struct page_list *list =
        cache_get(req, io_of(leaf)->cache, &key, &(struct list_load){leaf, from});
    if (!list)
        return false;
    cache_release(leaf->page);
    leaf->page = NULL;
    cache_release(leaf->list);
    leaf->list = list;
    return true;
}

static bool open_chunk(struct request *req, struct leaf_reader *leaf, int64_t group)
{
    leaf_release(leaf);
    leaf->group = group;
    struct range bytes = chunk_of(leaf)->bytes;
    if (!range_check(bytes, leaf->fetcher->source->version.size, &req->error))
        return false;
    struct chunk_progress start = {.offset = bytes.start, .row = group_of(leaf)->rows.start};
    return open_list(req, leaf, &start);
}

static bool enter_page(struct request *req, struct leaf_reader *leaf, size_t listed)
{
    cache_release(leaf->page);
    leaf->page = open_page(req, leaf, &leaf->list->pages[listed], 0);
    leaf->listed = listed;
    leaf->at = (struct page_place){0};
    return leaf->page != NULL;
}

static bool find_page(struct request *req, struct leaf_reader *leaf, int64_t row)
{
    if (!leaf->list || row < leaf->list->pages->rows.start || row >= group_of(leaf)->rows.end) {
        if (!open_chunk(req, leaf, parquet_group_of(leaf->fetcher->footer, row)))
            return false;
    }
    while (row >= leaf->list->end.row)
        if (!open_list(req, leaf, &leaf->list->end))
            return false;
    int64_t listed;
    FIND_FIRST(listed, 0, leaf->list->count, leaf->list->pages[at].rows.end > row);
    if (leaf->page && leaf->listed == (size_t)listed)
        return true;
    return enter_page(req, leaf, (size_t)listed);
}

bool leaf_seek(struct request *req, struct leaf_reader *leaf, int64_t row)
{
    assert(row >= 0 && row < leaf->fetcher->footer->rows);
    if (!find_page(req, leaf, row))
        return false;
    struct range rows = leaf->list->pages[leaf->listed].rows;
    /* A local file may have been rewritten since its pages were listed. */
    if (range_length(rows) != leaf->page->rows)
        return fail_rows(leaf, &req->error);
    uint32_t number = (uint32_t)(row - rows.start);
    const struct page_place *starts = leaf->page->row_starts;
    leaf->at = starts ? starts[number] : (struct page_place){number, number};
    return true;
}

static bool enter_next_page(struct request *req, struct leaf_reader *leaf)
{
    if (leaf->listed + 1 < leaf->list->count)
        return enter_page(req, leaf, leaf->listed + 1);
    if (!open_list(req, leaf, &leaf->list->end))
        return false;
    return enter_page(req, leaf, 0);
}

bool leaf_peek(struct request *req, struct leaf_reader *leaf, struct leaf_levels *out)
{
    if (leaf->at.entry == leaf->page->entries) {
        *out = (struct leaf_levels){0, -1};
        if (leaf->listed + 1 == leaf->list->count && is_complete(leaf, &leaf->list->end))
            return true;
        if (!enter_next_page(req, leaf))
            return false;
    }
    const struct parquet_page *page = leaf->page;
    uint32_t entry = leaf->at.entry;
    out->repetition = page->repetitions ? page->repetitions[entry] : 0;
    out->definition = page->definitions ? page->definitions[entry] : leaf->field->definition;
    return true;
}

void leaf_pass_null(struct leaf_reader *leaf)
{
    leaf->at.entry++;
}

static bool open_dictionary(struct request *req, struct leaf_reader *leaf)
{
    const struct listed_page *listed = &leaf->list->end.dictionary;
    if (!listed->body)
        return error_set(&req->error, EDAMAGED, "a page refers to a dictionary that is missing");
    leaf->dictionary = open_page(req, leaf, listed, 0);
    return leaf->dictionary != NULL;
}

bool leaf_take_value(struct request *req, struct leaf_reader *leaf, struct cursor *out)
{
    const struct parquet_page *page = leaf->page;
    uint32_t number = leaf->at.value++;
    leaf->at.entry++;
    if (page->indices) {
        if (!leaf->dictionary) {
            if (!open_dictionary(req, leaf))
                return false;
        }
        number = page->indices[number];
        page = leaf->dictionary;
        if (number >= page->value_count)
            return error_set(&req->error, EDAMAGED, "an index lies outside its dictionary");
    }
    *out = page_value(page, leaf->field, number);
    return true;
}

void leaf_release(struct leaf_reader *leaf)
{
    cache_release(leaf->page);
    cache_release(leaf->dictionary);
    cache_release(leaf->list);
    *leaf = (struct leaf_reader){leaf->fetcher, leaf->field};
}
