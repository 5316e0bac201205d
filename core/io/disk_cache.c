#include "core/io/disk_cache.h"

#include "core/base/text.h"
#include "core/io/cache_file.h"
#include "core/io/disk_usage.h"
#include "core/io/files.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FORMAT_VERSION "v2"
/* After a failure, writes are left out for this long. */
#define PAUSE SECONDS(5)
/* A cache must not be what fills the disk: this much stays free, or a twentieth of a small one. */
#define KEPT_FREE MIB(256)
/* Stretches are cut at multiples of this, and those of one zone share a directory. */
#define ZONE MIB(4)
/* Damage that is found at the opening is only a miss. Past this size, looking takes too long. */
#define CHECKED_AT_ONCE MIB(32)

struct disk_cache {
    struct io *io;
    char *root; /* the versioned directory; NULL if the cache is off */
    char *path;
    int64_t limit;
    _Atomic int64_t paused_until;
    atomic_bool drafts_removed;
};

/* "BUCKET/FILE" or "BUCKET/DIRECTORY/FILE", below `path`. */
struct disk_cache_name {
    char text[80];
};

/* Leaves `*root` NULL if there is no cache directory. */
static bool find_root(const char *chosen, char **root, struct error *err)
{
    const char *base = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    char *path;
    if (chosen && !*chosen)
        return true;
    if (chosen)
        path = text_format(err, "%s/" FORMAT_VERSION, chosen);
    else if (base && *base == '/')
        path = text_format(err, "%s/gopfs/" FORMAT_VERSION, base);
    else if (home && *home)
        path = text_format(err, "%s/.cache/gopfs/" FORMAT_VERSION, home);
    else
        return true;
    if (!path)
        return false;
    *root = path_absolute(path, err);
    free(path);
    return *root != NULL;
}

static bool find_path(struct disk_cache *cache, const char *name, struct error *err)
{
    if (!cache->limit)
        return true;
    if (!find_root(cache->io->options.cache_dir, &cache->root, err))
        return false;
    if (!cache->root)
        return true;
    cache->path = text_format(err, "%s/%s", cache->root, name);
    return cache->path != NULL;
}

struct disk_cache *disk_cache_new(struct io *io, const char *name, int64_t limit, struct error *err)
{
    struct disk_cache *cache = allocate(1, sizeof *cache, err);
    if (!cache)
        return NULL;
    cache->io = io;
    cache->limit = limit;
    if (!find_path(cache, name, err)) {
        disk_cache_free(cache);
        return NULL;
    }
    return cache;
}

void disk_cache_free(struct disk_cache *cache)
{
    if (!cache)
        return;
    free(cache->root);
    free(cache->path);
    free(cache);
}

bool disk_cache_is_on(const struct disk_cache *cache)
{
    return cache->root != NULL;
}

/* Whoever can write there could change frames, and whoever can read there sees the videos. */
static bool check_private(const struct disk_cache *cache, struct error *err)
{
    struct stat status;
    if (stat(cache->root, &status) != 0)
        return error_errno(err, errno);
    if (status.st_uid != geteuid())
        return error_set(err, EACCES, "it belongs to another user");
    if ((status.st_mode & 077) == 0)
        return true;
    if (chmod(cache->root, status.st_mode & 0700) != 0)
        return error_set(err, EACCES, "it is open to other users");
    return true;
}

static struct disk_cache_name name_of(struct digest key)
{
    struct disk_cache_name name;
    snprintf(name.text, sizeof name.text, "%02x/%016llx%016llx",
             (unsigned)(key.words[0] % DISK_USAGE_BUCKETS), (unsigned long long)key.words[0],
             (unsigned long long)key.words[1]);
    return name;
}

/* The path of `name`, which the caller frees; NULL if the cache can't be read. */
static char *path_of(const struct disk_cache *cache, const char *name)
{
    struct error ignored;
    if (!cache->root)
        return NULL;
    if (!check_private(cache, &ignored))
        return NULL;
    return text_format(&ignored, "%s/%s", cache->path, name);
}

/* NULL if there is no such entry. It counts as used now. */
static struct cache_file *find_entry(const struct disk_cache *cache, const char *name,
                                     struct digest key)
{
    char *path = path_of(cache, name);
    if (!path)
        return NULL;
    struct error ignored;
    struct cache_file *file = NULL;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor >= 0)
        file = cache_file_open(descriptor, key, path, &ignored);
    if (file)
        futimens(descriptor, NULL);
    free(path);
    return file;
}

struct source *disk_cache_open(struct disk_cache *cache, struct digest key)
{
    struct error ignored;
    struct cache_file *file = find_entry(cache, name_of(key).text, key);
    if (!file)
        return NULL;
    if (file->size <= CHECKED_AT_ONCE) {
        if (!cache_file_check(file, &ignored)) {
            cache_file_close(file);
            return NULL;
        }
    }
    cache->io->disk_hits++;
    return cache_file_to_source(cache->io, file, &ignored);
}

