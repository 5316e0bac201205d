#include "core/storage/folder_http.h"

#include "core/base/text.h"
#include "core/net/http.h"
#include "core/storage/list_file.h"
#include "core/storage/remote_source.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

struct http_folder {
    struct folder folder;
    struct http_folder *top;
    char *path; /* from the top: empty, or with a last slash */

    /* Of the top folder alone: */
    char *base, *query; /* what stands before and after a path in a URL */
    const char *marker_path;
    struct source *marker;
    folder_namer *namer;
    void *context;
};

/* The paths of all files that are named, sorted name by name. */
struct named_files {
    struct cached cached;
    struct buffer text;
    const char **paths;
    size_t count;
};

static void destroy_names(void *value)
{
    struct named_files *names = value;
    buffer_free(&names->text);
    free(names->paths);
    free(names);
}

static int compare_paths(const void *a, const void *b)
{
    return list_compare_paths(*(const char *const *)a, *(const char *const *)b);
}

static bool sort_names(struct named_files *names, struct error *err)
{
    buffer_shrink(&names->text);
    if (!buffer_check(&names->text, err))
        return false;
    size_t capacity = 0;
    const char *first = buffer_text(&names->text);
    for (const char *path = first; path < first + names->text.size; path += strlen(path) + 1) {
        if (!array_reserve(&names->paths, &capacity, names->count, sizeof *names->paths, err))
            return false;
        names->paths[names->count++] = path;
    }
    qsort(names->paths, names->count, sizeof *names->paths, compare_paths);
    names->cached.cost = sizeof *names + names->text.capacity + capacity * sizeof *names->paths;
    return true;
}

static void *load_names(struct request *req, void *context)
{
    struct http_folder *top = context;
    struct named_files *names = allocate(1, sizeof *names, &req->error);
    if (!names)
        return NULL;
    buffer_put(&names->text, top->marker_path, strlen(top->marker_path) + 1);
    if (top->namer && !top->namer(req, top->context, &top->folder, &names->text))
        goto fail;
    if (sort_names(names, &req->error))
        return names;
fail:
    destroy_names(names);
    return NULL;
}

static struct named_files *names_of(struct request *req, struct http_folder *top)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_names, destroy_names};
    struct cache_key key = {.kind = &kind, .id = top->marker->id};
    return cache_get(req, top->folder.io->cache, &key, top);
}

/* What follows the folder's path in the path of that number, or NULL if that lies elsewhere. */
static const char *rest_of(const struct http_folder *web, const struct named_files *names,
                           int64_t index)
{
    const char *rest = index < (int64_t)names->count ? names->paths[index] : NULL;
    return rest && text_take(&rest, web->path) ? rest : NULL;
}

static int64_t first_from(const struct named_files *names, const char *path)
{
    int64_t first;
    FIND_FIRST(first, 0, (int64_t)names->count, list_compare_paths(names->paths[at], path) >= 0);
    return first;
}

static bool goes_through(const char *path, const char *name)
{
    return path && list_compare_first(path, name) == 0;
}

static bool list_web(struct request *req, struct folder *folder, int64_t position,
                     folder_visit *visit, void *context)
{
    struct http_folder *web = (struct http_folder *)folder;
    struct named_files *names = names_of(req, web->top);
    if (!names)
        return false;
    position = max64(position, first_from(names, web->path));
    for (const char *rest = rest_of(web, names, position); rest;) {
        size_t length = strcspn(rest, "/");
        char name[NAME_MAX + 2];
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        struct folder_entry entry = {.name = name, .is_folder = rest[length] == '/'};
        const char *first = rest;
        while (goes_through(rest, first))
            rest = rest_of(web, names, ++position);
        entry.next = position;
        if (text_is_file_name(name) && !visit(context, &entry))
            break;
    }
    cache_release(names);
    return true;
}

static char *url_of(const struct http_folder *top, const char *path, struct error *err)
{
    struct buffer url = {0};
    buffer_put_text(&url, top->base);
    text_put_encoded(&url, path, strlen(path), "/");
    buffer_put_text(&url, top->query);
    return buffer_take_text(&url, err);
}

/* Takes over `path`. */
static struct http_folder *web_new(struct folder model, const char *url, char *path,
                                   struct error *err)
{
    char *name = url_public_name(url, err);
    model.name = name;
    struct http_folder *web = name && path ? folder_new(sizeof *web, &model, err) : NULL;
    free(name);
    if (!web) {
        free(path);
        return NULL;
    }
    web->top = model.parent ? ((struct http_folder *)model.parent)->top : web;
    web->path = path;
    return web;
}

