#include "core/storage/folder_local.h"

#include "core/base/file_uri.h"
#include "core/base/text.h"
#include "core/storage/file_source.h"
#include "core/storage/path.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A position is a listing's stamp and an index, so a reader keeps its listing through a change. */
enum { INDEX_BITS = 32, STAMP_BITS = 24 };
/* Some file systems keep times so coarsely that a second change this soon leaves them as they are.
 */
enum { COARSEST_SECONDS = 2 };
enum { MARK_FILE = 'f', MARK_FOLDER = 'd' };

struct local_folder {
    struct folder folder;
    char *real_path;
};

struct local_names {
    struct cached cached;
    struct buffer text; /* each name follows its mark */
    const char **sorted;
    size_t count;
    bool settled; /* any later change of the directory will show in its times */
};

static bool leads_back(const struct local_folder *directory, const char *real_path)
{
    for (const struct folder *above = &directory->folder; above; above = above->parent)
        if (path_is_within(((const struct local_folder *)above)->real_path, real_path))
            return true;
    return false;
}

static bool check_shown(const struct local_folder *directory, const char *real_path,
                        struct stat *status, struct error *err)
{
    if (stat(real_path, status) != 0)
        return error_errno(err, errno);
    if (S_ISREG(status->st_mode) || (S_ISDIR(status->st_mode) && !leads_back(directory, real_path)))
        return true;
    return error_errno(err, ENOENT);
}

/* The real path of an entry that the folder shows. What it leaves out is ENOENT. */
static char *examine(const struct local_folder *directory, const char *name, struct stat *status,
                     struct error *err)
{
    char *path = path_resolve(directory->real_path, name, directory->folder.hidden, err);
    if (!path) {
        if (err->code == ELOOP || err->code == ENOTDIR || err->code == EDEADLK)
            err->code = ENOENT;
        return NULL;
    }
    if (!check_shown(directory, path, status, err)) {
        free(path);
        return NULL;
    }
    return path;
}

/* Leaves the mark 0 for an entry that is left out. */
static bool mark_of(const struct local_folder *directory, const struct dirent *entry, uint8_t *mark,
                    struct error *err)
{
    *mark = entry->d_type == DT_REG ? MARK_FILE : 0;
    if (*mark || !text_is_file_name(entry->d_name))
        return true;
    struct stat status;
    char *path = examine(directory, entry->d_name, &status, err);
    if (!path)
        return err->code == ENOENT || err->code == EACCES || err->code == ENAMETOOLONG;
    free(path);
    *mark = S_ISDIR(status.st_mode) ? MARK_FOLDER : MARK_FILE;
    return true;
}

static bool read_names(struct request *req, const struct local_folder *directory, DIR *stream,
                       struct local_names *names)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry && errno)
            return error_errno(&req->error, errno);
        if (!entry)
            return buffer_check(&names->text, &req->error);
        if (!request_check(req))
            return false;
        uint8_t mark;
        if (!mark_of(directory, entry, &mark, &req->error))
            return false;
        if (mark) {
            buffer_put(&names->text, &mark, 1);
            buffer_put(&names->text, entry->d_name, strlen(entry->d_name) + 1);
            names->count++;
        }
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool sort_names(struct local_names *names, struct error *err)
{
    buffer_shrink(&names->text);
    names->sorted = allocate(names->count, sizeof *names->sorted, err);
    if (!names->sorted)
        return false;
    const char *at = buffer_text(&names->text);
    for (size_t i = 0; i < names->count; i++) {
        names->sorted[i] = at + 1;
        at += strlen(at) + 1;
    }
    qsort(names->sorted, names->count, sizeof *names->sorted, compare_names);
    names->cached.cost = sizeof *names + names->text.size + names->count * sizeof *names->sorted;
    return true;
}

static void destroy_names(void *value)
{
    struct local_names *names = value;
    buffer_free(&names->text);
    free(names->sorted);
    free(names);
}

static bool is_settled(DIR *stream)
{
    struct stat status;
    if (fstat(dirfd(stream), &status) != 0)
        return false;
    return llabs(time(NULL) - status.st_ctim.tv_sec) > COARSEST_SECONDS;
}

static bool fill_names(struct request *req, const struct local_folder *directory,
                       struct local_names *names)
{
    DIR *stream = opendir(directory->real_path);
    if (!stream)
        return error_errno(&req->error, errno);
    names->settled = is_settled(stream);
    bool ok = read_names(req, directory, stream, names);
    closedir(stream);
    if (!ok)
        return false;
    return sort_names(names, &req->error);
}

static void *load_names(struct request *req, void *context)
{
    struct local_names *names = allocate(1, sizeof *names, &req->error);
    if (!names)
        return NULL;
    if (!fill_names(req, context, names)) {
        destroy_names(names);
        return NULL;
    }
    return names;
}

static const struct cache_kind names_kind = {CACHE_METADATA, load_names, destroy_names};

