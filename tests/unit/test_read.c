#include "core/base/request.h"
#include "core/io/readahead.h"
#include "core/storage/storage.h"
#include "tests/unit/fake_remote.h"

#define URL "http://server/object"
enum { READ_SIZE = 131072, UNITS = 600 };

static struct source *source;
static int64_t starts[UNITS + 1];

static void begin(int64_t memory, int64_t size)
{
    restart(memory, 0);
    serve(size, NULL);
    source = open_source(URL);
    reset_counts();
}

/* Lets the readahead that has started run to its end, so that the counts are final. */
static void finish(void)
{
    pool_free(io->pool);
    io->pool = NULL;
    source_release(source);
}

static void cut_units(uint64_t seed, int64_t least, int64_t most)
{
    for (int i = 0; i < UNITS; i++)
        starts[i + 1] = starts[i] + least + (int64_t)next_random(&seed) % (most - least + 1);
}

/* Reads in the kernel's steps. */
static bool read_planned(struct request *req, const struct fetch_plan *plan)
{
    uint8_t bytes[READ_SIZE];
    for (struct range part = {.end = plan->unit.start}; part.end < plan->unit.end;) {
        part = (struct range){part.end, min64(part.end + READ_SIZE, plan->unit.end)};
        if (!fetch_range(req, source, plan, part, bytes) || !is_content(bytes, part))
            return false;
    }
    return true;
}

static int64_t read_unit(int unit)
{
    struct fetch_plan plan = {{starts[unit], starts[unit + 1]}, starts[unit + 1], starts[UNITS]};
    assert_true(read_planned(&attempt, &plan));
    return range_length(plan.unit);
}

static void read_alone(int64_t start, int64_t end)
{
    assert_true(read_planned(&attempt, &(struct fetch_plan){{start, end}, -1, end}));
}

TEST(a_unit_costs_one_request_for_just_what_is_missing)
{
    begin(MIB(512), MIB(64));
    read_alone(1000, 1000 + MIB(16));
    read_alone(5000, 9000);
    read_alone(MIB(15), MIB(17));
    assert_int_equal(server.requests, 2);
    assert_int_equal(server.bytes, MIB(17) - 1000);

    read_alone(MIB(20) + 500, MIB(20) + 600);
    reset_counts();
    read_alone(MIB(20), MIB(21));
    assert_int_equal(server.requests, 1);

    read_alone(MIB(30), MIB(34));
    reset_counts();
    read_alone(MIB(30) - 10, MIB(34) + 10);
    assert_int_equal(server.bytes, 20);
    finish();
}

TEST(random_readers_trigger_next_to_no_readahead_even_when_sorted)
{
    int64_t own = 0, fetched = 0;
    cut_units(1, 3000, 7000);
    for (uint64_t seed = 0; seed < 20; seed++) {
        begin(MIB(512), GIB(1));
        uint64_t random = seed;
        for (int unit = 0, left = 64; unit < UNITS; unit++)
            if ((int)(next_random(&random) % (uint64_t)(UNITS - unit)) < left) {
                own += read_unit(unit);
                left--;
            }
        finish();
        assert_in_range(server.requests, 50, 66);
        fetched += server.bytes;
    }
    assert_in_range(fetched, own, own * 108 / 100);
}

TEST(small_units_in_order_take_few_requests)
{
    static const int64_t sizes[][2] = {{1000, 9000}, {1000, 1000}, {9000, 9000}};
    for (uint64_t seed = 0; seed < 12; seed++) {
        begin(MIB(512), GIB(1));
        cut_units(seed, sizes[seed % 3][0], sizes[seed % 3][1]);
        for (int unit = 100; unit < 400; unit++)
            read_unit(unit);
        finish();
        assert_in_range(server.requests, 1, 8);
        assert_in_range(server.bytes, 1, starts[UNITS] - starts[100]);
    }
}

TEST(interleaved_readers_are_told_apart)
{
    begin(MIB(512), GIB(1));
    cut_units(2, 1000, 9000);
    for (int step = 0; step < 100; step++)
        for (int reader = 0; reader < 4; reader++)
            read_unit(reader * 150 + step);
    finish();
    assert_in_range(server.requests, 4, 4 * 7);
    assert_in_range(server.bytes, 1, starts[UNITS]);
}

