/* For tests of core/io: an io with a scratch directory, and content that tells its own offset. */
#pragma once

#include "core/base/request.h"
#include "core/base/text.h"
#include "core/io/read.h"
#include "core/storage/storage.h"

#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static char scratch[256];
static struct io *io;
static struct request attempt = {.deadline = NO_DEADLINE};

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407;
    return *state >> 24;
}

/* The content repeats after a prime number of bytes, which no fault is likely to be off by. */
static uint8_t pattern[65521];

static inline struct cursor pattern_at(struct range range)
{
    int64_t at = range.start % (int64_t)sizeof pattern;
    return cursor_of(pattern + at,
                     (size_t)min64((int64_t)sizeof pattern - at, range_length(range)));
}

static inline void fill(uint8_t *out, struct range range)
{
    while (range.start < range.end) {
        struct cursor part = pattern_at(range);
        out = mempcpy(out, part.data, part.left);
        range.start += (int64_t)part.left;
    }
}

static inline bool is_content(const uint8_t *bytes, struct range range)
{
    while (range.start < range.end) {
        struct cursor part = pattern_at(range);
        if (memcmp(bytes, part.data, part.left) != 0)
            return false;
        bytes += part.left;
        range.start += (int64_t)part.left;
    }
    return true;
}

static inline bool write_content(int file, int64_t size)
{
    uint8_t bytes[4096];
    for (struct range part = {0}; part.end < size;) {
        part = (struct range){part.end, min64(part.end + (int64_t)sizeof bytes, size)};
        fill(bytes, part);
        if (write(file, bytes, (size_t)range_length(part)) != range_length(part))
            return false;
    }
    return true;
}

static inline void make_file(const char *path, int64_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    assert_true(file >= 0);
    assert_true(write_content(file, size));
    close(file);
}

static inline struct source *open_source(const char *uri)
{
    struct source *source = source_new(io, uri, NULL, &attempt.error);
    assert_non_null(source);
    assert_true(source_open(&attempt, source, SOURCE_TAIL));
    return source;
}

/* Ends the io as a process would, and starts another on the same cache directory. */
static inline void restart(int64_t memory, int64_t disk_cache)
{
    struct options options = options_default();
    options.cache_dir = "cache";
    options.memory = memory;
    options.disk_cache = disk_cache;
    io_free(io);
    io = io_new(&attempt, &options);
    assert_non_null(io);
}

static struct tally {
    int64_t files, bytes; /* `bytes` counts whole pages, and directories too */
    mode_t modes;
} tally_total;

static inline int add_to_tally(const char *path, const struct stat *status, int kind,
                               struct FTW *place)
{
    (void)path;
    (void)place;
    tally_total.files += kind == FTW_F;
    tally_total.bytes += kind == FTW_F ? divide_up(status->st_size, 4096) * 4096 : 4096;
    tally_total.modes |= status->st_mode & 0777;
    return 0;
}

static inline struct tally tally(const char *path)
{
    tally_total = (struct tally){0};
    nftw(path, add_to_tally, 8, FTW_PHYS);
    return tally_total;
}

static inline int remove_item(const char *path, const struct stat *status, int kind,
                              struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static inline int set_up(void **state)
{
    (void)state;
    uint64_t random = 0;
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)(next_random(&random) >> 24);
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/gopfs-test-XXXXXX", parent ? parent : "/tmp");
    if (!mkdtemp(scratch))
        return -1;
    if (chdir(scratch) != 0)
        return -1;
    restart(MIB(512), 0);
    return 0;
}

static inline int tear_down(void **state)
{
    (void)state;
    io_free(io);
    io = NULL;
    if (chdir("/") != 0)
        return -1;
    return nftw(scratch, remove_item, 8, FTW_DEPTH | FTW_PHYS);
}

/* Work on a thread of its own, under a request that the test may cancel. */
struct background {
    bool (*work)(struct request *req);
    struct request request;
    pthread_t thread;
    bool ok;
};

static inline void *run_background(void *argument)
{
    struct background *job = argument;
    job->ok = job->work(&job->request);
    return NULL;
}

/* Gives the work a moment to get to its wait. The deadline turns a hang into a failure. */
static inline void background_start(struct background *job, bool (*work)(struct request *req))
{
    *job = (struct background){.work = work, .request = request_root()};
    request_renew(&job->request, SECONDS(20));
    assert_true(thread_start(&job->thread, run_background, job));
    usleep(30000);
}

/* Returns 0 or the errno. */
static inline int background_end(struct background *job)
{
    pthread_join(job->thread, NULL);
    assert_true(clock_now() < job->request.deadline);
    return job->ok ? 0 : job->request.error.code;
}

static inline int background_cancel(struct background *job)
{
    request_cancel(&job->request);
    return background_end(job);
}

#define IO_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define TEST(name) static void name(__attribute__((unused)) void **state)
