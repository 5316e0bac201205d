#include "core/video/location.h"

#include "core/base/text.h"
#include "core/container/mp4/locate.h"
#include "core/io/read.h"

#include <stdio.h>
#include <stdlib.h>

int video_location_compare(const struct video_location *a, const struct video_location *b)
{
    int order = memcmp(&a->bytes.source->id, &b->bytes.source->id, sizeof(struct digest));
    if (order == 0)
        order = compare64(a->bytes.offset, b->bytes.offset);
    if (order == 0)
        order = compare64(a->bytes.length, b->bytes.length);
    return order ? order : memcmp(&a->window, &b->window, sizeof a->window);
}

struct video_name video_name(const struct video_location *location)
{
    struct video_name name;
    const char *file = location->bytes.source->name;
    if (location->window.frames)
        snprintf(name.text, sizeof name.text, "%.360s: episode %lld", file,
                 (long long)location->window.episode);
    else
        snprintf(name.text, sizeof name.text,
                 location->number < 0 ? "%.360s" : "%.360s: video %lld", file,
                 (long long)location->number);
    return name;
}

static bool is_webm(struct cursor head)
{
    return memmem(head.data, head.left < 64 ? head.left : 64, "webm", 4) != NULL;
}

/* Whether two packets of a transport stream start here. */
static bool has_ts_packets(struct cursor head, unsigned first, unsigned stride)
{
    return cursor_peek_be(head, first, 1) == 'G' && cursor_peek_be(head, first + stride, 1) == 'G';
}

const char *video_extension_of(struct cursor head)
{
    static const struct {
        const char *extension, *magic;
        size_t at, size;
    } marks[] = {
        {"mov", "ftypqt  ", 4, 8},
        {"mp4", "ftyp", 4, 4},
        {"mkv", "\x1a\x45\xdf\xa3", 0, 4},
        {"avi", "AVI ", 8, 4},
        {"flv", "FLV\1", 0, 4},
        {"ogv", "OggS", 0, 4},
        {"ivf", "DKIF", 0, 4},
        {"wmv", "\x30\x26\xb2\x75", 0, 4},
        {"mpg", "\0\0\1\xba", 0, 4},
        {"mxf", "\x06\x0e\x2b\x34", 0, 4},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (!cursor_starts_with(cursor_at(head, marks[i].at), marks[i].magic, marks[i].size))
            continue;
        return text_is(marks[i].extension, "mkv") && is_webm(head) ? "webm" : marks[i].extension;
    }
    if (locate_is_mp4(head))
        return "mov";
    if (has_ts_packets(head, 0, 188))
        return "ts";
    return has_ts_packets(head, 4, 192) ? "m2ts" : NULL;
}

struct cached_extension {
    struct cached cached;
    const char *extension;
};

static void *load_extension(struct request *req, void *context)
{
    const struct region *video = context;
    struct range head = locate_head(video);
    uint8_t *bytes = allocate((size_t)head.end, 1, &req->error);
    if (!bytes)
        return NULL;
    struct cached_extension *value = NULL;
    if (region_read_range(req, video, &hint_metadata, head, bytes))
        value = allocate(1, sizeof *value, &req->error);
    if (value) {
        const char *extension = video_extension_of(cursor_of(bytes, (size_t)head.end));
        value->cached.cost = sizeof *value;
        value->extension = extension ? extension : "mp4";
    }
    free(bytes);
    return value;
}

const char *video_extension(struct request *req, const struct video_location *location)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_extension, free};
    struct region video = location->bytes;
    struct cache_key key = {
        .kind = &kind, .id = video.source->id, .numbers = {video.offset, video.length}};
    struct cached_extension *value = cache_get(req, video.source->io->cache, &key, &video);
    if (!value)
        return NULL;
    const char *extension = value->extension;
    cache_release(value);
    return extension;
}
