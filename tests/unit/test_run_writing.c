/* What only a caller of gopfs_run can do with the commands that write. */
#include "core/base/json.h"
#include "core/base/text.h"
#include "fs/lib/run.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>
#include <libavutil/log.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FRAMES = 6, FRAME_SIZE = 32 * 32 };

static char folder[] = "/tmp/gopfs-run-XXXXXX";

struct outcome {
    const char *refused; /* the event at which the caller ends the command */
    json_t *last;        /* event */
    int code;
    char message[1024];
};

static int take_event(void *context, const char *text)
{
    struct outcome *outcome = context;
    struct error err;
    json_decref(outcome->last);
    outcome->last = json_decode_message(text, &err);
    return text_is(json_get_text(outcome->last, "event"), outcome->refused);
}

/* Takes ' for ". */
static struct outcome run(const char *command, const char *refused)
{
    char text[512] = "";
    for (size_t i = 0; command[i]; i++)
        text[i] = (char)(command[i] == '\'' ? '"' : command[i]);
    struct outcome outcome = {.refused = refused};
    gopfs_request *request = gopfs_request_new(NULL);
    if (gopfs_run(request, text, take_event, &outcome) != 0) {
        outcome.code = gopfs_error(request)->code;
        snprintf(outcome.message, sizeof outcome.message, "%s", gopfs_error(request)->message);
    }
    gopfs_request_free(request);
    return outcome;
}

/* Makes "a\xff.video". */
static void pack_raw_frames(void)
{
    static const uint8_t frames[FRAMES * FRAME_SIZE];
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], frames, sizeof frames), sizeof frames);
    close(ends[1]);
    char command[256];
    snprintf(command, sizeof command,
             "{'command': 'pack', 'inputs': [%d], 'output': 'a\\u0000ff.video', 'codec': 'h264', "
             "'size': '32x32', 'pix_fmt': 'gray', 'gop': 2, 'fps': 12.5, 'remux': false}",
             ends[0]);
    struct outcome outcome = run(command, NULL);
    assert_string_equal(outcome.message, "");
    assert_int_equal(json_get_number(outcome.last, "input", -1), ends[0]);
    assert_int_equal(json_get_number(outcome.last, "rows", -1), FRAMES);
    assert_int_equal(json_get_number(outcome.last, "keyframes", -1), FRAMES / 2);
    assert_string_equal(json_get_text(outcome.last, "pack"), "a\xff.video");
    json_decref(outcome.last);
    assert_int_equal(close(ends[0]), 0);
}

static void test_raw_frames_come_from_any_descriptor(void **state)
{
    (void)state;
    pack_raw_frames();
    assert_int_equal(unlink("a\xff.video"), 0);
}

static void test_ending_a_command_at_its_report_leaves_no_output(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'command': 'pack', 'inputs': ['a\\u0000ff.video'], 'output': 'out', 'reindex': true}",
         "video"},
        {"{'command': 'merge', 'inputs': ['a\\u0000ff.video'], 'output': 'out'}", "input"},
        {"{'command': 'rewrite', 'input': 'a\\u0000ff.video', 'output': 'out', 'video': [0]}",
         "pack"},
    };
    pack_raw_frames();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome ended = run(cases[i][0], cases[i][1]);
        assert_int_equal(ended.code, ECANCELED);
        assert_int_equal(access("out", F_OK), -1);
        struct outcome whole = run(cases[i][0], NULL);
        assert_string_equal(whole.message, "");
        assert_int_equal(unlink("out"), 0);
        json_decref(ended.last);
        json_decref(whole.last);
    }
    assert_int_equal(unlink("a\xff.video"), 0);
}

static void test_a_wrong_member_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'command': 'pack', 'output': 'o', 'inputs': []}", "inputs must be"},
        {"{'command': 'pack', 'output': 'o', 'inputs': [-1]}", "no name and no descriptor"},
        {"{'command': 'pack', 'output': 'o', 'inputs': [999], 'codec': 'h264', 'size': '2x2'}",
         "descriptor 999 is not open"},
        {"{'command': 'pack', 'output': 'o', 'inputs': ['a'], 'codec': 'h264', 'gop': 2.5}",
         "not '2.5'"},
        {"{'command': 'merge', 'output': 'o', 'inputs': [0]}", "item 0 of inputs"},
        {"{'command': 'rewrite', 'output': 'o'}", "input must"},
        {"{'command': 'rewrite', 'output': 'o', 'input': 'a', 'frames': []}", "frames must be"},
        {"{'command': 'rewrite', 'output': 'o', 'input': 'a', 'video': [-1]}", "not '-1'"},
        {"{'command': 'compact', 'table': '.', 'results': []}", "go together"},
        {"{'command': 'compact', 'table': '.', 'step': 'run', 'task': 0, "
         "'plan': {'version': 1, 'tasks': []}}",
         "no task 0"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome outcome = run(cases[i][0], NULL);
        if (outcome.code != EINVAL || !strstr(outcome.message, cases[i][1]))
            fail_msg("%s gave \"%s\"", cases[i][0], outcome.message);
    }
}

static int enter_folder(void **state)
{
    (void)state;
    av_log_set_level(AV_LOG_QUIET);
    if (!mkdtemp(folder))
        return -1;
    return chdir(folder);
}

static int remove_folder(void **state)
{
    (void)state;
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_raw_frames_come_from_any_descriptor),
        cmocka_unit_test(test_ending_a_command_at_its_report_leaves_no_output),
        cmocka_unit_test(test_a_wrong_member_is_named),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
