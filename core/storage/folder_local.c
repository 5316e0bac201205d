/* A directory on disk. Symlinks are followed, except back to where we came from or into the mount.
 */
#include "core/storage/folder_kind.h"

#include "core/base/text.h"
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

struct directory {
    struct folder folder;
    char *real_path;
};

struct names {
    struct cached cached;
    struct buffer text; /* each name follows its mark */
    const char **sorted;
    size_t count;
    bool settled;
};

static const struct folder_kind directory_kind;

static bool leads_back(const struct directory *directory, const char *real_path)
{
    for (const struct folder *above = &directory->folder; above; above = above->parent)
        if (path_is_within(((const struct directory *)above)->real_path, real_path))
            return true;
    return false;
}

/* The real path of an entry that the folder shows. What it leaves out is ENOENT. */
static char *examine(const struct directory *directory, const char *name, struct stat *status,
                     struct error *err)
{
    char *path = path_resolve(directory->real_path, name, directory->folder.hidden, err);
    if (!path) {
        if (err->code == ELOOP || err->code == ENOTDIR || err->code == EDEADLK)
            err->code = ENOENT;
        return NULL;
    }
    if (stat(path, status) != 0)
        error_from_errno(err, errno);
    else if (S_ISREG(status->st_mode) || (S_ISDIR(status->st_mode) && !leads_back(directory, path)))
        return path;
    else
        error_from_errno(err, ENOENT);
    free(path);
    return NULL;
}

/* Leaves the mark 0 for an entry that is left out. */
static bool mark_of(const struct directory *directory, const struct dirent *entry, uint8_t *mark,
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

static bool read_names(struct request *req, const struct directory *directory, DIR *stream,
                       struct names *names)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry)
            return errno ? error_errno(&req->error, errno)
                         : buffer_check(&names->text, &req->error);
        uint8_t mark;
        if (!request_check(req) || !mark_of(directory, entry, &mark, &req->error))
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

static bool sort_names(struct names *names, struct error *err)
{
    buffer_shrink(&names->text);
    names->sorted = allocate(names->count, sizeof *names->sorted, err);
    if (!names->sorted)
        return false;
    const char *at = buffer_text(&names->text);
    for (size_t i = 0; i < names->count; i++, at += strlen(at) + 1)
        names->sorted[i] = at + 1;
    qsort(names->sorted, names->count, sizeof *names->sorted, compare_names);
    names->cached.cost = sizeof *names + names->text.size + names->count * sizeof *names->sorted;
    return true;
}

static void destroy_names(void *value)
{
    struct names *names = value;
    buffer_free(&names->text);
    free(names->sorted);
    free(names);
}

static void *load_names(struct request *req, void *context)
{
    const struct directory *directory = context;
    DIR *stream = opendir(directory->real_path);
    if (!stream) {
        error_from_errno(&req->error, errno);
        return NULL;
    }
    struct stat status;
    bool settled = fstat(dirfd(stream), &status) == 0 &&
                   llabs(time(NULL) - status.st_ctim.tv_sec) > COARSEST_SECONDS;
    struct names *names = allocate(1, sizeof *names, &req->error);
    if (names && read_names(req, directory, stream, names) && sort_names(names, &req->error)) {
        names->settled = settled;
    } else if (names) {
        destroy_names(names);
        names = NULL;
    }
    closedir(stream);
    return names;
}

static const struct cache_kind names_kind = {CACHE_METADATA, load_names, destroy_names};

/* What is left out depends on the way here, so all of that is in the key. */
static bool key_of(const struct directory *directory, struct cache_key *key, int64_t *stamp,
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
    ok = ok && digest_of(&way, &version, err);
    buffer_free(&way);
    *stamp = (int64_t)(version.words[0] >> (64 - STAMP_BITS));
    return ok;
}

static struct names *names_for(struct request *req, struct directory *directory, int64_t position)
{
    struct cache *cache = directory->folder.io->cache;
    struct cache_key key;
    int64_t stamp;
    if (!key_of(directory, &key, &stamp, &req->error))
        return NULL;
    key.numbers[0] = position ? position >> INDEX_BITS : stamp;
    struct names *names = cache_peek(cache, &key);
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
    struct names *names = names_for(req, (struct directory *)folder, position);
    if (!names)
        return false;
    int64_t first = names->cached.key.numbers[0] << INDEX_BITS;
    for (size_t i = (uint32_t)position; i < names->count; i++) {
        const char *name = names->sorted[i];
        struct folder_entry entry = {name, name[-1] == MARK_FOLDER, NULL, first + (int64_t)i + 1};
        if (!visit(context, &entry))
            break;
    }
    cache_release(names);
    return true;
}

/* Takes over `real_path`. */
static struct folder *directory_new(const struct folder *model, char *real_path, struct error *err)
{
    struct directory *directory = folder_new(sizeof *directory, model, err);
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
    char *real_path = examine((struct directory *)folder, name, &status, &req->error);
    if (!real_path)
        return false;
    char *path = path_join(folder->name, name, &req->error);
    if (S_ISDIR(status.st_mode)) {
        struct folder model = {&directory_kind, folder->io, folder, path, .mtime = status.st_mtim};
        out->folder = directory_new(&model, real_path, &req->error);
        return out->folder != NULL;
    }
    bool ok = path && place_of_file(req, folder->io, path, NULL, out);
    free(path);
    free(real_path);
    return ok;
}

static bool enter_directory(struct request *req, struct folder *folder,
                            const struct folder_entry *entry, struct place *out)
{
    return find_in_directory(req, folder, entry->name, NULL, out);
}

static void clear_directory(struct folder *folder)
{
    free(((struct directory *)folder)->real_path);
}

static const struct folder_kind directory_kind = {list_directory, find_in_directory,
                                                  enter_directory, clear_directory};

struct folder *folder_of_directory(struct io *io, const char *path, struct error *err)
{
    struct stat status;
    char *real_path = realpath(path, NULL);
    if (!real_path || stat(real_path, &status) != 0 || access(real_path, R_OK | X_OK) != 0) {
        error_from_errno(err, errno);
        free(real_path);
        return NULL;
    }
    struct folder model = {&directory_kind, io, .name = text_copy(real_path, err),
                           .mtime = status.st_mtim};
    return directory_new(&model, real_path, err);
}
