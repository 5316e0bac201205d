/* One file of the cache directory: the content, a CRC-32 for each block of it, and its size. Every
 * CRC covers the key, the size and the block's place too, so a file that is torn, cut or misplaced
 * is never believed, and none needs syncing. Reads are thread-safe. */
#pragma once

#include "core/io/read.h"

struct entry {
    int file;
    struct digest key;
    int64_t size;
    char *path; /* NULL if it has no name */
};

/* Appends the checksums to what `file` holds. `content` is that, if it is at hand, or NULL. */
bool entry_seal(int file, struct digest key, const void *content, struct error *err);

/* Takes over `file`, even if it fails. This and the reads remove `path` if they find it damaged. */
struct entry *entry_open(int file, struct digest key, const char *path, struct error *err);
/* Takes NULL too. */
void entry_close(struct entry *entry);

/* Reads all of it. */
bool entry_check(const struct entry *entry, struct error *err);
/* The ranges lie within the content. */
bool entry_read(const struct entry *entry, struct range range, void *out, struct error *err);
bool entry_gather(const struct entry *entry, const struct piece *pieces, size_t count,
                  struct error *err);
