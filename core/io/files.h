/* Local files: whole transfers, and drafts, which have no name until they are complete. */
#pragma once

#include "core/base/error.h"
#include "core/base/numbers.h"

#include <sys/types.h>
#include <sys/uio.h>

/* Follows no link, so it works for a file that doesn't exist. The caller frees it. */
char *path_absolute(const char *path, struct error *err);

/* These transfer everything or fail; a file that ends early is EIO. `parts` is used up. */
bool file_read_parts(int file, int64_t offset, struct iovec *parts, int count, struct error *err);
bool file_read(int file, struct range range, void *out, struct error *err);
bool file_write(int file, const void *data, size_t size, struct error *err);

#define DRAFT_PREFIX ".gopfs-draft-"

/* Where the file system has no unnamed files, a draft has a hidden name, which a kill leaves. */
struct draft {
    int file; /* negative: none */
    char *name;
};

/* A draft needs closing or taking only if this succeeds, but either is harmless after a failure. */
bool draft_open(struct draft *draft, const char *directory, mode_t mode, struct error *err);
/* `path` is absolute, on the same file system. Without `replace`, a name that exists is EEXIST. */
bool draft_publish(struct draft *draft, const char *path, bool replace, struct error *err);
/* Takes away the hidden name, if it has one. It can no longer be published. */
void draft_unlink(struct draft *draft);
/* Hands over the descriptor. What was not published goes when that is closed. */
int draft_take(struct draft *draft);
void draft_close(struct draft *draft);
