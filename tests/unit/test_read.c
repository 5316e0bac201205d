#include "core/io/readahead.h"
#include "tests/unit/fake_remote.h"

#include <sys/wait.h>

enum { READ_SIZE = 131072, UNITS = 600 };

static struct source *source;
static int64_t starts[UNITS + 1];

static void begin(int64_t memory, int64_t size)
{
    restart(memory, 0);
    serve(size, NULL);
    source = open_fake_source();
    reset_counts();
}

/* Lets the readahead that has started run to its end, so that the counts are final. */
static void finish(void)
{
    while (source->references > 1)
        usleep(100);
    source_release(source);
}

static void cut_units(uint64_t seed, int64_t least, int64_t most)
{
    for (int i = 0; i < UNITS; i++)
        starts[i + 1] = starts[i] + least + (int64_t)next_random(&seed) % (most - least + 1);
}

/* Reads a unit in the kernel's steps. Readahead stops at `limit`. */
static bool read_in_steps(struct request *req, struct range unit, int64_t next, int64_t limit)
{
    struct region region = {source, 0, limit};
    struct read_hint hint = {READ_PAYLOAD, unit, next};
    uint8_t bytes[READ_SIZE];
    for (struct range part = {.end = unit.start}; part.end < unit.end;) {
        part = (struct range){part.end, min64(part.end + READ_SIZE, unit.end)};
        if (!region_read_range(req, &region, &hint, part, bytes))
            return false;
        if (!is_content(bytes, part))
            return error_set(&req->error, EDAMAGED, "wrong bytes");
    }
    return true;
}

static int64_t read_unit(int number)
{
    struct range unit = {starts[number], starts[number + 1]};
    assert_true(read_in_steps(&attempt, unit, unit.end, starts[UNITS]));
    return range_length(unit);
}

static void read_alone(int64_t start, int64_t end)
{
    assert_true(read_in_steps(&attempt, (struct range){start, end}, -1, end));
}

