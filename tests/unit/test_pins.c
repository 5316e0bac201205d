#include "core/storage/pins.h"
#include "core/storage/storage.h"
#include "fs/tree/tree.h"
#include "fs/tree/walk.h"
#include "tests/unit/io_fixture.h"

static int pin_errno(struct pins *pins, const char *uri, struct source_version version)
{
    struct source *source = source_new(io, uri, &version, &attempt.error);
    assert_non_null(source);
    bool ok = pins_add(pins, source, &attempt.error);
    source_release(source);
    return ok ? 0 : attempt.error.code;
}

/* One source stands for all, since making a million would take most of the time. */
static bool pin_numbered(struct pins *pins, int number, uint64_t version)
{
    char uri[40];
    snprintf(uri, sizeof uri, "/videos/%d.mp4", number);
    struct source source = {.uri = uri, .id = {{version}}};
    return pins_add(pins, &source, &attempt.error);
}

TEST(a_million_sources_are_remembered_in_a_few_bytes_each)
{
    enum { COUNT = 1000000 };
    int64_t before = cache_stats(io->cache).used;
    struct pins *pins = pins_new(io, &attempt.error);
    for (int i = 0; i < COUNT; i++)
        assert_true(pin_numbered(pins, i, (uint64_t)i + 1));
    int64_t used = cache_stats(io->cache).used - before;
    print_message("%.1f bytes a source\n", (double)used / COUNT);
    assert_in_range(used, 12 * COUNT, 18 * COUNT);
    for (int i = 0; i < COUNT; i++) {
        assert_false(pin_numbered(pins, i, (uint64_t)i + 2));
        assert_true(pin_numbered(pins, i, (uint64_t)i + 1));
    }
    pins_free(pins);
    assert_int_equal(cache_stats(io->cache).used, before);
}

TEST(the_time_tells_versions_apart_only_without_a_strong_etag)
{
    struct pins *pins = pins_new(io, &attempt.error);
    const char *tags[] = {"\"a\"", "W/\"a\"", NULL};
    for (int i = 0; i < 3; i++) {
        char uri[40];
        snprintf(uri, sizeof uri, "http://127.0.0.1/%d", i);
        assert_int_equal(pin_errno(pins, uri, (struct source_version){9, {1}, tags[i]}), 0);
        assert_int_equal(pin_errno(pins, uri, (struct source_version){9, {1}, tags[i]}), 0);
        assert_int_equal(pin_errno(pins, uri, (struct source_version){8, {1}, tags[i]}), ESTALE);
        assert_int_equal(pin_errno(pins, uri, (struct source_version){9, {1}, "\"b\""}), ESTALE);
        assert_int_equal(pin_errno(pins, uri, (struct source_version){9, {2}, tags[i]}),
                         i ? ESTALE : 0);
    }
    pins_free(pins);
}

static int lookup_errno(struct tree *tree, const char *path)
{
    struct node *node = node_resolve(&attempt, tree_root(tree), path);
    int code = node ? 0 : attempt.error.code;
    node_release(node);
    return code;
}

TEST(a_tree_remembers_what_it_gave_out_when_no_node_is_left)
{
    static const struct {
        const char *name, *path;
        bool is_served;
    } uses[] = {
        {"a.txt", "a.txt", true},
        {"b.mp4", "b.mp4/meta.json", true},
        {"c.video", "c.video/0", false},
        {"d.blob", "d.blob/blob.json", false},
    };
    struct tree *tree = tree_open(&attempt, io, scratch, NULL, NULL);
    assert_non_null(tree);
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        make_file(uses[i].name, 100);
        int first = lookup_errno(tree, uses[i].path);
        assert_int_equal(first == 0, uses[i].is_served);
        assert_int_equal(lookup_errno(tree, uses[i].path), first);
        assert_int_equal(truncate(uses[i].name, 200), 0);
        assert_int_equal(lookup_errno(tree, uses[i].path) == ESTALE, uses[i].is_served);
    }
    tree_free(tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(a_million_sources_are_remembered_in_a_few_bytes_each),
        IO_TEST(the_time_tells_versions_apart_only_without_a_strong_etag),
        IO_TEST(a_tree_remembers_what_it_gave_out_when_no_node_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
