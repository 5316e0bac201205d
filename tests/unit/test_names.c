#include "fs/tree/names.h"

#include "core/base/numbers.h"
#include "core/video/file_type.h"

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
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame_name name;
        assert_true(name_to_frame(cases[i].name, &name));
        assert_true(name.at.is_time);
        assert_int_equal(name.at.value, cases[i].time);
    }
}

static void a_size_comes_before_a_precision(void **state)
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
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame_name name;
        assert_true(name_to_frame(cases[i].name, &name));
        assert_true(!name.at.is_time && !name.is_sheet);
        assert_int_equal(name.at.value, 12);
        assert_memory_equal(&name.spec, &cases[i].spec, sizeof name.spec);
        assert_string_equal(name.suffix, cases[i].name + 2);
    }
    struct frame_name sheet;
    assert_true(name_to_frame("sheet@640x480.jpg", &sheet));
    assert_true(sheet.is_sheet);
}

static void other_frame_names_mean_nothing(void **state)
{
    (void)state;
    const char *wrong[] = {
        "",
        "12",
        "12.5.png",
        "12.s.png",
        ".5s.png",
        "1e3s.png",
        "-1.png",
        "12m.png",
        "12@0x4.png",
        "12@8193x4.png",
        "12@4.png",
        "12@4x.png",
        "12@.png",
        "12.mp4",
        "12.luma@4x4.npy",
        "12.luma.jpg",
        "12.rgb48.jpg",
        "12.png.png",
        "sheet.png",
        "9999999999s.png",
    };
    struct frame_name name;
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (name_to_frame(wrong[i], &name))
            fail_msg("%s is taken", wrong[i]);
}

static void clips_are_frames_or_times(void **state)
{
    (void)state;
    const struct {
        const char *name;
        struct clip_name clip;
    } cases[] = {
        {"360-0450.mp4", {false, false, 360, 450}},
        {"360-.mp4", {false, false, 360, -1}},
        {"1s-1500ms.mp4", {true, false, 1000000000, 1500000000}},
        {"0.5s-.npy", {true, true, 500000000, -1}},
        {"2-@8x4.rgb48.npy", {false, true, 2, -1, {PICTURE_NPY, PIXELS_RGB48, 8, 4}}},
    };
    struct clip_name clip;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct clip_name *expected = &cases[i].clip;
        assert_true(name_to_clip(cases[i].name, &clip));
        assert_true(clip.is_time == expected->is_time && clip.is_array == expected->is_array);
        assert_true(clip.from == expected->from && clip.to == expected->to);
        assert_memory_equal(&clip.spec, &expected->spec, sizeof clip.spec);
    }
    const char *wrong[] = {"5.mp4",      "-5.mp4",  "5-5.mp4",     "6-5.mp4",   "12-15s.mp4",
                           "12s-15.mp4", "1-2.png", "1-2@4x4.mp4", "1-2-3.mp4", "1-"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (name_to_clip(wrong[i], &clip))
            fail_msg("%s is taken", wrong[i]);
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
        cmocka_unit_test(a_size_comes_before_a_precision),
        cmocka_unit_test(other_frame_names_mean_nothing),
        cmocka_unit_test(clips_are_frames_or_times),
        cmocka_unit_test(extensions_count_in_any_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
