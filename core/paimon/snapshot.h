/* A snapshot or a tag: the JSON file that names the manifests of one version of a table.
 * Thread-safe. */
#pragma once

#include "core/paimon/table_files.h"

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
