#include "core/base/lines.h"
#include "tests/unit/io_fixture.h"

#include <uchar.h>

/* Expects the lines with a '|' after each, and then any error. Frees `content`. */
static void assert_lines(struct buffer *content, const char *expected)
{
    int file = open("text", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write(file, buffer_text(content), content->size), content->size);
    close(file);
    buffer_free(content);

    struct line_reader *reader = line_reader_open("text", &attempt.error);
    assert_non_null(reader);
    struct buffer seen = {0};
    for (;;) {
        char *line;
        if (!line_reader_next(&attempt, reader, &line)) {
            buffer_printf(&seen, "%d: %s", (int)line_reader_number(reader), attempt.error.text);
            break;
        }
        if (!line)
            break;
        buffer_printf(&seen, "%s|", line);
    }
    line_reader_close(reader);
    assert_string_equal(buffer_text(&seen), expected);
    buffer_free(&seen);
}

static void put_utf16(struct buffer *out, const char16_t *text, bool big_endian)
{
    for (; *text; text++) {
        if (big_endian)
            buffer_put_be(out, *text, 2);
        else
            buffer_put_le(out, *text, 2);
    }
}

TEST(any_line_ending_ends_a_line)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"a", "a|"},
        {"\n", "|"},
        {"a\r\n", "a|"},
        {"a\nb\r\nc\rd\r\r\n\ne", "a|b|c|d|||e|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer content = {0};
        buffer_put_text(&content, cases[i][0]);
        assert_lines(&content, cases[i][1]);
    }
}

/* A round has an odd number of units, so reads end at every place in it. */
TEST(utf16_is_read_with_and_without_a_mark_wherever_a_read_ends)
{
    for (int way = 0; way < 4; way++) {
        bool big_endian = way & 1;
        struct buffer content = {0}, expected = {0};
        if (way & 2) {
            put_utf16(&content, u"\ufeff", big_endian);
            buffer_put_text(&expected, "\ufeff");
        }
        for (int round = 0; round < 10000; round++) {
            put_utf16(&content, u"a\u00e9\u4e2d\U0001f3ac\r\n", big_endian);
            buffer_put_text(&expected, "a\u00e9\u4e2d\U0001f3ac|");
        }
        assert_lines(&content, buffer_text(&expected));
        buffer_free(&expected);
    }
}

TEST(what_is_no_text_fails_at_its_line)
{
    static const struct {
        const char *bytes;
        size_t size;
    } cases[] = {
        {"a\nb\0c", 5},         {"a\0\n\0b", 5},           {"a\0\n\0\0\0", 6},
        {"a\0\n\0\x3c\xd8", 6}, {"a\0\n\0\x3c\xd8z\0", 8}, {"a\0\n\0\xac\xdfz\0", 8},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer content = {0};
        buffer_put(&content, cases[i].bytes, cases[i].size);
        assert_lines(&content, "a|2: this is not text in UTF-8 or UTF-16");
    }
}

TEST(a_line_has_at_most_65536_bytes)
{
    struct buffer content = {0}, expected = {0};
    buffer_printf(&content, "%65536s\n%65537s\n", "", "");
    buffer_printf(&expected, "%65536s|2: it is longer than 65536 bytes", "");
    assert_lines(&content, buffer_text(&expected));
    buffer_free(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IO_TEST(any_line_ending_ends_a_line),
        IO_TEST(utf16_is_read_with_and_without_a_mark_wherever_a_read_ends),
        IO_TEST(what_is_no_text_fails_at_its_line),
        IO_TEST(a_line_has_at_most_65536_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
