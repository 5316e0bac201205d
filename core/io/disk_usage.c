#include "core/io/disk_usage.h"

#include "core/base/request.h"
#include "core/base/text.h"
#include "core/io/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE SECONDS(1)
enum { SAMPLE_SIZE = 4096, DRAFT_LIFE_SECONDS = 3600, LONGEST_NAME = 80 };

struct candidate {
    int64_t used_at, cost;
    unsigned bucket;
    char name[LONGEST_NAME]; /* below the shelf */
};

struct sample {
    struct candidate *files;
    size_t count, capacity;
    int64_t cost;
    int shelf;
};

static DIR *open_directory(int at, const char *name)
{
    int file = openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = file < 0 ? NULL : fdopendir(file);
    if (!directory && file >= 0)
        close(file);
    return directory;
}

/* Adds the files below `parent` to the sample, and returns the bytes of it all. Without memory for
 * a file's name, it is only counted. */
static int64_t walk(struct sample *sample, const char *parent, unsigned bucket)
{
    DIR *directory = open_directory(sample->shelf, parent);
    if (!directory)
        return 0;
    int64_t total = 0;
    struct error ignored;
    for (const struct dirent *item; (item = readdir(directory));) {
        struct candidate file = {.bucket = bucket};
        struct stat status;
        if (*item->d_name == '.' ||
            snprintf(file.name, LONGEST_NAME, "%s/%s", parent, item->d_name) >= LONGEST_NAME ||
            fstatat(dirfd(directory), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode)) {
            total += walk(sample, file.name, bucket);
            continue;
        }
        file.used_at =
            SECONDS(clamp64(status.st_mtim.tv_sec, 0, UINT32_MAX)) + status.st_mtim.tv_nsec;
        file.cost = divide_up(status.st_size, DISK_USAGE_PAGE) * DISK_USAGE_PAGE;
        total += file.cost;
        if (array_reserve(&sample->files, &sample->capacity, sample->count, sizeof file,
                          &ignored)) {
            sample->files[sample->count++] = file;
            sample->cost += file.cost;
        }
    }
    closedir(directory);
    return total || unlinkat(sample->shelf, parent, AT_REMOVEDIR) != 0 ? total + DISK_USAGE_PAGE
                                                                       : 0;
}

static void count_bucket(struct disk_usage *ledger, struct sample *sample, unsigned bucket)
{
    char name[16];
    snprintf(name, sizeof name, "%02x", bucket);
    ledger->counts.used[bucket] = walk(sample, name, bucket);
}

/* The ledger's own file and the shelf's directory count too. */
static int64_t total_used(const struct disk_usage *ledger)
{
    int64_t total = (int64_t)2 * DISK_USAGE_PAGE;
    for (size_t i = 0; i < DISK_USAGE_BUCKETS; i++)
        total += ledger->counts.used[i];
    return total;
}

/* Removes the file, and the directories that it leaves empty. Returns the bytes freed. */
static int64_t remove_file(int shelf, struct candidate *file)
{
    if (unlinkat(shelf, file->name, 0) != 0)
        return 0;
    int64_t freed = file->cost;
    for (char *slash; (slash = strrchr(file->name, '/')); freed += DISK_USAGE_PAGE) {
        *slash = '\0';
        if (unlinkat(shelf, file->name, AT_REMOVEDIR) != 0)
            break;
    }
    return freed;
}

static int compare_ages(const void *a, const void *b)
{
    return compare64(((const struct candidate *)a)->used_at,
                     ((const struct candidate *)b)->used_at);
}

/* Evicts the oldest eighth of a sample, so that many writes share one walk; more if the sample is
 * the whole shelf and that is not enough. */
