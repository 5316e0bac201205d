#include "core/base/cache.h"
#include "core/base/pool.h"
#include "core/base/request.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

static struct cache *cache;
static struct request attempt = {.deadline = NO_DEADLINE};
static atomic_int loads, alive;

struct recipe {
    int64_t delay;
    int failure;
};

static void *load(struct request *req, void *context)
{
    const struct recipe *recipe = context;
    loads++;
    usleep((useconds_t)((recipe->delay) / 1000));
    if (recipe->failure) {
        error_from_errno(&req->error, recipe->failure);
        return NULL;
    }
    struct cached *value = allocate(1, sizeof *value, &req->error);
    if (value) {
        value->cost = 10;
        alive++;
    }
    return value;
}

static void destroy(void *value)
{
    alive--;
    free(value);
}

static const struct cache_kind metadata = {CACHE_METADATA, load, destroy};
static const struct cache_kind payload = {CACHE_PAYLOAD, load, destroy};

static void *get(struct request *req, const struct cache_kind *kind, int64_t number,
                 struct recipe recipe)
{
    return cache_get(req, cache, &(struct cache_key){kind, .numbers = {number}}, &recipe);
}

static void use(const struct cache_kind *kind, int64_t number)
{
    cache_release(get(&attempt, kind, number, (struct recipe){0}));
}

static int count_held(const struct cache_kind *kind, int64_t from, int64_t to)
{
    int count = 0;
    for (; from < to; from++) {
        void *value = cache_peek(cache, &(struct cache_key){kind, .numbers = {from}});
        count += value != NULL;
        cache_release(value);
    }
    return count;
}

static int set_up(void **state)
{
    (void)state;
    loads = 0;
    cache = cache_new(200, &attempt.error);
    return !cache;
}

static int tear_down(void **state)
{
    (void)state;
    cache_free(cache);
    return alive;
}

TEST(the_least_recently_used_goes_and_what_is_held_stays)
{
    void *held = get(&attempt, &metadata, 0, (struct recipe){0});
    for (int i = 2; i < 100; i++) {
        use(&metadata, 1);
        use(&metadata, i);
        assert_in_range(cache_stats(cache).used, 1, 200);
    }
    assert_int_equal(loads, 100);
    assert_int_equal(count_held(&metadata, 0, 2) + count_held(&metadata, 82, 100), 20);
    cache_forget(held);
    assert_int_equal(count_held(&metadata, 0, 1), 0);
    assert_int_equal(alive, 20);
    cache_release(held);
    assert_int_equal(alive, 19);
}

TEST(payload_gives_way_to_metadata_down_to_a_quarter)
{
    for (int i = 0; i < 50; i++)
        use(&payload, i);
    for (int i = 0; i < 50; i++)
        use(&metadata, i);
    assert_int_equal(count_held(&payload, 0, 50), 5);
    assert_int_equal(count_held(&metadata, 0, 50), 15);
    cache_charge(cache, 100);
    assert_int_equal(alive, 10);
    cache_charge(cache, -100);
}

static bool get_slowly(struct request *req, void *context, int64_t item)
{
    (void)item;
    int failure = *(int *)context;
    void *value = get(req, &metadata, 0, (struct recipe){MILLISECONDS(10), failure});
    cache_release(value);
    return failure ? !value && req->error.code == failure : value != NULL;
}

TEST(misses_share_a_load_and_a_failure_is_forgotten)
{
    assert_true(parallel_run(&attempt, &(struct parallel_loop){8, 8, &(int){EIO}, get_slowly}));
    loads = 0;
    assert_true(parallel_run(&attempt, &(struct parallel_loop){8, 8, &(int){0}, get_slowly}));
    assert_int_equal(loads, 1);
}

TEST(a_reservation_waits_for_room_until_the_deadline)
{
    assert_true(cache_reserve(&attempt, cache, 1000));
    request_renew(&attempt, MILLISECONDS(5));
    assert_false(cache_reserve(&attempt, cache, 1));
    assert_int_equal(attempt.error.code, ETIMEDOUT);
    attempt.deadline = NO_DEADLINE;
    cache_unreserve(cache, 1000);
    assert_true(cache_reserve(&attempt, cache, 50) && cache_reserve(&attempt, cache, 50));
    cache_unreserve(cache, 100);
    assert_int_equal(cache_stats(cache).used, 0);
}

static bool churn(struct request *req, void *context, int64_t item)
{
    (void)context;
    struct cached *value = get(req, item % 3 ? &payload : &metadata, item % 37, (struct recipe){0});
    bool ok = value && value->key.numbers[0] == item % 37;
    if (ok && item % 11 == 0)
        cache_forget(value);
    cache_release(value);
    return ok;
}

TEST(the_accounts_balance_after_many_threads)
{
    assert_true(parallel_run(&attempt, &(struct parallel_loop){2000, 8, NULL, churn}));
    struct cache_stats stats = cache_stats(cache);
    assert_int_equal(stats.used, alive * 10);
    assert_int_equal(stats.hits + stats.misses, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_least_recently_used_goes_and_what_is_held_stays, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(payload_gives_way_to_metadata_down_to_a_quarter, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(misses_share_a_load_and_a_failure_is_forgotten, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_reservation_waits_for_room_until_the_deadline, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_accounts_balance_after_many_threads, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
