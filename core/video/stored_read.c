#include "core/video/stored_read.h"

#include "core/container/mp4/locate.h"
#include "core/container/mp4/mp4_track.h"
#include "core/io/range_cache.h"
#include "core/pack/pack.h"

#include <stdlib.h>

/* A request for less would save no time. */
#define LEAST_FETCH KIB(32)
/* A video below this comes whole sooner than its tables and one GOP. */
#define LARGEST_UNPARSED KIB(128)

/* Where a video's GOPs start in its source, in rising order. It has none if they are unknown. */
struct gop_map {
    struct cached cached;
    int64_t count;
    int64_t starts[];
};

static struct gop_map *map_of_track(const struct region *video, const struct track *track,
                                    struct error *err)
{
    int64_t syncs = track ? track->sync_count : 0;
    size_t size = sizeof(struct gop_map) + (size_t)syncs * sizeof(int64_t);
    struct gop_map *map = allocate(1, size, err);
    if (!map)
        return NULL;
    map->cached.cost = size;
    int64_t last = 0;
    for (int64_t sync = 0; sync < syncs; sync++) {
        int64_t position = track_position(track, sync);
        if (position <= last || position >= video->length)
            continue;
        map->starts[map->count++] = video->offset + position;
        last = position;
    }
    return map;
}

/* The program is about to read the same tables. */
static void keep_window(struct request *req, const struct region *video,
                        const struct locate_window *window)
{
    int64_t start = video->offset + window->start;
    struct range range = {start, start + (int64_t)window->bytes.size};
    range_cache_add(req, video->source, range, window->bytes.data);
}

static bool read_track(struct request *req, const struct region *video, struct located *located,
                       struct track **track)
{
    if (!locate_moov(req, video, NULL, located))
        return false;
    keep_window(req, video, &located->head);
    keep_window(req, video, &located->latest);
    if (located->moov.failed)
        return true;
    return mp4_track_of_moov(located->moov, video, track, &req->error);
}

static void *load_map(struct request *req, void *context)
{
    const struct region *video = context;
    struct located located = {0};
    struct track *track = NULL;
    struct gop_map *map = NULL;
    bool ok = read_track(req, video, &located, &track);
    if (ok || error_is_permanent(&req->error) || req->error.code == EFBIG)
        map = map_of_track(video, ok ? track : NULL, &req->error);
    track_free(track);
    located_free(&located);
    return map;
}

/* Sets `*map` to NULL if it is neither at hand nor `needed`. */
static bool find_map(struct request *req, struct region video, bool needed, struct gop_map **map)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_map, free};
    struct cache *cache = video.source->io->cache;
    struct cache_key key = {&kind, video.source->id, {video.offset, video.length}};
    if (!needed) {
        *map = cache_peek(cache, &key);
        return true;
    }
    *map = cache_get(req, cache, &key, &video);
    return *map != NULL;
}

/* The video that holds `position`, or one of length 0. */
static bool find_video(struct request *req, struct source *source, enum file_type type,
                       int64_t position, struct region *video)
{
    *video = type == TYPE_VIDEO ? *region_of(source) : (struct region){.source = source};
    if (type != TYPE_PACK)
        return true;
    struct pack *pack = pack_open(req, source);
    if (!pack)
        return error_is_permanent(&req->error) || req->error.code == EFBIG;
    int64_t number;
    FIND_FIRST(number, 0, pack->video_count, pack->video_offsets[at + 1] > position);
    if (number < pack->video_count && position >= pack->video_offsets[number])
        *video = pack_video(pack, number);
    video->source = source;
    cache_release(pack);
    return true;
}

/* The bytes from one keyframe to the next, or to either end of the video. */
static struct range gop_at(const struct gop_map *map, const struct region *video, int64_t position)
{
    int64_t next;
    FIND_FIRST(next, 0, map->count, map->starts[at] > position);
    return (struct range){next ? map->starts[next - 1] : video->offset,
                          next < map->count ? map->starts[next] : video->offset + video->length};
}

static bool is_cached(struct source *source, struct range range)
{
    return range_cache_first_missing(source, range) == range.end;
}

/* All reads in one GOP are one unit to the readahead, so that they don't pass for a reader in
 * order. The unit ends where the last of them will, if they keep their size. */
static void fit_to_gop(const struct gop_map *map, const struct region *video, struct range range,
                       struct read_hint *hint)
{
    struct range gop = gop_at(map, video, range.start);
    int64_t step = range_length(range);
    hint->unit.end = range.start + divide_up(gop.end - range.start, step) * step;
    if (is_cached(video->source, (struct range){gop.start, range.start}))
        hint->unit.start = gop.start;
    if (range.end <= gop.end)
        hint->next = gop.end;
    else if (range.end < video->offset + video->length)
        hint->next = gop_at(map, video, range.end).start;
}

/* Tables are loaded only for a read that has to fetch: a copy of a pack then runs on its readahead,
 * and a look at a file's first bytes costs no more than those. */
static bool choose_hint(struct request *req, struct source *source, enum file_type type,
                        struct range range, struct read_hint *hint)
{
    *hint = (struct read_hint){
        .use = READ_PAYLOAD,
        .unit = {range.start, max64(range.end, range.start + LEAST_FETCH)},
        .next = range.end,
    };
    struct region video;
    if (!find_video(req, source, type, range.start, &video))
        return false;
    if (video.length <= LARGEST_UNPARSED) {
        if (video.length)
            hint->unit.end = max64(range.end, video.offset + video.length);
        return true;
    }
    bool needed = range.end > video.offset + SOURCE_EDGE_SIZE && !is_cached(source, range);
    struct gop_map *map;
    if (!find_map(req, video, needed, &map))
        return false;
    if (map && map->count)
        fit_to_gop(map, &video, range, hint);
    cache_release(map);
    return true;
}

bool stored_read(struct request *req, struct source *source, enum file_type type,
                 struct range range, void *out)
{
    struct read_hint hint = hint_direct;
    if (source->remote) {
        if (!choose_hint(req, source, type, range, &hint))
            return false;
    }
    return region_read_range(req, region_of(source), &hint, range, out);
}
