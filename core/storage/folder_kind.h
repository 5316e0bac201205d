/* What the kinds of folder share. Only they include this. */
#pragma once

#include "core/storage/folder.h"

typedef bool folder_visit(void *context, const struct folder_entry *entry);

/* As in folder.h. A name is a valid component, and `out` comes zeroed. */
struct folder_kind {
    bool (*list)(struct request *req, struct folder *folder, int64_t position, folder_visit *visit,
                 void *context);
    bool (*find)(struct request *req, struct folder *folder, const char *name,
                 const enum source_edge *edge, struct place *out);
    bool (*enter)(struct request *req, struct folder *folder, const struct folder_entry *entry,
                  struct place *out);
    /* Frees what the kind's own members hold. */
    void (*clear)(struct folder *folder);
};

/* The first member of every kind's own structure. */
struct folder {
    const struct folder_kind *kind;
    struct io *io;
    struct folder *parent; /* retained; NULL at the top */
    char *name;
    char *hidden; /* a real path, or NULL; the top folder owns it */
    struct timespec mtime;
    atomic_uint references;
};

/* `size` zeroed bytes that start as `model`, which gives the kind, io, parent, name and mtime. It
 * takes over the name, which may be NULL after a failure that has filled `err`. */
void *folder_new(size_t size, const struct folder *model, struct error *err);

/* A file's place, open if that takes no request. */
bool place_of_file(struct request *req, struct io *io, const char *uri,
                   const struct source_version *version, struct place *out);

struct folder *folder_of_directory(struct io *io, const char *path, struct error *err);
/* Fetches the first page. `uri` may lack the last slash. */
struct folder *folder_of_prefix(struct request *req, struct io *io, const char *uri, bool *empty);
