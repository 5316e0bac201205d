#include "core/storage/folder_kind.h"

#include "core/base/text.h"
#include "core/net/remote.h"
#include "core/net/s3.h"

#include <stdlib.h>
#include <sys/stat.h>

void *folder_new(size_t size, const struct folder *model, struct error *err)
{
    struct folder *folder = model->name ? allocate(1, size, err) : NULL;
    if (!folder) {
        free(model->name);
        return NULL;
    }
    *folder = *model;
    atomic_init(&folder->references, 1);
    /* No URL that is found inside a folder's files may claim the user's token. */
    if (!folder->parent)
        http_trust(folder->io->http, "");
    if (folder->parent)
        folder->hidden = folder_retain(folder->parent)->hidden;
    return folder;
}

struct folder *folder_retain(struct folder *folder)
{
    atomic_fetch_add(&folder->references, 1);
    return folder;
}

void folder_release(struct folder *folder)
{
    while (folder && atomic_fetch_sub(&folder->references, 1) == 1) {
        struct folder *parent = folder->parent;
        folder->kind->clear(folder);
        if (!parent)
            free(folder->hidden);
        free(folder->name);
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
    return folder->kind->list(req, folder, position, visit, context);
}

bool folder_find(struct request *req, struct folder *folder, const char *name,
                 const enum source_edge *edge, struct place *out)
{
    *out = (struct place){0};
    if (!text_is_file_name(name))
        return error_errno(&req->error, ENOENT);
    return folder->kind->find(req, folder, name, edge, out);
}

bool folder_enter(struct request *req, struct folder *folder, const struct folder_entry *entry,
                  struct place *out)
{
    *out = (struct place){0};
    return folder->kind->enter(req, folder, entry, out);
}

bool place_of_file(struct request *req, struct io *io, const char *uri,
                   const struct source_version *version, struct place *out)
{
    out->source = source_new(io, uri, version, &req->error);
    /* A file that can't be read is still there. Whoever opens it next learns the cause. */
    struct request attempt = request_child(req);
    if (out->source && !out->source->remote)
        source_open(&attempt, out->source, SOURCE_HEAD);
    return out->source != NULL;
}

void place_release(struct place *place)
{
    folder_release(place->folder);
    source_release(place->source);
    *place = (struct place){0};
}

static bool open_file(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                      struct place *out)
{
    out->source = source_new(io, uri, NULL, &req->error);
    if (!out->source || source_open(req, out->source, edge))
        return out->source != NULL;
    error_prefix(&req->error, "%s", out->source->name);
    place_release(out);
    return false;
}

/* Without a last slash a URI is an object, unless that is missing or an empty directory marker and
 * there are keys below it. */
static bool open_on_s3(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                       struct place *out)
{
    struct s3_uri parts;
    bool empty;
    if (!s3_split(uri, &parts, &req->error))
        return false;
    if (!*parts.key || text_ends_with_nocase(uri, "/")) {
        out->folder = folder_of_prefix(req, io, uri, &empty);
        return out->folder || error_wrap(&req->error, "%s", uri);
    }
    bool found = open_file(req, io, uri, edge, out);
    if (found ? out->source->version.size > 0 : req->error.code != ENOENT)
        return found;
    struct request listing = request_child(req);
    struct folder *folder = folder_of_prefix(&listing, io, uri, &empty);
    if (folder && !empty) {
        place_release(out);
        out->folder = folder;
        return true;
    }
    if (!folder && !found) {
        req->error = listing.error;
        error_prefix(&req->error, "%s", uri);
    }
    folder_release(folder);
    return found;
}

bool place_open(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                struct place *out)
{
    *out = (struct place){0};
    if (uri_is_s3(uri))
        return open_on_s3(req, io, uri, edge, out);
    struct stat status;
    if (uri_is_remote(uri) || stat(uri, &status) != 0 || !S_ISDIR(status.st_mode))
        return open_file(req, io, uri, edge, out);
    out->folder = folder_of_directory(io, uri, &req->error);
    return out->folder || error_wrap(&req->error, "%s", uri);
}
