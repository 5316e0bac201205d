#include "core/io/shelf.h"

#include "core/base/request.h"
#include "core/base/text.h"
#include "core/io/disk_cache.h"
#include "core/io/disk_usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FORMAT_VERSION "v1"
#define REST SECONDS(5)
/* A cache must not be what fills the disk: this much stays free, or a twentieth of a small one. */
#define KEPT_FREE MIB(256)

/* Leaves `*root` NULL if there is no cache directory. */
static bool find_root(const char *chosen, char **root, struct error *err)
{
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *path;
    if (chosen ? !*chosen : !(base && *base == '/') && !(home && *home))
        return true;
    if (chosen)
        path = text_format(err, "%s/" FORMAT_VERSION, chosen);
    else if (base && *base == '/')
        path = text_format(err, "%s/gopfs/" FORMAT_VERSION, base);
    else
        path = text_format(err, "%s/.cache/gopfs/" FORMAT_VERSION, home);
    *root = path ? path_absolute(path, err) : NULL;
    free(path);
    return *root != NULL;
}

struct disk_cache *disk_cache_new(struct io *io, const char *name, int64_t limit, struct error *err)
{
    struct disk_cache *store = allocate(1, sizeof *store, err);
    if (!store)
        return NULL;
    store->io = io;
    store->limit = limit;
    if ((!limit || find_root(io->options.cache_dir, &store->root, err)) &&
        (!store->root || (store->path = text_format(err, "%s/%s", store->root, name))))
        return store;
    disk_cache_free(store);
    return NULL;
}

void disk_cache_free(struct disk_cache *store)
{
    if (!store)
        return;
    free(store->root);
    free(store->path);
    free(store);
}

/* Warns, and leaves out writes for a while. */
static bool rest(struct disk_cache *store, const struct error *cause)
{
    store->resting_until = clock_now() + REST;
    log_warning(&store->io->log, "%s: not caching here for now: %s", store->root, cause->text);
    return false;
}

/* Whoever can write there could change frames, and whoever can read there sees the videos. */
static bool check_private(const struct disk_cache *store, struct error *err)
{
    struct stat status;
    if (stat(store->root, &status) != 0)
        return error_errno(err, errno);
    if (status.st_uid != geteuid())
        return error_set(err, EACCES, "it belongs to another user");
    if (status.st_mode & 077 && chmod(store->root, status.st_mode & 0700) != 0)
        return error_set(err, EACCES, "it is open to other users");
    return true;
}

struct shelf_name shelf_name_of(struct digest key)
{
    struct shelf_name name;
    snprintf(name.text, sizeof name.text, "%02x/%016llx%016llx",
             (unsigned)(key.words[0] % DISK_USAGE_BUCKETS), (unsigned long long)key.words[0],
             (unsigned long long)key.words[1]);
    return name;
}

char *shelf_path(struct disk_cache *store, const char *name)
{
    struct error ignored;
    if (!store->root || !check_private(store, &ignored))
        return NULL;
    return text_format(&ignored, "%s/%s", store->path, name);
}

struct entry *shelf_find(struct disk_cache *store, const char *name, struct digest key)
{
    struct error ignored;
    char *path = shelf_path(store, name);
    int file = path ? open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    struct entry *entry = file >= 0 ? entry_open(file, key, path, &ignored) : NULL;
    if (entry)
        futimens(file, NULL);
    free(path);
    return entry;
}

/* Makes each directory that a slash ends in `path`, from `skip` bytes on. */
static bool make_directories(char *path, size_t skip, struct error *err)
{
    bool ok = true;
    for (char *slash = path + skip; ok && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        ok = access(path, F_OK) == 0 || mkdir(path, 0700) == 0 || errno == EEXIST ||
             error_errno(err, errno);
    }
    return ok;
}

static int64_t count_missing_directories(char *path, size_t skip)
{
    int64_t count = 0;
    for (char *slash = path + skip; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        count += access(path, F_OK) != 0;
    }
    return count;
}

static bool prepare(struct disk_cache *store, int64_t size, struct error *err)
{
    struct statvfs disk;
    if (statvfs(store->path, &disk) != 0) {
        char *path = text_format(err, "%s/", store->path);
        bool made = path && make_directories(path, 0, err) &&
                    (statvfs(path, &disk) == 0 || error_errno(err, errno));
        free(path);
        if (!made)
            return false;
    }
    int64_t kept = min64(KEPT_FREE, (int64_t)(disk.f_blocks * disk.f_frsize / 20));
    if (disk.f_blocks && (int64_t)(disk.f_bavail * disk.f_frsize) - size < kept)
        return error_set(err, ENOSPC, "the disk is nearly full");
    return check_private(store, err);
}

bool shelf_begin(struct disk_cache *store, int64_t size, struct draft *draft)
{
    struct error err;
    if (!store->root || size > store->limit || clock_now() < store->resting_until)
        return false;
    if (!prepare(store, size, &err) || !draft_open(draft, store->path, 0600, &err))
        return rest(store, &err);
    if (!atomic_exchange(&store->swept, true))
        disk_usage_remove_old_drafts(store->path);
    return true;
}

static bool enter(struct request *req, struct disk_cache *store, struct draft *draft, char *path,
                  int64_t cost)
{
    size_t skip = strlen(store->path);
    unsigned bucket = (unsigned)strtoul(path + skip + 1, NULL, 16);
    struct disk_usage ledger;
    if (!disk_usage_lock(req, &ledger, store->path))
        return false;
    cost += count_missing_directories(path, skip) * DISK_USAGE_PAGE;
    /* An entry that is there already may be damaged. Its count goes at the next eviction. */
    unlink(path);
    bool ok = disk_usage_add(&ledger, bucket, cost, store->limit, &req->error) &&
              make_directories(path, skip, &req->error) &&
              draft_publish(draft, path, false, &req->error);
    disk_usage_unlock(&ledger);
    return ok;
}

bool shelf_publish(struct request *req, struct disk_cache *store, struct draft *draft,
                   const char *name)
{
    struct request own = request_child(req);
    int64_t cost = divide_up(lseek(draft->file, 0, SEEK_END), DISK_USAGE_PAGE) * DISK_USAGE_PAGE;
    /* With two directories and the shelf's own, it could never fit. */
    if (cost + (int64_t)4 * DISK_USAGE_PAGE > store->limit)
        return false;
    char *path = text_format(&own.error, "%s/%s", store->path, name);
    bool ok = path && enter(&own, store, draft, path, cost);
    free(path);
    return ok || (!request_is_over(req) && rest(store, &own.error));
}

void shelf_put(struct request *req, struct disk_cache *store, const char *name, struct digest key,
               const void *data, size_t size)
{
    struct draft draft;
    struct error err;
    if (!shelf_begin(store, (int64_t)size, &draft))
        return;
    if (file_write(draft.file, data, size, &err) && entry_seal(draft.file, key, data, &err))
        shelf_publish(req, store, &draft, name);
    else
        rest(store, &err);
    draft_close(&draft);
}