/* Reads `range` of an entry that must have `size` bytes. */
static bool read_entry(struct disk_cache *cache, const char *name, struct digest key, int64_t size,
                       struct range range, void *out)
{
    struct cache_file *file = find_entry(cache, name, key);
    if (!file || file->size != size) {
        cache_file_close(file);
        return false;
    }
    struct error err;
    bool ok = cache_file_read(file, range, out, &err);
    if (!ok)
        log_warning(&cache->io->log, "%s: %s", cache->root, err.text);
    cache_file_close(file);
    return ok;
}

bool disk_cache_get(struct disk_cache *cache, struct digest key, void *out, size_t size)
{
    struct range all = {0, (int64_t)size};
    return read_entry(cache, name_of(key).text, key, all.end, all, out);
}

static void pause_writing(struct disk_cache *cache, const struct error *cause)
{
    cache->paused_until = clock_now() + PAUSE;
    log_warning(&cache->io->log, "%s: not caching here for now: %s", cache->root, cause->text);
}

static bool make_directory(const char *path, struct error *err)
{
    if (access(path, F_OK) == 0)
        return true;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_errno(err, errno);
    return true;
}

/* Makes each directory that a slash ends in `path`, past its first `skip` + 1 bytes. */
static bool make_directories(char *path, size_t skip, struct error *err)
{
    for (char *slash = strchr(path + skip + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool made = make_directory(path, err);
        *slash = '/';
        if (!made)
            return false;
    }
    return true;
}

static int64_t count_missing_directories(char *path, size_t skip)
{
    int64_t count = 0;
    for (char *slash = strchr(path + skip + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (access(path, F_OK) != 0)
            count++;
        *slash = '/';
    }
    return count;
}

/* Makes the cache's directory, if it is missing. */
static bool measure_disk(const struct disk_cache *cache, struct statvfs *disk, struct error *err)
{
    if (statvfs(cache->path, disk) == 0)
        return true;
    char *path = text_format(err, "%s/", cache->path);
    if (!path)
        return false;
    bool made = make_directories(path, 0, err);
    free(path);
    if (!made)
        return false;
    if (statvfs(cache->path, disk) != 0)
        return error_errno(err, errno);
    return true;
}

static int open_lock_file(const struct disk_cache *cache)
{
    struct error ignored;
    struct statvfs disk;
    if (!cache->root)
        return -1;
    if (!measure_disk(cache, &disk, &ignored))
        return -1;
    char *path = path_of(cache, "../lock");
    if (!path)
        return -1;
    int file = open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, 0600);
    free(path);
    return file;
}

/* Each key has a byte of an empty file. */
int disk_cache_lock(struct request *req, struct disk_cache *cache, struct digest key)
{
    int file = open_lock_file(cache);
    if (file < 0)
        return -1;
    struct flock byte = {.l_type = F_WRLCK, .l_start = (off_t)(key.words[0] >> 2), .l_len = 1};
    struct request wait = request_child(req);
    request_limit(&wait, cache->io->options.timeout / 4);
    while (fcntl(file, F_OFD_SETLK, &byte) != 0) {
        if (errno != EAGAIN)
            break;
        if (!request_sleep(&wait, MILLISECONDS(5)))
            break;
    }
    return file;
}

/* Closing alone would leave the lock with a child that was forked meanwhile. */
void disk_cache_unlock(int lock)
{
    if (lock < 0)
        return;
    fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    close(lock);
}

static bool open_draft(const struct disk_cache *cache, int64_t size, struct draft *draft,
                       struct error *err)
{
    struct statvfs disk;
    if (!measure_disk(cache, &disk, err))
        return false;
    int64_t kept = min64(KEPT_FREE, (int64_t)(disk.f_blocks * disk.f_frsize / 20));
    if (disk.f_blocks && (int64_t)(disk.f_bavail * disk.f_frsize) - size < kept)
        return error_set(err, ENOSPC, "the disk is nearly full");
    if (!check_private(cache, err))
        return false;
    return draft_open(draft, cache->path, 0600, err);
}

/* False if the cache won't take `size` more bytes now. */
static bool begin_entry(struct disk_cache *cache, int64_t size, struct draft *draft)
{
    if (!cache->root || size > cache->limit || clock_now() < cache->paused_until)
        return false;
    struct error err;
    if (!open_draft(cache, size, draft, &err)) {
        pause_writing(cache, &err);
        return false;
    }
    if (!atomic_exchange(&cache->drafts_removed, true))
        disk_usage_remove_old_drafts(cache->path);
    return true;
}

static bool count_and_link(struct disk_cache *cache, struct disk_usage *usage, struct draft *draft,
                           char *path, int64_t cost, struct error *err)
{
    size_t skip = strlen(cache->path);
    unsigned bucket = (unsigned)strtoul(path + skip + 1, NULL, 16);
    cost += count_missing_directories(path, skip) * DISK_USAGE_PAGE;
    /* An entry that is there already may be damaged. Its count goes at the next eviction. */
    unlink(path);
    if (!disk_usage_add(usage, bucket, cost, cache->limit, err))
        return false;
    if (!make_directories(path, skip, err))
        return false;
    return draft_publish(draft, path, false, err);
}

static bool link_entry(struct request *req, struct disk_cache *cache, struct draft *draft,
                       const char *name, int64_t cost)
{
    char *path = text_format(&req->error, "%s/%s", cache->path, name);
    if (!path)
        return false;
    struct disk_usage usage;
    bool ok = disk_usage_lock(req, &usage, cache->path);
    if (ok) {
        ok = count_and_link(cache, &usage, draft, path, cost, &req->error);
        disk_usage_unlock(&usage);
    }
    free(path);
    return ok;
}

/* The draft is sealed, and stays open. A failure leaves the request's error alone. */
static bool publish_entry(struct request *req, struct disk_cache *cache, struct draft *draft,
                          const char *name)
{
    int64_t size = lseek(draft->file, 0, SEEK_END);
    int64_t cost = divide_up(size, DISK_USAGE_PAGE) * DISK_USAGE_PAGE;
    /* With two directories, the cache's own and its usage file, it could never fit. */
    if (cost + (int64_t)4 * DISK_USAGE_PAGE > cache->limit)
        return false;
    struct request attempt = request_child(req);
    if (link_entry(&attempt, cache, draft, name, cost))
        return true;
    /* A request that has ended says nothing about the directory. */
    if (!request_is_over(req))
        pause_writing(cache, &attempt.error);
    return false;
}

static bool put_entry(struct request *req, struct disk_cache *cache, const char *name,
                      struct digest key, const void *data, size_t size)
{
    struct draft draft;
    if (!begin_entry(cache, (int64_t)size, &draft))
        return false;
    struct error err;
    bool written = file_write(draft.file, data, size, &err);
    if (written)
        written = cache_file_seal(draft.file, key, data, &err);
    bool kept = false;
    if (written)
        kept = publish_entry(req, cache, &draft, name);
    else
        pause_writing(cache, &err);
    draft_close(&draft);
    return kept;
}

bool disk_cache_put(struct request *req, struct disk_cache *cache, struct digest key,
                    const void *data, size_t size)
{
    return put_entry(req, cache, name_of(key).text, key, data, size);
}

/* Its count goes at the next eviction. */
void disk_cache_remove(struct disk_cache *cache, struct digest key)
{
    char *path = path_of(cache, name_of(key).text);
    if (path)
        unlink(path);
    free(path);
}

static bool open_temporary(struct draft *draft, struct error *err)
{
    /* /tmp is often held in memory, so it comes last. */
    const char *places[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!places[i] || !*places[i])
            continue;
        if (draft_open(draft, places[i], 0600, err)) {
            draft_unlink(draft);
            return true;
        }
    }
    return error_wrap(err, "no room for a temporary file");
}

