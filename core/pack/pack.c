#include "core/pack/pack.h"

#include "core/pack/pack_format.h"
#include "core/pack/varints.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

/* A short video's index has a few hundred bytes, so one request can serve a hundred videos. */
enum { INDEX_WINDOW = 32768, LARGEST_WINDOWED_INDEX = INDEX_WINDOW / 8 };

/* The end of a source, as far back as it has been needed. */
struct pack_tail {
    struct source *source;
    uint8_t *bytes;
    int64_t size;
};

static bool tail_grow(struct request *req, struct pack_tail *tail, int64_t size)
{
    if (size <= tail->size)
        return true;
    if (!io_check_memory(tail->source->io, "the pack's footer", size, &req->error))
        return false;
    uint8_t *bytes = allocate((size_t)size, 1, &req->error);
    if (!bytes)
        return false;
    int64_t end = tail->source->version.size;
    struct range missing = {end - size, end - tail->size};
    if (tail->size)
        memcpy(bytes + range_length(missing), tail->bytes, (size_t)tail->size);
    free(tail->bytes);
    tail->bytes = bytes;
    tail->size = size;
    return region_read_range(req, region_of(tail->source), &hint_metadata, missing, bytes);
}

static bool tail_read_edge(struct request *req, struct pack_tail *tail)
{
    return tail_grow(req, tail, min64(tail->source->version.size, SOURCE_EDGE_SIZE));
}

static struct cursor tail_last(const struct pack_tail *tail, int64_t size)
{
    struct cursor all = cursor_of(tail->bytes, (size_t)tail->size);
    return cursor_take_last(&all, (uint64_t)size);
}

static bool has_magic(const struct pack_tail *tail)
{
    struct cursor mark = tail_last(tail, PACK_MARK_SIZE);
    return cursor_le32(&mark) == PACK_MAGIC;
}

static bool check_mark(const struct pack_tail *tail, struct error *err)
{
    if (tail->size == 0)
        return error_set(err, EDAMAGED, "the file is empty");
    if (!has_magic(tail))
        return error_set(err, EDAMAGED, "not a .video pack, or truncated: it has no pack footer");
    struct cursor last = tail_last(tail, 1);
    int version = cursor_u8(&last);
    if (version != PACK_VERSION)
        return error_set(err, EREFUSED, "the pack has version %d; only version 1 is known",
                         version);
    return true;
}

/* Finds the `count` arrays of a footer. They last until the tail grows again. */
static bool find_arrays(struct request *req, struct pack_tail *tail, int count,
                        struct varint_reader *arrays, int64_t *start)
{
    int64_t size = 4 * count + PACK_MARK_SIZE;
    struct cursor footer = tail_last(tail, size);
    uint32_t lengths[PACK_ARRAYS];
    for (int i = 0; i < count; i++) {
        lengths[i] = cursor_le32(&footer);
        size += lengths[i];
    }
    *start = tail->source->version.size - size;
    if (*start < 0)
        return error_set(&req->error, EDAMAGED,
                         "the footer claims %" PRId64 " bytes of a file of %" PRId64, size,
                         tail->source->version.size);
    if (!tail_grow(req, tail, size))
        return false;
    struct cursor in = tail_last(tail, size);
    for (int i = 0; i < count; i++)
        arrays[i] = (struct varint_reader){cursor_take(&in, lengths[i]), 0};
    return true;
}

/* Turns lengths of at least `least` into offsets that start at offsets[0] and stay within `end`. */
static bool read_offsets(struct varint_reader *lengths, int64_t count, int64_t least, int64_t end,
                         int64_t *offsets, struct error *err)
{
    for (int64_t video = 0; video < count; video++) {
        int64_t length = varint_next(lengths);
        int64_t left = end - offsets[video];
        if (length < least || length > left)
            return error_set(err, EDAMAGED,
                             "the footer gives video %" PRId64 " %s of %" PRId64
                             " bytes, where %" PRId64 " are left",
                             video, least ? "a length" : "an index", length, left);
        offsets[video + 1] = offsets[video] + length;
    }
    return true;
}

