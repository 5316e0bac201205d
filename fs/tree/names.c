#include "fs/tree/names.h"

#include "core/base/clock.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

#include <assert.h>

bool name_to_number(const char *name, const char *suffix, int64_t *number)
{
    if (!text_take_number(&name, number))
        return false;
    return text_is(name, suffix);
}

/* By hand, as snprintf would take most of the time of a long listing. */
struct numbered_name name_of_number(int64_t number, int width, const char *suffix)
{
    struct numbered_name name;
    int digits = (int)max64(width, decimal_width(number));
    size_t suffix_size = strlen(suffix) + 1;
    assert(number >= 0 && (size_t)digits + suffix_size <= sizeof name.text);
    memcpy(name.text + digits, suffix, suffix_size);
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

/* The nanoseconds of the unit that `*text` starts with, or 0. */
static int64_t take_unit(const char **text)
{
    if (text_take(text, "ms"))
        return MILLISECONDS(1);
    if (text_take(text, "s"))
        return SECONDS(1);
    return 0;
}

static bool take_moment(const char **text, struct moment *out)
{
    int64_t whole;
    if (!text_take_number(text, &whole))
        return false;
    const char *rest = *text;
    const char *decimals = rest + 1;
    size_t count = *rest == '.' ? strspn(decimals, "0123456789") : 0;
    if (count)
        rest = decimals + count;
    int64_t unit = take_unit(&rest);
    *out = (struct moment){.is_time = unit != 0, .value = whole};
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
    if (!text_take_number(text, &number))
        return false;
    if (number < 1 || number > PICTURE_LARGEST_SIDE)
        return false;
    *side = (int)number;
    return true;
}

/* "@WxH", or nothing, which leaves the size as it is. */
static bool take_size(const char **text, struct picture_spec *spec)
{
    if (!text_take(text, "@"))
        return true;
    if (!take_side(text, &spec->width))
        return false;
    if (!text_take(text, "x"))
        return false;
    return take_side(text, &spec->height);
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
    *spec = (struct picture_spec){0};
    if (!take_size(&suffix, spec))
        return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (text_is(suffix, endings[i].ending)) {
            spec->format = endings[i].format;
            spec->pixels = endings[i].pixels;
            return true;
        }
    }
    return false;
}

bool name_to_frame(const char *name, struct frame_name *out)
{
    *out = (struct frame_name){0};
    if (text_take(&name, "sheet"))
        out->is_sheet = true;
    else if (!take_moment(&name, &out->at))
        return false;
    out->suffix = name;
    if (!suffix_to_spec(name, &out->spec))
        return false;
    return !out->is_sheet || out->spec.format == PICTURE_JPG;
}

/* "A-B", or "A-" before an option or an extension. */
static bool take_interval(const char **text, struct clip_name *out)
{
    struct moment from;
    if (!take_moment(text, &from))
        return false;
    if (!text_take(text, "-"))
        return false;
    *out = (struct clip_name){.is_time = from.is_time, .from = from.value, .to = -1};
    if (**text == '.' || **text == '@')
        return true;
    struct moment to;
    if (!take_moment(text, &to))
        return false;
    out->to = to.value;
    /* "12-15s" could mean frame 12 as well as 12 seconds. */
    return from.is_time == to.is_time && to.value > from.value;
}

bool name_to_clip(const char *name, struct clip_name *out)
{
    if (!take_interval(&name, out))
        return false;
    if (text_is(name, ".mp4"))
        return true;
    out->is_array = true;
    if (!suffix_to_spec(name, &out->spec))
        return false;
    return out->spec.format == PICTURE_NPY;
}
