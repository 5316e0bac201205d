#include "fs/tree/names.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/video/file_type.h"
#include "fs/tree/node.h"
#include "fs/tree/sample_name.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static void numbers_take_any_padding(void **state)
{
    (void)state;
    int64_t number;
    assert_true(name_to_number("0000000000000000000000000042.mp4", ".mp4", &number));
    assert_int_equal(number, 42);
    const char *wrong[] = {".mp4",  "-1.mp4", "+1.mp4", " 1.mp4",  "0x1.mp4",
                           "1.MP4", "1.mp4 ", "1",      "1.0.mp4", "9223372036854775808.mp4"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (name_to_number(wrong[i], ".mp4", &number))
            fail_msg("%s is taken", wrong[i]);
}

static void numbers_print_as_printf_does(void **state)
{
    (void)state;
    const int64_t numbers[] = {0, 9, 10, 999999, 1000000, 123456789012, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        for (int width = 0; width <= 19; width++) {
            char expected[32];
            snprintf(expected, sizeof expected, "%0*lld.mp4", width, (long long)numbers[i]);
            struct numbered_name name = name_of_number(numbers[i], width, ".mp4");
            assert_string_equal(name.text, expected);
        }
}

static struct sample_name parsed(const char *text, enum name_place place)
{
    struct sample_name name;
    struct error err;
    if (!sample_name_parse(text, place, &name, &err))
        fail_msg("%s: %s", text, err.text);
    return name;
}

static struct error refusal(const char *text, enum name_place place)
{
    struct sample_name name;
    struct error err = {0};
    if (sample_name_parse(text, place, &name, &err))
        fail_msg("%s is taken", text);
    return err;
}

static void times_round_to_nanoseconds(void **state)
{
    (void)state;
    const struct {
        const char *name;
        int64_t time;
    } cases[] = {
        {"0s.png", 0},
        {"012.5s.png", 12500000000},
        {"12500ms.png", 12500000000},
        {"0.03333333333333333s.png", 33333333},
        {"0.06666666666666667s.png", 66666667},
        {"33.3666666666666666666666666666ms.png", 33366667},
        {"0.9999999995s.png", 1000000000},
        {"0.0000000004999s.png", 0},
        {"1000000.000000001s.png", 1000000000000001},
        {"1.49e-09s.png", 1},
        {"1.0E-9s.png", 1},
        {"1E+2s.png", SECONDS(100)},
        {"1e3ms.png", SECONDS(1)},
        {"+.5s.png", MILLISECONDS(500)},
        {"12.s.png", SECONDS(12)},
        {"5.e-01s.png", MILLISECONDS(500)},
        {"-0.0s.png", 0},
        {"-2.2e-07s.png", -220},
        {"5e-324s.png", 0},
        {"0e99999999999999999999s.png", 0},
        {"0.000000000000000000000000000001e30s.png", SECONDS(1)},
        {"1000000000000000000000000000000e-30s.png", SECONDS(1)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample_name name = parsed(cases[i].name, IN_FRAMES);
        assert_true(name.selection == SELECT_ONE && name.moments[0].is_time);
        assert_int_equal(name.moments[0].value, cases[i].time);
    }
}

static void picture_options_come_in_any_order_before_a_precision(void **state)
{
    (void)state;
    const struct {
        const char *name;
        struct picture_spec spec;
    } cases[] = {
        {"12.jpg", {PICTURE_JPG, PIXELS_RGB24, 0, 0}},
        {"12@1x8192.png", {PICTURE_PNG, PIXELS_RGB24, 1, 8192}},
        {"12.rgb48.png", {PICTURE_PNG, PIXELS_RGB48, 0, 0}},
        {"12@64x32.luma.npy", {PICTURE_NPY, PIXELS_LUMA, 64, 32}},
        {"12@4x.y4m", {PICTURE_Y4M, PIXELS_PLANES, 4, 0}},
        {"12@x4.npy", {PICTURE_NPY, PIXELS_RGB24, 0, 4}},
        {"12@fit=pad@crop=5x6+7+0@3x4.npy",
         {PICTURE_NPY, PIXELS_RGB24, 3, 4, FIT_PAD, {5, 6, 7, 0}}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample_name name = parsed(cases[i].name, IN_FRAMES);
        assert_true(name.selection == SELECT_ONE && !name.moments[0].is_time);
        assert_int_equal(name.moments[0].value, 12);
        assert_memory_equal(&name.spec, &cases[i].spec, sizeof name.spec);
        assert_string_equal(name.suffix, cases[i].name + 2);
    }
    assert_int_equal(parsed("sheet@640x480.jpg", IN_FRAMES).selection, SELECT_KEYFRAMES);
}

static void clips_are_frames_or_times(void **state)
{
    (void)state;
    const struct {
        const char *name;
        bool is_time;
        int content;
        int64_t from, to;
    } cases[] = {
        {"360-0450.mp4", false, CONTENT_CUT, 360, 450},
        {"360-.mp4", false, CONTENT_CUT, 360, -1},
        {"1s-1500ms.mp4", true, CONTENT_CUT, SECONDS(1), MILLISECONDS(1500)},
        {"0.5s-.npy", true, CONTENT_PICTURES, MILLISECONDS(500), -1},
        {"-0.0s-.5s.wav", true, CONTENT_WAV, 0, MILLISECONDS(500)},
        {"1e-3s-2e-3s@mono.audio.npy", true, CONTENT_AUDIO, MILLISECONDS(1), MILLISECONDS(2)},
        {"2-@8x4.rgb48.npy", false, CONTENT_PICTURES, 2, -1},
        {"2-3@8x4@encode.mp4", false, CONTENT_ENCODED, 2, 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sample_name name = parsed(cases[i].name, IN_CLIPS);
        assert_true(name.moments[0].is_time == cases[i].is_time);
        assert_int_equal(name.content, cases[i].content);
        assert_int_equal(name.moments[0].value, cases[i].from);
        assert_int_equal(name.moment_count > 1 ? name.moments[1].value : -1, cases[i].to);
    }
}

static void a_rate_is_any_float_or_a_ratio(void **state)
{
    (void)state;
    const struct {
        const char *name;
        int64_t frames, seconds;
    } cases[] = {
        {"0-@fps=2.npy", 2, 1},
        {"0-@fps=2.0.npy", 2, 1},
        {"0-@fps=2..npy", 2, 1},
        {"0-@fps=2.luma.npy", 2, 1},
        {"0-@fps=2.@4x4.npy", 2, 1},
        {"0-@fps=.5.y4m", 1, 2},
        {"0-@fps=2.997e1.npy", 2997, 100},
        {"0-@fps=30000:1001.npy", 30000, 1001},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pace pace = parsed(cases[i].name, IN_CLIPS).pace;
        assert_int_equal(pace.frames, cases[i].frames);
        assert_int_equal(pace.nanoseconds, SECONDS(cases[i].seconds));
    }
}

static void a_name_may_have_1024_bytes(void **state)
{
    (void)state;
    char text[LONGEST_SAMPLE_NAME + 2] = "";
    for (int i = 0; i < 510; i++)
        memcpy(text + 2 * i, "7,", 3);
    memcpy(text + 1020, ".npy", 5);
    assert_int_equal(parsed(text, IN_ROWS).moment_count, 510);
    memcpy(text + 1020, "7.npy", 6);
    assert_non_null(strstr(refusal(text, IN_ROWS).text, "the limit is 1024"));
}

static void a_wrong_name_is_told_what_would_be_right(void **state)
{
    (void)state;
    const struct {
        enum name_place place;
        const char *name, *advice;
    } cases[] = {
        {IN_FRAMES, "12", "extension is missing"},
        {IN_FRAMES, "12.5.png", "12.5s"},
        {IN_FRAMES, "1e3.png", "12.5s"},
        {IN_FRAMES, "-1.png", "from 0"},
        {IN_FRAMES, "-1s.png", "before the first frame"},
        {IN_FRAMES, "nans.npy", "no frame or time"},
        {IN_FRAMES, "12m.png", "12500ms"},
        {IN_FRAMES, "9999999999s.png", "past the end"},
        {IN_FRAMES, "1e400s.png", "past the end"},
        {IN_FRAMES, "3,,4.npy", "no frame or time"},
        {IN_FRAMES, "3, 4.npy", "no frame or time"},
        {IN_FRAMES, "3,4-6.npy", "can't follow"},
        {IN_FRAMES, "3,4.png", "a list is .npy"},
        {IN_FRAMES, "3-4.npy", "clips/"},
        {IN_FRAMES, "7.jpeg", ".jpg"},
        {IN_FRAMES, "12.mp4", "one frame is"},
        {IN_FRAMES, "12.luma.jpg", "'.luma.jpg'"},
        {IN_FRAMES, "12.rgb48.jpg", "'.rgb48.jpg'"},
        {IN_FRAMES, "12.luma@4x4.npy", "options come before"},
        {IN_FRAMES, "12@0x4.png", "1 to 8192"},
        {IN_FRAMES, "12@8193x4.png", "1 to 8192"},
        {IN_FRAMES, "12@224.png", "@224x224"},
        {IN_FRAMES, "12@x.png", "@x256"},
        {IN_FRAMES, "12@.png", "no option"},
        {IN_FRAMES, "12@stride=2.png", "'@stride=2' is no option"},
        {IN_FRAMES, "12@4x4@4x.png", "twice"},
        {IN_FRAMES, "12@4x@fit=pad.png", "both sides"},
        {IN_FRAMES, "12@4x4@fit=contain.png", "@fit=pad"},
        {IN_FRAMES, "12@crop=4x4.png", "+16+8"},
        {IN_FRAMES, "12@nearest.png", "needs a time"},
        {IN_FRAMES, "1,2@step=2.npy", "from a range"},
        {IN_FRAMES, "sheet.png", "the sheet is .jpg"},
        {IN_CLIPS, "5.mp4", "takes a range"},
        {IN_CLIPS, "1-", "extension is missing"},
        {IN_CLIPS, "-5.mp4", "from 0"},
        {IN_CLIPS, "5-5.mp4", "empty"},
        {IN_CLIPS, "6-5.mp4", "empty"},
        {IN_CLIPS, "12-15s.mp4", "12s-15s"},
        {IN_CLIPS, "12s-15.mp4", "12s-15s"},
        {IN_CLIPS, "1-2-3.mp4", "can't follow"},
        {IN_CLIPS, "1-2.png", "a range is .mp4"},
        {IN_CLIPS, "1-2@4x4.mp4", "@encode.mp4"},
        {IN_CLIPS, "1-2@encode.npy", "only with .mp4"},
        {IN_CLIPS, "1-2@mono.npy", ".audio.npy"},
        {IN_CLIPS, "1-2@4x4.wav", "for pictures"},
        {IN_CLIPS, "1-2@rate=5.wav", "1000 to 768000"},
        {IN_CLIPS, "1-9@step=0.npy", "from 1"},
        {IN_CLIPS, "1-9@step=1.5.npy", "'@step=1.5'"},
        {IN_CLIPS, "1-9@count=1000001.npy", "1000000"},
        {IN_CLIPS, "1-9@fps=0.npy", "above 0"},
        {IN_CLIPS, "1-9@fps=1e9.npy", "10000"},
        {IN_CLIPS, "1-9@step=2@count=2.npy", "only one"},
        {IN_ROWS, "1s.png", "rows have numbers"},
        {IN_ROWS, "sheet.jpg", "no row"},
        {IN_ROWS, "1,2.mp4", "a list is"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = refusal(cases[i].name, cases[i].place);
        if (err.code != EMISNAMED || !strstr(err.text, cases[i].advice))
            fail_msg("%s: %d, %s", cases[i].name, err.code, err.text);
    }
}

static void a_near_miss_is_told_the_name_that_works(void **state)
{
    (void)state;
    const struct {
        enum name_place place;
        const char *name, *meant;
    } cases[] = {
        {IN_CLIPS, "2-5s.mp4", "2s-5s.mp4"},
        {IN_CLIPS, "200ms-500.mp4", "200ms-500ms.mp4"},
        {IN_CLIPS, "1.5-3.MP4", "1.5s-3s.mp4"},
        {IN_CLIPS, "0-9@64.mp4", "0-9@64x64@encode.mp4"},
        {IN_CLIPS, "7.png", "frames/7.png"},
        {IN_FRAMES, "0-9.npy", "clips/0-9.npy"},
        {IN_FRAMES, "7.jpeg", "7.jpg"},
        {IN_FRAMES, "7@96", "7@96x96.npy"},
        {IN_FRAMES, "7@96X64.png", "7@96x64.png"},
        {IN_FRAMES, "7.luma@8x8.npy", "7@8x8.luma.npy"},
        {IN_ROWS, "7.npy@96", "7@96x96.npy"},
        {IN_ROWS, "[3, 17, 240].npy", "3,17,240.npy"},
        {IN_ROWS, "1.5.npy", NULL},
        {IN_CLIPS, "9-2s.mp4", NULL},
        {IN_FRAMES, "7.webp", NULL},
        {IN_FRAMES, "7@0.npy", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err = refusal(cases[i].name, cases[i].place);
        const char *advice = strstr(err.text, "; try ");
        assert_int_equal(err.code, EMISNAMED);
        assert_string_equal(advice ? advice + strlen("; try ") : "",
                            cases[i].meant ? cases[i].meant : "");
    }
}

static void what_programs_probe_for_is_plainly_absent(void **state)
{
    (void)state;
    const char *probes[] = {"",          ".hidden",    "._7.png", "Thumbs.db",     "folder.jpg",
                            "7.npy.tmp", "7.png.png",  "7.npy~",  "7.png.aux.xml", "0-5.en.srt",
                            "HEAD",      "__init__.py"};
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        assert_int_equal(refusal(probes[i], IN_FRAMES).code, ENOENT);
}

static void extensions_count_in_any_case(void **state)
{
    (void)state;
    assert_int_equal(file_type_of_name("IMG_0001.MOV"), TYPE_VIDEO);
    assert_int_equal(file_type_of_name("a.mp4.Video"), TYPE_PACK);
    assert_int_equal(file_type_of_name("a.mp4.json"), TYPE_OTHER);
    assert_int_equal(file_type_of_name("mp4"), TYPE_OTHER);
    assert_int_equal(file_type_of_name("._IMG_0001.MOV"), TYPE_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_take_any_padding),
        cmocka_unit_test(numbers_print_as_printf_does),
        cmocka_unit_test(times_round_to_nanoseconds),
        cmocka_unit_test(picture_options_come_in_any_order_before_a_precision),
        cmocka_unit_test(clips_are_frames_or_times),
        cmocka_unit_test(a_rate_is_any_float_or_a_ratio),
        cmocka_unit_test(a_name_may_have_1024_bytes),
        cmocka_unit_test(a_wrong_name_is_told_what_would_be_right),
        cmocka_unit_test(a_near_miss_is_told_the_name_that_works),
        cmocka_unit_test(what_programs_probe_for_is_plainly_absent),
        cmocka_unit_test(extensions_count_in_any_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
