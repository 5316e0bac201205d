/* The files behind store.h: where a shelf lies, whether it can be trusted, and how a finished draft
 * gets onto it. A name is "BUCKET/FILE" or "BUCKET/DIRECTORY/FILE". Thread-safe. */
#pragma once

#include "core/io/cache_file.h"
#include "core/io/files.h"

struct disk_cache {
    struct io *io;
    char *root; /* the versioned directory; NULL if the shelf is off */
    char *path;
    int64_t limit;
    _Atomic int64_t resting_until; /* after a failure, writes are left out for a while */
    atomic_bool swept;
};

struct shelf_name {
    char text[80];
};

struct shelf_name shelf_name_of(struct digest key);

/* The path of `name`, which the caller frees; NULL if the shelf can't be read. */
char *shelf_path(struct disk_cache *store, const char *name);
/* NULL if there is no such entry. It counts as used now. */
struct entry *shelf_find(struct disk_cache *store, const char *name, struct digest key);

/* False if the shelf won't take `size` more bytes now. */
bool shelf_begin(struct disk_cache *store, int64_t size, struct draft *draft);
/* The draft is sealed. It stays open. */
bool shelf_publish(struct request *req, struct disk_cache *store, struct draft *draft,
                   const char *name);
/* Both, for content in memory. */
void shelf_put(struct request *req, struct disk_cache *store, const char *name, struct digest key,
               const void *data, size_t size);
