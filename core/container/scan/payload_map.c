#include "core/container/scan/payload_map.h"

#include "core/container/scan/annex_b.h"
#include "core/container/scan/transport.h"

#include <assert.h>
#include <stdlib.h>

enum { BLOCK_PACKETS = 32, BATCH = 128 };

/* Where the walk through the recipes stands, every few packets. */
struct map_block {
    int64_t offset;
    /* Nothing from here on is stored before the first, nor anything earlier after the second. */
    int64_t least_start, farthest_end;
    int64_t bases[SCANNED_STREAMS];
    size_t recipe_at[SCANNED_STREAMS];
    uint32_t audio_bits;
    int count;
};

struct payload_map {
    struct source source;
    struct region video, spill;
    struct stream_layout layouts[SCANNED_STREAMS];
    struct buffer recipes[SCANNED_STREAMS];
    struct map_block *blocks;
    size_t block_count;
};

struct map_walk {
    const struct payload_map *map;
    const struct map_block *block;
    int taken; /* of that block */
    struct recipe_reader readers[SCANNED_STREAMS];
    /* The current packet: */
    enum scanned_stream stream;
    struct range range;
    struct recipe recipe;
    int64_t farthest_end; /* of it and all before it */
};

static void walk_on(struct map_walk *walk)
{
    if (walk->taken == walk->block->count) {
        walk->block++;
        walk->taken = 0;
    }
    walk->stream = (enum scanned_stream)(walk->block->audio_bits >> walk->taken++ & 1);
    walk->recipe = recipe_take(&walk->readers[walk->stream]);
    walk->range = (struct range){walk->range.end, walk->range.end + walk->recipe.size};
    walk->farthest_end = max64(walk->farthest_end, walk->recipe.stored.end);
}

static struct recipe_reader reader_at(const struct payload_map *map, int stream, size_t at,
                                      int64_t base)
{
    return (struct recipe_reader){cursor_at(buffer_cursor(&map->recipes[stream]), at), base,
                                  map->layouts[stream].stride};
}

/* At the packet that holds `offset`, which lies in the map. */
static struct map_walk walk_to(const struct payload_map *map, int64_t offset)
{
    assert(offset >= 0 && offset < map->source.version.size);
    size_t after;
    FIND_FIRST(after, 1, map->block_count, map->blocks[at].offset > offset);
    const struct map_block *block = &map->blocks[after - 1];
    struct map_walk walk = {.map = map,
                            .block = block,
                            .range.end = block->offset,
                            .farthest_end = block->farthest_end};
    for (int i = 0; i < SCANNED_STREAMS; i++)
        walk.readers[i] = reader_at(map, i, block->recipe_at[i], block->bases[i]);
    while (walk.range.end <= offset)
        walk_on(&walk);
    return walk;
}

struct range payload_map_stored_range(const struct source *source, struct range range)
{
    const struct payload_map *map = (const struct payload_map *)source;
    range = range_overlap(range, (struct range){0, source->version.size});
    if (range.start >= range.end)
        return (struct range){0};
    struct map_walk walk = walk_to(map, range.start);
    int64_t start = walk.recipe.stored.start;
    while (walk.taken < walk.block->count) {
        walk_on(&walk);
        start = min64(start, walk.recipe.stored.start);
    }
    if (walk.block + 1 < map->blocks + map->block_count)
        start = min64(start, walk.block[1].least_start);
    return (struct range){start, walk_to(map, range.end - 1).farthest_end};
}

/* One read. Stored bytes that go straight to their place are asked for together. */
struct map_read {
    const struct payload_map *map;
    const struct read_hint *hint;
    struct piece pieces[BATCH];
    size_t count;
    struct buffer transport, given;
};

static bool flush(struct request *req, struct map_read *read)
{
    size_t count = read->count;
    read->count = 0;
    return region_read(req, &read->map->video, read->hint, read->pieces, count);
}

static bool ask_for(struct request *req, struct map_read *read, struct range stored, void *out)
{
    if (read->count == BATCH) {
        if (!flush(req, read))
            return false;
    }
    read->pieces[read->count++] = (struct piece){stored, out};
    return true;
}

static uint8_t *make_scratch(struct buffer *scratch, int64_t size, struct error *err)
{
    buffer_clear(scratch);
    uint8_t *bytes = buffer_extend(scratch, (size_t)size);
    if (!bytes)
        error_memory(err);
    return bytes;
}

static bool fail_changed(struct error *err)
{
    return error_set(err, ESTALE, "its bytes are not those that were scanned");
}