static bool enter_web(struct request *req, struct folder *folder, const struct folder_entry *entry,
                      struct place *out)
{
    const struct http_folder *web = (struct http_folder *)folder;
    const struct http_folder *top = web->top;
    struct error *err = &req->error;
    char *path = text_format(err, "%s%s%s", web->path, entry->name, entry->is_folder ? "/" : "");
    char *url = path ? url_of(top, path, err) : NULL;
    bool ok = false;
    if (url && entry->is_folder) {
        struct folder model = {
            .ops = folder->ops, .io = folder->io, .parent = folder, .mtime = folder->mtime};
        out->folder = (struct folder *)web_new(model, url, path, err);
        path = NULL;
        ok = out->folder != NULL;
    } else if (url) {
        const struct source_version *version =
            text_is(path, top->marker_path) ? &top->marker->version : NULL;
        ok = place_of_source(req, remote_source_new, folder->io, url, version, out);
    }
    free(url);
    free(path);
    return ok;
}

/* Sets `*is_named`, and then whether the entry is a folder. */
static bool find_among_names(struct request *req, const struct http_folder *web,
                             struct folder_entry *entry, bool *is_named)
{
    char *path = text_format(&req->error, "%s%s", web->path, entry->name);
    if (!path)
        return false;
    struct named_files *names = names_of(req, web->top);
    if (names) {
        const char *rest = rest_of(web, names, first_from(names, path));
        *is_named = goes_through(rest, entry->name);
        entry->is_folder = *is_named && strchr(rest, '/');
    }
    free(path);
    cache_release(names);
    return names != NULL;
}

static bool find_by_opening(struct request *req, struct folder *folder, const char *name,
                            enum source_edge edge, struct place *out)
{
    if (!enter_web(req, folder, &(struct folder_entry){.name = name}, out))
        return false;
    if (source_open(req, out->source, edge))
        return true;
    place_release(out);
    return false;
}

static bool find_in_web(struct request *req, struct folder *folder, const char *name,
                        const enum source_edge *edge, struct place *out)
{
    const struct http_folder *web = (struct http_folder *)folder;
    struct folder_entry entry = {.name = name};
    const char *rest = web->top->marker_path;
    bool is_named = text_take(&rest, web->path) && goes_through(rest, name);
    if (is_named)
        entry.is_folder = strchr(rest, '/') != NULL;
    else if (!find_among_names(req, web, &entry, &is_named))
        return false;
    if (is_named)
        return enter_web(req, folder, &entry, out);
    if (find_by_opening(req, folder, name, edge ? *edge : SOURCE_HEAD, out))
        return true;
    /* That is how a bucket that nobody may list says that a name is missing. */
    if (req->error.code == EACCES || req->error.code == ENOENT)
        error_from_errno(&req->error, ENOENT);
    return false;
}

static void free_web(struct folder *folder)
{
    struct http_folder *web = (struct http_folder *)folder;
    source_release(web->marker);
    free(web->path);
    free(web->base);
    free(web->query);
}

static const struct folder_ops web_ops = {
    .list = list_web,
    .find = find_in_web,
    .enter = enter_web,
    .free = free_web,
};

bool folder_is_http(const struct folder *folder)
{
    return folder->ops == &web_ops;
}

static bool open_marker(struct request *req, struct http_folder *top)
{
    char *url = url_of(top, top->marker_path, &req->error);
    if (!url)
        return false;
    struct place place = {0};
    bool ok = place_open_source(req, remote_source_new, top->folder.io, url, SOURCE_HEAD, &place);
    free(url);
    if (!ok)
        return false;
    top->marker = place.source;
    top->folder.mtime = top->marker->version.mtime;
    return true;
}

struct folder *folder_open_http(struct request *req, struct io *io, const char *uri,
                                const char *marker, folder_namer *namer, void *context)
{
    struct error *err = &req->error;
    struct url_parts parts = url_split(uri);
    int size = (int)(parts.query.text - uri);
    char *base = text_format(err, "%.*s%s", size, uri, uri[size - 1] == '/' ? "" : "/");
    if (!base)
        return NULL;
    http_trust(io->http, uri);
    struct folder model = {.ops = &web_ops, .io = io};
    struct http_folder *top = web_new(model, base, text_copy("", err), err);
    if (!top) {
        free(base);
        return NULL;
    }
    top->base = base;
    top->marker_path = marker;
    top->namer = namer;
    top->context = context;
    top->query = text_format(err, "%.*s", (int)parts.query.size, parts.query.text);
    if (top->query && open_marker(req, top))
        return &top->folder;
    folder_release(&top->folder);
    return NULL;
}
