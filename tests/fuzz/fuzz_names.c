/* What people type: the names of files in a mount, values of options, and URLs. */
#include "core/base/text.h"
#include "core/net/url.h"
#include "core/video/file_type.h"
#include "fs/tree/names.h"
#include "tests/fuzz/fuzz.h"

static void check_spec(const struct picture_spec *spec)
{
    REQUIRE(spec->width >= 0 && spec->width <= PICTURE_LARGEST_SIDE);
    REQUIRE(spec->height >= 0 && spec->height <= PICTURE_LARGEST_SIDE);
    REQUIRE(!spec->width == !spec->height);
    REQUIRE(spec->format != PICTURE_JPG || spec->pixels == PIXELS_RGB24);
}

static void try_file_name(const char *name)
{
    int64_t number, again;
    if (name_to_number(name, ".mp4", &number)) {
        REQUIRE(number == strtoll(name, NULL, 10));
        REQUIRE(name_to_number(name_of_number(number, VIDEO_DIGITS, "").text, "", &again));
        REQUIRE(again == number);
    }
    struct frame_name frame;
    if (name_to_frame(name, &frame)) {
        REQUIRE(frame.is_sheet || frame.at.value >= 0);
        check_spec(&frame.spec);
    }
    struct clip_name clip;
    if (name_to_clip(name, &clip)) {
        REQUIRE(clip.from >= 0 && clip.to >= -1);
        if (clip.is_array)
            check_spec(&clip.spec);
    }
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
