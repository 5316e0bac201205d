#include "core/io/disk_usage.h"

#include "core/base/text.h"
#include "core/io/files.h"

#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_LOCK_WAIT SECONDS(1)
#define LOCK_RETRY (MILLISECONDS(1) / 4)
enum { SAMPLE_SIZE = 4096, DRAFT_LIFE_SECONDS = 3600, LONGEST_NAME = 80 };

struct eviction_candidate {
    int64_t used_at, cost;
    unsigned bucket;
    char name[LONGEST_NAME]; /* below the cache's directory */
};

struct eviction_sample {
    struct eviction_candidate *files;
    size_t count, capacity;
    int64_t cost;
    int top; /* the cache's directory */
};

static DIR *open_directory(int at, const char *name)
{
    int file = openat(at, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return NULL;
    DIR *directory = fdopendir(file);
    if (!directory)
        close(file);
    return directory;
}

/* Returns the file's cost. Without memory for it in the sample, it is only counted. */
static int64_t add_candidate(struct eviction_sample *sample, struct eviction_candidate *file,
                             const struct stat *status)
{
    file->used_at =
        SECONDS(clamp64(status->st_mtim.tv_sec, 0, UINT32_MAX)) + status->st_mtim.tv_nsec;
    file->cost = divide_up(status->st_size, DISK_USAGE_PAGE) * DISK_USAGE_PAGE;
    struct error ignored;
    if (array_reserve(&sample->files, &sample->capacity, sample->count, sizeof *file, &ignored)) {
        sample->files[sample->count++] = *file;
        sample->cost += file->cost;
    }
    return file->cost;
}

/* Adds the files below `parent` to the sample, removes empty directories, and returns the bytes of
 * all that is left. */
static int64_t walk(struct eviction_sample *sample, const char *parent, unsigned bucket)
{
    DIR *directory = open_directory(sample->top, parent);
    if (!directory)
        return 0;
    int64_t total = 0;
    for (const struct dirent *item = readdir(directory); item; item = readdir(directory)) {
        struct eviction_candidate file = {.bucket = bucket};
        int length = snprintf(file.name, LONGEST_NAME, "%s/%s", parent, item->d_name);
        if (*item->d_name == '.' || length >= LONGEST_NAME)
            continue;
        struct stat status;
        if (fstatat(dirfd(directory), item->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            total += walk(sample, file.name, bucket);
        else
            total += add_candidate(sample, &file, &status);
    }
    closedir(directory);
    if (total == 0) {
        if (unlinkat(sample->top, parent, AT_REMOVEDIR) == 0)
            return 0;
    }
    return total + DISK_USAGE_PAGE;
}

static void count_bucket(struct disk_usage *usage, struct eviction_sample *sample, unsigned bucket)
{
    char name[16];
    snprintf(name, sizeof name, "%02x", bucket);
    usage->counts.used[bucket] = walk(sample, name, bucket);
}

/* The usage file and the cache's own directory count too. */
static int64_t total_used(const struct disk_usage *usage)
{
    int64_t total = (int64_t)2 * DISK_USAGE_PAGE;
    for (size_t i = 0; i < DISK_USAGE_BUCKETS; i++)
        total += usage->counts.used[i];
    return total;
}

/* Removes the file, and the directories that it leaves empty. Returns the bytes freed. */
static int64_t remove_file(int top, struct eviction_candidate *file)
{
    if (unlinkat(top, file->name, 0) != 0)
        return 0;
    int64_t freed = file->cost;
    for (char *slash = strrchr(file->name, '/'); slash; slash = strrchr(file->name, '/')) {
        *slash = '\0';
        if (unlinkat(top, file->name, AT_REMOVEDIR) != 0)
            break;
        freed += DISK_USAGE_PAGE;
    }
    return freed;
}

static int compare_ages(const void *a, const void *b)
{
    return compare64(((const struct eviction_candidate *)a)->used_at,
                     ((const struct eviction_candidate *)b)->used_at);
}

/* Evicts the oldest eighth of a sample, so that many writes share one walk; more if the sample is
 * the whole cache and that is not enough. */
static void evict_some(struct disk_usage *usage, struct eviction_sample *sample, int64_t allowed)
{
    int walked = 0;
    sample->count = 0;
    sample->cost = 0;
    for (; walked < DISK_USAGE_BUCKETS && sample->count < SAMPLE_SIZE; walked++) {
        count_bucket(usage, sample, (unsigned)usage->counts.next_bucket);
        usage->counts.next_bucket = (usage->counts.next_bucket + 1) % DISK_USAGE_BUCKETS;
    }
    int64_t excess = total_used(usage) - allowed;
    if (excess <= 0 || !sample->count)
        return;
    qsort(sample->files, sample->count, sizeof *sample->files, compare_ages);
    int64_t wanted = max64(sample->cost / 8, excess / DISK_USAGE_BUCKETS * walked);
    for (size_t i = 0; i < sample->count && wanted > 0; i++) {
        int64_t freed = remove_file(sample->top, &sample->files[i]);
        usage->counts.used[sample->files[i].bucket] -= freed;
        wanted -= freed;
    }
}

static bool is_old_draft(int directory, const char *name)
{
    if (strncmp(name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) != 0)
        return false;
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return time(NULL) - status.st_mtim.tv_sec > DRAFT_LIFE_SECONDS;
}

void disk_usage_remove_old_drafts(const char *path)
{
    DIR *directory = open_directory(AT_FDCWD, path);
    if (!directory)
        return;
    for (const struct dirent *item = readdir(directory); item; item = readdir(directory))
        if (is_old_draft(dirfd(directory), item->d_name))
            unlinkat(dirfd(directory), item->d_name, 0);
    closedir(directory);
}

/* False if the file is new or damaged. */
static bool load_counts(struct disk_usage *usage)
{
    struct error ignored;
    if (!file_read(usage->file, (struct range){0, sizeof usage->counts}, &usage->counts, &ignored))
        return false;
    for (size_t i = 0; i < DISK_USAGE_BUCKETS; i++)
        if (usage->counts.used[i] < 0 || usage->counts.used[i] > INT64_MAX / 2 / DISK_USAGE_BUCKETS)
            return false;
    return usage->counts.next_bucket >= 0 && usage->counts.next_bucket < DISK_USAGE_BUCKETS;
}

/* Nothing but a signal ends a blocking flock, and no descriptor tells when the lock is free. So it
 * is tried again, after a sleep that a cancellation ends. */
static bool lock_file(struct request *req, int file)
{
    int64_t until = clock_now() + LONGEST_LOCK_WAIT;
    while (flock(file, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return error_errno(&req->error, errno);
        if (clock_now() > until)
            return error_set(&req->error, ETIMEDOUT, "another process keeps it locked");
        if (!request_sleep(req, LOCK_RETRY))
            return false;
    }
    return true;
}

bool disk_usage_lock(struct request *req, struct disk_usage *usage, const char *path)
{
    char *name = text_format(&req->error, "%s/usage", path);
    if (!name)
        return false;
    usage->path = path;
    /* A descriptor of its own makes the lock hold between threads too. */
    usage->file = open(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    int code = errno;
    free(name);
    if (usage->file < 0)
        return error_errno(&req->error, code);
    if (!lock_file(req, usage->file)) {
        close(usage->file);
        return false;
    }
    return true;
}

void disk_usage_unlock(struct disk_usage *usage)
{
    /* Closing is not enough: a forked child may share the descriptor. */
    flock(usage->file, LOCK_UN);
    close(usage->file);
}

static void count_all(struct disk_usage *usage, struct eviction_sample *sample)
{
    usage->counts.next_bucket = 0;
    for (unsigned bucket = 0; bucket < DISK_USAGE_BUCKETS; bucket++) {
        sample->count = 0;
        count_bucket(usage, sample, bucket);
    }
}

static bool make_room(struct disk_usage *usage, bool counted, int64_t allowed, struct error *err)
{
    struct eviction_sample sample = {.top = open(usage->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (sample.top < 0)
        return error_errno(err, errno);
    if (!counted)
        count_all(usage, &sample);
    int64_t until = clock_now() + LONGEST_LOCK_WAIT / 2;
    while (total_used(usage) > allowed && clock_now() < until)
        evict_some(usage, &sample, allowed);
    close(sample.top);
    free(sample.files);
    return true;
}

bool disk_usage_add(struct disk_usage *usage, unsigned bucket, int64_t cost, int64_t limit,
                    struct error *err)
{
    assert(bucket < DISK_USAGE_BUCKETS && cost >= 0);
    bool counted = load_counts(usage);
    if (!counted || total_used(usage) + cost > limit) {
        if (!make_room(usage, counted, limit - cost, err))
            return false;
    }
    bool fits = total_used(usage) + cost <= limit;
    if (fits)
        usage->counts.used[bucket] += cost;
    if (!file_write(usage->file, &usage->counts, sizeof usage->counts, err))
        return false;
    if (!fits)
        return error_set(err, EFBIG, "it holds more than its limit");
    return true;
}