static bool read_all_offsets(struct pack *pack, struct varint_reader *arrays, int64_t end,
                             struct error *err)
{
    int64_t count = pack->video_count;
    if (!read_offsets(&arrays[ARRAY_VIDEO_LENGTHS], count, 1, end, pack->video_offsets, err))
        return false;
    pack->index_offsets[0] = pack->video_offsets[count];
    if (!read_offsets(&arrays[ARRAY_INDEX_LENGTHS], count, 0, end, pack->index_offsets, err))
        return false;
    if (pack->index_offsets[count] != end)
        return error_set(err, EDAMAGED,
                         "videos and indexes take %" PRId64
                         " bytes, but the footer starts at %" PRId64,
                         pack->index_offsets[count], end);
    return true;
}

static bool check_run(const struct pack *pack, const struct pack_run *run, struct error *err)
{
    if (run->rows <= 0 || run->rows > PACK_MOST_ROWS - run->first_row)
        return error_set(err, EDAMAGED, "it has %" PRId64 " rows", run->rows);
    if (run->video < PACK_PLACEHOLDER || run->video >= pack->video_count)
        return error_set(err, EDAMAGED, "it refers to video %" PRId64 " of %" PRId64, run->video,
                         pack->video_count);
    if (run->video >= 0 && (run->first_frame < 0 || run->first_frame > INT64_MAX - run->rows))
        return error_set(err, EDAMAGED, "it starts at frame %" PRId64, run->first_frame);
    return true;
}

static bool read_runs(struct pack *pack, struct varint_reader *arrays, struct error *err)
{
    for (int64_t i = 0; i < pack->run_count; i++) {
        struct pack_run *run = &pack->runs[i];
        run->first_row = pack->row_count;
        run->rows = varint_next(&arrays[ARRAY_RUN_LENGTHS]);
        run->video = varint_next(&arrays[ARRAY_RUN_VIDEOS]);
        run->first_frame = varint_next(&arrays[ARRAY_RUN_FRAMES]);
        if (!check_run(pack, run, err))
            return error_wrap(err, "run %" PRId64 " of the footer", i);
        if (run->video < 0)
            run->first_frame = 0;
        pack->row_count += run->rows;
    }
    return true;
}

static bool allocate_arrays(struct pack *pack, const struct varint_reader *arrays,
                            struct error *err)
{
    pack->video_count = varint_count(arrays[ARRAY_VIDEO_LENGTHS].in);
    pack->run_count = varint_count(arrays[ARRAY_RUN_LENGTHS].in);
    if (varint_count(arrays[ARRAY_INDEX_LENGTHS].in) != pack->video_count ||
        varint_count(arrays[ARRAY_RUN_VIDEOS].in) != pack->run_count ||
        varint_count(arrays[ARRAY_RUN_FRAMES].in) != pack->run_count)
        return error_set(err, EDAMAGED, "the footer's arrays differ in length");

    size_t offsets = (size_t)pack->video_count + 1;
    size_t runs = (size_t)pack->run_count;
    pack->cached.cost = sizeof *pack + 2 * offsets * sizeof(int64_t) + runs * sizeof *pack->runs;
    if (!io_check_memory(pack->source->io, "the pack's footer", (int64_t)pack->cached.cost, err))
        return false;
    pack->video_offsets = allocate(offsets, sizeof(int64_t), err);
    pack->index_offsets = allocate(offsets, sizeof(int64_t), err);
    pack->runs = allocate(runs, sizeof *pack->runs, err);
    return pack->video_offsets && pack->index_offsets && pack->runs;
}

static bool read_footer(struct request *req, struct pack *pack, struct pack_tail *tail)
{
    struct varint_reader arrays[PACK_ARRAYS];
    int64_t start;
    if (!find_arrays(req, tail, PACK_ARRAYS, arrays, &start))
        return false;
    if (!allocate_arrays(pack, arrays, &req->error))
        return false;
    if (!read_all_offsets(pack, arrays, start, &req->error))
        return false;
    if (!read_runs(pack, arrays, &req->error))
        return false;
    for (int i = 0; i < PACK_ARRAYS; i++)
        if (!varint_done(&arrays[i]))
            return error_set(&req->error, EDAMAGED, "the footer holds a malformed number");
    return true;
}

/* Whether the lengths add up to exactly `left` bytes. */
static bool lengths_fill(struct varint_reader *lengths, int64_t left)
{
    while (lengths->in.left) {
        int64_t length = varint_next(lengths);
        if (length <= 0 || length > left)
            return false;
        left -= length;
    }
    return left == 0 && varint_done(lengths);
}

