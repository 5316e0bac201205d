/* From a path or a URI to what stands behind it: a local file or directory, an http(s):// URL, an
 * s3:// object or prefix, or an hf:// file or directory. A scheme may be in any letter case.
 * Thread-safe. */
#pragma once

#include "core/io/source.h"
#include "core/storage/folder.h"
#include "core/storage/folder_list.h"

/* Makes the caches and the clients. It starts no thread and opens no connection before the first
 * read. The options' strings must outlive it. */
struct io *io_new(struct request *req, const struct options *options);
/* Every source, folder and cached value must have been released. Takes NULL too. */
void io_free(struct io *io);

/* Whether `uri` has the scheme of a server. */
bool uri_is_remote(const char *uri);

/* No I/O. With `version`, from a listing, it is open at once; else pass NULL. */
struct source *source_new(struct io *io, const char *uri, const struct source_version *version,
                          struct error *err);

/* For what the user typed. Fails if it doesn't exist or can't be read. A source comes open. */
bool place_open(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                struct place *out);
