/* One attempt to add a COMPACT snapshot: its manifests, its two lists, and the snapshot's file. */
#pragma once

#include "core/paimon/compact_task.h"

/* A task whose file has been written and checked. */
struct compact_change {
    struct compact_task task;
    const char *name;
    int64_t size;
};

/* Follows the view's snapshot with one in which each change's file replaces its inputs. If another
 * writer was first, that is EEXIST. After any failure but EUNSURE, nothing of it remains. */
bool compact_publish(struct request *req, const struct compact_view *view,
                     const struct compact_change *changes, size_t count);

/* For compact_snapshot.c: the files of `manifest/` that the new snapshot needs. */
struct compact_manifests {
    const struct compact_view *view;
    char id[40];            /* a UUID, in the name of each */
    int64_t manifest_count; /* that may have been written */
    char base[COMPACT_NAME_SIZE], delta[COMPACT_NAME_SIZE];
    int64_t base_size, delta_size;
};

/* Set `view` and `id` first, and zero the rest. */
bool compact_manifests_write(struct request *req, struct compact_manifests *manifests,
                             const struct compact_change *changes, size_t count);
/* Also after a failure to write them. */
void compact_manifests_remove(const struct compact_manifests *manifests);

/* Turns the manifest entry of the change's model into the one that adds the change's file. */
bool compact_entry_add(const struct compact_view *view, const struct compact_change *change,
                       struct avro_value *entry, struct arena *arena, struct error *err);

/* What a manifest list says of a manifest, whose entries are of one partition and bucket. */
struct compact_summary {
    const struct table_file *first; /* of its entries */
    int64_t size, added, deleted, schema_id;
    struct range rows, levels;
};

/* Fills a blank record of a manifest list. */
bool compact_entry_list(const struct compact_view *view, const char *name,
                        const struct compact_summary *summary, struct avro_value *entry,
                        struct arena *arena, struct error *err);

/* Writes a small file of the table, whole or not at all. */
bool compact_write_file(struct request *req, const struct table *table, const char *directory,
                        const char *name, struct cursor content, bool replace);
/* Since 1970. */
int64_t compact_milliseconds(void);
