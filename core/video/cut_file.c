#include "core/video/cut_file.h"

#include "core/video/packets.h"

#include <stdlib.h>

enum { PIECES = 128, VP8_SHOW_FRAME = 0x10 };

const struct read_hint *cut_file_hint(const struct cut_file *file, struct range range)
{
    size_t i = 0;
    while (i + 1 < file->hint_count &&
           (range.start < file->hints[i].unit.start || range.end > file->hints[i].unit.end))
        i++;
    return &file->hints[i];
}

/* Gathers pieces of the media that share a hint, to read them together. */
struct cut_reading {
    struct video *video;
    const struct cut_file *file;
    const struct read_hint *hint;
    struct piece pieces[PIECES];
    size_t count;
};

static bool read_pieces(struct request *req, struct cut_reading *reading)
{
    size_t count = reading->count;
    reading->count = 0;
    if (count == 0)
        return true;
    return video_read_media(req, reading->video, reading->hint, reading->pieces, count);
}

static bool add_piece(struct request *req, struct cut_reading *reading, struct piece piece)
{
    const struct read_hint *hint = cut_file_hint(reading->file, piece.range);
    if (reading->count == PIECES || hint != reading->hint) {
        if (!read_pieces(req, reading))
            return false;
    }
    reading->hint = hint;
    reading->pieces[reading->count++] = piece;
    return true;
}

static bool read_unshown(struct request *req, struct cut_reading *reading, struct piece piece)
{
    if (!add_piece(req, reading, piece))
        return false;
    if (!read_pieces(req, reading))
        return false;
    *(uint8_t *)piece.out &= (uint8_t)~VP8_SHOW_FRAME;
    return true;
}

/* The bytes of the file, or of a section, that one extent has of a range. */
struct slice {
    const struct extent *extent;
    struct range inside; /* counted from the extent's start */
    uint8_t *out;
};

static struct slice slice_of(const struct extents *extents, size_t number, struct range range,
                             uint8_t *out)
{
    const struct extent *extent = &extents->items[number];
    struct range shared = range_overlap(range, extents_range(extents, number));
    return (struct slice){extent,
                          {shared.start - extent->start, shared.end - extent->start},
                          out + (shared.start - range.start)};
}

static bool read_slice(struct request *req, struct cut_reading *reading,
                       const struct extents *extents, struct slice slice)
{
    int64_t from = slice.extent->from;
    struct piece piece = {{from + slice.inside.start, from + slice.inside.end}, slice.out};
    switch (slice.extent->kind) {
    case EXTENT_MEDIA:
        return add_piece(req, reading, piece);
    case EXTENT_UNSHOWN:
        return read_unshown(req, reading, piece);
    case EXTENT_SOUND:
        return sound_read(req, reading->video, &reading->file->setting.sound, piece.range,
                          piece.out);
    default:
        assert(slice.extent->kind == EXTENT_MADE);
        memcpy(piece.out, extents->made.data + piece.range.start,
               (size_t)range_length(piece.range));
        return true;
    }
}

struct cut_section {
    struct cached cached;
    struct extents extents;
};

struct section_load {
    const struct cut_reading *reading;
    int64_t number;
};

static void destroy_section(void *value)
{
    struct cut_section *section = value;
    extents_free(&section->extents);
    free(section);
}

static void *load_section(struct request *req, void *context)
{
    const struct section_load *load = context;
    const struct cut_file *file = load->reading->file;
    struct cut_section *section = allocate(1, sizeof *section, &req->error);
    if (!section)
        return NULL;
    if (!cut_layout_section(req, load->reading->video, &file->setting, &file->layout, load->number,
                            &section->extents)) {
        destroy_section(section);
        return NULL;
    }
    section->cached.cost = sizeof *section + extents_cost(&section->extents);
    return section;
}

static bool read_section(struct request *req, struct cut_reading *reading, struct slice slice)
{
    static const struct cache_kind kind = {CACHE_OUTPUT, load_section, destroy_section};
    struct cache_key key = reading->file->cached.key;
    key.kind = &kind;
    key.numbers[3] = slice.extent->from;
    struct section_load load = {reading, slice.extent->from};
    struct cut_section *section = cache_get(req, reading->file->cached.cache, &key, &load);
    if (!section)
        return false;
    const struct extents *extents = &section->extents;
    /* A source that changed and kept its version may have given the plan other tables. */
    bool ok = range_check(slice.inside, extents_size(extents), &req->error);
    size_t last = ok ? extents_find(extents, slice.inside.end - 1) : 0;
    for (size_t i = ok ? extents_find(extents, slice.inside.start) : 0; ok && i <= last; i++)
        ok = read_slice(req, reading, extents, slice_of(extents, i, slice.inside, slice.out));
    if (slice.inside.end == extents_size(extents))
        cache_forget(section);
    cache_release(section);
    return ok;
}

static bool read_extents(struct request *req, struct cut_reading *reading, struct range range,
                         uint8_t *out)
{
    const struct extents *extents = &reading->file->layout.plan.file;
    size_t last = extents_find(extents, range.end - 1);
    for (size_t i = extents_find(extents, range.start); i <= last; i++) {
        struct slice slice = slice_of(extents, i, range, out);
        bool ok = slice.extent->kind == EXTENT_SECTION ? read_section(req, reading, slice)
                                                       : read_slice(req, reading, extents, slice);
        if (!ok)
            return false;
    }
    return read_pieces(req, reading);
}

static void read_free_box(struct range box, struct range range, uint8_t *out)
{
    uint8_t header[FREE_HEADER] = {0, 0, 0, 0, 'f', 'r', 'e', 'e'};
    store_be(header, range_length(box) > UINT32_MAX ? 0 : (uint64_t)range_length(box), 4);
    memset(out, 0, (size_t)range_length(range));
    for (int64_t at = range.start; at < min64(range.end, box.start + FREE_HEADER); at++)
        out[at - range.start] = header[at - box.start];
}

bool cut_file_read(struct request *req, struct video *video, const struct cut_file *file,
                   struct range range, uint8_t *out)
{
    struct range box = {extents_size(&file->layout.plan.file), file->size};
    int64_t border = clamp64(box.start, range.start, range.end);
    read_free_box(box, (struct range){border, range.end}, out + (border - range.start));
    if (border == range.start)
        return true;
    struct cut_reading reading = {.video = video, .file = file};
    return read_extents(req, &reading, (struct range){range.start, border}, out);
}
