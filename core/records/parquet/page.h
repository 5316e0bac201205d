/* One page of a chunk: its header, and its levels and values in a form that any row can be found
 * in. No I/O. */
#pragma once

#include "core/base/cache.h"
#include "core/records/parquet/schema.h"

struct page_header {
    enum { PAGE_DATA, PAGE_OTHER, PAGE_DICTIONARY, PAGE_DATA_V2 } type;
    int32_t stored_size, size; /* of the body, as it is stored and uncompressed */
    int32_t entries;
    int32_t encoding, repetition_encoding, definition_encoding;
    int32_t repetitions_size, definitions_size; /* version 2 */
    bool is_compressed, has_checksum;
    uint32_t checksum;
};

/* False if it is malformed, or cut short: then the cursor has failed. No number is negative. */
bool page_header_read(struct cursor *in, struct page_header *out);

/* Entries are values, nulls and empty lists; only values are stored. */
struct page_place {
    uint32_t entry, value;
};

/* Immutable once it is decoded. A dictionary has only values. */
struct parquet_page {
    struct cached cached;
    uint32_t entries, value_count;
    uint32_t rows;                      /* that start here; the first entries may end another */
    uint8_t *repetitions, *definitions; /* NULL if all are 0, or all the leaf's highest */
    struct page_place *row_starts;      /* NULL if each entry is a row with a value */
    uint32_t *indices;                  /* of the values in the dictionary, or NULL */
    /* For page_value: */
    uint8_t *body;
    struct cursor values;
    uint32_t *offsets; /* of byte arrays */
};

/* About the most memory that the body and its decoding need, in a row group of that many rows. */
int64_t page_memory(const struct page_header *header, int64_t rows);

/* Takes over `body`, which malloc gave, and sets the page's cost. */
struct parquet_page *page_decode(const struct page_header *header, const struct parquet_field *leaf,
                                 int64_t codec, uint8_t *body, struct error *err);
void page_free(void *value);

/* One of the `value_count` values of a page without `indices`. A boolean is a byte. */
struct cursor page_value(const struct parquet_page *page, const struct parquet_field *leaf,
                         uint32_t number);
