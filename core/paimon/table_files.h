/* Finds, lists and reads a table's files. Every name from its metadata becomes a source here, which
 * keeps it inside the table. Thread-safe. */
#pragma once

#include "core/base/arena.h"
#include "core/base/json.h"
#include "core/storage/folder.h"

/* table_open makes it. */
struct table {
    struct io *io;
    struct folder *folder;
    char *root; /* an absolute path or an s3:// URI, without a last slash */
    struct digest id;
    atomic_uint references;
};

/* Opens the file `name` of one of the table's directories, such as "manifest", past any listing.
 * ENOENT if it is not there; a name that is not one path component is EDAMAGED. */
struct source *table_source(struct request *req, struct table *table, const char *directory,
                            const char *name, enum source_edge edge);
/* Appends all of that file to `out`. */
bool table_read(struct request *req, struct table *table, const char *directory, const char *name,
                struct buffer *out);

/* The ids of the snapshots, without gaps, as they are now, whatever the hints say. With none, the
 * range is empty and ends at 1, so `end` is always the id of the next commit. */
bool table_snapshot_ids(struct request *req, struct table *table, struct range *ids);

/* Calls `visit` with each tag's name and the position of the next, as folder_list does. */
bool table_list_tags(struct request *req, struct table *table, int64_t position,
                     bool (*visit)(void *context, const char *name, int64_t next), void *context);

/* As folder_find, but an entry that is not there leaves `out` empty and is no failure. */
bool table_find_entry(struct request *req, struct folder *folder, const char *name,
                      struct place *out);

/* A key for what is made of one of the table's files, whose names are never used again. */
bool table_key(const struct table *table, const struct cache_kind *kind, const char *directory,
               const char *name, struct cache_key *key, struct error *err);

/* The id of the newest schema, as it is now. */
bool table_newest_schema_id(struct request *req, struct table *table, int64_t *id);
/* Opens DIRECTORY/DIRECTORY-N. */
struct source *table_numbered(struct request *req, struct table *table, const char *directory,
                              int64_t number);

/* As table_source, but an `external_path` that is not NULL takes the place of the other two. */
struct source *table_locate(struct request *req, struct table *table, const char *directory,
                            const char *name, const char *external_path, enum source_edge edge);

/* Appends all of an open source. The error doesn't name it. */
bool table_read_source(struct request *req, struct source *source, struct buffer *out);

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
