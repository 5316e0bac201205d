/* What the readers of a table's files share. */
#pragma once

#include "core/paimon/table.h"

/* A key for what is made of one of the table's files, whose names are never used again. */
bool table_key(const struct table *table, const struct cache_kind *kind, const char *directory,
               const char *name, struct cache_key *key, struct error *err);

/* The numbers of the files DIRECTORY/DIRECTORY-N, as they are now. With none, it is empty at
 * `first`. */
bool table_numbers(struct request *req, struct table *table, const char *directory, int64_t first,
                   struct range *out);
struct source *table_numbered(struct request *req, struct table *table, const char *directory,
                              int64_t number);

/* As table_source, but an `external_path` that is not NULL takes the place of the other two. */
struct source *table_locate(struct request *req, struct table *table, const char *directory,
                            const char *name, const char *external_path, enum source_edge edge);

/* Appends all of an open source. The error doesn't name it. */
bool table_slurp(struct request *req, struct source *source, struct buffer *out);

/* About this much heap for each byte of parsed JSON. */
enum { JSON_COST = 10 };
/* Refuses a snapshot or a schema of a newer format than we know. */
bool table_check_version(const json_t *json, struct error *err);

/* For a file that the table refers to: ENOENT would tell a reader that a row doesn't exist. */
static inline void table_missing_is_damage(struct error *err)
{
    if (err->code == ENOENT)
        err->code = EIO;
}
