/* One file of the cache directory: the content, a CRC-32 for each block of it, and its size. Every
 * CRC covers the key, the size and the block's place too, so a file that is torn, cut or misplaced
 * is never believed, and none needs syncing. Reads are thread-safe. */
#pragma once

#include "core/io/source.h"

struct cache_file {
    int descriptor;
    struct digest key;
    int64_t size; /* of the content */
    char *path;   /* NULL if it has no name */
};

/* Appends the checksums to what the file holds. `content` is that, if it is at hand, or NULL. */
bool cache_file_seal(int descriptor, struct digest key, const void *content, struct error *err);

/* Takes over `descriptor`, even if it fails. If this or a read finds the file damaged, it removes
 * `path` and fails with EIO. */
struct cache_file *cache_file_open(int descriptor, struct digest key, const char *path,
                                   struct error *err);
/* Takes NULL too. */
void cache_file_close(struct cache_file *file);

/* Reads all of it. */
bool cache_file_check(const struct cache_file *file, struct error *err);
/* `range` lies within the content. */
bool cache_file_read(const struct cache_file *file, struct range range, void *out,
                     struct error *err);

/* An open source of the content. It takes over `file`, even if it fails. */
struct source *cache_file_to_source(struct io *io, struct cache_file *file, struct error *err);