/* A footer that could not be read may have an unreleased layout, which the error should then say.
 * That layout has the same magic and version, so only its arithmetic gives it away. */
static void explain_bad_footer(struct request *req, struct pack_tail *tail)
{
    struct varint_reader arrays[PACK_ARRAYS];
    struct request probe = request_child(req);
    int64_t start;
    if (!find_arrays(&probe, tail, PACK_ARRAYS - 1, arrays, &start)) {
        if (probe.error.code == ECANCELED || probe.error.code == ETIMEDOUT)
            req->error = probe.error;
        return;
    }
    if (lengths_fill(&arrays[ARRAY_VIDEO_LENGTHS], start))
        error_format(&req->error, EREFUSED,
                     "the pack has an unreleased layout (four arrays, no index lengths); "
                     "write it again with Paimon 2.1.0 or later");
}

static void destroy_pack(void *value)
{
    struct pack *pack = value;
    source_release(pack->source);
    free(pack->video_offsets);
    free(pack->index_offsets);
    free(pack->runs);
    free(pack);
}

static bool read_pack(struct request *req, struct pack *pack, struct pack_tail *tail)
{
    if (!tail_read_edge(req, tail))
        return false;
    if (!check_mark(tail, &req->error))
        return false;
    if (read_footer(req, pack, tail))
        return true;
    if (req->error.code == EDAMAGED || req->error.code == EFBIG)
        explain_bad_footer(req, tail);
    return false;
}

static void *load_pack(struct request *req, void *context)
{
    struct pack *pack = allocate(1, sizeof *pack, &req->error);
    if (!pack)
        return NULL;
    pack->source = source_retain(context);
    struct pack_tail tail = {.source = context};
    bool ok = read_pack(req, pack, &tail);
    free(tail.bytes);
    if (ok)
        return pack;
    destroy_pack(pack);
    return NULL;
}

static const struct cache_kind pack_kind = {CACHE_METADATA, load_pack, destroy_pack};

static struct pack *get_pack(struct request *req, struct source *source)
{
    return cache_get(req, source->io->cache, &(struct cache_key){&pack_kind, source->id}, source);
}

static bool check_pack(struct request *req, struct source *source, void *context)
{
    (void)context;
    struct pack *pack = get_pack(req, source);
    cache_release(pack);
    return pack != NULL;
}

struct pack *pack_open(struct request *req, struct source *source)
{
    if (!source_open_checked(req, source, SOURCE_TAIL, &(struct source_check){check_pack}))
        return NULL;
    return get_pack(req, source);
}

bool pack_detect(struct request *req, struct source *source, bool *is_pack)
{
    assert(source_is_open(source));
    struct pack_tail tail = {.source = source};
    bool ok = tail_read_edge(req, &tail);
    *is_pack = ok && has_magic(&tail);
    free(tail.bytes);
    return ok;
}

static struct region region_between(const struct pack *pack, const int64_t *offsets)
{
    return (struct region){pack->source, offsets[0], offsets[1] - offsets[0]};
}

struct region pack_video(const struct pack *pack, int64_t video)
{
    assert(video >= 0 && video < pack->video_count);
    return region_between(pack, pack->video_offsets + video);
}

struct region pack_index(const struct pack *pack, int64_t video)
{
    assert(video >= 0 && video < pack->video_count);
    return region_between(pack, pack->index_offsets + video);
}

struct read_hint pack_index_hint(const struct region *index)
{
    struct read_hint hint = hint_metadata;
    const struct source *source = index->source;
    if (!source->remote || index->length > LARGEST_WINDOWED_INDEX)
        return hint;
    struct pack *pack = cache_peek(source->io->cache, &(struct cache_key){&pack_kind, source->id});
    if (!pack)
        return hint;
    int64_t start = index->offset - (index->offset - pack->index_offsets[0]) % INDEX_WINDOW;
    int64_t end = min64(start + INDEX_WINDOW, pack->index_offsets[pack->video_count]);
    cache_release(pack);
    hint.unit = (struct range){start - index->offset, max64(end - index->offset, index->length)};
    return hint;
}

const struct pack_run *pack_run_of(const struct pack *pack, int64_t row)
{
    assert(row >= 0 && row < pack->row_count);
    int64_t after;
    FIND_FIRST(after, 0, pack->run_count, pack->runs[at].first_row > row);
    return &pack->runs[after - 1];
}
