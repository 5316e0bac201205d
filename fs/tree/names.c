#include "fs/tree/names.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

bool name_to_number(const char *name, const char *suffix, int64_t *number)
{
    return text_take_number(&name, number) && text_is(name, suffix);
}

/* By hand, as snprintf would take most of the time of a long listing. */
struct numbered_name name_of_number(int64_t number, int width, const char *suffix)
{
    struct numbered_name name;
    int digits = (int)max64(width, decimal_width(number));
    memcpy(name.text + digits, suffix, strlen(suffix) + 1);
    for (; digits > 0; number /= 10)
        name.text[--digits] = (char)('0' + number % 10);
    return name;
}

/* The nanoseconds, rounded to nearest, of `count` decimals of a unit. */
static int64_t fraction_of(const char *decimals, size_t count, int64_t unit)
{
    int64_t value = 0;
    size_t at = 0;
    for (; at < count && unit > 1; at++) {
        unit /= 10;
        value += (decimals[at] - '0') * unit;
    }
    return value + (at < count && decimals[at] >= '5');
}

static bool take_moment(const char **text, struct moment *out)
{
    int64_t whole;
    if (!text_take_number(text, &whole))
        return false;
    const char *rest = *text, *decimals = rest + 1;
    size_t count = *rest == '.' ? strspn(decimals, "0123456789") : 0;
    if (count)
        rest = decimals + count;
    int64_t unit = text_take(&rest, "ms")  ? MILLISECONDS(1)
                   : text_take(&rest, "s") ? SECONDS(1)
                                           : 0;
    *out = (struct moment){unit != 0, whole};
    if (!unit)
        return count == 0;
    /* Beyond any video, and leaving room for arithmetic. */
    if (whole > INT64_MAX / 2 / unit)
        return false;
    out->value = whole * unit + fraction_of(decimals, count, unit);
    *text = rest;
    return true;
}

static bool take_side(const char **text, int *side)
{
    int64_t number;
    if (!text_take_number(text, &number) || number < 1 || number > PICTURE_LARGEST_SIDE)
        return false;
    *side = (int)number;
    return true;
}

static bool suffix_to_spec(const char *suffix, struct picture_spec *spec)
{
    static const struct {
        const char *ending;
        enum picture_format format;
        enum picture_pixels pixels;
    } endings[] = {
        {".npy", PICTURE_NPY, PIXELS_RGB24},       {".png", PICTURE_PNG, PIXELS_RGB24},
        {".jpg", PICTURE_JPG, PIXELS_RGB24},       {".rgb48.npy", PICTURE_NPY, PIXELS_RGB48},
        {".rgb48.png", PICTURE_PNG, PIXELS_RGB48}, {".luma.npy", PICTURE_NPY, PIXELS_LUMA},
        {".luma.png", PICTURE_PNG, PIXELS_LUMA},
    };
    int width = 0, height = 0;
    if (text_take(&suffix, "@") &&
        !(take_side(&suffix, &width) && text_take(&suffix, "x") && take_side(&suffix, &height)))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_is(suffix, endings[i].ending)) {
            *spec = (struct picture_spec){endings[i].format, endings[i].pixels, width, height};
            return true;
        }
    return false;
}

bool name_to_frame(const char *name, struct frame_name *out)
{
    *out = (struct frame_name){.is_sheet = text_take(&name, "sheet")};
    if (!out->is_sheet && !take_moment(&name, &out->at))
        return false;
    out->suffix = name;
    return suffix_to_spec(name, &out->spec) && (!out->is_sheet || out->spec.format == PICTURE_JPG);
}

bool name_to_clip(const char *name, struct clip_name *out)
{
    struct moment from;
    if (!take_moment(&name, &from) || !text_take(&name, "-"))
        return false;
    struct moment to = {from.is_time, -1};
    if (*name != '.' && *name != '@' && !take_moment(&name, &to))
        return false;
    *out = (struct clip_name){from.is_time, !text_is(name, ".mp4"), from.value, to.value};
    /* "12-15s" could mean frame 12 as well as 12 seconds. */
    if (from.is_time != to.is_time || (to.value >= 0 && to.value <= from.value))
        return false;
    return !out->is_array || (suffix_to_spec(name, &out->spec) && out->spec.format == PICTURE_NPY);
}

/* RETIRED: list it in a meson.build */
#include "core/video/file_type.c"
