#include "core/container/mp4/locate.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/io/read.h"

enum { WINDOW = 8192, MOST_BOXES = 1024, FEW_RANGES = 8 };
enum { SMALLEST_PART = 1 << 20, MOST_PARTS = 4 };
#define LARGEST_MOOV GIB(1)
#define LARGEST_GUESS MIB(64)

struct range locate_head(const struct region *video)
{
    return (struct range){0, min64(video->length, WINDOW)};
}

bool locate_is_mp4(struct cursor head)
{
    static const char *const types[] = {"ftyp", "moov", "mdat", "free", "skip", "wide", "pnot"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (cursor_starts_with(cursor_at(head, 4), types[i], 4))
            return true;
    return false;
}

static struct cursor window_bytes(const struct locate_window *window, int64_t offset)
{
    return cursor_at(buffer_cursor(&window->bytes), (uint64_t)(offset - window->start));
}

struct cursor located_bytes(const struct located *located, int64_t offset)
{
    struct cursor head = window_bytes(&located->head, offset);
    struct cursor latest = window_bytes(&located->latest, offset);
    return latest.left > head.left ? latest : head;
}

struct locate_parts {
    const struct region *video;
    struct range range;
    int64_t size;
    uint8_t *out;
};

static bool read_part(struct request *req, void *context, int64_t part)
{
    const struct locate_parts *parts = context;
    int64_t start = parts->range.start + part * parts->size;
    struct range range = {start, min64(start + parts->size, parts->range.end)};
    return region_read_range(req, parts->video, &hint_metadata, range,
                             parts->out + part * parts->size);
}

/* The first frame of a long video waits mostly for its moov, so that takes several connections. */
static bool read_in_parts(struct request *req, const struct region *video, struct range range,
                          uint8_t *out)
{
    int64_t most = video->source->remote ? MOST_PARTS : 1;
    int64_t count = clamp64(range_length(range) / SMALLEST_PART, 1, most);
    struct locate_parts parts = {
        .video = video, .range = range, .size = divide_up(range_length(range), count), .out = out};
    struct parallel_loop loop = {
        .count = count, .threads = MOST_PARTS, .context = &parts, .work = read_part};
    return parallel_run(req, &loop);
}

static bool read_window(struct request *req, const struct region *video, struct range range,
                        struct locate_window *window)
{
    struct cache *cache = video->source->io->cache;
    buffer_free(&window->bytes);
    window->start = range.start;
    /* The tables that are built from a moov add up to half of its size. */
    struct cache_need need = {
        .bytes = range_length(range) * 3 / 2, .remote = video->source->remote, .for_use = true};
    if (!cache_admit(req, cache, need))
        return false;
    uint8_t *to = buffer_extend(&window->bytes, (size_t)range_length(range));
    if (!to)
        return error_memory(&req->error);
    return read_in_parts(req, video, range, to);
}

/* Reads up to `wish` bytes at `offset`, unless `need` of them are at hand. */
static bool read_unless_at_hand(struct request *req, const struct region *video,
                                struct located *located, int64_t offset, int64_t need, int64_t wish)
{
    int64_t rest = video->length - offset;
    if ((int64_t)located_bytes(located, offset).left >= min64(need, rest))
        return true;
    struct range range = {offset, offset + min64(wish, rest)};
    return read_window(req, video, range, &located->latest);
}

/* What follows an mdat is nearly always just the moov, so a plausible rest is read in one go. */
static int64_t guess_after_payload(const struct region *video, int64_t offset)
{
    int64_t rest = video->length - offset;
    int64_t plausible = clamp64(offset / 2, KIB(64), LARGEST_GUESS);
    return video->source->remote && rest <= plausible ? rest : WINDOW;
}

static bool take_moov(struct request *req, const struct region *video, struct located *located,
                      int64_t offset, const struct box_header *header, int64_t size)
{
    if (size > LARGEST_MOOV)
        return error_set(&req->error, EREFUSED, "its moov has %lld bytes, above the limit of %lld",
                         (long long)size, (long long)LARGEST_MOOV);
    if (!read_unless_at_hand(req, video, located, offset, size, size + WINDOW))
        return false;
    struct cursor bytes = located_bytes(located, offset);
    located->moov = cursor_at(cursor_take(&bytes, (uint64_t)size), header->header_size);
    located->moov_end = offset + size;
    return true;
}

static bool walk(struct request *req, const struct region *video, struct located *located)
{
    int64_t offset = 0, wish = WINDOW;
    for (int boxes = 0; video->length - offset >= 8; boxes++) {
        if (boxes == MOST_BOXES)
            return error_set(&req->error, EREFUSED, "it has no moov among its first %d boxes",
                             MOST_BOXES);
        if (!read_unless_at_hand(req, video, located, offset, LONGEST_BOX_HEADER, wish))
            return false;
        struct cursor bytes = located_bytes(located, offset);
        struct box_header header;
        if (!box_header_read(&bytes, &header))
            return error_set(&req->error, EDAMAGED, "no valid MP4 box at byte %lld",
                             (long long)offset);
        if (header.size > (uint64_t)(video->length - offset))
            return error_set(&req->error, EDAMAGED,
                             "it is truncated, and has no whole moov: the box at byte %lld has "
                             "%llu bytes, but %lld remain",
                             (long long)offset, (unsigned long long)header.size,
                             (long long)(video->length - offset));
        int64_t size = header.size ? (int64_t)header.size : video->length - offset;
        if (text_is(header.type, "moov"))
            return take_moov(req, video, located, offset, &header, size);
        offset += size;
        wish = text_is(header.type, "mdat") ? guess_after_payload(video, offset) : WINDOW;
    }
    return error_set(&req->error, EDAMAGED,
                     "it has no moov: the recording was cut off or never finished");
}

/* Of the few metadata ranges of a plain MP4, the moov's is the longest. */
static const struct range *longest_range(const struct keyframes *index)
{
    if (!index || index->metadata_count == 0 || index->metadata_count > FEW_RANGES)
        return NULL;
    const struct range *longest = index->metadata;
    for (size_t i = 1; i < index->metadata_count; i++)
        if (range_length(index->metadata[i]) > range_length(*longest))
            longest = &index->metadata[i];
    return range_length(*longest) <= LARGEST_MOOV ? longest : NULL;
}

bool locate_brings_first_sample(const struct keyframes *index)
{
    const struct range *hint = longest_range(index);
    return hint && hint->start == 0;
}

bool locate_moov(struct request *req, const struct region *video, const struct keyframes *index,
                 struct located *out)
{
    *out = (struct located){.moov.failed = true};
    const struct range *hint = longest_range(index);
    if (hint) {
        struct range range = *hint;
        if (locate_brings_first_sample(index))
            range.end = min64(range.end + WINDOW, video->length);
        if (!read_window(req, video, range, &out->latest))
            return false;
        out->moov = box_find(buffer_cursor(&out->latest.bytes), "moov");
        if (!out->moov.failed) {
            int64_t within = out->moov.data - out->latest.bytes.data;
            out->moov_end = hint->start + within + (int64_t)out->moov.left;
            return true;
        }
    }
    if (!read_window(req, video, locate_head(video), &out->head))
        return false;
    if (!locate_is_mp4(buffer_cursor(&out->head.bytes)))
        return true;
    return walk(req, video, out);
}

void located_free(struct located *located)
{
    buffer_free(&located->head.bytes);
    buffer_free(&located->latest.bytes);
}
