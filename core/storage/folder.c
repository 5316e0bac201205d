#include "core/storage/folder.h"

#include "core/base/text.h"
#include "core/net/http.h"

#include <assert.h>
#include <stdlib.h>

void *folder_new(size_t size, const struct folder *model, struct error *err)
{
    assert(size >= sizeof(struct folder));
    size_t name_size = strlen(model->name) + 1;
    struct folder *folder = allocate(1, size + name_size, err);
    if (!folder)
        return NULL;
    char *name = (char *)folder + size;
    memcpy(name, model->name, name_size);
    *folder = *model;
    folder->name = name;
    atomic_init(&folder->references, 1);
    if (folder->parent) {
        folder_retain(folder->parent);
        folder->hidden = folder->parent->hidden;
    } else {
        /* No URL that is found inside a folder's files may claim the user's token. */
        http_trust(folder->io->http, "");
    }
    return folder;
}

struct folder *folder_retain(struct folder *folder)
{
    assert(folder->references > 0);
    folder->references++;
    return folder;
}

void folder_release(struct folder *folder)
{
    while (folder) {
        assert(folder->references > 0);
        if (--folder->references > 0)
            return;
        struct folder *parent = folder->parent;
        folder->ops->free(folder);
        if (!parent)
            free(folder->hidden);
        free(folder);
        folder = parent;
    }
}

const char *folder_name(const struct folder *folder)
{
    return folder->name;
}

struct timespec folder_mtime(const struct folder *folder)
{
    return folder->mtime;
}

bool folder_hide(struct folder *folder, const char *path, struct error *err)
{
    assert(!folder->parent);
    free(folder->hidden);
    folder->hidden = realpath(path, NULL);
    if (folder->hidden)
        return true;
    error_from_errno(err, errno);
    return error_wrap(err, "%s", path);
}

bool folder_list(struct request *req, struct folder *folder, int64_t position, folder_visit *visit,
                 void *context)
{
    return folder->ops->list(req, folder, position, visit, context);
}

bool folder_first_page(struct request *req, struct folder *folder, folder_visit *visit,
                       void *context, bool *is_cut)
{
    assert(folder->ops->first_page);
    return folder->ops->first_page(req, folder, visit, context, is_cut);
}

bool folder_find(struct request *req, struct folder *folder, const char *name,
                 const enum source_edge *edge, struct place *out)
{
    *out = (struct place){0};
    if (!text_is_file_name(name))
        return error_errno(&req->error, ENOENT);
    return folder->ops->find(req, folder, name, edge, out);
}

bool folder_enter(struct request *req, struct folder *folder, const struct folder_entry *entry,
                  struct place *out)
{
    *out = (struct place){0};
    if (!folder->ops->enter)
        return folder->ops->find(req, folder, entry->name, NULL, out);
    return folder->ops->enter(req, folder, entry, out);
}

void place_release(struct place *place)
{
    folder_release(place->folder);
    source_release(place->source);
    *place = (struct place){0};
}

bool place_of_source(struct request *req, source_maker *make, struct io *io, const char *uri,
                     const struct source_version *version, struct place *out)
{
    out->source = make(io, uri, &req->error);
    if (!out->source)
        return false;
    if (version) {
        if (source_open_at(out->source, version, &req->error))
            return true;
        place_release(out);
        return false;
    }
    /* A file that can't be read is still there. Whoever opens it next learns the cause. */
    if (!out->source->remote) {
        struct request attempt = request_child(req);
        source_open(&attempt, out->source, SOURCE_HEAD);
    }
    return true;
}

bool place_open_source(struct request *req, source_maker *make, struct io *io, const char *uri,
                       enum source_edge edge, struct place *out)
{
    out->source = make(io, uri, &req->error);
    if (!out->source)
        return false;
    if (source_open(req, out->source, edge))
        return true;
    error_prefix(&req->error, "%s", out->source->name);
    place_release(out);
    return false;
}
