#include "core/io/folders/folder_kind.h"

#include "core/base/text.h"
#include "core/io/net/remote.h"
#include "core/io/net/s3.h"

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

bool folder_list(struct folder *folder, int64_t position, folder_visit *visit, void *context,
                 struct error *err)
{
    return folder->kind->list(folder, position, visit, context, err);
}

bool folder_find(struct folder *folder, const char *name, const enum source_edge *edge,
                 struct place *out, struct error *err)
{
    *out = (struct place){0};
    if (!text_is_file_name(name))
        return error_errno(err, ENOENT);
    return folder->kind->find(folder, name, edge, out, err);
}

bool folder_enter(struct folder *folder, const struct folder_entry *entry, struct place *out,
                  struct error *err)
{
    *out = (struct place){0};
    return folder->kind->enter(folder, entry, out, err);
}

bool place_of_file(struct io *io, const char *uri, const struct source_version *version,
                   struct place *out, struct error *err)
{
    out->source = source_new(io, uri, version, err);
    /* A file that can't be read is still there. Whoever opens it next learns the cause. */
    if (out->source && !out->source->remote)
        source_open(out->source, SOURCE_HEAD, &(struct error){0});
    return out->source != NULL;
}

void place_release(struct place *place)
{
    folder_release(place->folder);
    source_release(place->source);
    *place = (struct place){0};
}

static bool open_file(struct io *io, const char *uri, enum source_edge edge, struct place *out,
                      struct error *err)
{
    out->source = source_new(io, uri, NULL, err);
    if (!out->source || source_open(out->source, edge, err))
        return out->source != NULL;
    error_prefix(err, "%s", out->source->name);
    place_release(out);
    return false;
}

/* Without a last slash a URI is an object, unless that is missing or an empty directory marker and
 * there are keys below it. */
static bool open_on_s3(struct io *io, const char *uri, enum source_edge edge, struct place *out,
                       struct error *err)
{
    struct s3_uri parts;
    bool empty;
    if (!s3_split(uri, &parts, err))
        return false;
    if (!*parts.key || text_ends_with_nocase(uri, "/")) {
        out->folder = folder_of_prefix(io, uri, &empty, err);
        return out->folder || error_wrap(err, "%s", uri);
    }
    bool found = open_file(io, uri, edge, out, err);
    if (found ? out->source->version.size > 0 : err->code != ENOENT)
        return found;
    struct error listing;
    struct folder *folder = folder_of_prefix(io, uri, &empty, &listing);
    if (folder && !empty) {
        place_release(out);
        out->folder = folder;
        return true;
    }
    if (!folder && !found) {
        *err = listing;
        error_prefix(err, "%s", uri);
    }
    folder_release(folder);
    return found;
}

bool place_open(struct io *io, const char *uri, enum source_edge edge, struct place *out,
                struct error *err)
{
    *out = (struct place){0};
    if (uri_is_s3(uri))
        return open_on_s3(io, uri, edge, out, err);
    struct stat status;
    if (uri_is_remote(uri) || stat(uri, &status) != 0 || !S_ISDIR(status.st_mode))
        return open_file(io, uri, edge, out, err);
    out->folder = folder_of_directory(io, uri, err);
    return out->folder || error_wrap(err, "%s", uri);
}