struct disk_cache_writer {
    struct digest key;
    bool (*write)(struct request *req, void *context, int descriptor);
    void *context;
};

/* A failure closes the draft. */
static bool fill_draft(struct request *req, const struct disk_cache_writer *writer,
                       struct draft *draft)
{
    bool ok = writer->write(req, writer->context, draft->file);
    if (ok)
        ok = cache_file_seal(draft->file, writer->key, NULL, &req->error);
    if (!ok)
        draft_close(draft);
    return ok;
}

/* `path` is where the draft was published, or NULL. */
static struct source *source_of_draft(struct io *io, struct draft *draft, struct digest key,
                                      const char *path, struct error *err)
{
    struct cache_file *file = cache_file_open(draft_take(draft), key, path, err);
    if (!file)
        return NULL;
    return cache_file_to_source(io, file, err);
}

static struct source *publish_as_source(struct request *req, struct disk_cache *cache,
                                        struct draft *draft, struct digest key)
{
    struct disk_cache_name name = name_of(key);
    char *path = NULL;
    if (publish_entry(req, cache, draft, name.text))
        path = path_of(cache, name.text);
    struct source *source = source_of_draft(cache->io, draft, key, path, &req->error);
    free(path);
    return source;
}

static bool is_for_want_of_room(const struct error *err)
{
    return err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG || err->code == EROFS;
}

