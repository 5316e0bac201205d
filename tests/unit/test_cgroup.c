/* CPU quotas, read from a directory that is laid out like /sys/fs/cgroup. */
#include "core/base/cgroup.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

static char root[] = "/tmp/gopfs-cgroup-XXXXXX";

static int set_up(__attribute__((unused)) void **state)
{
    assert_non_null(mkdtemp(root));
    return chdir(root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int tear_down(__attribute__((unused)) void **state)
{
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int processors(const char *membership)
{
    put("membership", membership);
    return cgroup_processors("membership", root);
}

TEST(the_lowest_quota_on_the_way_up_counts_and_is_rounded_up)
{
    mkdir("pod", 0700);
    mkdir("pod/job", 0700);
    put("pod/job/cpu.max", "max 100000\n");
    assert_int_equal(processors("0::/pod/job\n"), INT_MAX);
    put("pod/cpu.max", "250000 100000\n");
    assert_int_equal(processors("0::/pod/job\n"), 3);
    put("pod/job/cpu.max", "800000 100000\n");
    assert_int_equal(processors("0::/pod/job\n"), 3);
    put("pod/job/cpu.max", "1000 100000\n");
    assert_int_equal(processors("0::/pod/job\n"), 1);
    assert_int_equal(processors("0::/\n"), INT_MAX);
}

TEST(version_1_is_read_though_the_group_is_mounted_as_the_top)
{
    const char *membership = "5:cpuset:/\n4:cpuacct,cpu:/docker/a:b\n0::/\n";
    mkdir("cpu", 0700);
    put("cpu/cpu.cfs_period_us", "50000\n");
    put("cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(processors(membership), INT_MAX);
    put("cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(processors(membership), 4);
    assert_int_equal(processors("5:cpuset:/\n"), INT_MAX);
}

TEST(what_cannot_be_read_is_no_quota)
{
    mkdir("odd", 0700);
    put("odd/cpu.max", "100000 0\n");
    assert_int_equal(processors("\nwords\n1:\n0::/odd"), INT_MAX);
    assert_int_equal(cgroup_processors("absent", root), INT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lowest_quota_on_the_way_up_counts_and_is_rounded_up),
        cmocka_unit_test(version_1_is_read_though_the_group_is_mounted_as_the_top),
        cmocka_unit_test(what_cannot_be_read_is_no_quota),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
