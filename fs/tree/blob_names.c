#include "fs/tree/blob_names.h"

#include "core/base/text.h"
#include "core/video/video.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* No encoded key has these, as a percent sign there starts two hex digits. */
#define EMPTY_KEY "%empty"
#define NULL_KEY "%null"
#define POSITION_MARK "%~"

enum { LONGEST_NAME = 247, LONGEST_PREFIX = 200, NAMES_PER_CHECK = 4096 };

struct value_format value_format_of(struct cursor head)
{
    static const struct {
        struct value_format format;
        size_t at;
        const char *magic;
    } marks[] = {
        {{".jpg"}, 0, "\xff\xd8\xff"}, {{".png"}, 0, "\x89PNG"},  {{".gif"}, 0, "GIF87a"},
        {{".gif"}, 0, "GIF89a"},       {{".webp"}, 8, "WEBPVP8"}, {{".avif"}, 4, "ftypavif"},
        {{".heic"}, 4, "ftypheic"},    {{".exr"}, 0, "v/1\1"},    {{".npy"}, 0, "\x93NUMPY"},
        {{".wav"}, 8, "WAVEfmt "},     {{".flac"}, 0, "fLaC"},    {{".mp3"}, 0, "ID3\3"},
        {{".mp3"}, 0, "ID3\4"},        {{".m4a"}, 4, "ftypM4A "}, {{".ogg"}, 28, "OpusHead"},
        {{".ogg"}, 28, "\1vorbis"},    {{".pdf"}, 0, "%PDF-"},    {{".zip"}, 0, "PK\3\4"},
        {{".gz"}, 0, "\x1f\x8b\x08"},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (cursor_starts_with(cursor_at(head, marks[i].at), marks[i].magic,
                               strlen(marks[i].magic)))
            return marks[i].format;
    if (cursor_starts_with(head, "II*\0", 4) || cursor_starts_with(head, "MM\0*", 4))
        return (struct value_format){".tif"};
    const char *container = video_extension_of(head);
    /* "the free ..." starts as a QuickTime box of gigabytes would. */
    if (!container || (text_is(container, "mov") && isalpha((int)cursor_peek_be(head, 0, 1))))
        return (struct value_format){".bin"};
    struct value_format format = {.is_video = true};
    snprintf(format.extension, sizeof format.extension, ".%s", container);
    return format;
}

struct key_names {
    struct cached cached;
    int64_t count;
    struct buffer text;
    size_t *starts;  /* in `text`, by element */
    int64_t *sorted; /* elements, by name */
};

/* Keeps valid UTF-8, except what a file name can't hold or would hide. */
static void put_text_key(struct buffer *out, struct cursor key)
{
    size_t start = out->size;
    while (key.left && out->size - start <= LONGEST_NAME && !out->failed) {
        char next[5] = "";
        memcpy(next, key.data, key.left < 4 ? key.left : 4);
        size_t size = iscntrl((uint8_t)*next) ? 0 : text_character_size(next);
        if (size && !strchr(out->size == start ? "/%." : "/%", *next))
            buffer_put(out, cursor_take(&key, size).data, size);
        else
            buffer_printf(out, "%%%02X", cursor_u8(&key));
    }
}

static void put_number_key(struct buffer *out, struct cursor key, enum blob_key type)
{
    unsigned size = (unsigned)key.left;
    unsigned spare = 64 - 8 * size;
    int64_t number = (int64_t)(cursor_le(&key, size) << spare) >> spare;
    if (type == BLOB_KEY_BOOLEAN) {
        buffer_put_text(out, number ? "true" : "false");
        return;
    }
    if (type == BLOB_KEY_DATE && size == 4) {
        time_t midnight = number * 86400;
        struct tm day;
        if (gmtime_r(&midnight, &day)) {
            buffer_printf(out, "%04d-%02d-%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
            return;
        }
    }
    buffer_printf(out, "%" PRId64, number);
}

static void put_key(struct buffer *out, struct cursor key, enum blob_key type)
{
    if (key.left == 0)
        buffer_put_text(out, EMPTY_KEY);
    else if (type == BLOB_KEY_BYTES || key.left > sizeof(int64_t))
        put_text_key(out, key);
    else
        put_number_key(out, key, type);
}

/* Ends the name that starts at `start` with the element's position. */
static void mark_position(struct buffer *out, size_t start, int64_t element)
{
    if (!out->failed && out->size > start + LONGEST_PREFIX) {
        size_t end = start + LONGEST_PREFIX;
        while ((out->data[end] & 0xc0) == 0x80 || out->data[end - 1] == '%' ||
               out->data[end - 2] == '%')
            end--;
        out->size = end;
    }
    buffer_printf(out, "%s%" PRId64, POSITION_MARK, element);
}

struct key_naming {
    const struct blob_list *map;
    enum blob_key type;
    struct key_names *names;
};

static void name_element(const struct key_naming *naming, int64_t element, bool is_repeated)
{
    struct buffer *text = &naming->names->text;
    size_t start = text->size;
    naming->names->starts[element] = start;
    if (naming->map->keys.kinds[element] == BLOB_NULL)
        buffer_put_text(text, NULL_KEY);
    else
        put_key(text, blob_list_key(naming->map, element), naming->type);
    if (is_repeated || text->size - start > LONGEST_NAME)
        mark_position(text, start, element);
    buffer_put_zeros(text, 1);
}

const char *key_names_get(const struct key_names *names, int64_t element)
{
    assert(0 <= element && element < names->count);
    return buffer_text(&names->text) + names->starts[element];
}

static int by_name(const void *first, const void *second, void *names)
{
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    int order = strcmp(key_names_get(names, a), key_names_get(names, b));
    return order ? order : compare64(a, b);
}

static bool sort_names(struct key_names *names, struct error *err)
{
    if (!buffer_check(&names->text, err))
        return false;
    qsort_r(names->sorted, (size_t)names->count, sizeof *names->sorted, by_name, names);
    return true;
}

/* The last of equal keys keeps the plain name, as it would win in a dictionary. */
static bool rename_repeats(const struct key_naming *naming, struct error *err)
{
    struct key_names *names = naming->names;
    bool renamed = false;
    for (int64_t i = 0; i + 1 < names->count && !names->text.failed; i++) {
        int64_t element = names->sorted[i];
        if (!text_is(key_names_get(names, element), key_names_get(names, names->sorted[i + 1])))
            continue;
        name_element(naming, element, true);
        renamed = true;
    }
    if (!renamed)
        return true;
    return sort_names(names, err);
}

static bool name_elements(struct request *req, const struct key_naming *naming)
{
    struct key_names *names = naming->names;
    for (int64_t element = 0; element < names->count; element++) {
        if (element % NAMES_PER_CHECK == 0) {
            if (!request_check(req))
                return false;
        }
        names->sorted[element] = element;
        name_element(naming, element, false);
    }
    if (!sort_names(names, &req->error))
        return false;
    return rename_repeats(naming, &req->error);
}

static void destroy_names(void *value)
{
    struct key_names *names = value;
    buffer_free(&names->text);
    free(names->starts);
    free(names->sorted);
    free(names);
}

static void *load_names(struct request *req, void *context)
{
    struct key_naming *naming = context;
    struct key_names *names = allocate(1, sizeof *names, &req->error);
    if (!names)
        return NULL;
    naming->names = names;
    names->count = naming->map->count;
    size_t count = (size_t)names->count;
    names->starts = allocate(count, sizeof *names->starts, &req->error);
    if (!names->starts)
        goto fail;
    names->sorted = allocate(count, sizeof *names->sorted, &req->error);
    if (!names->sorted)
        goto fail;
    if (!name_elements(req, naming))
        goto fail;
    buffer_shrink(&names->text);
    names->cached.cost = sizeof *names + names->text.capacity +
                         count * (sizeof *names->starts + sizeof *names->sorted);
    return names;

fail:
    destroy_names(names);
    return NULL;
}

struct key_names *key_names_open(struct request *req, const struct blob *blob, int64_t row,
                                 const struct blob_list *map, enum blob_key type)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_names, destroy_names};
    struct cache_key key = {.kind = &kind, .id = blob->source->id, .numbers = {row, type}};
    struct key_naming naming = {.map = map, .type = type};
    return cache_get(req, blob->source->io->cache, &key, &naming);
}

static bool find_exactly(const struct key_names *names, const char *name, int64_t *element)
{
    int64_t found;
    FIND_FIRST(found, 0, names->count, strcmp(key_names_get(names, names->sorted[at]), name) >= 0);
    if (found == names->count)
        return false;
    *element = names->sorted[found];
    return text_is(key_names_get(names, *element), name);
}

/* Finds the name that a key of this text is listed under. */
static bool find_key(const struct key_names *names, const char *key, int64_t *element,
                     struct error *err)
{
    struct buffer listed = {0};
    put_text_key(&listed, cursor_of(key, strlen(key)));
    if (!buffer_check(&listed, err)) {
        buffer_free(&listed);
        return false;
    }
    bool found = find_exactly(names, buffer_text(&listed), element);
    buffer_free(&listed);
    if (!found)
        return error_errno(err, ENOENT);
    return true;
}

bool key_names_find(const struct key_names *names, const char *name, size_t size, int64_t *element,
                    struct error *err)
{
    char *typed = text_format(err, "%.*s", (int)size, name);
    if (!typed)
        return false;
    bool found = find_exactly(names, typed, element);
    if (!found) {
        text_decode(typed);
        found = find_key(names, typed, element, err);
    }
    free(typed);
    return found;
}