struct source *disk_cache_make(struct request *req, struct disk_cache *cache, struct digest key,
                               bool (*write)(struct request *req, void *context, int descriptor),
                               void *context)
{
    struct disk_cache_writer writer = {key, write, context};
    struct draft draft;
    if (begin_entry(cache, 0, &draft)) {
        if (fill_draft(req, &writer, &draft))
            return publish_as_source(req, cache, &draft, key);
        if (!is_for_want_of_room(&req->error))
            return NULL;
    }
    if (!open_temporary(&draft, &req->error))
        return NULL;
    if (!fill_draft(req, &writer, &draft))
        return NULL;
    return source_of_draft(cache->io, &draft, key, NULL, &req->error);
}

/* An identity is a hash, so keys made by adding to it collide no more than identities do. */
static struct disk_cache_name zone_name(struct digest id, int64_t position)
{
    id.words[0] += (uint64_t)(position / ZONE);
    return name_of(id);
}

static struct digest stretch_key(struct digest id, struct range stretch)
{
    id.words[0] += (uint64_t)stretch.start;
    return id;
}

static struct disk_cache_name stretch_name(struct digest id, struct range stretch)
{
    struct disk_cache_name name = zone_name(id, stretch.start);
    size_t length = strlen(name.text);
    snprintf(name.text + length, sizeof name.text - length, "/%d-%d", (int)(stretch.start % ZONE),
             (int)range_length(stretch));
    return name;
}

/* The stretches of one zone, as last listed. */
struct disk_cache_zone {
    int64_t start;
    struct range *stretches;
    size_t count, capacity;
};

/* Leaves out a file whose name is no stretch's. */
static void add_stretch(struct disk_cache_zone *zone, const char *name)
{
    int64_t offset, length;
    if (!text_take_number(&name, &offset))
        return;
    if (*name != '-')
        return;
    if (!text_to_number(name + 1, &length))
        return;
    if (length > ZONE - offset)
        return;
    struct error ignored;
    if (!array_reserve(&zone->stretches, &zone->capacity, zone->count, sizeof *zone->stretches,
                       &ignored))
        return;
    int64_t start = zone->start + offset;
    zone->stretches[zone->count++] = (struct range){start, start + length};
}

static void list_zone(const struct disk_cache *cache, struct digest id, int64_t start,
                      struct disk_cache_zone *zone)
{
    zone->start = start;
    zone->count = 0;
    char *path = path_of(cache, zone_name(id, start).text);
    if (!path)
        return;
    DIR *directory = opendir(path);
    free(path);
    if (!directory)
        return;
    for (const struct dirent *item = readdir(directory); item; item = readdir(directory))
        add_stretch(zone, item->d_name);
    closedir(directory);
}

/* Reads the longest stored part of `rest` that holds `position`. Returns its length, or 0. */
static int64_t get_part(struct disk_cache *cache, struct digest id, struct disk_cache_zone *zone,
                        int64_t position, struct range rest, uint8_t *out)
{
    int64_t zone_start = position - position % ZONE;
    if (zone->start != zone_start)
        list_zone(cache, id, zone_start, zone);
    struct range best = {0}, part = {0};
    for (size_t i = 0; i < zone->count; i++) {
        struct range common = range_overlap(zone->stretches[i], rest);
        if (common.start <= position && position < common.end &&
            range_length(common) > range_length(part)) {
            best = zone->stretches[i];
            part = common;
        }
    }
    if (range_length(part) == 0)
        return 0;
    struct range inside = {part.start - best.start, part.end - best.start};
    if (!read_entry(cache, stretch_name(id, best).text, stretch_key(id, best), range_length(best),
                    inside, out + (part.start - rest.start)))
        return 0;
    return range_length(part);
}

struct range disk_cache_get_ends(struct disk_cache *cache, struct digest id, struct range range,
                                 void *out)
{
    assert(0 <= range.start && range.start <= range.end);
    struct disk_cache_zone zone = {.start = -1};
    struct range rest = range;
    uint8_t *to = out;
    while (rest.start < rest.end) {
        int64_t size = get_part(cache, id, &zone, rest.start, rest, to);
        if (size == 0)
            break;
        rest.start += size;
        to += size;
    }
    while (rest.start < rest.end) {
        int64_t size = get_part(cache, id, &zone, rest.end - 1, rest, to);
        if (size == 0)
            break;
        rest.end -= size;
    }
    free(zone.stretches);
    return rest;
}

void disk_cache_put_range(struct request *req, struct disk_cache *cache, struct digest id,
                          struct range range, const void *data)
{
    assert(0 <= range.start && range.start <= range.end);
    for (int64_t start = range.start; start < range.end;) {
        struct range stretch = {start, min64((start / ZONE + 1) * ZONE, range.end)};
        put_entry(req, cache, stretch_name(id, stretch).text, stretch_key(id, stretch),
                  (const uint8_t *)data + (start - range.start), (size_t)range_length(stretch));
        start = stretch.end;
    }
}
