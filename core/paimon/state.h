/* One snapshot's live files. Immutable, and shared through the cache; it keeps its table. */
#pragma once

#include "core/paimon/file_set.h"
#include "core/paimon/table.h"

struct table_state {
    struct cached cached;
    struct table *table;
    struct snapshot *snapshot;
    struct schema *schema; /* the snapshot's */
    struct file_set normal;
    struct file_set vectors;
    struct file_set dedicated; /* video and blob files, of dropped columns too */
    /* The state's own: */
    struct arena arena;
    struct file_set *columns; /* as in the schema */
    struct file_names by_name;
    struct manifest **manifests;
    size_t manifest_count;
    struct deletions *deletions; /* NULL without an index manifest */
};

/* Reads the manifests, several at once. Release the state with cache_release. */
struct table_state *state_open(struct request *req, struct table *table, struct snapshot *snapshot);
struct table_state *state_open_id(struct request *req, struct table *table, int64_t snapshot_id);

/* The files of a column of the state's schema; empty for any other field id. */
const struct file_set *state_files(const struct table_state *state, int64_t field_id);
/* The live file of that name and of any kind, or NULL. */
const struct table_file *state_file_named(const struct table_state *state, const char *name);
