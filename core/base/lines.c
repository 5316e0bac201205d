#include "core/base/lines.h"

#include <libavutil/common.h>

enum { LONGEST_LINE = 65536 };

/* A byte order mark stays in the text. Without one, UTF-16 shows by the zero half of a letter. */
static void detect_encoding(struct lines *lines)
{
    int first = getc(lines->file), second = getc(lines->file);
    if ((first == 0xff && second == 0xfe) || (first > 0 && second == 0))
        lines->encoding = ENCODING_UTF16_LE;
    else if ((first == 0xfe && second == 0xff) || (first == 0 && second > 0))
        lines->encoding = ENCODING_UTF16_BE;
    else
        lines->encoding = ENCODING_BYTES;
    lines->first_bytes[1] = first;
    lines->first_bytes[0] = second;
    lines->first_left = 2;
}

static int next_byte(struct lines *lines)
{
    return lines->first_left ? lines->first_bytes[--lines->first_left] : getc_unlocked(lines->file);
}

/* What is not valid comes as 0, which no text holds. */
static int next_unit(struct lines *lines)
{
    int first = next_byte(lines);
    if (first == EOF || lines->encoding == ENCODING_BYTES)
        return first;
    int second = next_byte(lines);
    if (second == EOF)
        return 0;
    return lines->encoding == ENCODING_UTF16_LE ? second << 8 | first : first << 8 | second;
}

static int next_code(struct lines *lines)
{
    int high = next_unit(lines);
    if (high < 0xd800 || high > 0xdfff)
        return high;
    int low = next_unit(lines);
    bool paired = high < 0xdc00 && low >= 0xdc00 && low <= 0xdfff;
    return paired ? 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00) : 0;
}

static void put_code(struct lines *lines, int code)
{
    uint8_t byte = (uint8_t)code;
    if (lines->encoding == ENCODING_BYTES)
        buffer_put(&lines->text, &byte, 1);
    else
        PUT_UTF8((uint32_t)code, byte, buffer_put(&lines->text, &byte, 1);)
}

bool lines_next(struct lines *lines, char **line, struct error *err)
{
    if (lines->encoding == ENCODING_UNKNOWN)
        detect_encoding(lines);
    buffer_clear(&lines->text);
    lines->number++;
    int code = next_code(lines);
    if (code == '\n' && lines->after_return)
        code = next_code(lines);
    for (; code != EOF && code != '\n' && code != '\r'; code = next_code(lines)) {
        if (code == 0)
            return error_set(err, EINVAL, "this is not text in UTF-8 or UTF-16");
        if (lines->text.size >= LONGEST_LINE)
            return error_set(err, EINVAL, "it is longer than %d bytes", LONGEST_LINE);
        put_code(lines, code);
    }
    if (code == EOF && ferror(lines->file))
        return error_errno(err, errno);
    lines->after_return = code == '\r';
    bool ended = code == EOF && !lines->text.size;
    buffer_put_zeros(&lines->text, 1);
    *line = ended ? NULL : (char *)lines->text.data;
    return buffer_check(&lines->text, err);
}
