#include "fs/tree/sample_name.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/media/audio_format.h"
#include "fs/tree/node.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <strings.h>

#define DIGITS "0123456789"
#define BILLION INT64_C(1000000000)
#define misnamed(parser, ...) error_set((parser)->err, EMISNAMED, __VA_ARGS__)

/* Beyond any video, and leaving room for arithmetic. */
#define LARGEST_DECIMAL (INT64_MAX / 2)

enum { QUOTED = 40 }; /* bytes of a name in a message */
enum { LONGEST_GUESS = 400, MOST_GUESSES = 4 };

enum name_option {
    AT_SIZE,
    AT_FIT,
    AT_CROP,
    AT_STEP,
    AT_COUNT,
    AT_FPS,
    AT_NEAREST,
    AT_ENCODE,
    AT_RATE,
    AT_MONO,
    OPTIONS
};

/* Sets of options. */
enum {
    FOR_PICTURES = 1 << AT_SIZE | 1 << AT_FIT | 1 << AT_CROP,
    FOR_CHOOSING = 1 << AT_STEP | 1 << AT_COUNT | 1 << AT_FPS,
    FOR_SOUND = 1 << AT_RATE | 1 << AT_MONO,
};

/* What a wrong name may have meant. It may be wrong in turn. */
struct name_guess {
    enum name_place place;
    char text[LONGEST_GUESS]; /* empty if there is none */
};

struct name_parser {
    const char *text, *at;
    enum name_place place;
    unsigned seen; /* options */
    struct sample_name *name;
    struct name_guess *guess;
    struct error *err;
};

/* Guesses the name that has other text from `at` on. */
PRINTF_LIKE(3)
static void guess_from(struct name_parser *parser, const char *at, const char *format, ...)
{
    struct name_guess *guess = parser->guess;
    size_t kept = (size_t)(at - parser->text);
    if (kept >= sizeof guess->text)
        return;
    memcpy(guess->text, parser->text, kept);
    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(guess->text + kept, sizeof guess->text - kept, format, arguments);
    va_end(arguments);
    if (kept + (size_t)added >= sizeof guess->text)
        guess->text[0] = 0;
    guess->place = parser->place;
}

