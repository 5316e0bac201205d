/* Walks the entries of one leaf, from the start of any row. Where a chunk's pages lie, and the
 * decoded pages, are shared through the cache. A large chunk is read only up to the page that is
 * wanted, and only that page and the dictionary need stay in memory. One thread at a time. */
#pragma once

#include "core/records/parquet/fetch.h"
#include "core/records/parquet/page.h"

/* Set the first two members. */
struct leaf_reader {
    struct chunk_fetcher *fetcher;
    const struct parquet_field *field;

    int64_t group;
    struct page_list *list;
    size_t listed; /* the page's number in the list */
    struct parquet_page *page, *dictionary;
    struct page_place at;
};

struct leaf_levels {
    int repetition, definition;
};

/* Goes to the first entry of a row, which the file has. After a failure, only this may follow. */
bool leaf_seek(struct request *req, struct leaf_reader *leaf, int64_t row);
/* The levels of the next entry. At the row group's end they are 0 and -1. */
bool leaf_peek(struct request *req, struct leaf_reader *leaf, struct leaf_levels *out);
/* These pass the entry that leaf_peek has shown. A value lasts until the next seek or peek. */
void leaf_pass_null(struct leaf_reader *leaf);
bool leaf_take_value(struct request *req, struct leaf_reader *leaf, struct cursor *out);

/* Releases what it holds. It can seek again. */
void leaf_release(struct leaf_reader *leaf);
