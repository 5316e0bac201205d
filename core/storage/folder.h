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

/* Leaves it empty, and takes an empty one too. */
void place_release(struct place *place);

/* Leaves a local directory out of this folder and those below it, and never touches it: a mount
 * point inside its own source. Call it on a top folder, before any other use. */
bool folder_hide(struct folder *folder, const char *path, struct error *err);

struct folder *folder_retain(struct folder *folder);
/* Takes NULL too. */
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

/* The entry lasts until it returns. */
typedef bool folder_visit(void *context, const struct folder_entry *entry);

/* Calls `visit` for the entries from `position` on (0: the first) until it returns false. */
bool folder_list(struct request *req, struct folder *folder, int64_t position, folder_visit *visit,
                 void *context);

/* For the folder of an S3 prefix: shows the first page of its listing, and fetches no other. Sets
 * `*is_cut` if more follow and `visit` has not ended it. A name may come as file and as folder. */
bool folder_first_page(struct request *req, struct folder *folder, folder_visit *visit,
                       void *context, bool *is_cut);

/* ENOENT if there is no such entry. With `edge`, the caller expects a file that it will soon open,
 * so a folder that has to ask its server asks by opening it. */
bool folder_find(struct request *req, struct folder *folder, const char *name,
                 const enum source_edge *edge, struct place *out);
/* The same for an entry that `visit` is being shown, without a request. */
bool folder_enter(struct request *req, struct folder *folder, const struct folder_entry *entry,
                  struct place *out);

/* The rest is for the kinds of folder, in core/storage. */

/* As above. A name is a valid component, and `out` comes zeroed. */
struct folder_ops {
    bool (*list)(struct request *req, struct folder *folder, int64_t position, folder_visit *visit,
                 void *context);
    /* Only for a kind whose listings come in pages. */
    bool (*first_page)(struct request *req, struct folder *folder, folder_visit *visit,
                       void *context, bool *is_cut);
    bool (*find)(struct request *req, struct folder *folder, const char *name,
                 const enum source_edge *edge, struct place *out);
    /* Optional, if `find` takes no request. */
    bool (*enter)(struct request *req, struct folder *folder, const struct folder_entry *entry,
                  struct place *out);
    /* Frees what the kind's own members hold. */
    void (*free)(struct folder *folder);
};

/* The first member of every kind's own structure. */
struct folder {
    const struct folder_ops *ops;
    struct io *io;
    struct folder *parent; /* retained; NULL at the top */
    const char *name;
    char *hidden; /* a real path, or NULL; the top folder owns it */
    struct timespec mtime;
    atomic_uint references;
};

/* `size` zeroed bytes that start as `model`, which gives the ops, io, parent, mtime and name. The
 * name is copied. */
void *folder_new(size_t size, const struct folder *model, struct error *err);

/* Makes a source that is not open yet, without I/O. */
typedef struct source *source_maker(struct io *io, const char *uri, struct error *err);

/* A folder's file, open if that takes no request. `version` may be NULL. */
bool place_of_source(struct request *req, source_maker *make, struct io *io, const char *uri,
                     const struct source_version *version, struct place *out);
/* A file that must open. That error names it. */
bool place_open_source(struct request *req, source_maker *make, struct io *io, const char *uri,
                       enum source_edge edge, struct place *out);