static bool read_transport(struct request *req, struct map_read *read,
                           const struct stream_layout *layout, const struct step *step,
                           struct piece wanted)
{
    uint8_t *packets = make_scratch(&read->transport, range_length(step->stored), &req->error);
    if (!packets)
        return false;
    if (!region_read_range(req, &read->map->video, read->hint, step->stored, packets))
        return false;
    struct cursor in = buffer_cursor(&read->transport);
    for (int64_t at = -step->skip; at < wanted.range.end; cursor_skip(&in, layout->stride)) {
        struct cursor payload = transport_payload(in, layout->pid);
        if (payload.failed)
            return fail_changed(&req->error);
        struct range here = {at, at + (int64_t)payload.left};
        struct range part = range_overlap(here, wanted.range);
        if (part.start < part.end)
            memcpy((uint8_t *)wanted.out + (part.start - wanted.range.start),
                   payload.data + (part.start - at), (size_t)range_length(part));
        at = here.end;
    }
    return true;
}

static struct range moved(struct range range, int64_t by)
{
    return (struct range){range.start + by, range.end + by};
}

/* `wanted` counts from the step's start. */
static bool read_step(struct request *req, struct map_read *read,
                      const struct stream_layout *layout, const struct step *step,
                      struct piece wanted)
{
    const struct region *spill = &read->map->spill;
    switch (step->kind) {
    case STEP_STORED:
        return ask_for(req, read, moved(wanted.range, step->stored.start), wanted.out);
    case STEP_TRANSPORT:
        return read_transport(req, read, layout, step, wanted);
    case STEP_LITERAL:
        memcpy(wanted.out, step->literal + wanted.range.start, (size_t)range_length(wanted.range));
        return true;
    case STEP_SPILLED:
        break;
    }
    if (!spill->source)
        return fail_changed(&req->error);
    return region_read_range(req, spill, &hint_direct, moved(wanted.range, step->skip), wanted.out);
}

/* `wanted` counts in what the steps give. */
static bool read_steps(struct request *req, struct map_read *read, const struct map_walk *walk,
                       struct piece wanted)
{
    struct recipe_reader steps = walk->recipe.steps;
    for (int64_t at = 0; at < wanted.range.end;) {
        struct step step = recipe_take_step(&steps);
        struct range part = range_overlap((struct range){at, at + step.length}, wanted.range);
        if (part.start < part.end) {
            struct piece piece = {moved(part, -at),
                                  (uint8_t *)wanted.out + (part.start - wanted.range.start)};
            if (!read_step(req, read, &read->map->layouts[walk->stream], &step, piece))
                return false;
        }
        at += step.length;
    }
    return true;
}

/* `wanted` counts from the packet's start. */
static bool read_packet(struct request *req, struct map_read *read, const struct map_walk *walk,
                        struct piece wanted)
{
    if (!read->map->layouts[walk->stream].annex_b)
        return read_steps(req, read, walk, wanted);
    struct piece given = {{0, walk->recipe.given_size}};
    given.out = make_scratch(&read->given, given.range.end, &req->error);
    if (!given.out)
        return false;
    if (!read_steps(req, read, walk, given))
        return false;
    if (!flush(req, read))
        return false;
    if (!annex_b_convert(buffer_cursor(&read->given), wanted.range, wanted.out))
        return fail_changed(&req->error);
    return true;
}

static bool read_piece(struct request *req, struct map_read *read, struct piece piece)
{
    if (!range_check(piece.range, read->map->source.version.size, &req->error))
        return false;
    if (range_length(piece.range) == 0)
        return true;
    for (struct map_walk walk = walk_to(read->map, piece.range.start);; walk_on(&walk)) {
        struct range part = range_overlap(walk.range, piece.range);
        struct piece wanted = {moved(part, -walk.range.start),
                               (uint8_t *)piece.out + (part.start - piece.range.start)};
        if (!read_packet(req, read, &walk, wanted))
            return false;
        if (part.end == piece.range.end)
            return true;
    }
}

static bool read_pieces(struct request *req, struct map_read *read, int64_t base,
                        const struct piece *pieces, size_t count)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = read_piece(req, read, (struct piece){moved(pieces[i].range, base), pieces[i].out});
    if (ok)
        ok = flush(req, read);
    buffer_free(&read->transport);
    buffer_free(&read->given);
    return ok;
}

bool payload_map_read(struct request *req, const struct source *map, const struct read_hint *hint,
                      const struct piece *pieces, size_t count)
{
    struct map_read read = {.map = (const struct payload_map *)map, .hint = hint};
    return read_pieces(req, &read, 0, pieces, count);
}

static bool read_source(struct request *req, struct source *source, int64_t base,
                        const struct piece *pieces, size_t count)
{
    struct map_read read = {.map = (const struct payload_map *)source, .hint = &hint_file};
    return read_pieces(req, &read, base, pieces, count);
}