TEST(a_big_file_in_order_comes_once)
{
    begin(MIB(512), GIB(1));
    struct region region = {source, 777, MIB(24)};
    uint8_t bytes[READ_SIZE];
    for (int64_t step = 0; step < region.length / READ_SIZE; step++) {
        /* The kernel's reads can overtake each other. */
        int64_t at = (step < 16 ? step : step ^ 3) * READ_SIZE;
        assert_true(fetch_region(&attempt, &region, (struct range){at, at + READ_SIZE}, bytes));
        assert_true(is_content(bytes, (struct range){777 + at, 777 + at + READ_SIZE}));
    }
    finish();
    assert_int_equal(server.bytes, region.length);
    assert_in_range(server.requests, 1, 20);
}

TEST(a_fast_reader_gets_a_window_of_many_requests)
{
    struct stream_step step = {.blocks = true, .plan.limit = GIB(1)};
    struct stream_advice last = {0};
    while (step.plan.next < MIB(100)) {
        step.asked = step.plan.unit = (struct range){step.plan.next, step.plan.next + STREAM_BLOCK};
        step.missing = step.plan.next = step.asked.end;
        struct stream_advice advice = readahead_advise(io->streams, &step);
        if (range_length(advice.ahead))
            last = advice;
    }
    assert_in_range(last.ahead.end - MIB(100), 6 * last.chunk, MIB(64));
}

TEST(a_glance_at_a_big_file_costs_one_block)
{
    begin(MIB(512), GIB(1));
    uint8_t bytes[100];
    struct region region = {source, 0, MIB(500)};
    assert_true(fetch_region(&attempt, &region, (struct range){MIB(9), MIB(9) + 100}, bytes));
    assert_false(
        fetch_region(&attempt, &region, (struct range){MIB(500) - 1, MIB(500) + 1}, bytes));
    finish();
    assert_int_equal(server.bytes, KIB(256));
}

TEST(more_large_units_than_memory_holds_cost_a_bounded_surplus)
{
    begin(MIB(32), GIB(1));
    uint8_t bytes[READ_SIZE];
    for (int64_t at = 0; at < MIB(3); at += READ_SIZE)
        for (int64_t reader = 0; reader < 16; reader++) {
            struct fetch_plan plan = {{reader * MIB(8), reader * MIB(8) + MIB(3)}, -1};
            struct range part = {plan.unit.start + at, plan.unit.start + at + READ_SIZE};
            assert_true(fetch_range(&attempt, source, &plan, part, bytes) &&
                        is_content(bytes, part));
        }
    finish();
    assert_in_range(server.bytes, 16 * MIB(3), 16 * MIB(3) * 5 / 2);
}

static bool read_own_stretch(struct request *req, void *context, int64_t reader)
{
    (void)context;
    int64_t start = reader * MIB(8), limit = start + MIB(3), size = KIB(100);
    for (; start + size <= limit; start += size)
        if (!read_planned(req, &(struct fetch_plan){{start, start + size}, start + size, limit}))
            return false;
    return true;
}

TEST(the_budget_holds_with_32_readers)
{
    begin(MIB(32), GIB(1));
    server.delay = MILLISECONDS(1);
    assert_true(parallel_run(&attempt, &(struct parallel_loop){32, 32, NULL, read_own_stretch}));
    finish();
    assert_in_range(server.peak_memory, 1, MIB(32));
    assert_in_range(server.bytes, 1, 32 * MIB(3) * 5 / 4);
}

static bool read_anything(struct request *req, void *context, int64_t item)
{
    (void)context;
    uint64_t random = (uint64_t)item * 7919;
    uint8_t bytes[3][2000];
    int64_t length = 2000 + (int64_t)(next_random(&random) % (item % 8 ? 50000 : 900000));
    int64_t start = (int64_t)next_random(&random) % (server.size - length + 1);
    struct piece pieces[3];
    for (int i = 0; i < 3; i++) {
        int64_t at = start + (int64_t)next_random(&random) % (length - 1999);
        pieces[i] = (struct piece){{at, at + (int64_t)(next_random(&random) % 2001)}, bytes[i]};
    }
    struct fetch_plan plan = {{start, start + length}, start + length, INT64_MAX};
    bool ok = fetch_pieces(req, source, &plan, pieces, 2) &&
              source_read_metadata(req, source, pieces[2].range, bytes[2]);
    for (int i = 0; i < 3; i++)
        ok = ok && is_content(bytes[i], pieces[i].range);
    return ok;
}

