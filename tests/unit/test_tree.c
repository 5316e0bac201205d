/* The tree of a local directory, without a mount, and the types of its files. */
#include "core/base/text.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"
#include "fs/tree/tree.h"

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
static struct tree *tree;

static void make_file(const char *path, const char *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

/* No video is opened, so any bytes will do for one. The pack is damaged. */
static int set_up(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/gopfs-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(scratch));
    assert_int_equal(chdir(scratch), 0);
    assert_int_equal(mkdir("c", 0755), 0);
    const char *names[] = {"a.mp4", "b.video", "c/d.mp4", "c/e.txt", "f.mp4"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        make_file(names[i], "text", 4);

    struct request req = request_root();
    struct options options = options_default();
    options.cache_dir = "";
    io = io_new(&req, &options);
    assert_non_null(io);
    tree = tree_open(&req, io, scratch, NULL, NULL);
    assert_non_null(tree);
    return 0;
}

static int remove_item(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;
    tree_free(tree);
    io_free(io);
    assert_int_equal(chdir("/"), 0);
    return nftw(scratch, remove_item, 8, FTW_DEPTH | FTW_PHYS);
}

static void assert_resolves(struct node *from, const char *path, const char *expected)
{
    struct request req = request_root();
    struct node *node = node_resolve(&req, from, path);
    assert_non_null(node);
    char *found = node_path(node, &req.error);
    assert_string_equal(found, expected);
    free(found);
    node_release(node);
}

static void paths_resolve_from_any_directory(void **state)
{
    (void)state;
    struct request req = request_root();
    struct node *c = node_lookup(&req, tree_root(tree), "c");
    assert_non_null(c);
    assert_resolves(c, "", "c");
    assert_resolves(c, "/e.txt", "c/e.txt");
    assert_resolves(c, "./d.mp4//gops", "c/d.mp4/gops");
    assert_resolves(c, "../../.gopfs/README.txt", ".gopfs/README.txt");
    assert_null(node_resolve(&req, c, ".gopfs"));
    assert_int_equal(req.error.code, ENOENT);
    assert_null(node_resolve(&req, c, "e.txt/.."));
    assert_int_equal(req.error.code, ENOTDIR);
    node_release(c);
}

/* Writes down what it is shown, and cancels the request at one of the names. */
struct witness {
    struct request req;
    const char *cancel_at;
    char seen[128];
};

static void note(struct witness *witness, const char *name, const char *mark)
{
    size_t used = strlen(witness->seen);
    snprintf(witness->seen + used, sizeof witness->seen - used, "%s%s ", name, mark);
    if (witness->cancel_at && text_is(name, witness->cancel_at))
        request_cancel(&witness->req);
}

static bool note_entry(void *witness, const struct node_entry *shown)
{
    note(witness, shown->name, "");
    return true;
}

static bool note_node(struct request *req, void *witness, struct node *node,
                      const struct error *failure)
{
    (void)req;
    note(witness, node_name(node), failure ? "!" : "");
    return true;
}

static void a_cancelled_listing_fails(void **state)
{
    (void)state;
    struct witness witness = {.req = request_root(), .cancel_at = "b.video"};
    struct node_listing all = {.visit = note_entry, .context = &witness};
    assert_false(node_list(&witness.req, tree_root(tree), &all));
    assert_int_equal(witness.req.error.code, ECANCELED);
    assert_string_equal(witness.seen, ".gopfs a.mp4 b.video ");

    witness = (struct witness){.req = request_root()};
    assert_true(node_list(&witness.req, tree_root(tree), &all));
    assert_string_equal(witness.seen, ".gopfs a.mp4 b.video c f.mp4 ");
}

static void a_walk_goes_on_after_a_damaged_pack(void **state)
{
    (void)state;
    struct witness witness = {.req = request_root()};
    assert_true(tree_walk(&witness.req, tree_root(tree), note_node, &witness));
    assert_string_equal(witness.seen, "a.mp4 b.video! d.mp4 f.mp4 ");
}

static void a_cancelled_walk_reports_no_folder(void **state)
{
    (void)state;
    struct witness witness = {.req = request_root(), .cancel_at = "d.mp4"};
    assert_false(tree_walk(&witness.req, tree_root(tree), note_node, &witness));
    assert_int_equal(witness.req.error.code, ECANCELED);
    assert_string_equal(witness.seen, "a.mp4 b.video! d.mp4 ");
}

static void only_the_names_of_packs_and_blob_files_are_binding(void **state)
{
    (void)state;
    /* A blob file of one NULL: its index, the index's length, and the version. */
    const char blob[] = {1, 1, 0, 0, 0, 1};
    const struct {
        const char *name;
        bool holds_blob;
        enum file_type type;
    } cases[] = {
        {"1.video", true, TYPE_PACK}, {"2.blob", false, TYPE_BLOB}, {"3.mp4", true, TYPE_BLOB},
        {"4.mp4", false, TYPE_VIDEO}, {"5", true, TYPE_BLOB},       {"6", false, TYPE_OTHER},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct request req = request_root();
        make_file(cases[i].name, cases[i].holds_blob ? blob : "a text", sizeof blob);
        struct source *source = source_new(io, cases[i].name, NULL, &req.error);
        assert_non_null(source);
        enum file_type type;
        assert_true(file_type_detect(&req, source, &type));
        assert_int_equal(type, cases[i].type);
        bool is_pack;
        assert_true(file_type_matches(&req, source, TYPE_PACK, &is_pack));
        assert_int_equal(is_pack, cases[i].type == TYPE_PACK);
        source_release(source);
    }
}

#define TREE_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TREE_TEST(paths_resolve_from_any_directory),
        TREE_TEST(a_cancelled_listing_fails),
        TREE_TEST(a_walk_goes_on_after_a_damaged_pack),
        TREE_TEST(a_cancelled_walk_reports_no_folder),
        TREE_TEST(only_the_names_of_packs_and_blob_files_are_binding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
