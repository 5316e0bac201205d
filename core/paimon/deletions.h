/* Deleted rows: the index manifest says where each deletion vector is, and a vector is read when a
 * row of its range is first asked for. */
#pragma once

#include "core/paimon/file_set.h"
#include "core/paimon/schema.h"

/* What a snapshot's vectors refer to. */
struct deletion_scope {
    struct table *table;
    const struct schema *schema;
    const struct file_set *normal;    /* the live normal files */
    const struct file_names *by_name; /* all live files */
};

/* Reads an index manifest. The result lives in `arena`, and borrows the table and its files. */
struct deletions *deletions_load(struct request *req, const struct deletion_scope *scope,
                                 const char *index_manifest, struct arena *arena);
/* Takes NULL too, in which no row is deleted. Thread-safe. */
bool deletions_contain(struct request *req, const struct deletions *deletions, int64_t row,
                       bool *deleted);

/* One vector: the positions of the deleted rows. Immutable once it is parsed. */
struct deletion_vector {
    size_t count;
    struct deletion_bitmap *parts;
    int64_t cardinality;
};

/* `bytes` start at the vector's size. Free the vector after a failure too. */
bool deletion_vector_parse(struct cursor bytes, struct deletion_vector *out, struct error *err);
bool deletion_vector_contains(const struct deletion_vector *vector, int64_t position);
void deletion_vector_free(struct deletion_vector *vector);
