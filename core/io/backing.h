/* What stands behind a source, for core/io itself: a local file, an object on a server, or an entry
 * of the cache directory. */
#pragma once

#include "core/io/read.h"

#include <sys/stat.h>

struct backing {
    struct source source;
    atomic_uint references;
    atomic_bool open;
    bool persistent; /* remote, and its version is exact enough to key the cache directory */
    int64_t cost;
    struct remote *remote;
    struct entry *entry;
    char uri[];
};

static inline struct backing *backing_of(struct source *source)
{
    return (struct backing *)source;
}

/* Sets the version and the identity, once. The source counts as open only when `open` is set. */
bool source_set_version(struct source *source, const struct source_version *version,
                        struct error *err);
/* An open source that reads `entry`, and takes it over even if it fails. */
struct source *source_of_entry(struct io *io, struct entry *entry, struct error *err);

enum { LOCAL_TAG_SIZE = 40 };
/* The version of a local file. Its tag is written to `tag`. */
struct source_version source_version_of(const struct stat *status, char tag[LOCAL_TAG_SIZE]);

/* These two learn the version. */
bool local_open(struct request *req, struct source *source);
bool metadata_open(struct request *req, struct source *source, enum source_edge edge);

bool local_read(struct request *req, struct source *source, const struct piece *pieces,
                size_t count);
/* Appends a region to a file within the kernel, as far as that works. Counts the bytes in `done`.
 */
bool local_copy(struct request *req, const struct region *from, int to, int64_t *done);
