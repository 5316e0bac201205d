/* A directory of sources: on disk, under an s3:// prefix, or in a list of paths and URLs. Lazy: it
 * costs nothing until it is listed or searched, and what it learns lives in the cache. Every name
 * that it yields is one valid path component. Counted by reference; thread-safe. */
#pragma once

#include "core/io/source.h"

/* What a URI or a name turns out to be. Exactly one is set, and the caller releases it. */
struct place {
    struct folder *folder;
    struct source *source; /* open if that took no further request */
};

/* For what the user typed. Fails if it doesn't exist or can't be read. A source comes open. */
bool place_open(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                struct place *out);
void place_release(struct place *place);

/* The folder of a list file's lines, below their common prefix. "-" is standard input. */
struct folder *folder_open_list(struct request *req, struct io *io, const char *path);
/* RETIRED: use folder_open_list (include storage.h), which can be cancelled */
struct folder *folder_of_list(struct io *io, const char *path, struct error *err);

/* Leaves a local directory out of this folder and those below it, and never touches it: a mount
 * point inside its own source. Call it before any other use. */
bool folder_hide(struct folder *folder, const char *path, struct error *err);

struct folder *folder_retain(struct folder *folder);
void folder_release(struct folder *folder);
/* For messages: no secrets. */
const char *folder_name(const struct folder *folder);
struct timespec folder_mtime(const struct folder *folder);

struct folder_entry {
    const char *name;
    bool is_folder;
    const struct source_version *version; /* if the listing told it; else NULL */
    int64_t next;                         /* the `position` of the entry after it */
};

/* Calls `visit` for the entries from `position` on (0: the first) until it returns false. */
bool folder_list(struct request *req, struct folder *folder, int64_t position,
                 bool (*visit)(void *context, const struct folder_entry *entry), void *context);

/* For the folder of an S3 prefix: shows the first page of its listing, and fetches no other. Sets
 * `*is_cut` if more follow and `visit` has not ended it. A name may come as file and as folder. */
bool folder_first_page(struct request *req, struct folder *folder,
                       bool (*visit)(void *context, const struct folder_entry *entry),
                       void *context, bool *is_cut);

/* ENOENT if there is no such entry. With `edge`, the caller expects a file that it will soon open,
 * so a folder that has to ask its server asks by opening it. */
bool folder_find(struct request *req, struct folder *folder, const char *name,
                 const enum source_edge *edge, struct place *out);
/* The same for an entry that `visit` is being shown, without a request. */
bool folder_enter(struct request *req, struct folder *folder, const struct folder_entry *entry,
                  struct place *out);