static void guess_place(struct name_parser *parser, enum name_place place)
{
    guess_from(parser, parser->text, "%s", parser->text);
    parser->guess->place = place;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* A number as programs print floats. */
struct decimal {
    bool negative;
    const char *whole, *fraction;
    int64_t whole_digits, fraction_digits, exponent;
};

static int64_t take_exponent(const char **text)
{
    const char *at = *text;
    if (*at != 'e' && *at != 'E')
        return 0;
    bool negative = at[1] == '-';
    at += negative || at[1] == '+' ? 2 : 1;
    if (!is_digit(*at))
        return 0;
    int64_t exponent = 0;
    /* No digits of a name can make up for more. */
    for (; is_digit(*at); at++)
        exponent = min64(exponent * 10 + (*at - '0'), INT64_C(2) * LONGEST_SAMPLE_NAME);
    *text = at;
    return negative ? -exponent : exponent;
}

/* Takes the point of "5." too, unless an extension may start there. */
static bool take_decimal(const char **text, struct decimal *out)
{
    const char *at = *text;
    *out = (struct decimal){.negative = *at == '-'};
    at += *at == '-' || *at == '+';
    out->whole = at;
    out->whole_digits = (int64_t)strspn(at, DIGITS);
    at += out->whole_digits;
    if (*at == '.' && (is_digit(at[1]) || at[1 + strcspn(at + 1, ".@")])) {
        out->fraction = at + 1;
        out->fraction_digits = (int64_t)strspn(out->fraction, DIGITS);
        at = out->fraction + out->fraction_digits;
    }
    if (out->whole_digits + out->fraction_digits == 0)
        return false;
    out->exponent = take_exponent(&at);
    *text = at;
    return true;
}

static int digit_at(const struct decimal *decimal, int64_t at)
{
    if (at < 0 || at >= decimal->whole_digits + decimal->fraction_digits)
        return 0;
    if (at < decimal->whole_digits)
        return decimal->whole[at] - '0';
    return decimal->fraction[at - decimal->whole_digits] - '0';
}

/* Times 10 to the `power`, rounded to nearest, and at most LARGEST_DECIMAL. */
static int64_t decimal_value(const struct decimal *decimal, int power)
{
    int64_t digits = decimal->whole_digits + decimal->exponent + power;
    int64_t value = 0;
    for (int64_t at = 0; at < digits && value < LARGEST_DECIMAL; at++)
        value = value > LARGEST_DECIMAL / 10 ? LARGEST_DECIMAL : value * 10 + digit_at(decimal, at);
    value = min64(value + (digit_at(decimal, digits) >= 5), LARGEST_DECIMAL);
    return decimal->negative ? -value : value;
}

static bool take_time(const char **text, int64_t *nanoseconds)
{
    const char *at = *text;
    struct decimal decimal;
    if (!take_decimal(&at, &decimal))
        return false;
    if (text_take(&at, "ms"))
        *nanoseconds = decimal_value(&decimal, 6);
    else if (text_take(&at, "s"))
        *nanoseconds = decimal_value(&decimal, 9);
    else
        return false;
    *text = at;
    return true;
}

/* A list as Python prints it, or a time without its unit. */
static void guess_moment(struct name_parser *parser, const char *start)
{
    static const char decoration[] = "[]() ";
    if (strpbrk(start, decoration)) {
        guess_place(parser, parser->place);
        char *out = parser->guess->text;
        for (const char *at = out; *at; at++)
            if (!strchr(decoration, *at))
                *out++ = *at;
        *out = 0;
        return;
    }
    struct decimal decimal;
    if (take_decimal(&start, &decimal))
        guess_from(parser, start, "s%s", start);
}

static bool fail_moment(struct name_parser *parser, const char *start)
{
    guess_moment(parser, start);
    if (parser->place == IN_ROWS)
        return misnamed(parser, "'%.*s' is no row: write a whole number from 0, as in 77", QUOTED,
                        start);
    return misnamed(parser,
                    "'%.*s' is no frame or time: write a whole number from 0, as in 123, or a "
                    "time with its unit, as in 12.5s or 12500ms",
                    QUOTED, start);
}

static bool take_moment(struct name_parser *parser)
{
    struct sample_name *name = parser->name;
    const char *start = parser->at;
    if (name->moment_count == LONGEST_LIST)
        return misnamed(parser, "a list may have %d items", LONGEST_LIST);
    struct moment *moment = &name->moments[name->moment_count++];
    moment->is_time = take_time(&parser->at, &moment->value);
    if (!moment->is_time && !text_take_number(&parser->at, &moment->value))
        return fail_moment(parser, start);
    const char *next = parser->at;
    if (!strchr(",-@.", *next) || (*next == '.' && is_digit(next[1])))
        return fail_moment(parser, start);
    if (moment->is_time && parser->place == IN_ROWS)
        return misnamed(parser, "rows have numbers, as in 77: times are for a video's frames/ and "
                                "clips/");
    int length = (int)min64(next - start, QUOTED);
    if (moment->value >= (moment->is_time ? LARGEST_DECIMAL : INT64_MAX))
        return misnamed(parser, "'%.*s' is past the end of any video", length, start);
    if (moment->value < -MILLISECONDS(1))
        return misnamed(parser, "'%.*s' is before the first frame, which is at 0s", length, start);
    return true;
}

static bool selection_ends(const char *text)
{
    return !*text || *text == '@' || (*text == '.' && !is_digit(text[1]));
}

static bool take_list(struct name_parser *parser)
{
    parser->name->selection = SELECT_LIST;
    while (text_take(&parser->at, ",") && !selection_ends(parser->at)) {
        if (!take_moment(parser))
            return false;
    }
    return true;
}

/* "12-15s" could mean frame 12 as well as 12 seconds. */
static bool fail_units(struct name_parser *parser, const char *dash)
{
    bool first_has_it = parser->name->moments[0].is_time;
    const char *with = first_has_it ? dash : parser->at;
    const char *without = first_has_it ? parser->at : dash;
    guess_from(parser, without, "%s%s", with[-2] == 'm' ? "ms" : "s", without);
    return misnamed(parser, "only one end of the range has a unit: write two times, as in "
                            "12s-15s, or two frames, as in 360-450");
}

static bool take_range(struct name_parser *parser)
{
    const char *dash = parser->at - 1;
    const struct moment *ends = parser->name->moments;
    parser->name->selection = SELECT_RANGE;
    if (selection_ends(parser->at))
        return true;
    if (!take_moment(parser))
        return false;
    if (ends[0].is_time != ends[1].is_time)
        return fail_units(parser, dash);
    if (ends[1].value <= max64(ends[0].value, 0))
        return misnamed(parser, "the range is empty: its end is left out, so must come after its "
                                "start, as in 5-6");
    return true;
}

static bool take_selection(struct name_parser *parser)
{
    if (parser->place == IN_FRAMES && text_take(&parser->at, "sheet")) {
        parser->name->selection = SELECT_KEYFRAMES;
        return true;
    }
    if (!take_moment(parser))
        return false;
    if (*parser->at == ',')
        return take_list(parser);
    if (text_take(&parser->at, "-"))
        return take_range(parser);
    return true;
}

static bool check_selection(struct name_parser *parser)
{
    bool is_range = parser->name->selection == SELECT_RANGE;
    if (!selection_ends(parser->at))
        return misnamed(parser,
                        "'%.*s' can't follow the selection, which is one item, a list as in "
                        "3,17,240, or a range as in 0-64",
                        QUOTED, parser->at);
    if (parser->place != (is_range ? IN_FRAMES : IN_CLIPS))
        return true;
    guess_place(parser, is_range ? IN_CLIPS : IN_FRAMES);
    if (is_range)
        return misnamed(parser, "a range belongs in clips/; frames/ takes one frame, or a list as "
                                "in 3,17,240");
    return misnamed(parser, "clips/ takes a range, as in 360-450 or 12s-15s; one frame or a list "
                            "belongs in frames/");
}

static bool take_between(const char **text, int64_t least, int64_t most, int64_t *out)
{
    if (!text_take_number(text, out))
        return false;
    return *out >= least && *out <= most;
}

static bool take_int(const char **text, int least, int most, int *out)
{
    int64_t number;
    if (!take_between(text, least, most, &number))
        return false;
    *out = (int)number;
    return true;
}

/* These take what follows an option's word. */

static bool take_size(const char **text, struct sample_name *name)
{
    struct picture_spec *spec = &name->spec;
    if (**text != 'x' && !take_int(text, 1, PICTURE_LARGEST_SIDE, &spec->width))
        return false;
    if (!text_take(text, "x"))
        return false;
    if (spec->width > 0 && !is_digit(**text))
        return true;
    return take_int(text, 1, PICTURE_LARGEST_SIDE, &spec->height);
}

static bool take_fit(const char **text, struct sample_name *name)
{
    if (text_take(text, "=cover"))
        name->spec.fit = FIT_COVER;
    else if (text_take(text, "=pad"))
        name->spec.fit = FIT_PAD;
    else if (!text_take(text, "=stretch"))
        return false;
    return true;
}

static bool take_crop(const char **text, struct sample_name *name)
{
    struct rectangle *crop = &name->spec.crop;
    const struct {
        const char *before;
        int *number;
        int least, most;
    } parts[] = {
        {"=", &crop->width, 1, PICTURE_LARGEST_SIDE},
        {"x", &crop->height, 1, PICTURE_LARGEST_SIDE},
        {"+", &crop->left, 0, UINT16_MAX},
        {"+", &crop->top, 0, UINT16_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!text_take(text, parts[i].before))
            return false;
        if (!take_int(text, parts[i].least, parts[i].most, parts[i].number))
            return false;
    }
    return true;
}

static bool take_step(const char **text, struct sample_name *name)
{
    if (!text_take(text, "="))
        return false;
    return take_between(text, 1, INT64_MAX, &name->step);
}

static bool take_count(const char **text, struct sample_name *name)
{
    if (!text_take(text, "="))
        return false;
    return take_between(text, 1, LARGEST_COUNT, &name->count);
}

static bool take_fps(const char **text, struct sample_name *name)
{
    struct decimal decimal;
    if (!text_take(text, "="))
        return false;
    if (!take_decimal(text, &decimal))
        return false;
    /* The point of "@fps=2.luma.npy" is the extension's. */
    if ((*text)[-1] == '.' && !selection_ends(*text))
        --*text;
    int64_t seconds = 1;
    if (text_take(text, ":") && !take_between(text, 1, INT32_MAX, &seconds))
        return false;
    /* Billionths of a frame, in billions of nanoseconds. */
    int64_t frames = decimal_value(&decimal, 9);
    int64_t common = greatest_divisor(max64(frames, 1), seconds * BILLION);
    int64_t time = seconds * BILLION / common;
    if (frames <= 0 || frames / seconds > HIGHEST_FPS * BILLION || time > INT64_MAX / BILLION)
        return false;
    name->pace = (struct pace){frames / common, time * BILLION};
    return true;
}

static bool take_rate(const char **text, struct sample_name *name)
{
    if (!text_take(text, "="))
        return false;
    return take_int(text, LOWEST_RATE, HIGHEST_RATE, &name->rate);
}

static const struct name_option_kind {
    const char *word;
    bool (*take)(const char **text, struct sample_name *name); /* NULL if it has no value */
    const char *usage;                                         /* with a %d for each limit */
    int limits[2];
} options[OPTIONS] = {
    [AT_SIZE] = {"",
                 take_size,
                 "@224x224, @256x or @x256, with sides of 1 to %d",
                 {PICTURE_LARGEST_SIDE}},
    [AT_FIT] = {"fit", take_fit, "@fit=cover or @fit=pad"},
    [AT_CROP] = {"crop",
                 take_crop,
                 "@crop=320x240+16+8: size, left and top, with sides of 1 to %d",
                 {PICTURE_LARGEST_SIDE}},
    [AT_STEP] = {"step", take_step, "@step=4, with a whole number from 1"},
    [AT_COUNT] = {"count",
                  take_count,
                  "@count=16, with a whole number of 1 to %d",
                  {LARGEST_COUNT}},
    [AT_FPS] = {"fps",
                take_fps,
                "@fps=2, @fps=0.5 or @fps=30000:1001, above 0 and up to %d",
                {HIGHEST_FPS}},
    [AT_NEAREST] = {"nearest", NULL, "@nearest, without a value"},
    [AT_ENCODE] = {"encode", NULL, "@encode, without a value"},
    [AT_RATE] = {"rate",
                 take_rate,
                 "@rate=16000, with a whole number of %d to %d",
                 {LOWEST_RATE, HIGHEST_RATE}},
    [AT_MONO] = {"mono", NULL, "@mono, without a value"},
};

static const char *title_of(enum name_option option)
{
    return option == AT_SIZE ? "WxH" : options[option].word;
}

/* The length of the option at `text`, for a message. */
static int option_length(const char *text)
{
    int length = 1;
    while (length < QUOTED && !selection_ends(text + length))
        length++;
    return length;
}

/* OPTIONS if there is none. */
static enum name_option take_word(const char **text)
{
    if (is_digit(**text) || **text == 'x')
        return AT_SIZE;
    enum name_option option = AT_SIZE + 1;
    while (option < OPTIONS && !text_take(text, options[option].word))
        option++;
    return option;
}

/* One side for a square, or another sign between two. */
static void guess_size(struct name_parser *parser, const char *width)
{
    int digits = (int)strspn(width, DIGITS);
    const char *after = width + digits;
    if (selection_ends(after))
        guess_from(parser, after, "x%.*s%s", digits, width, after);
    else if (*after != '.')
        guess_from(parser, after, "x%s", after + 1);
}

static bool take_option(struct name_parser *parser)
{
    const char *start = parser->at++;
    enum name_option option = take_word(&parser->at);
    if (option == OPTIONS)
        return misnamed(parser,
                        "'%.*s' is no option: there are @WxH, @fit=, @crop=, @step=, @count=, "
                        "@fps=, @nearest, @encode, @rate= and @mono",
                        option_length(start), start);
    if (parser->seen & 1U << option)
        return misnamed(parser, "@%s comes twice: an option may come once", title_of(option));
    parser->seen |= 1U << option;
    const struct name_option_kind *kind = &options[option];
    bool taken = true;
    if (kind->take)
        taken = kind->take(&parser->at, parser->name);
    if (taken && selection_ends(parser->at))
        return true;
    if (option == AT_SIZE)
        guess_size(parser, start + 1);
    char usage[128];
    snprintf(usage, sizeof usage, kind->usage, kind->limits[0], kind->limits[1]);
    return misnamed(parser, "'%.*s' is wrong: write %s", option_length(start), start, usage);
}

static const struct extension {
    const char *text;
    int content;
    enum picture_format format;
    enum picture_pixels pixels;
} extensions[] = {
    {".npy", CONTENT_PICTURES, PICTURE_NPY, PIXELS_RGB24},
    {".png", CONTENT_PICTURES, PICTURE_PNG, PIXELS_RGB24},
    {".jpg", CONTENT_PICTURES, PICTURE_JPG, PIXELS_RGB24},
    {".y4m", CONTENT_PICTURES, PICTURE_Y4M, PIXELS_PLANES},
    {".rgb48.npy", CONTENT_PICTURES, PICTURE_NPY, PIXELS_RGB48},
    {".rgb48.png", CONTENT_PICTURES, PICTURE_PNG, PIXELS_RGB48},
    {".luma.npy", CONTENT_PICTURES, PICTURE_NPY, PIXELS_LUMA},
    {".luma.png", CONTENT_PICTURES, PICTURE_PNG, PIXELS_LUMA},
    {".wav", CONTENT_WAV},
    {".audio.npy", CONTENT_AUDIO},
};

static void guess_extension(struct name_parser *parser)
{
    const char *at = parser->at, *option = strchr(at, '@');
    if (option) {
        const char *rest = option + strcspn(option, ".");
        guess_from(parser, at, "%.*s%.*s%s", (int)(rest - option), option, (int)(option - at), at,
                   rest);
    } else if (strcasecmp(at, ".jpeg") == 0) {
        guess_from(parser, at, ".jpg");
    } else if (!*at) {
        guess_from(parser, at, ".npy");
    } else {
        guess_place(parser, parser->place);
        for (char *letter = parser->guess->text; *letter; letter++)
            if (*letter >= 'A' && *letter <= 'Z')
                *letter += 'a' - 'A';
    }
}

static bool fail_extension(struct name_parser *parser)
{
    static const char *const fitting[] = {
        [SELECT_ONE] = "one frame is .npy, .png, .jpg or .y4m, and .rgb48 or .luma may precede "
                       ".npy and .png",
        [SELECT_LIST] = "a list is .npy, .rgb48.npy, .luma.npy, .y4m or .jpg",
        [SELECT_RANGE] = "a range is .mp4, .npy, .rgb48.npy, .luma.npy, .y4m, .jpg, .wav or "
                         ".audio.npy",
        [SELECT_KEYFRAMES] = "the sheet is .jpg",
    };
    const char *right = fitting[parser->name->selection];
    guess_extension(parser);
    if (!*parser->at)
        return misnamed(parser, "the extension is missing: %s", right);
    if (strchr(parser->at, '@'))
        return misnamed(parser, "options come before the extension, as in 7@64x64.luma.npy");
    return misnamed(parser, "'%.*s' is the wrong extension: %s", QUOTED, parser->at, right);
}

static bool fits_selection(const struct sample_name *name)
{
    if (name->content != CONTENT_PICTURES)
        return name->selection == SELECT_RANGE;
    if (name->selection == SELECT_KEYFRAMES)
        return name->spec.format == PICTURE_JPG;
    return name->selection == SELECT_ONE || name->spec.format != PICTURE_PNG;
}

static bool take_extension(struct name_parser *parser)
{
    struct sample_name *name = parser->name;
    const struct extension *found = extensions;
    const struct extension *end = extensions + COUNT_OF(extensions);
    while (found < end && !text_is(parser->at, found->text))
        found++;
    if (found < end) {
        name->content = found->content;
        name->spec.format = found->format;
        name->spec.pixels = found->pixels;
    } else if (text_is(parser->at, ".mp4") && parser->seen & 1U << AT_ENCODE) {
        name->content = CONTENT_ENCODED;
    } else if (cut_format_of_suffix(parser->at, &name->cut_format)) {
        name->content = CONTENT_CUT;
    } else {
        return fail_extension(parser);
    }
    if (!fits_selection(name))
        return fail_extension(parser);
    return true;
}

static enum name_option first_option(unsigned set)
{
    return (enum name_option)__builtin_ctz(set);
}

static bool check_content(struct name_parser *parser)
{
    static const unsigned allowed[] = {
        [CONTENT_PICTURES] = FOR_PICTURES | FOR_CHOOSING,
        [CONTENT_CUT] = 0,
        [CONTENT_ENCODED] = FOR_PICTURES | FOR_CHOOSING | 1 << AT_ENCODE,
        [CONTENT_WAV] = FOR_SOUND,
        [CONTENT_AUDIO] = FOR_SOUND,
    };
    unsigned stray = parser->seen & ~(allowed[parser->name->content] | 1U << AT_NEAREST);
    if (stray & 1U << AT_ENCODE)
        return misnamed(parser, "@encode goes only with .mp4");
    if (stray & FOR_SOUND)
        return misnamed(parser, "@%s goes only with .wav and .audio.npy",
                        title_of(first_option(stray & FOR_SOUND)));
    if (stray && parser->name->content == CONTENT_CUT) {
        guess_from(parser, parser->at, "@encode.mp4");
        return misnamed(parser,
                        "@%s needs decoding, and a plain %s is only cut: end in @encode.mp4, "
                        ".y4m or .npy",
                        title_of(first_option(stray)), parser->at);
    }
    if (stray)
        return misnamed(parser, "@%s is for pictures: sound takes @rate= and @mono",
                        title_of(first_option(stray)));
    return true;
}

static bool has_times(const struct sample_name *name)
{
    for (int i = 0; i < name->moment_count; i++)
        if (name->moments[i].is_time)
            return true;
    return name->pace.frames > 0;
}

static bool check_options(struct name_parser *parser)
{
    const struct sample_name *name = parser->name;
    unsigned choosing = parser->seen & FOR_CHOOSING;
    if (choosing & (choosing - 1))
        return misnamed(parser, "@step, @count and @fps each choose the frames: give only one");
    if (choosing && name->selection != SELECT_RANGE)
        return misnamed(parser, "@%s chooses from a range, as in %s/0-64",
                        title_of(first_option(choosing)),
                        parser->place == IN_ROWS ? "rows" : "clips");
    if (parser->seen & 1U << AT_FIT && (name->spec.width == 0 || name->spec.height == 0))
        return misnamed(parser, "@fit needs a size with both sides, as in @224x224@fit=cover");
    if (name->nearest && !has_times(name))
        return misnamed(parser, "@nearest needs a time, as in 12.5s@nearest, or @fps");
    return check_content(parser);
}

static bool parse(struct name_parser *parser)
{
    struct sample_name *name = parser->name;
    memset(name, 0, offsetof(struct sample_name, moments));
    parser->at = parser->text;
    parser->guess->text[0] = 0;
    size_t length = strlen(parser->at);
    if (length > LONGEST_SAMPLE_NAME)
        return misnamed(parser, "the name has %zu bytes, and the limit is %d", length,
                        LONGEST_SAMPLE_NAME);
    if (!take_selection(parser))
        return false;
    if (!check_selection(parser))
        return false;
    name->suffix = parser->at;
    while (*parser->at == '@') {
        if (!take_option(parser))
            return false;
    }
    name->nearest = parser->seen & 1U << AT_NEAREST;
    name->mono = parser->seen & 1U << AT_MONO;
    if (!take_extension(parser))
        return false;
    return check_options(parser);
}

/* Players, editors and GDAL look for these beside a file that they open. */
static bool is_sidecar(const char *text)
{
    static const char *const endings[] = {
        "~",    ".tmp", ".lock", ".part", ".swp", ".bak", ".crc", ".txt", ".xml",
        ".xmp", ".srt", ".ass",  ".ssa",  ".vtt", ".sub", ".idx", ".smi", ".nfo",
        ".aux", ".ovr", ".msk",  ".hdr",  ".wld", ".pgw", ".jgw", ".prj",
    };
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with_nocase(text, endings[i]))
            return true;
    const char *known[] = {".npy.", ".png.", ".jpg.", ".y4m.", ".wav.", ".mp4.", ".mkv.", ".mov."};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strstr(text, known[i]))
            return true;
    return false;
}

