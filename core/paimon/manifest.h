/* The files of `manifest/`: lists, the manifests that they name, and index manifests. Thread-safe.
 */
#pragma once

#include "core/paimon/table_files.h"
#include "core/records/avro.h"

enum file_kind {
    FILE_NORMAL, /* Parquet, ORC, ...: these say which rows exist */
    FILE_VIDEO,
    FILE_BLOB,
    FILE_VECTOR, /* of a vector column: neither normal nor ours */
};

/* One entry of a manifest. */
struct table_file {
    enum file_kind kind;
    bool removed; /* the entry deletes the file; never so in a state */
    const char *name;
    const char *directory; /* from the table's root, which it never leaves: "site=a%2Fb/bucket-0" */
    const char *external_path; /* or NULL */
    struct cursor partition;   /* a BinaryRow, as stored */
    int64_t bucket, level, size, schema_id;
    struct range rows; /* row ids; never empty */
    int64_t min_sequence, max_sequence;
    int64_t field_id; /* of FILE_VIDEO and FILE_BLOB; else -1 */
    const int64_t
        *written;         /* of other kinds: their field ids, ended by -1; NULL if they have all */
    const char *manifest; /* the entry is record number `entry` of this manifest */
    int64_t entry;
};

/* A manifest's entries. Immutable, and shared by snapshots. Release it with cache_release. */
struct manifest {
    struct cached cached;
    struct arena arena;
    size_t count;
    struct table_file *files;
    int64_t entry_count; /* `files` leaves out those without rows */
};

struct manifest *manifest_open(struct request *req, struct table *table, const char *name);

/* Every record of any file of `manifest/`, with every field: the caller's own, to change. */
struct manifest_records {
    struct avro_file file; /* the schema, the codec and the types */
    struct arena arena;
    size_t count;
    struct avro_value *items;
    int64_t size; /* of the file */
};

/* Free them after a failure too. */
bool manifest_records_read(struct request *req, struct table *table, const char *name,
                           struct manifest_records *out);
void manifest_records_free(struct manifest_records *records);
