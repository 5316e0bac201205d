/* What can be said of a video without opening it. */
#include "core/container/mp4/locate.h"
#include "core/video/video.h"

#include <stdio.h>
#include <stdlib.h>

struct video_name video_name(const struct video_location *place)
{
    struct video_name name;
    snprintf(name.text, sizeof name.text, place->number < 0 ? "%.360s" : "%.360s: video %lld",
             place->bytes.source->name, (long long)place->number);
    return name;
}

struct container {
    struct cached cached;
    const char *extension;
};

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
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (cursor_starts_with(cursor_at(head, marks[i].at), marks[i].magic, marks[i].size)) {
            bool webm = marks[i].magic[0] == 0x1a &&
                        memmem(head.data, head.left < 64 ? head.left : 64, "webm", 4);
            return webm ? "webm" : marks[i].extension;
        }
    if (locate_is_mp4(head))
        return "mov";
    if (cursor_peek_be(head, 0, 1) == 'G' && cursor_peek_be(head, 188, 1) == 'G')
        return "ts";
    return cursor_peek_be(head, 4, 1) == 'G' && cursor_peek_be(head, 196, 1) == 'G' ? "m2ts" : NULL;
}

static void *load_container(struct request *req, void *context)
{
    const struct region *video = context;
    struct range head = locate_head(video);
    uint8_t *bytes = allocate((size_t)head.end, 1, &req->error);
    struct container *container = bytes && region_read_metadata(req, video, head, bytes)
                                      ? allocate(1, sizeof *container, &req->error)
                                      : NULL;
    if (container)
        *container =
            (struct container){.cached.cost = sizeof *container,
                               .extension = video_extension_of(cursor_of(bytes, (size_t)head.end))};
    free(bytes);
    return container;
}

const char *video_extension(struct request *req, const struct video_location *place)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_container, free};
    struct region video = place->bytes;
    struct cache_key key = {&kind, video.source->id, {video.offset, video.length}};
    struct container *container = cache_get(req, video.source->io->cache, &key, &video);
    const char *extension = !container ? NULL : container->extension ? container->extension : "mp4";
    cache_release(container);
    return extension;
}