static void free_source(struct source *source)
{
    struct payload_map *map = (struct payload_map *)source;
    source_release(map->video.source);
    source_release(map->spill.source);
    for (int i = 0; i < SCANNED_STREAMS; i++)
        buffer_free(&map->recipes[i]);
    free(map->blocks);
}

/* One stream's recipes, while they are merged with the other's. */
struct merge_input {
    struct recipe_reader before, after; /* its next packet */
    struct recipe recipe;
};

struct map_merge {
    struct payload_map *map;
    struct merge_input inputs[SCANNED_STREAMS];
    size_t capacity;
    int64_t size, farthest_end;
};

static bool look_ahead(struct merge_input *input, bool annex_b, struct error *err)
{
    input->before = input->after;
    if (input->before.in.left == 0) {
        input->recipe = (struct recipe){.stored.start = INT64_MAX};
        return true;
    }
    input->recipe = recipe_take(&input->after);
    if (input->after.in.failed || (!annex_b && input->recipe.size != input->recipe.given_size))
        return error_set(err, EIO, "its table of packets is damaged");
    return true;
}

static struct map_block *block_with_room(struct map_merge *merge, struct error *err)
{
    struct payload_map *map = merge->map;
    if (map->block_count && map->blocks[map->block_count - 1].count < BLOCK_PACKETS)
        return &map->blocks[map->block_count - 1];
    if (!array_reserve(&map->blocks, &merge->capacity, map->block_count, sizeof *map->blocks, err))
        return NULL;
    struct map_block *block = &map->blocks[map->block_count++];
    *block = (struct map_block){merge->size, INT64_MAX, merge->farthest_end};
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        block->bases[i] = merge->inputs[i].before.base;
        block->recipe_at[i] = map->recipes[i].size - merge->inputs[i].before.in.left;
    }
    return block;
}

static bool merge_streams(struct map_merge *merge, packet_visit *visit, void *context,
                          struct error *err)
{
    struct payload_map *map = merge->map;
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        merge->inputs[i].after = reader_at(map, i, 0, 0);
        if (!look_ahead(&merge->inputs[i], map->layouts[i].annex_b, err))
            return false;
    }
    for (;;) {
        bool audio = merge->inputs[SCANNED_AUDIO].recipe.stored.start <
                     merge->inputs[SCANNED_VIDEO].recipe.stored.start;
        enum scanned_stream stream = audio ? SCANNED_AUDIO : SCANNED_VIDEO;
        const struct recipe *recipe = &merge->inputs[stream].recipe;
        if (recipe->size == 0)
            return true;
        struct map_block *block = block_with_room(merge, err);
        if (!block)
            return false;
        block->audio_bits |= (uint32_t)audio << block->count++;
        block->least_start = min64(block->least_start, recipe->stored.start);
        struct mapped_packet packet = {stream, merge->size, recipe->size, recipe->stored.start};
        if (!visit(context, &packet, err))
            return false;
        merge->size += recipe->size;
        merge->farthest_end = max64(merge->farthest_end, recipe->stored.end);
        if (!look_ahead(&merge->inputs[stream], map->layouts[stream].annex_b, err))
            return false;
    }
}

struct source *payload_map_new(const struct payload_parts *parts, packet_visit *visit,
                               void *context, struct error *err)
{
    static const struct source_ops ops = {.read = read_source, .free = free_source};
    struct source *stored = parts->video.source;
    struct payload_map *map = source_allocate(stored->io, &ops, sizeof *map, stored->name, err);
    if (!map)
        return NULL;
    map->video = parts->video;
    map->spill = parts->spill;
    source_retain(stored);
    if (map->spill.source)
        source_retain(map->spill.source);
    size_t heap = 0;
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        map->layouts[i] = parts->layouts[i];
        map->recipes[i] = *parts->recipes[i];
        *parts->recipes[i] = (struct buffer){0};
        buffer_shrink(&map->recipes[i]);
        heap += map->recipes[i].capacity;
    }
    struct map_merge merge = {.map = map};
    if (!merge_streams(&merge, visit, context, err))
        goto fail;
    for (size_t i = map->block_count; i > 1; i--)
        map->blocks[i - 2].least_start =
            min64(map->blocks[i - 2].least_start, map->blocks[i - 1].least_start);
    source_charge(&map->source, (int64_t)(heap + merge.capacity * sizeof *map->blocks));
    if (!source_open_at(&map->source, &(struct source_version){.size = merge.size}, err))
        goto fail;
    return &map->source;

fail:
    source_release(&map->source);
    return NULL;
}
