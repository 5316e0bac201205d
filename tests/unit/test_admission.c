/* Large loads and computations take turns. One thread plays all parts, so a wait shows as the
 * failure of a request that was cancelled beforehand. */
#include "core/base/cache.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

enum { BUDGET = 4 << 20 };

static const struct cache_need local = {.bytes = BUDGET, .for_use = true};
static const struct cache_need remote = {.bytes = BUDGET, .remote = true, .for_use = true};
static struct cache *cache;

static void *load(struct request *req, void *context)
{
    if (!cache_admit(req, cache, *(struct cache_need *)context))
        return NULL;
    return calloc(1, sizeof(struct cached));
}

static void *get(struct request *req, struct cache_need need)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, free};
    static int64_t serial;
    struct cache_key key = {.kind = &kind, .numbers = {serial++}};
    return cache_get(req, cache, &key, &need);
}

static void *hold(struct cache_need need)
{
    struct request req = request_root();
    request_renew(&req, SECONDS(1));
    void *value = get(&req, need);
    assert_non_null(value);
    return value;
}

static bool must_wait(struct cache_need need)
{
    struct request req = request_root();
    request_cancel(&req);
    void *value = get(&req, need);
    bool waited = !value;
    cache_release(value);
    return waited;
}

TEST(a_turn_lasts_until_the_value_is_released)
{
    void *held = hold(local);
    assert_true(must_wait(local));
    cache_release(held);
    assert_false(must_wait(local));
    assert_int_equal(cache_stats(cache).used, 0);
}

TEST(small_and_local_loads_pass_a_remote_one)
{
    void *held = hold(remote);
    assert_true(must_wait(remote));
    assert_false(must_wait(local));
    assert_false(must_wait((struct cache_need){.bytes = CACHE_LARGE - 1, .remote = true}));
    cache_release(held);
}

TEST(a_holder_gets_a_second_value_before_its_deadline)
{
    void *first = hold(local);
    void *second = hold(local);
    cache_release(first);
    cache_release(second);
}

TEST(a_forked_child_does_not_wait_for_its_parent)
{
    void *held = hold(local);
    pid_t child = fork();
    if (child == 0) {
        bool waited = must_wait(local);
        cache_release(held);
        _exit(waited);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    cache_release(held);
}

TEST(computations_take_turns_apart_from_transfers)
{
    struct request req = request_root();
    request_cancel(&req);
    assert_true(cache_reserve(&req, cache, BUDGET));
    assert_true(cache_reserve_scratch(&req, cache, BUDGET));
    assert_false(cache_reserve_scratch(&req, cache, BUDGET));
    assert_int_equal(req.error.code, ECANCELED);
    cache_unreserve_scratch(cache, BUDGET);
    cache_unreserve(cache, BUDGET);
    assert_int_equal(cache_stats(cache).used, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_turn_lasts_until_the_value_is_released),
        cmocka_unit_test(small_and_local_loads_pass_a_remote_one),
        cmocka_unit_test(a_holder_gets_a_second_value_before_its_deadline),
        cmocka_unit_test(a_forked_child_does_not_wait_for_its_parent),
        cmocka_unit_test(computations_take_turns_apart_from_transfers),
    };
    struct error err;
    cache = cache_new(BUDGET, &err);
    if (!cache)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    cache_free(cache);
    return failures;
}
