/* A Paimon table on disk or S3, with its snapshots, tags and schemas. Counted by reference;
 * thread-safe. Errors in core/paimon name the file at fault, in full. */
#pragma once

#include "core/paimon/schema.h"
#include "core/paimon/snapshot.h"
#include "core/paimon/table_files.h"

/* Whether the folder has `snapshot/` and `schema/`. */
bool table_detect(struct request *req, struct folder *folder, bool *is_table);
/* Retains the folder. A layout that we don't understand is EREFUSED, by name. */
struct table *table_open(struct request *req, struct io *io, struct folder *folder);
struct table *table_retain(struct table *table);
/* Takes NULL too. */
void table_release(struct table *table);
