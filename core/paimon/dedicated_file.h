/* Opens the files that hold one column's values alone: packs and blob files. Thread-safe. */
#pragma once

#include "core/pack/blob.h"
#include "core/pack/pack.h"
#include "core/paimon/manifest.h"

/* One of the two is set while it is open. All zeros can be closed. */
struct dedicated_footer {
    struct pack *pack;
    struct blob *blob;
};

/* `kind` is FILE_VIDEO or FILE_BLOB. Opens the source too. The error doesn't name it. */
bool dedicated_footer_open(struct request *req, struct source *source, enum file_kind kind,
                           struct dedicated_footer *out);
void dedicated_footer_close(struct dedicated_footer *footer);
int64_t dedicated_footer_rows(const struct dedicated_footer *footer);

/* Opens a dedicated file, and checks its size and row count against its entry. The source is kept
 * in the cache, so pack_open or blob_open on it, or another call, costs no request. The caller
 * releases it. An external path needs the option `external_paths`. A file of another kind opens
 * too, but only its size is checked. */
struct source *table_file_open(struct request *req, struct table *table,
                               const struct table_file *file);
/* The same, for the file's footer. The caller closes it. */
bool table_file_footer(struct request *req, struct table *table, const struct table_file *file,
                       struct dedicated_footer *out);
