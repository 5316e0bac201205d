#include "core/base/numbers.h"
#include "core/base/pool.h"
#include "core/base/request.h"
#include "core/base/text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

static struct request attempt = {.deadline = NO_DEADLINE};

TEST(a_cursor_reads_what_a_buffer_wrote_and_fails_for_good_at_the_end)
{
    const int64_t values[] = {0, -1, 63, -64, 64, INT64_MAX, INT64_MIN};
    struct buffer out = {0};
    buffer_put_be(&out, 0x010203, 3);
    buffer_put_le(&out, 0x0504, 2);
    buffer_put_zigzag(&out, -65);
    assert_memory_equal(out.data, "\1\2\3\4\5\x81\1", 7);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        buffer_put_zigzag(&out, values[i]);
    struct cursor in = buffer_cursor(&out);
    assert_int_equal(cursor_be(&in, 3), 0x010203);
    assert_int_equal(cursor_le(&in, 2), 0x0504);
    assert_int_equal(cursor_zigzag(&in), -65);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_int_equal(cursor_zigzag(&in), values[i]);
    assert_false(in.failed || in.left);
    assert_int_equal(cursor_u8(&in), 0);
    assert_true(cursor_take(&in, 0).failed);
    buffer_free(&out);
}

TEST(a_cursor_refuses_sizes_and_numbers_that_overflow)
{
    struct cursor in = cursor_of("\xff\xff\xff\xff\xff\xff\xff\xff\xff\2", 10), copy = in;
    assert_true(cursor_at(in, UINT64_MAX).failed);
    assert_int_equal(cursor_peek_be(in, 9, 2), 0);
    assert_int_equal(cursor_take_last(&copy, 1).data[0], 2);
    assert_int_equal(copy.left, 9);
    assert_true(cursor_take_last(&copy, 10).failed && copy.failed);
    assert_int_equal(cursor_zigzag(&in), 0);
    assert_true(in.failed);
}

TEST(sizes_durations_and_numbers_parse_as_people_type_them)
{
    static const struct {
        bool (*parse)(const char *, int64_t *);
        const char *text;
        int64_t value; /* -1: refused */
    } cases[] = {
        {text_to_size, "512m", 512 << 20},
        {text_to_size, "1.5GiB", 3 << 29},
        {text_to_size, "0", 0},
        {text_to_size, "", -1},
        {text_to_size, "-1", -1},
        {text_to_size, "1e3", -1},
        {text_to_size, "0x10", -1},
        {text_to_size, "1.2.3", -1},
        {text_to_size, "9999999T", -1},
        {text_to_duration, "30", SECONDS(30)},
        {text_to_duration, "500ms", MILLISECONDS(500)},
        {text_to_duration, "1.5m", SECONDS(90)},
        {text_to_duration, "inf", -1},
        {text_to_number, "007", 7},
        {text_to_number, "9223372036854775807", INT64_MAX},
        {text_to_number, "9223372036854775808", -1},
        {text_to_number, "+1", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value;
        assert_int_equal(cases[i].parse(cases[i].text, &value) ? value : -1, cases[i].value);
    }
}

TEST(names_stay_text)
{
    const char *name = "a b/é=%41+\n";
    struct buffer out = {0};
    text_put_encoded(&out, name, strlen(name), "/");
    assert_string_equal(buffer_text(&out), "a%20b/%C3%A9%3D%2541%2B%0A");
    text_decode((char *)out.data);
    assert_string_equal(buffer_text(&out), name);
    buffer_free(&out);

    char text[16] = "%00%4%";
    text_decode(text);
    assert_string_equal(text, "%00%4%");
    text_escape("a\nb\x7f and much more", text, sizeof text);
    assert_string_equal(text, "a\\x0ab\\x7f a");

    const char *invalid[] = {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"};
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_int_equal(text_character_size(invalid[i]), 0);
    assert_int_equal(text_character_size("\xf0\x9f\x8e\xac"), 4);
    assert_false(text_is_file_name("..") || text_is_file_name("a/b") || text_is_file_name(""));
}

static bool fail_from_50(struct request *req, void *context, int64_t item)
{
    (void)context;
    usleep((useconds_t)((item == 50 ? MILLISECONDS(5) : item % 3 * 1000) / 1000));
    return item < 50 || error_set(&req->error, EIO, "item %d", (int)item);
}

static bool count_in_order(struct request *req, void *context, int64_t item)
{
    return (*(int64_t *)context)++ == item || error_set(&req->error, EIO, "out of order");
}

TEST(a_loop_finishes_in_order_and_reports_its_lowest_failure)
{
    int64_t finished = 0;
    struct parallel_loop loop = {100, 8, &finished, fail_from_50, count_in_order};
    assert_false(parallel_run(&attempt, &loop));
    assert_string_equal(attempt.error.text, "item 50");
    assert_int_equal(finished, 50);
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void count_at_gate(struct request *req, void *count)
{
    (void)req;
    pthread_mutex_lock(&gate);
    ++*(int *)count;
    pthread_mutex_unlock(&gate);
}

TEST(a_pool_refuses_what_it_cannot_start_and_finishes_the_rest)
{
    struct pool *pool = pool_new(&attempt.error);
    int accepted = 0, done = 0;
    pthread_mutex_lock(&gate);
    while (accepted < 1000 && pool_try(pool, count_at_gate, &done))
        accepted++;
    pthread_mutex_unlock(&gate);
    pool_free(pool);
    assert_in_range(accepted, 2, 999);
    assert_int_equal(done, accepted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_reads_what_a_buffer_wrote_and_fails_for_good_at_the_end),
        cmocka_unit_test(a_cursor_refuses_sizes_and_numbers_that_overflow),
        cmocka_unit_test(sizes_durations_and_numbers_parse_as_people_type_them),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(a_loop_finishes_in_order_and_reports_its_lowest_failure),
        cmocka_unit_test(a_pool_refuses_what_it_cannot_start_and_finishes_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
