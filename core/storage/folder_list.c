#include "core/storage/folder_list.h"

#include "core/base/file_uri.h"
#include "core/base/text.h"
#include "core/net/hub.h"
#include "core/storage/list_file.h"
#include "core/storage/path.h"
#include "core/storage/scheme.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct list_folder {
    struct folder folder;
    struct list_file *list; /* the top folder owns it */
    struct range paths;
    size_t depth; /* the bytes of each path that lead here */
};

static const char *rest_of(const struct list_folder *sublist, int64_t index)
{
    return sublist->list->paths[index] + sublist->depth;
}

/* The end of the paths that go through the same entry as `first`. */
static int64_t end_of_entry(const struct list_folder *sublist, int64_t first)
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
    const struct list_folder *sublist = (struct list_folder *)folder;
    struct range paths = sublist->paths;
    for (position = max64(position, 0); position < range_length(paths);) {
        const char *rest = rest_of(sublist, paths.start + position);
        size_t length = strcspn(rest, "/");
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        position = end_of_entry(sublist, paths.start + position) - paths.start;
        struct folder_entry entry = {
            .name = name, .is_folder = rest[length] == '/', .next = position};
        if (!visit(context, &entry))
            break;
    }
    return true;
}

/* To look at a file inside our own mount would be to wait for ourselves. */
static bool check_outside_mount(const struct folder *folder, const char *uri, struct error *err)
{
    if (!folder->hidden || *uri != '/')
        return true;
    char *real_path = path_resolve("/", uri, folder->hidden, err);
    bool outside = real_path || err->code != EDEADLK;
    free(real_path);
    return outside;
}

static bool open_line(struct request *req, const struct list_folder *sublist, int64_t index,
                      struct place *out)
{
    char *uri = list_file_uri(sublist->list, sublist->list->paths[index], &req->error);
    if (!uri)
        return false;
    bool ok = check_outside_mount(&sublist->folder, uri, &req->error);
    if (ok)
        ok = place_of_source(req, scheme_of(uri)->source_new, sublist->folder.io, uri, NULL, out);
    free(uri);
    return ok;
}

/* The folder `name`, which the path number `first` is the first to go through. */
static struct folder *folder_below(struct list_folder *sublist, const char *name, int64_t first,
                                   struct error *err)
{
    struct folder *parent = &sublist->folder;
    char *path = path_join(parent->name, name, err);
    if (!path)
        return NULL;
    struct folder model = {
        .ops = parent->ops,
        .io = parent->io,
        .parent = parent,
        .name = path,
        .mtime = parent->mtime,
    };
    struct list_folder *below = folder_new(sizeof *below, &model, err);
    free(path);
    if (!below)
        return NULL;
    below->list = sublist->list;
    below->paths = (struct range){first, end_of_entry(sublist, first)};
    below->depth = sublist->depth + strlen(name) + 1;
    return &below->folder;
}

static bool find_in_sublist(struct request *req, struct folder *folder, const char *name,
                            const enum source_edge *edge, struct place *out)
{
    (void)edge;
    struct list_folder *sublist = (struct list_folder *)folder;
    int64_t first;
    FIND_FIRST(first, sublist->paths.start, sublist->paths.end,
               list_compare_first(rest_of(sublist, at), name) >= 0);
    if (first == sublist->paths.end || list_compare_first(rest_of(sublist, first), name) != 0)
        return error_errno(&req->error, ENOENT);
    if (!strchr(rest_of(sublist, first), '/'))
        return open_line(req, sublist, first, out);
    out->folder = folder_below(sublist, name, first, &req->error);
    return out->folder != NULL;
}

static void free_sublist(struct folder *folder)
{
    if (folder->parent)
        return;
    struct list_file *list = ((struct list_folder *)folder)->list;
    cache_charge(folder->io->cache, -(int64_t)list_file_heap(list));
    list_file_free(list);
}

static const struct folder_ops sublist_ops = {
    .list = list_sublist,
    .find = find_in_sublist,
    .free = free_sublist,
};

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

static bool fix_revision(struct request *req, struct io *io, const char *uri)
{
    struct hub_uri parts;
    if (!uri_is_hub(uri))
        return true;
    if (!hub_split(uri, &parts, &req->error))
        return false;
    if (hub_is_commit(parts.revision))
        return true;
    /* Each repository has its own time, however many there are and however long the list took. */
    request_extend(req, io->options.timeout);
    struct hub_commit commit;
    if (!hub_commit(req, io, &parts, &commit))
        return error_wrap(&req->error, "%s", uri);
    return true;
}

/* Else a branch might move before its first use, and differ between the children of a fork. */
static bool fix_revisions(struct request *req, struct io *io, const struct list_file *list)
{
    for (size_t i = 0; list->names_hub && i < list->count; i++) {
        char *uri = list_file_uri(list, list->paths[i], &req->error);
        if (!uri)
            return false;
        bool ok = fix_revision(req, io, uri);
        free(uri);
        if (!ok)
            return false;
    }
    return true;
}

static struct folder *open_list(struct request *req, struct io *io, const char *path)
{
    struct list_file *list = list_file_read(req, path);
    if (!list)
        return NULL;
    if (!trust_first_line(io, list, &req->error))
        goto fail;
    if (!fix_revisions(req, io, list))
        goto fail;
    struct folder model = {.ops = &sublist_ops, .io = io, .name = path, .mtime = list->mtime};
    struct list_folder *top = folder_new(sizeof *top, &model, &req->error);
    if (!top)
        goto fail;
    top->list = list;
    top->paths.end = (int64_t)list->count;
    cache_charge(io->cache, (int64_t)list_file_heap(list));
    return &top->folder;
fail:
    list_file_free(list);
    return NULL;
}

struct folder *folder_open_list(struct request *req, struct io *io, const char *uri)
{
    if (scheme_of(uri)->remote) {
        error_format(&req->error, EINVAL, "--list: the list itself must be a local file");
        return NULL;
    }
    char *path = file_uri_path(uri, &req->error);
    if (!path)
        return NULL;
    struct folder *folder = open_list(req, io, path);
    free(path);
    return folder;
}
