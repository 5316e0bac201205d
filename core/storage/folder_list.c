/* A directory of a list file: a run of its sorted paths. It never asks a server. */
#include "core/storage/folder_kind.h"

#include "core/base/text.h"
#include "core/net/remote.h"
#include "core/storage/list_file.h"
#include "core/storage/path.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct sublist {
    struct folder folder;
    struct list_file *list; /* the top folder owns it */
    struct range paths;
    size_t depth; /* the bytes of each path that lead here */
};

static const struct folder_kind sublist_kind;

static const char *rest_of(const struct sublist *sublist, int64_t index)
{
    return sublist->list->paths[index] + sublist->depth;
}

/* The end of the paths that go through the same entry as `first`. */
static int64_t end_of_entry(const struct sublist *sublist, int64_t first)
{
    const char *name = rest_of(sublist, first);
    int64_t end = first + 1;
    if (strchr(name, '/'))
        FIND_FIRST(end, end, sublist->paths.end,
                   list_compare_first(rest_of(sublist, at), name) > 0);
    return end;
}

static bool list_sublist(struct request *req, struct folder *folder, int64_t position,
                         folder_visit *visit, void *context)
{
    (void)req;
    const struct sublist *sublist = (struct sublist *)folder;
    struct range paths = sublist->paths;
    for (position = max64(position, 0); position < range_length(paths);) {
        const char *rest = rest_of(sublist, paths.start + position);
        size_t length = strcspn(rest, "/");
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        position = end_of_entry(sublist, paths.start + position) - paths.start;
        if (!visit(context, &(struct folder_entry){name, rest[length] == '/', NULL, position}))
            break;
    }
    return true;
}

/* To look at a file inside our own mount would be to wait for ourselves. */
static bool is_outside_mount(const struct folder *folder, const char *uri, struct error *err)
{
    if (!folder->hidden || *uri != '/')
        return true;
    char *real_path = path_resolve("/", uri, folder->hidden, err);
    bool outside = real_path || err->code != EDEADLK;
    free(real_path);
    return outside;
}

static bool open_line(struct request *req, const struct sublist *sublist, int64_t index,
                      struct place *out)
{
    char *uri = list_file_uri(sublist->list, sublist->list->paths[index], &req->error);
    bool ok = uri && is_outside_mount(&sublist->folder, uri, &req->error) &&
              place_of_file(req, sublist->folder.io, uri, NULL, out);
    free(uri);
    return ok;
}

static bool find_in_sublist(struct request *req, struct folder *folder, const char *name,
                            const enum source_edge *edge, struct place *out)
{
    (void)edge;
    const struct sublist *sublist = (struct sublist *)folder;
    int64_t first;
    FIND_FIRST(first, sublist->paths.start, sublist->paths.end,
               list_compare_first(rest_of(sublist, at), name) >= 0);
    if (first == sublist->paths.end || list_compare_first(rest_of(sublist, first), name) != 0)
        return error_errno(&req->error, ENOENT);
    if (!strchr(rest_of(sublist, first), '/'))
        return open_line(req, sublist, first, out);
    struct folder model = {&sublist_kind, folder->io, folder,
                           path_join(folder->name, name, &req->error), .mtime = folder->mtime};
    struct sublist *below = folder_new(sizeof *below, &model, &req->error);
    if (!below)
        return false;
    below->list = sublist->list;
    below->paths = (struct range){first, end_of_entry(sublist, first)};
    below->depth = sublist->depth + strlen(name) + 1;
    out->folder = &below->folder;
    return true;
}

static bool enter_sublist(struct request *req, struct folder *folder,
                          const struct folder_entry *entry, struct place *out)
{
    return find_in_sublist(req, folder, entry->name, NULL, out);
}

static void clear_sublist(struct folder *folder)
{
    struct list_file *list = ((struct sublist *)folder)->list;
    if (folder->parent)
        return;
    cache_charge(folder->io->cache, -(int64_t)list_file_heap(list));
    list_file_free(list);
    free(list);
}

static const struct folder_kind sublist_kind = {list_sublist, find_in_sublist, enter_sublist,
                                                clear_sublist};

/* Else the order of reads would decide which server gets the user's token. */
static bool trust_first_line(struct io *io, const struct list_file *list, struct error *err)
{
    char *uri = list_file_uri(list, list_file_first(list), err);
    if (!uri)
        return false;
    http_trust(io->http, uri);
    free(uri);
    return true;
}

struct folder *folder_of_list(struct io *io, const char *path, struct error *err)
{
    struct list_file *list = allocate(1, sizeof *list, err);
    if (!list)
        return NULL;
    struct sublist *top = NULL;
    if (list_file_read(list, path, err) && trust_first_line(io, list, err)) {
        struct folder model = {&sublist_kind, io, .name = text_copy(path, err),
                               .mtime = list->mtime};
        top = folder_new(sizeof *top, &model, err);
    }
    if (!top) {
        list_file_free(list);
        free(list);
        return NULL;
    }
    top->list = list;
    top->paths.end = (int64_t)list->count;
    cache_charge(io->cache, (int64_t)list_file_heap(list));
    return &top->folder;
}

struct folder *folder_open_list(struct request *req, struct io *io, const char *path)
{
    return folder_of_list(io, path, &req->error);
}
