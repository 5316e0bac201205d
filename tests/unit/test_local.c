#include "core/io/files.h"
#include "core/storage/output.h"
#include "core/storage/storage.h"
#include "tests/unit/io_fixture.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

static int read_errno(struct source *source)
{
    uint8_t bytes[10];
    struct range range = {5, 15};
    if (!region_read_range(&attempt, region_of(source), &hint_direct, range, bytes))
        return attempt.error.code;
    assert_true(is_content(bytes, range));
    return 0;
}

static void push_out_descriptors(void)
{
    for (int i = 0; i < 300; i++) {
        char name[16];
        snprintf(name, sizeof name, "other%d", i);
        if (access(name, F_OK) != 0)
            make_file(name, 0);
        source_release(open_source(name));
    }
}

TEST(pieces_in_any_order_are_gathered)
{
    make_file("a", MIB(2));
    struct source *source = open_source("./a");
    assert_true(*source->name == '/' && !strstr(source->name, "/./"));
    static uint8_t bytes[700][300];
    struct piece pieces[700];
    uint64_t random = 1;
    for (int64_t i = 0, at = 0; i < 700; i++) {
        at += (int64_t)(next_random(&random) % 3) * 50;
        if (i > 400 && i % 7 == 0)
            at = (int64_t)next_random(&random) % MIB(1);
        pieces[i] = (struct piece){{at, at + (int64_t)(next_random(&random) % 300)}, bytes[i]};
        at = pieces[i].range.end;
    }
    assert_true(region_read(&attempt, region_of(source), &hint_file, pieces, 700));
    for (int i = 0; i < 700; i++)
        assert_true(is_content(bytes[i], pieces[i].range));
    assert_false(region_read_range(&attempt, region_of(source), &hint_direct,
                                   (struct range){MIB(2) - 1, MIB(2) + 1}, bytes));
    assert_int_equal(attempt.error.code, EDAMAGED);
    source_release(source);
}

static void change_file(int way, struct timespec mtime)
{
    if (way == 0) {
        assert_int_equal(truncate("a", 7), 0);
    } else if (way == 1) {
        assert_int_equal(unlink("a"), 0);
    } else if (way == 2) {
        assert_int_equal(utimensat(AT_FDCWD, "a", (struct timespec[2]){{1}, {1}}, 0), 0);
    } else {
        assert_int_equal(utimensat(AT_FDCWD, "b", (struct timespec[2]){mtime, mtime}, 0), 0);
        assert_int_equal(rename("b", "a"), 0);
    }
}

TEST(a_file_that_changes_is_stale_whether_or_not_its_descriptor_was_kept)
{
    for (int way = 0; way < 8; way++) {
        make_file("a", 100);
        make_file("b", 100);
        struct source *source = open_source("a");
        if (way & 4)
            push_out_descriptors();
        assert_int_equal(read_errno(source), 0);
        change_file(way % 4, source->version.mtime);
        if (way & 4)
            push_out_descriptors();
        assert_int_equal(read_errno(source), ESTALE);
        assert_int_equal(read_errno(source), ESTALE);
        source_release(source);
    }
}

TEST(descriptors_are_bounded_and_sources_are_charged)
{
    struct source *sources[600];
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        char name[16];
        snprintf(name, sizeof name, "%zu", i);
        make_file(name, 20);
        sources[i] = open_source(name);
    }
    int open_count = 0;
    for (int file = 0; file < 1000; file++)
        open_count += fcntl(file, F_GETFD) >= 0;
    assert_in_range(open_count, 1, 280);
    assert_in_range(cache_stats(io->cache).used / COUNT_OF(sources), 100, 512);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        assert_int_equal(read_errno(sources[i]), 0);
        source_release(sources[i]);
    }
    assert_int_equal(cache_stats(io->cache).used, 0);
}

TEST(what_is_no_regular_file_is_refused_at_once)
{
    static const struct {
        const char *path;
        int code;
    } cases[] = {{"fifo", EINVAL}, {"/dev/null", EINVAL}, {".", EISDIR}, {"missing", ENOENT}};
    assert_int_equal(mkfifo("fifo", 0600), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct source *source = source_new(io, cases[i].path, NULL, &attempt.error);
        assert_false(source_open(&attempt, source, SOURCE_HEAD));
        assert_int_equal(attempt.error.code, cases[i].code);
        source_release(source);
    }
    assert_null(output_new(&attempt, io, "fifo", true));
    assert_null(output_new(&attempt, io, ".", true));
    assert_null(output_new(&attempt, io, "missing/out", true));
    assert_string_equal(attempt.error.text, "missing/out: No such file or directory");
}

