/* A Parquet file's footer: its schema, and where each row group keeps each leaf. Immutable, and
 * shared through the cache. Errors don't name the file. */
#pragma once

#include "core/io/source.h"
#include "core/records/parquet/schema.h"

/* One leaf in one row group. Nothing of it has been checked. */
struct parquet_chunk {
    struct range bytes;
    int64_t entries; /* values, nulls and empty lists */
    int64_t codec;
};

struct parquet_group {
    struct range rows; /* may be empty */
    struct parquet_chunk *chunks;
};

struct parquet_footer {
    struct cached cached;
    struct arena arena;
    struct parquet_schema schema;
    int64_t rows, group_count;
    struct parquet_group *groups;
};

/* The source is open. Release the footer with cache_release. */
struct parquet_footer *parquet_footer_open(struct request *req, struct source *source);

/* The file has that row. */
int64_t parquet_group_of(const struct parquet_footer *footer, int64_t row);
