/* Which file holds a row's value: the newest that covers it and has no placeholder there.
 * Thread-safe. */
#pragma once

#include "core/paimon/dedicated_file.h"
#include "core/paimon/state.h"

enum row_kind {
    ROW_VALUE,
    ROW_NULL,
    ROW_DELETED,     /* only from rows_find */
    ROW_MISSING,     /* only from rows_find: the snapshot has no such row id */
    ROW_PLACEHOLDER, /* only from rows_walk: no file has a value, which reads as NULL */
};

/* Consecutive rows of one kind, from consecutive rows of one file. */
struct row_span {
    enum row_kind kind;
    struct range rows;             /* row ids */
    const struct table_file *file; /* of a value, and of a NULL that a file stores; else NULL */
    int64_t file_row;              /* of `rows.start` */
};

/* One row of a dedicated column, as a reader sees it. */
bool rows_find(struct request *req, const struct table_state *state, int64_t field_id, int64_t row,
               struct row_span *out);

/* The first of `rows`, with as many of the next as exist too and lie in the same normal files.
 * `kind` is ROW_MISSING, ROW_DELETED or, for rows that exist, ROW_NULL. */
bool rows_find_live(struct request *req, const struct table_state *state, struct range rows,
                    struct row_span *out);

/* As rows_find, for the first of `rows`, with as many of the next as go on from it. What is cached
 * is found even after the request's deadline. */
bool rows_find_span(struct request *req, const struct table_state *state, int64_t field_id,
                    struct range rows, struct row_span *out);

/* Calls `visit` for spans that make up `rows`, in order, going by `files` alone, which are of one
 * column and in any order. Deleted rows count as any other. In a pack, a span stays inside one run.
 * A row that none of the files covers is an error. */
bool rows_walk(struct request *req, struct table *table, const struct table_file *const *files,
               size_t count, struct range rows,
               bool (*visit)(struct request *req, void *context, const struct row_span *span),
               void *context);