TEST(an_output_appears_whole_at_its_commit)
{
    make_file("a", MIB(3));
    struct source *source = open_source("a");
    struct output *output = output_new(&attempt, io, "out", false);
    static uint8_t bytes[MIB(3)];
    fill(bytes, (struct range){0, MIB(3)});
    const int64_t cuts[] = {0, 9, MIB(1), MIB(2), MIB(2) + 50, MIB(2) + 99, MIB(3)};
    for (size_t i = 0; i + 1 < COUNT_OF(cuts); i++) {
        struct region part = {source, cuts[i], cuts[i + 1] - cuts[i]};
        if (i % 2)
            assert_true(output_copy(&attempt, output, &part));
        else
            assert_true(output_write(&attempt, output, bytes + cuts[i], (size_t)part.length));
        assert_int_equal(output_size(output), cuts[i + 1]);
    }
    assert_int_equal(access("out", F_OK), -1);
    assert_true(output_commit(&attempt, output));
    output_free(output);
    source_release(source);

    source = open_source("out");
    memset(bytes, 0, sizeof bytes);
    assert_int_equal(source->version.size, MIB(3));
    assert_true(region_read_range(&attempt, region_of(source), &hint_direct,
                                  (struct range){0, MIB(3)}, bytes));
    assert_true(is_content(bytes, (struct range){0, MIB(3)}));
    source_release(source);
    assert_int_equal(tally(".").files, 2);
}

TEST(only_force_replaces_and_links_and_permissions_survive_it)
{
    struct output *output = output_new(&attempt, io, "a", false);
    make_file("a", 20);
    assert_false(output_commit(&attempt, output));
    assert_int_equal(attempt.error.code, EEXIST);
    output_free(output);
    assert_null(output_new(&attempt, io, "a", false));
    assert_int_equal(attempt.error.code, EEXIST);

    assert_int_equal(symlink("a", "link"), 0);
    assert_int_equal(chmod("a", 0640), 0);
    struct source *source = open_source("a");
    output = output_new(&attempt, io, "link", true);
    assert_true(output_replaces(output, source));
    assert_true(output_write(&attempt, output, "new", 3));
    assert_true(output_commit(&attempt, output));
    output_free(output);
    source_release(source);
    struct stat status;
    assert_int_equal(lstat("a", &status), 0);
    assert_int_equal(status.st_size, 3);
    assert_int_equal(status.st_mode & 0777, 0640);
    assert_int_equal(tally(".").files, 1);
}

TEST(a_draft_with_a_name_keeps_the_same_promises)
{
    make_file("taken", 20);
    const char *targets[] = {"taken", "free", "taken"};
    for (int i = 0; i < 3; i++) {
        struct draft draft = {open("draft", O_CREAT | O_RDWR, 0600),
                              text_copy("draft", &attempt.error)};
        assert_int_equal(draft_publish(&draft, targets[i], i == 2, &attempt.error), i > 0);
        draft_close(&draft);
        assert_int_equal(tally(".").files, i ? 2 : 1);
        assert_int_equal(tally("taken").bytes == 0, i == 2);
    }
}

TEST(a_failed_write_or_a_kill_leaves_nothing)
{
    static uint8_t bytes[MIB(1)];
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
        struct output *output = output_new(&attempt, io, "out", false);
        if (!output)
            _exit(1);
        bool written = output_write(&attempt, output, bytes, sizeof bytes);
        bool committed = output_commit(&attempt, output);
        if (!written && !committed)
            raise(SIGKILL);
        _exit(1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_int_equal(access("out", F_OK), -1);
    int unnamed = open(".", O_TMPFILE | O_RDWR, 0600);
    assert_int_equal(tally(".").files, unnamed < 0);
    if (unnamed >= 0)
        close(unnamed);
}

TEST(removal_outlasts_a_cancellation)
{
    make_file("a", 20);
    struct request cancelled = request_root();
    request_cancel(&cancelled);
    assert_true(output_remove(&cancelled, io, "file://a"));
    assert_int_equal(access("a", F_OK), -1);
    assert_true(output_remove(&cancelled, io, "a"));
    assert_false(output_remove(&cancelled, io, "."));
    assert_string_equal(cancelled.error.text, ".: Is a directory");
}

static bool open_list(struct request *req)
{
    struct folder *folder = folder_open_list(req, io, "fifo");
    bool opened = folder != NULL;
    folder_release(folder);
    return opened;
}

TEST(a_list_in_a_fifo_is_awaited_until_its_end_or_a_cancellation)
{
    assert_int_equal(mkfifo("fifo", 0600), 0);
    struct background reader;
    background_start(&reader, open_list);
    assert_int_equal(background_cancel(&reader), ECANCELED);

    for (int ends = 0; ends < 2; ends++) {
        background_start(&reader, open_list);
        int writer = open("fifo", O_WRONLY);
        assert_int_equal(write(writer, "a.mp4\nb", 7), 7);
        if (!ends)
            assert_int_equal(background_cancel(&reader), ECANCELED);
        close(writer);
        if (ends)
            assert_int_equal(background_end(&reader), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(pieces_in_any_order_are_gathered),
        IO_TEST(a_file_that_changes_is_stale_whether_or_not_its_descriptor_was_kept),
        IO_TEST(descriptors_are_bounded_and_sources_are_charged),
        IO_TEST(what_is_no_regular_file_is_refused_at_once),
        IO_TEST(an_output_appears_whole_at_its_commit),
        IO_TEST(only_force_replaces_and_links_and_permissions_survive_it),
        IO_TEST(a_draft_with_a_name_keeps_the_same_promises),
        IO_TEST(a_failed_write_or_a_kill_leaves_nothing),
        IO_TEST(removal_outlasts_a_cancellation),
        IO_TEST(a_list_in_a_fifo_is_awaited_until_its_end_or_a_cancellation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