static bool read_first_megabyte(struct request *req)
{
    return read_in_steps(req, (struct range){0, MIB(1)}, -1, MIB(1));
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

TEST(a_run_opens_a_window_early_unless_its_reader_may_be_random)
{
    cut_units(1, 1000, 1000);
    const struct {
        int first, count;
        bool was_random, opens;
    } cases[] = {
        {100, 2, false, false}, {100, 3, false, true}, {100, 4, true, false},
        {0, 4, false, false},   {0, 5, false, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(MIB(512), GIB(1));
        if (cases[i].was_random)
            read_unit(50);
        for (int step = 0; step < cases[i].count; step++)
            read_unit(cases[i].first + step);
        finish();
        assert_in_range(server.bytes, cases[i].opens ? 300000 : 2000,
                        cases[i].opens ? 600000 : 7000);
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
        assert_true(region_read_range(&attempt, &region, &hint_file,
                                      (struct range){at, at + READ_SIZE}, bytes));
        assert_true(is_content(bytes, (struct range){777 + at, 777 + at + READ_SIZE}));
    }
    finish();
    assert_int_equal(server.bytes, region.length);
    assert_in_range(server.requests, 1, 20);
}

TEST(a_fast_reader_gets_a_window_of_many_requests)
{
    struct readahead_step step = {.blocks = true, .limit = GIB(1)};
    struct readahead_advice last = {0};
    while (step.next < MIB(100)) {
        step.unit = (struct range){step.next, step.next + READAHEAD_BLOCK};
        step.asked = step.unit;
        step.next = step.unit.end;
        step.missing = step.unit.end;
        struct readahead_advice advice = readahead_advise(io->readahead, &step);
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
    assert_true(region_read_range(&attempt, &region, &hint_file,
                                  (struct range){MIB(9), MIB(9) + 100}, bytes));
    assert_false(region_read_range(&attempt, &region, &hint_file,
                                   (struct range){MIB(500) - 1, MIB(500) + 1}, bytes));
    finish();
    assert_int_equal(server.bytes, KIB(256));
}

TEST(more_large_units_than_memory_holds_cost_a_bounded_surplus)
{
    begin(MIB(32), GIB(1));
    uint8_t bytes[READ_SIZE];
    for (int64_t at = 0; at < MIB(3); at += READ_SIZE)
        for (int64_t reader = 0; reader < 16; reader++) {
            struct read_hint hint = {READ_PAYLOAD, {reader * MIB(8), reader * MIB(8) + MIB(3)}, -1};
            struct range part = {hint.unit.start + at, hint.unit.start + at + READ_SIZE};
            assert_true(region_read_range(&attempt, region_of(source), &hint, part, bytes));
            assert_true(is_content(bytes, part));
        }
    finish();
    assert_in_range(server.bytes, 16 * MIB(3), 16 * MIB(3) * 5 / 2);
}

static bool read_own_stretch(struct request *req, void *context, int64_t reader)
{
    (void)context;
    int64_t start = reader * MIB(8), limit = start + MIB(3), size = KIB(100);
    for (; start + size <= limit; start += size)
        if (!read_in_steps(req, (struct range){start, start + size}, start + size, limit))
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
    struct read_hint hint = {READ_PAYLOAD, {start, start + length}, start + length};
    if (!region_read(req, region_of(source), &hint, pieces, 2))
        return false;
    if (!region_read(req, region_of(source), &hint_metadata, &pieces[2], 1))
        return false;
    for (int i = 0; i < 3; i++)
        if (!is_content(bytes[i], pieces[i].range))
            return false;
    return true;
}

TEST(any_overlap_of_units_gives_the_right_bytes)
{
    for (int64_t disk_cache = 0; disk_cache <= MIB(4); disk_cache += MIB(4)) {
        restart(MIB(2), disk_cache);
        serve(MIB(5), disk_cache ? "\"1\"" : NULL);
        source = open_fake_source();
        assert_true(parallel_run(&attempt, &(struct parallel_loop){1000, 8, NULL, read_anything}));
        finish();
    }
}

static bool open_and_read(struct request *req, void *context, int64_t item)
{
    (void)context;
    (void)item;
    if (!source_open(req, source, SOURCE_TAIL))
        return false;
    return read_first_megabyte(req);
}

TEST(concurrent_opens_and_misses_share_their_requests_and_failures_are_forgotten)
{
    serve(GIB(1), NULL);
    source = new_fake_source();
    server.down = true;
    assert_false(source_open(&attempt, source, SOURCE_TAIL));
    server.down = false;
    server.delay = MILLISECONDS(20);
    assert_true(parallel_run(&attempt, &(struct parallel_loop){16, 16, NULL, open_and_read}));
    assert_int_equal(server.requests, 2);

    server.down = true;
    assert_false(read_in_steps(&attempt, (struct range){MIB(2), MIB(3)}, -1, MIB(3)));
    server.down = false;
    read_alone(MIB(2), MIB(3));
    finish();
}

static void read_footer_and_index(void)
{
    static uint8_t bytes[100000];
    source = open_fake_source();
    for (int64_t size = 10; size <= 100000; size *= 100) {
        struct range range = {server.size - size, server.size};
        assert_true(region_read_range(&attempt, region_of(source), &hint_metadata, range, bytes));
        assert_true(is_content(bytes, range));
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
    assert_int_equal(tally("cache").files, 0);
    assert_new_process_fetches("\"1\"", 2, 100000);
    assert_new_process_fetches("\"1\"", 1, 1);
    assert_new_process_fetches("\"2\"", 3, 100001);
    assert_new_process_fetches("\"2\"", 1, 1);
}

TEST(the_disk_cache_serves_other_cuts_than_it_was_given)
{
    for (int run = 0; run < 2; run++) {
        restart(MIB(512), MIB(64));
        serve(GIB(1), "\"1\"");
        source = open_fake_source();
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

TEST(hints_count_from_the_region_and_readahead_stops_at_its_end)
{
    begin(MIB(512), GIB(1));
    struct region region = {source, MIB(7), 20000};
    uint8_t bytes[1000];
    for (int64_t at = 0; at < region.length; at += 1000) {
        struct read_hint hint = {READ_PAYLOAD, {at, at + 1000}, at + 1000};
        assert_true(region_read_range(&attempt, &region, &hint, hint.unit, bytes));
        assert_true(is_content(bytes, (struct range){MIB(7) + at, MIB(7) + at + 1000}));
    }
    finish();
    assert_int_equal(server.bytes, region.length);
    assert_in_range(server.requests, 1, 5);
}

TEST(a_unit_of_metadata_may_reach_outside_its_region)
{
    begin(MIB(512), GIB(1));
    uint8_t bytes[100];
    for (int64_t at = 900; at >= 0; at -= 100) {
        struct region region = {source, MIB(1) + at, 100};
        struct read_hint hint = {.use = READ_METADATA, .unit = {-at, 1000 - at}};
        assert_true(region_read_range(&attempt, &region, &hint, (struct range){0, 100}, bytes));
        assert_true(is_content(bytes, (struct range){region.offset, region.offset + 100}));
    }
    finish();
    assert_int_equal(server.requests, 1);
    assert_int_equal(server.bytes, 1000);
}

TEST(an_empty_piece_past_a_large_unit_is_harmless)
{
    begin(MIB(512), GIB(1));
    uint8_t bytes[10];
    struct read_hint hint = {READ_PAYLOAD, {0, MIB(20)}, -1};
    struct piece pieces[] = {{{MIB(20) - 10, MIB(20)}, bytes}, {{MIB(20) + 5, MIB(20) + 5}, bytes}};
    assert_true(region_read(&attempt, region_of(source), &hint, pieces, 2));
    assert_true(is_content(bytes, pieces[0].range));
    finish();
}

static bool open_and_read_first_megabyte(struct request *req)
{
    return open_and_read(req, NULL, 0);
}

/* The first reader's request stalls at the server, and the second waits for that. */
static void start_two_readers(struct background readers[2], bool is_open)
{
    restart(MIB(512), 0);
    serve(GIB(1), NULL);
    source = new_fake_source();
    if (is_open)
        assert_true(source_open(&attempt, source, SOURCE_TAIL));
    reset_counts();
    stall(true);
    background_start(&readers[0], open_and_read_first_megabyte);
    while (server.requests == 0)
        usleep(100);
    background_start(&readers[1], open_and_read_first_megabyte);
    assert_int_equal(server.requests, 1);
}

TEST(when_the_reader_who_fetches_is_cancelled_another_takes_over)
{
    for (int opens = 0; opens < 2; opens++) {
        struct background readers[2];
        start_two_readers(readers, !opens);
        assert_int_equal(background_cancel(&readers[0]), ECANCELED);
        stall(false);
        assert_int_equal(background_end(&readers[1]), 0);
        finish();
        assert_int_equal(server.requests, 2 + opens);
    }
}

TEST(a_cancelled_wait_for_another_readers_fetch_ends_and_leaves_that_alone)
{
    for (int opens = 0; opens < 2; opens++) {
        struct background readers[2];
        start_two_readers(readers, !opens);
        assert_int_equal(background_cancel(&readers[1]), ECANCELED);
        stall(false);
        assert_int_equal(background_end(&readers[0]), 0);
        finish();
        assert_int_equal(server.requests, 1 + opens);
    }
}

TEST(a_cancelled_wait_for_memory_ends_and_leaves_the_range_free)
{
    begin(MIB(32), GIB(1));
    assert_true(cache_reserve(&attempt, io->cache, MIB(12)));
    struct background reader;
    background_start(&reader, read_first_megabyte);
    assert_int_equal(background_cancel(&reader), ECANCELED);
    assert_int_equal(server.requests, 0);
    cache_unreserve(io->cache, MIB(12));
    read_alone(100, 200);
    finish();
    assert_int_equal(server.bytes, 100);
}

TEST(a_forked_child_fetches_what_its_parent_is_waiting_for)
{
    struct background readers[2];
    start_two_readers(readers, true);
    pid_t child = fork();
    if (child == 0) {
        server.stalled = false;
        request_renew(&attempt, SECONDS(10));
        _exit(read_first_megabyte(&attempt) ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    stall(false);
    assert_int_equal(background_end(&readers[0]), 0);
    assert_int_equal(background_end(&readers[1]), 0);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(a_unit_costs_one_request_for_just_what_is_missing),
        IO_TEST(random_readers_trigger_next_to_no_readahead_even_when_sorted),
        IO_TEST(small_units_in_order_take_few_requests),
        IO_TEST(a_run_opens_a_window_early_unless_its_reader_may_be_random),
        IO_TEST(interleaved_readers_are_told_apart),
        IO_TEST(a_big_file_in_order_comes_once),
        IO_TEST(a_fast_reader_gets_a_window_of_many_requests),
        IO_TEST(a_glance_at_a_big_file_costs_one_block),
        IO_TEST(more_large_units_than_memory_holds_cost_a_bounded_surplus),
        IO_TEST(the_budget_holds_with_32_readers),
        IO_TEST(any_overlap_of_units_gives_the_right_bytes),
        IO_TEST(concurrent_opens_and_misses_share_their_requests_and_failures_are_forgotten),
        IO_TEST(metadata_is_fetched_once_for_each_version_with_a_strong_etag),
        IO_TEST(the_disk_cache_serves_other_cuts_than_it_was_given),
        IO_TEST(hints_count_from_the_region_and_readahead_stops_at_its_end),
        IO_TEST(a_unit_of_metadata_may_reach_outside_its_region),
        IO_TEST(an_empty_piece_past_a_large_unit_is_harmless),
        IO_TEST(when_the_reader_who_fetches_is_cancelled_another_takes_over),
        IO_TEST(a_cancelled_wait_for_another_readers_fetch_ends_and_leaves_that_alone),
        IO_TEST(a_cancelled_wait_for_memory_ends_and_leaves_the_range_free),
        IO_TEST(a_forked_child_fetches_what_its_parent_is_waiting_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
