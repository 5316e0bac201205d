/* A Paimon table on disk or S3: its snapshots, tags and schemas. Counted by reference; thread-safe.
 * Errors in core/table name the file at fault, in full. */
#pragma once

#include "core/base/arena.h"
#include "core/base/json.h"
#include "core/storage/folder.h"

struct table {
    struct io *io;
    struct folder *folder;
    char *root; /* an absolute path or an s3:// URI, without a last slash */
    struct digest id;
    atomic_uint references;
};

/* Whether the folder has `snapshot/` and `schema/`. */
bool table_detect(struct request *req, struct folder *folder, bool *is_table);
/* Retains the folder. A layout that we don't understand is EREFUSED, by name. */
struct table *table_open(struct request *req, struct io *io, struct folder *folder);
struct table *table_retain(struct table *table);
/* Takes NULL too. */
void table_release(struct table *table);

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

/* Immutable. Release it with cache_release. */
struct snapshot {
    struct cached cached;
    struct source *source; /* its file */
    struct buffer text;    /* as stored */
    json_t *json;
    int64_t id, schema_id;
    int64_t next_row_id; /* or -1 */
    const char *base_manifest_list, *delta_manifest_list;
    const char *index_manifest; /* or NULL */
};

/* ENOENT if there is no such snapshot or tag. Each call asks whether the file is there. */
struct snapshot *snapshot_open(struct request *req, struct table *table, int64_t id);
struct snapshot *snapshot_of_tag(struct request *req, struct table *table, const char *name);

enum column_kind { COLUMN_NORMAL, COLUMN_VIDEO, COLUMN_BLOB, COLUMN_ARRAY, COLUMN_MAP };

struct column {
    int64_t id; /* the field id */
    const char *name;
    enum column_kind kind; /* all but COLUMN_NORMAL are kept in dedicated files */
    const char *type;      /* as the schema spells it: "VARCHAR(10) NOT NULL", "ARRAY" */
    const char *key_type;  /* of a map, likewise */
};

/* Immutable. Release it with cache_release. */
struct schema {
    struct cached cached;
    json_t *json;
    int64_t id;
    size_t column_count, partition_key_count;
    struct column *columns;
    const struct column **partition_keys;
};

struct schema *schema_open(struct request *req, struct table *table, int64_t id);
/* The newest as it is now, which may be newer than any snapshot's. */
struct schema *schema_latest(struct request *req, struct table *table);

/* These return NULL if there is none. */
const struct column *schema_column(const struct schema *schema, int64_t field_id);
const struct column *schema_column_named(const struct schema *schema, const char *name);
const char *schema_option(const struct schema *schema, const char *key);
/* An option that is "true" or "false", in any letter case. */
bool schema_switch(const struct schema *schema, const char *key, bool otherwise);
/* Whether a type is `name`, whatever follows that: "VARCHAR(10) NOT NULL" is "VARCHAR". */
bool type_is(const char *type, const char *name);