/* Whether somebody wrote the name for gopfs. */
static bool is_meant(const char *text)
{
    if (is_sidecar(text) || (text[0] == '.' && !is_digit(text[1])))
        return false;
    return strspn(text, DIGITS ".+-,@[(") > 0 || strchr(text, '@') || strstr(text, "sheet") ||
           text_ends_with_nocase(text, ".npy");
}

/* Follows the guesses of a parser that has failed, and adds the first right one to its error. */
static void suggest(const struct name_parser *failed)
{
    for (int i = 0; i < MOST_GUESSES && failed->guess->text[0]; i++) {
        struct name_guess guess = *failed->guess;
        struct name_parser parser = {.text = guess.text,
                                     .place = guess.place,
                                     .name = failed->name,
                                     .guess = failed->guess,
                                     .err = &(struct error){0}};
        if (!parse(&parser))
            continue;
        const char *directory = guess.place == IN_CLIPS ? "clips/" : "frames/";
        struct error cause = *failed->err;
        error_format(failed->err, cause.code, "%s; try %s%s", cause.text,
                     guess.place == failed->place ? "" : directory, guess.text);
        return;
    }
}

bool sample_name_parse(const char *text, enum name_place place, struct sample_name *out,
                       struct error *err)
{
    struct name_guess guess;
    struct name_parser parser = {
        .text = text, .place = place, .name = out, .guess = &guess, .err = err};
    if (parse(&parser))
        return true;
    if (is_meant(text))
        suggest(&parser);
    else
        error_from_errno(err, ENOENT);
    return false;
}

struct choice sample_name_choice(const struct sample_name *name, struct frames range)
{
    if (name->count)
        return choice_spread(range, name->count);
    return choice_stepped(range, max64(name->step, 1));
}

struct node *sample_name_failed(const struct sample_name *name, struct error *err)
{
    if (err->code == EFBIG || (err->code == ENOENT && name->selection != SELECT_ONE))
        err->code = EMISNAMED;
    return NULL;
}