TEST(any_overlap_of_units_gives_the_right_bytes)
{
    for (int64_t disk_cache = 0; disk_cache <= MIB(4); disk_cache += MIB(4)) {
        restart(MIB(2), disk_cache);
        serve(MIB(5), disk_cache ? "\"1\"" : NULL);
        source = open_source(URL);
        assert_true(parallel_run(&attempt, &(struct parallel_loop){1000, 8, NULL, read_anything}));
        finish();
    }
}

static bool open_and_read(struct request *req, void *context, int64_t item)
{
    (void)context, (void)item;
    return source_open(req, source, SOURCE_TAIL) &&
           read_planned(req, &(struct fetch_plan){{0, MIB(1)}, -1});
}

TEST(concurrent_opens_and_misses_share_their_requests_and_failures_are_forgotten)
{
    serve(GIB(1), NULL);
    source = source_new(io, URL, NULL, &attempt.error);
    server.down = true;
    assert_false(source_open(&attempt, source, SOURCE_TAIL));
    server.down = false;
    server.delay = MILLISECONDS(20);
    assert_true(parallel_run(&attempt, &(struct parallel_loop){16, 16, NULL, open_and_read}));
    assert_int_equal(server.requests, 2);

    server.down = true;
    assert_false(read_planned(&attempt, &(struct fetch_plan){{MIB(2), MIB(3)}, -1}));
    server.down = false;
    read_alone(MIB(2), MIB(3));
    finish();
}

static void read_footer_and_index(void)
{
    static uint8_t bytes[100000];
    source = open_source(URL);
    for (int64_t size = 10; size <= 100000; size *= 100) {
        struct range range = {server.size - size, server.size};
        assert_true(source_read_metadata(&attempt, source, range, bytes) &&
                    is_content(bytes, range));
    }
    source_release(source);
}

static void assert_new_process_fetches(const char *tag, int64_t requests, int64_t bytes)
{
    restart(MIB(512), 0);
    serve(MIB(1), tag);
    read_footer_and_index();
    assert_int_equal(server.requests, requests);
    assert_int_equal(server.bytes, bytes);
}

TEST(metadata_is_fetched_once_for_each_version_with_a_strong_etag)
{
    assert_new_process_fetches("W/\"1\"", 2, 100000);
    assert_new_process_fetches(NULL, 2, 100000);
    assert_int_equal(survey("cache").files, 0);
    assert_new_process_fetches("\"1\"", 2, 100000);
    assert_new_process_fetches("\"1\"", 1, 1);
    assert_new_process_fetches("\"2\"", 3, 100001);
    assert_new_process_fetches("\"2\"", 1, 1);
}

TEST(the_payload_shelf_serves_other_cuts_than_it_was_given)
{
    for (int run = 0; run < 2; run++) {
        restart(MIB(512), MIB(64));
        serve(GIB(1), "\"1\"");
        source = open_source(URL);
        reset_counts();
        if (run == 0) {
            read_alone(MIB(3), MIB(5));
            read_alone(MIB(5), MIB(6));
        } else {
            read_alone(MIB(4) - 77, MIB(5) + 99);
            assert_int_equal(server.requests, 0);
            read_alone(MIB(3) - 5, MIB(4));
            read_alone(MIB(5), MIB(6) + 7);
            assert_int_equal(server.bytes, 12);
        }
        finish();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(a_unit_costs_one_request_for_just_what_is_missing),
        IO_TEST(random_readers_trigger_next_to_no_readahead_even_when_sorted),
        IO_TEST(small_units_in_order_take_few_requests),
        IO_TEST(interleaved_readers_are_told_apart),
        IO_TEST(a_big_file_in_order_comes_once),
        IO_TEST(a_fast_reader_gets_a_window_of_many_requests),
        IO_TEST(a_glance_at_a_big_file_costs_one_block),
        IO_TEST(more_large_units_than_memory_holds_cost_a_bounded_surplus),
        IO_TEST(the_budget_holds_with_32_readers),
        IO_TEST(any_overlap_of_units_gives_the_right_bytes),
        IO_TEST(concurrent_opens_and_misses_share_their_requests_and_failures_are_forgotten),
        IO_TEST(metadata_is_fetched_once_for_each_version_with_a_strong_etag),
        IO_TEST(the_payload_shelf_serves_other_cuts_than_it_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