/* What is left out depends on the way here, so all of that is in the key. */
static bool key_of(const struct local_folder *directory, struct cache_key *key, int64_t *stamp,
                   struct error *err)
{
    struct stat status;
    if (stat(directory->real_path, &status) != 0)
        return error_errno(err, errno);
    struct buffer way = {0};
    buffer_printf(&way, "%s%c%s", directory->folder.name, 0, directory->real_path);
    *key = (struct cache_key){.kind = &names_kind};
    bool ok = digest_of(&way, &key->id, err);
    struct digest version = {0};
    buffer_put(&way, &status.st_ino, sizeof status.st_ino);
    buffer_put(&way, &status.st_mtim, sizeof status.st_mtim);
    buffer_put(&way, &status.st_ctim, sizeof status.st_ctim);
    if (ok)
        ok = digest_of(&way, &version, err);
    buffer_free(&way);
    *stamp = (int64_t)(version.words[0] >> (64 - STAMP_BITS));
    return ok;
}

static struct local_names *names_for(struct request *req, struct local_folder *directory,
                                     int64_t position)
{
    struct cache *cache = directory->folder.io->cache;
    struct cache_key key;
    int64_t stamp;
    if (!key_of(directory, &key, &stamp, &req->error))
        return NULL;
    key.numbers[0] = position ? position >> INDEX_BITS : stamp;
    struct local_names *names = cache_peek(cache, &key);
    if (names && (position || names->settled))
        return names;
    if (names)
        cache_forget(names);
    cache_release(names);
    key.numbers[0] = stamp;
    return cache_get(req, cache, &key, directory);
}

static bool list_directory(struct request *req, struct folder *folder, int64_t position,
                           folder_visit *visit, void *context)
{
    struct local_names *names = names_for(req, (struct local_folder *)folder, position);
    if (!names)
        return false;
    int64_t first = names->cached.key.numbers[0] << INDEX_BITS;
    for (size_t i = (uint32_t)position; i < names->count; i++) {
        const char *name = names->sorted[i];
        struct folder_entry entry = {
            .name = name,
            .is_folder = name[-1] == MARK_FOLDER,
            .next = first + (int64_t)i + 1,
        };
        if (!visit(context, &entry))
            break;
    }
    cache_release(names);
    return true;
}

/* Takes over `real_path`. */
static struct folder *directory_new(const struct folder *model, char *real_path, struct error *err)
{
    struct local_folder *directory = folder_new(sizeof *directory, model, err);
    if (!directory) {
        free(real_path);
        return NULL;
    }
    directory->real_path = real_path;
    return &directory->folder;
}

static bool find_in_directory(struct request *req, struct folder *folder, const char *name,
                              const enum source_edge *edge, struct place *out)
{
    (void)edge;
    struct stat status;
    char *real_path = examine((struct local_folder *)folder, name, &status, &req->error);
    if (!real_path)
        return false;
    char *path = path_join(folder->name, name, &req->error);
    if (!path) {
        free(real_path);
        return false;
    }
    bool ok;
    if (S_ISDIR(status.st_mode)) {
        struct folder model = {
            .ops = folder->ops,
            .io = folder->io,
            .parent = folder,
            .name = path,
            .mtime = status.st_mtim,
        };
        out->folder = directory_new(&model, real_path, &req->error);
        ok = out->folder != NULL;
    } else {
        free(real_path);
        ok = place_of_source(req, file_source_new, folder->io, path, NULL, out);
    }
    free(path);
    return ok;
}

static void free_directory(struct folder *folder)
{
    free(((struct local_folder *)folder)->real_path);
}

static const struct folder_ops directory_ops = {
    .list = list_directory,
    .find = find_in_directory,
    .free = free_directory,
};

static struct folder *open_top(struct io *io, const char *path, struct timespec mtime,
                               struct error *err)
{
    char *real_path = realpath(path, NULL);
    if (!real_path)
        goto fail;
    if (access(real_path, R_OK | X_OK) != 0)
        goto fail;
    struct folder model = {.ops = &directory_ops, .io = io, .name = real_path, .mtime = mtime};
    return directory_new(&model, real_path, err);
fail:
    error_from_errno(err, errno);
    free(real_path);
    return NULL;
}

static bool open_path(struct request *req, struct io *io, const char *path, enum source_edge edge,
                      struct place *out)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists || !S_ISDIR(status.st_mode))
        return place_open_source(req, file_source_new, io, path, edge, out);
    out->folder = open_top(io, path, status.st_mtim, &req->error);
    if (!out->folder)
        return error_wrap(&req->error, "%s", path);
    return true;
}

bool place_open_local(struct request *req, struct io *io, const char *uri, enum source_edge edge,
                      struct place *out)
{
    char *path = file_uri_path(uri, &req->error);
    if (!path)
        return false;
    bool ok = open_path(req, io, path, edge, out);
    free(path);
    return ok;
}
