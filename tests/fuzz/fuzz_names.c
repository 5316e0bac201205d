/* What people type: the names of files in a mount, values of options, and URLs. */
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/net/url.h"
#include "core/video/file_type.h"
#include "fs/tree/names.h"
#include "fs/tree/node.h"
#include "fs/tree/sample_name.h"
#include "tests/fuzz/fuzz.h"

static void check_spec(const struct picture_spec *spec)
{
    REQUIRE(spec->width >= 0 && spec->width <= PICTURE_LARGEST_SIDE);
    REQUIRE(spec->height >= 0 && spec->height <= PICTURE_LARGEST_SIDE);
    REQUIRE(spec->fit == FIT_STRETCH || (spec->width > 0 && spec->height > 0));
    REQUIRE(spec->format != PICTURE_JPG || spec->pixels == PIXELS_RGB24);

    struct picture_spec resolved = *spec;
    struct error err;
    if (!picture_resolve(&resolved, 641, 360, &err))
        return;
    REQUIRE(resolved.width > 0 && resolved.width <= PICTURE_LARGEST_SIDE);
    REQUIRE(resolved.height > 0 && resolved.height <= PICTURE_LARGEST_SIDE);
    REQUIRE(spec->crop.left + spec->crop.width <= 641 && spec->crop.top + spec->crop.height <= 360);
}

static void check_range(const struct sample_name *name)
{
    const struct moment *ends = name->moments;
    REQUIRE(name->moment_count == 1 || name->moment_count == 2);
    if (name->moment_count == 1)
        return;
    REQUIRE(ends[0].is_time == ends[1].is_time && ends[0].value < ends[1].value);
    if (ends[0].is_time)
        return;
    struct choice choice = sample_name_choice(name, (struct frames){ends[0].value, ends[1].value});
    REQUIRE(choice.count > 0 && choice.span.end <= ends[1].value);
    REQUIRE(choice_frame(&choice, NULL, 0) == ends[0].value);
    REQUIRE(choice_frame(&choice, NULL, choice.count - 1) == choice.span.end - 1);
}

static void try_sample_name(const char *text, enum name_place place)
{
    struct sample_name name;
    struct error err;
    if (!sample_name_parse(text, place, &name, &err)) {
        REQUIRE(err.code == ENOENT || err.code == EMISNAMED);
        return;
    }
    REQUIRE(strlen(text) <= LONGEST_SAMPLE_NAME && strchr("@.", *name.suffix));
    for (int i = 0; i < name.moment_count; i++) {
        const struct moment *moment = &name.moments[i];
        REQUIRE(moment->value >= (moment->is_time ? -MILLISECONDS(1) : 0));
        REQUIRE(place != IN_ROWS || !moment->is_time);
    }
    REQUIRE((name.step > 0) + (name.count > 0) + (name.pace.frames > 0) <= 1);
    REQUIRE((name.pace.frames > 0) == (name.pace.nanoseconds > 0));
    if (name.selection == SELECT_RANGE)
        check_range(&name);
    check_spec(&name.spec);
}

static void try_file_name(const char *name)
{
    int64_t number, again;
    if (name_to_number(name, ".mp4", &number)) {
        REQUIRE(number == strtoll(name, NULL, 10));
        REQUIRE(name_to_number(name_of_number(number, VIDEO_DIGITS, "").text, "", &again));
        REQUIRE(again == number);
    }
    try_sample_name(name, IN_FRAMES);
    try_sample_name(name, IN_CLIPS);
    try_sample_name(name, IN_ROWS);
    REQUIRE(file_type_of_name(name) == TYPE_OTHER || strchr(name, '.'));
}

static void try_text(const char *text)
{
    int64_t number;
    if (text_to_size(text, &number))
        REQUIRE(number >= 0);
    if (text_to_duration(text, &number))
        REQUIRE(number >= 0);
    char escaped[40];
    text_escape(text, escaped, sizeof escaped);
    REQUIRE(!strpbrk(escaped, "\r\n\x1b"));

    struct buffer encoded = {0};
    text_put_encoded(&encoded, text, strlen(text), "/");
    if (encoded.data)
        text_decode((char *)encoded.data);
    REQUIRE(text_is(buffer_text(&encoded), text));
    buffer_free(&encoded);
}

static void try_url(const char *typed)
{
    struct url url;
    struct error err;
    free(url_public_name(typed, &err));
    if (!url_parse(typed, &url, &err))
        return;
    REQUIRE(!strpbrk(url.text, " \r\n") && !strchr(url_authority(&url), '@'));
    url_free(&url);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(cursor_of(data, size));
    try_file_name(text);
    try_text(text);
    if (uri_is_http(text))
        try_url(text);
    free(text);
    return 0;
}
