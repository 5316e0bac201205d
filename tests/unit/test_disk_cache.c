#include "core/io/disk_cache.h"
#include "core/io/disk_usage.h"
#include "core/io/files.h"
#include "tests/unit/io_fixture.h"

#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

#define PAYLOAD "cache/v2/payload"
enum { SIZE = 40000 };

static struct digest key_of(int64_t number)
{
    return (struct digest){{(uint64_t)number * 0x9e3779b1, 7}};
}

static const char *path_of(int64_t number)
{
    static char path[128];
    unsigned long long word = key_of(number).words[0];
    snprintf(path, sizeof path, PAYLOAD "/%02llx/%016llx0000000000000007", word % 256, word);
    return path;
}

static void put(int64_t number)
{
    uint8_t bytes[SIZE];
    fill(bytes, (struct range){number, number + SIZE});
    disk_cache_put(&attempt, io->payload, key_of(number), bytes, SIZE);
}

static bool has(int64_t number)
{
    uint8_t bytes[SIZE];
    bool found = disk_cache_get(io->payload, key_of(number), bytes, SIZE);
    assert_true(!found || is_content(bytes, (struct range){number, number + SIZE}));
    return found;
}

static void flip(const char *path, int64_t position)
{
    uint8_t byte = 0;
    int file = open(path, O_RDWR);
    assert_int_equal(pread(file, &byte, 1, position), 1);
    byte ^= 1;
    assert_int_equal(pwrite(file, &byte, 1, position), 1);
    close(file);
}

TEST(a_damaged_cut_or_misplaced_entry_is_removed)
{
    restart(MIB(512), MIB(1));
    const int64_t places[] = {0, 16384, SIZE - 1, SIZE, SIZE + 11, SIZE + 12, SIZE + 19};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        put(1);
        assert_true(has(1));
        if (i % 2)
            flip(path_of(1), places[i / 2]);
        else
            assert_int_equal(truncate(path_of(1), places[i / 2]), 0);
        assert_false(has(1));
        assert_int_equal(access(path_of(1), F_OK), -1);
    }
    put(1);
    put(2);
    assert_int_equal(rename(path_of(1), "moved"), 0);
    assert_int_equal(rename("moved", path_of(2)), 0);
    assert_false(has(2));
}

TEST(a_cache_stays_private_and_within_its_limit_and_keeps_what_is_used)
{
    restart(MIB(512), MIB(1));
    for (int i = 0; i < 100; i++) {
        put(i);
        assert_true(has(i));
        assert_true(has(0));
        /* File times are too coarse to order entries that are made this fast. */
        if (i)
            utimensat(AT_FDCWD, path_of(i), (struct timespec[2]){{i}, {i}}, 0);
        assert_in_range(tally(PAYLOAD).bytes, i < 30 ? 0 : MIB(1) * 3 / 4, MIB(1));
    }
    assert_true(has(90));
    assert_false(has(50));
    assert_int_equal(tally("cache").modes & 077, 0);

    restart(MIB(512), KIB(200));
    put(100);
    assert_true(has(100));
    assert_in_range(tally(PAYLOAD).bytes, 1, KIB(200));
}

TEST(a_lost_count_and_old_drafts_are_put_right)
{
    for (int round = 0; round < 3; round++) {
        restart(MIB(512), MIB(1));
        for (int i = 0; i < 30; i++)
            put(round * 30 + i);
        assert_true(has(round * 30 + 29));
        assert_in_range(tally(PAYLOAD).bytes, 1, MIB(1));
        assert_int_equal(access(PAYLOAD "/" DRAFT_PREFIX "old", F_OK), -1);
        make_file(PAYLOAD "/usage", round ? 3000 : 0);
        make_file(PAYLOAD "/" DRAFT_PREFIX "old", 10);
        utimensat(AT_FDCWD, PAYLOAD "/" DRAFT_PREFIX "old", (struct timespec[2]){{1}, {1}}, 0);
    }
}

TEST(writers_that_run_at_once_and_get_killed_leave_a_sound_cache)
{
    restart(MIB(512), MIB(1));
    for (int round = 0; round < 5; round++) {
        pid_t children[4];
        for (int i = 0; i < 4; i++) {
            children[i] = fork();
            assert_true(children[i] >= 0);
            for (uint64_t random = (uint64_t)round * 4 + (uint64_t)i; children[i] == 0;)
                put((int64_t)(next_random(&random) % 200));
        }
        usleep((useconds_t)((MILLISECONDS(40)) / 1000));
        for (int i = 0; i < 4; i++) {
            kill(children[i], SIGKILL);
            waitpid(children[i], NULL, 0);
        }
        assert_in_range(tally(PAYLOAD).bytes, 0, MIB(1));
        for (int i = 0; i < 200; i++) {
            bool exists = access(path_of(i), F_OK) == 0;
            assert_int_equal(has(i), exists);
        }
    }
    put(1000);
    assert_true(has(1000));
}

