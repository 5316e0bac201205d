#include "core/lerobot/path_format.h"

#include "core/base/text.h"

enum { WIDEST_NUMBER = 64 };

/* Takes the format after a number's name: nothing, or such as ":d", ":03d", ":06" or ":0>6d". */
static bool put_number(const char **rest, int64_t number, struct buffer *out)
{
    int64_t width = 0;
    bool zeros = false;
    if (text_take(rest, ":")) {
        zeros = **rest == '0';
        text_take(rest, "0>");
        text_take_number(rest, &width);
        text_take(rest, "d");
    }
    if (width > WIDEST_NUMBER)
        return false;
    buffer_printf(out, zeros ? "%0*lld" : "%*lld", (int)width, (long long)number);
    return true;
}

static bool put_field(const char **rest, const struct path_fields *fields, struct buffer *out)
{
    if (text_take(rest, fields->is_v3 ? "chunk_index" : "episode_chunk"))
        return put_number(rest, fields->number.chunk, out);
    if (text_take(rest, fields->is_v3 ? "file_index" : "episode_index"))
        return put_number(rest, fields->number.file, out);
    if (!fields->video_key || !text_take(rest, "video_key"))
        return false;
    text_take(rest, ":s");
    buffer_put_text(out, fields->video_key);
    return true;
}

bool path_format(const char *format, const struct path_fields *fields, struct buffer *out,
                 struct error *err)
{
    for (const char *rest = format; *rest;) {
        const char *start = rest;
        size_t plain = strcspn(rest, "{}");
        if (plain) {
            buffer_put(out, start, plain);
            rest += plain;
            continue;
        }
        if (rest[1] == rest[0]) {
            buffer_put(out, start, 1);
            rest += 2;
            continue;
        }
        rest++;
        bool known = *start == '{' && put_field(&rest, fields, out);
        if (!known || *rest != '}')
            return error_set(err, EREFUSED, "it has a field that gopfs doesn't know: %.*s",
                             (int)strcspn(start, "}") + 1, start);
        rest++;
    }
    return buffer_check(out, err);
}
