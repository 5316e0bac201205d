#include "core/video/file_type.h"

#include "core/base/text.h"
#include "core/media/demux.h"
#include "core/pack/blob.h"
#include "core/pack/pack.h"
#include "core/video/open.h"

#include <assert.h>

enum { MOST_EXTENSIONS = 18 };

/* Probes run in this order. */
static const struct file_type_traits {
    enum source_edge edge;
    bool (*probe)(struct request *req, struct source *source, bool *matches);
    const char *extensions[MOST_EXTENSIONS + 1];
} types[] = {
    [TYPE_OTHER] = {.edge = SOURCE_HEAD},
    [TYPE_PACK] = {.edge = SOURCE_TAIL, .probe = pack_detect, .extensions = {".video"}},
    [TYPE_VIDEO] = {.edge = SOURCE_HEAD,
                    .extensions = {".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".mkv", ".webm", ".ts",
                                   ".mts", ".m2ts", ".avi", ".flv", ".mpg", ".mpeg", ".wmv", ".ogv",
                                   ".mxf", ".ivf"}},
    [TYPE_BLOB] = {.edge = SOURCE_TAIL, .probe = blob_detect, .extensions = {".blob"}},
};

enum file_type file_type_of_name(const char *name)
{
    /* macOS leaves a "._NAME" beside each file that it copies, which holds no video. */
    if (strncmp(name, "._", 2) == 0)
        return TYPE_OTHER;
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (const char *const *extension = types[type].extensions; *extension; extension++)
            if (text_ends_with_nocase(name, *extension))
                return (enum file_type)type;
    return TYPE_OTHER;
}

enum source_edge file_type_edge(enum file_type type)
{
    assert((size_t)type < COUNT_OF(types));
    return types[type].edge;
}

bool file_type_detect(struct request *req, struct source *source, enum file_type *type)
{
    /* Every probe starts at the tail. */
    if (!source_open(req, source, SOURCE_TAIL))
        return false;
    *type = file_type_of_name(source->name);
    if (types[*type].probe)
        return true;
    for (size_t candidate = 0; candidate < COUNT_OF(types); candidate++) {
        if (!types[candidate].probe)
            continue;
        bool matches;
        if (!types[candidate].probe(req, source, &matches))
            return false;
        if (matches) {
            *type = (enum file_type)candidate;
            break;
        }
    }
    return true;
}

bool file_type_is_video(struct request *req, struct source *source, bool *is_video)
{
    if (!source_open(req, source, SOURCE_HEAD))
        return false;
    struct video_location whole = {
        .bytes = *region_of(source), .index.source = source, .number = -1};
    struct video *video = video_peek(&whole);
    *is_video = video != NULL;
    cache_release(video);
    if (*is_video)
        return true;
    struct demux *demux = demux_open(req, &whole.bytes, DEMUX_STREAM_INFO);
    *is_video = demux != NULL;
    demux_free(demux);
    return *is_video || error_is_permanent(&req->error);
}

bool file_type_matches(struct request *req, struct source *source, enum file_type type,
                       bool *matches)
{
    assert((size_t)type < COUNT_OF(types) && types[type].probe);
    if (!source_open(req, source, types[type].edge))
        return false;
    *matches = file_type_of_name(source->name) == type;
    if (*matches)
        return true;
    return types[type].probe(req, source, matches);
}