/* Fails for want of room as often as `*context` says. */
static bool write_entry(struct request *req, void *context, int descriptor)
{
    int *failures = context;
    if ((*failures)-- > 0)
        return error_errno(&req->error, ENOSPC);
    if (!write_content(descriptor, MIB(2) + 5))
        return false;
    return lseek(descriptor, 3, SEEK_SET) == 3;
}

static void assert_reads_and_release(struct source *source)
{
    static uint8_t bytes[MIB(2) + 5];
    assert_non_null(source);
    assert_int_equal(source->version.size, sizeof bytes);
    for (struct range range = {0, sizeof bytes}; range.start < range.end; range.end -= 300001) {
        assert_true(region_read_range(&attempt, region_of(source), &hint_file, range, bytes));
        assert_true(is_content(bytes, range));
        range.start += 16000;
    }
    source_release(source);
}

TEST(a_made_entry_is_a_checked_source_that_outlives_eviction)
{
    restart(MIB(512), MIB(3));
    assert_null(disk_cache_open(io->payload, key_of(1)));
    struct source *first =
        disk_cache_make(&attempt, io->payload, key_of(1), write_entry, &(int){0});
    assert_reads_and_release(disk_cache_open(io->payload, key_of(1)));
    struct source *second =
        disk_cache_make(&attempt, io->payload, key_of(2), write_entry, &(int){0});
    assert_null(disk_cache_open(io->payload, key_of(1)));
    assert_reads_and_release(first);

    uint8_t byte;
    flip(path_of(2), 100);
    assert_false(
        region_read_range(&attempt, region_of(second), &hint_direct, (struct range){0, 1}, &byte));
    assert_int_equal(attempt.error.code, EIO);
    assert_null(disk_cache_open(io->payload, key_of(2)));
    source_release(second);
}

TEST(a_cache_that_is_off_small_full_or_unusable_still_makes_entries)
{
    const int64_t limits[] = {0, MIB(1), MIB(8), MIB(8)};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        restart(MIB(512), limits[i]);
        if (i == 3) {
            assert_int_equal(rename("cache", "moved"), 0);
            make_file("cache", 0);
        }
        assert_reads_and_release(
            disk_cache_make(&attempt, io->payload, key_of(1), write_entry, &(int){i == 2}));
        assert_null(disk_cache_open(io->payload, key_of(1)));
    }
    assert_null(disk_cache_make(&attempt, io->payload, key_of(1), write_entry, &(int){2}));
    assert_int_equal(attempt.error.code, ENOSPC);
}

static bool lock_usage(struct request *req)
{
    struct disk_usage usage;
    if (!disk_usage_lock(req, &usage, PAYLOAD))
        return false;
    disk_usage_unlock(&usage);
    return true;
}

TEST(a_cancellation_ends_the_wait_for_the_lock_and_does_not_pause_the_cache)
{
    restart(MIB(512), MIB(1));
    put(1);
    int file = open(PAYLOAD "/usage", O_RDWR);
    assert_int_equal(flock(file, LOCK_EX), 0);
    struct background locker;
    background_start(&locker, lock_usage);
    assert_int_equal(background_cancel(&locker), ECANCELED);
    disk_cache_put(&locker.request, io->payload, key_of(2), "x", 1);
    assert_int_equal(access(path_of(2), F_OK), -1);
    close(file);
    put(3);
    assert_true(has(3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(a_damaged_cut_or_misplaced_entry_is_removed),
        IO_TEST(a_cache_stays_private_and_within_its_limit_and_keeps_what_is_used),
        IO_TEST(a_lost_count_and_old_drafts_are_put_right),
        IO_TEST(writers_that_run_at_once_and_get_killed_leave_a_sound_cache),
        IO_TEST(a_made_entry_is_a_checked_source_that_outlives_eviction),
        IO_TEST(a_cache_that_is_off_small_full_or_unusable_still_makes_entries),
        IO_TEST(a_cancellation_ends_the_wait_for_the_lock_and_does_not_pause_the_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