static void evict_some(struct disk_usage *ledger, struct sample *sample, int64_t allowed)
{
    int walked = 0;
    sample->count = 0;
    sample->cost = 0;
    for (; walked < DISK_USAGE_BUCKETS && sample->count < SAMPLE_SIZE; walked++) {
        count_bucket(ledger, sample, (unsigned)ledger->counts.hand);
        ledger->counts.hand = (ledger->counts.hand + 1) % DISK_USAGE_BUCKETS;
    }
    int64_t excess = total_used(ledger) - allowed;
    if (excess <= 0 || !sample->count)
        return;
    qsort(sample->files, sample->count, sizeof *sample->files, compare_ages);
    int64_t wanted = max64(sample->cost / 8, excess / DISK_USAGE_BUCKETS * walked);
    for (size_t i = 0; i < sample->count && wanted > 0; i++) {
        int64_t freed = remove_file(sample->shelf, &sample->files[i]);
        ledger->counts.used[sample->files[i].bucket] -= freed;
        wanted -= freed;
    }
}

void disk_usage_remove_old_drafts(const char *path)
{
    DIR *directory = open_directory(AT_FDCWD, path);
    if (!directory)
        return;
    struct stat status;
    for (const struct dirent *item; (item = readdir(directory));)
        if (text_take(&(const char *){item->d_name}, DRAFT_PREFIX) &&
            fstatat(dirfd(directory), item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - status.st_mtim.tv_sec > DRAFT_LIFE_SECONDS)
            unlinkat(dirfd(directory), item->d_name, 0);
    closedir(directory);
}

static bool load_counts(struct disk_usage *ledger, struct error *err)
{
    if (!file_read(ledger->file, (struct range){0, sizeof ledger->counts}, &ledger->counts, err))
        return false;
    for (size_t i = 0; i < DISK_USAGE_BUCKETS; i++)
        if (ledger->counts.used[i] < 0 ||
            ledger->counts.used[i] > INT64_MAX / 2 / DISK_USAGE_BUCKETS)
            return false;
    return ledger->counts.hand >= 0 && ledger->counts.hand < DISK_USAGE_BUCKETS;
}

bool disk_usage_lock(struct request *req, struct disk_usage *ledger, const char *path)
{
    char *name = text_format(&req->error, "%s/usage", path);
    if (!name)
        return false;
    /* A descriptor of its own makes the lock hold between threads too. */
    ledger->path = path;
    ledger->file = open(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool ok = ledger->file >= 0 || error_errno(&req->error, errno);
    free(name);
    int64_t until = clock_now() + PATIENCE;
    while (ok && flock(ledger->file, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            ok = error_errno(&req->error, errno);
        else if (clock_now() > until)
            ok = error_set(&req->error, ETIMEDOUT, "another process keeps it locked");
        else
            ok = request_sleep(req, MILLISECONDS(1) / 4);
    }
    if (!ok && ledger->file >= 0)
        close(ledger->file);
    return ok;
}

void disk_usage_unlock(struct disk_usage *ledger)
{
    flock(ledger->file, LOCK_UN);
    close(ledger->file);
}

static bool make_room(struct disk_usage *ledger, bool counted, int64_t allowed, struct error *err)
{
    struct sample sample = {.shelf = open(ledger->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (sample.shelf < 0)
        return error_errno(err, errno);
    if (!counted)
        ledger->counts.hand = 0;
    for (unsigned bucket = 0; !counted && bucket < DISK_USAGE_BUCKETS; bucket++) {
        sample.count = 0;
        count_bucket(ledger, &sample, bucket);
    }
    int64_t until = clock_now() + PATIENCE / 2;
    while (total_used(ledger) > allowed && clock_now() < until)
        evict_some(ledger, &sample, allowed);
    close(sample.shelf);
    free(sample.files);
    return true;
}

bool disk_usage_add(struct disk_usage *ledger, unsigned bucket, int64_t cost, int64_t limit,
                    struct error *err)
{
    bool counted = load_counts(ledger, err);
    if ((!counted || total_used(ledger) + cost > limit) &&
        !make_room(ledger, counted, limit - cost, err))
        return false;
    bool fits = total_used(ledger) + cost <= limit;
    if (fits)
        ledger->counts.used[bucket] += cost;
    return file_write(ledger->file, &ledger->counts, sizeof ledger->counts, err) &&
           (fits || error_set(err, EFBIG, "it holds more than its limit"));
}
