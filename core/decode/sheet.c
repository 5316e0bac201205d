#include "core/decode/sheet.h"

#include "core/media/label.h"
#include "core/video/video.h"

#include <stdio.h>
#include <stdlib.h>

enum { TILE_SIDE = 320, SHRUNK_SHEET_SIDE = 4096 };

struct sheet_grid {
    int columns, rows;
};

struct sheet {
    const struct sample_file *file;
    struct sheet_labels labels;
    struct sheet_grid grid;
    double *seconds; /* of each picture, for labels */
    uint8_t *pixels;
};

struct sheet_tile {
    int64_t left, top;
    struct picture_spec spec;
};

bool sheet_keyframes(struct request *req, const struct video *video, int64_t out[SHEET_KEYFRAMES],
                     int64_t *count)
{
    *count = clamp64(video_gop_count(video), 1, SHEET_KEYFRAMES);
    for (int64_t i = 0; i < *count; i++) {
        struct frames gop;
        if (!video_gop(req, video, i * video_gop_count(video) / *count, &gop))
            return false;
        out[i] = gop.first;
    }
    return true;
}

static struct sheet_grid grid_of(int64_t pictures)
{
    struct sheet_grid grid = {.columns = 1};
    while ((int64_t)grid.columns * grid.columns < pictures)
        grid.columns++;
    grid.rows = (int)divide_up(pictures, grid.columns);
    return grid;
}

bool sheet_arrange(struct picture_spec *spec, int64_t pictures, bool shrink, struct error *err)
{
    if (pictures > SHEET_MOST_PICTURES)
        return error_set(err, ENOENT,
                         "a sheet may have %d pictures, not %lld: choose some, as with @count=16",
                         SHEET_MOST_PICTURES, (long long)pictures);
    struct sheet_grid grid = grid_of(pictures);
    int64_t side = max64(spec->width, spec->height);
    int64_t wanted =
        shrink ? min64(side, min64(TILE_SIDE, SHRUNK_SHEET_SIDE / grid.columns)) : side;
    int64_t width = grid.columns * max64(1, rescale(spec->width, wanted, side));
    int64_t height = grid.rows * max64(1, rescale(spec->height, wanted, side));
    if (max64(width, height) > PICTURE_LARGEST_SIDE)
        return error_set(err, ENOENT,
                         "the sheet would be %lldx%lld, and a side may be %d: the size in its name "
                         "is that of each picture",
                         (long long)width, (long long)height, PICTURE_LARGEST_SIDE);
    spec->width = (int)width;
    spec->height = (int)height;
    return true;
}

/* Its size is 0 if the sheet has fewer pixels than the grid has columns or rows. */
static struct sheet_tile tile_at(const struct sheet *sheet, int64_t place)
{
    const struct picture_spec *spec = &sheet->file->spec;
    struct sheet_grid grid = sheet->grid;
    int64_t column = place % grid.columns, row = place / grid.columns;
    struct sheet_tile tile = {.left = column * spec->width / grid.columns,
                              .top = row * spec->height / grid.rows,
                              .spec = *spec};
    tile.spec.width = (int)((column + 1) * spec->width / grid.columns - tile.left);
    tile.spec.height = (int)((row + 1) * spec->height / grid.rows - tile.top);
    return tile;
}

static void label_tile(const struct sheet *sheet, int64_t place, const struct sheet_tile *tile,
                       uint8_t *pixels)
{
    const struct sample *sample = &sheet->file->sample;
    char row[24] = "", text[96];
    if (sheet->labels.rows)
        snprintf(row, sizeof row,
                 "%lld: ", (long long)choice_frame(sheet->labels.rows, NULL, place));
    /* In whole numbers, as the host program's locale may have another decimal point. */
    long long milliseconds = (long long)(sheet->seconds[place] * 1000 + 0.5);
    snprintf(text, sizeof text, "%s%lld %lld.%03llds", row,
             (long long)sample->frame(sample->context, place).number, milliseconds / 1000,
             milliseconds % 1000);
    label_draw(text, pixels, tile->spec.width, tile->spec.height);
}

static void place_tile(const struct sheet *sheet, const struct sheet_tile *tile,
                       const uint8_t *pixels)
{
    int64_t row = picture_pixel_bytes(&tile->spec) / tile->spec.height;
    int64_t pixel = row / tile->spec.width;
    for (int64_t y = 0; y < tile->spec.height; y++)
        memcpy(sheet->pixels + ((tile->top + y) * sheet->file->spec.width + tile->left) * pixel,
               pixels + y * row, row);
}

static bool make_tile(void *context, const struct decoded *decoded, struct error *err)
{
    const struct sheet *sheet = context;
    int64_t place = (int64_t)decoded->index;
    struct sheet_tile tile = tile_at(sheet, place);
    if (tile.spec.width == 0 || tile.spec.height == 0)
        return true;
    uint8_t *pixels = allocate(picture_pixel_bytes(&tile.spec), 1, err);
    if (!pixels)
        return false;
    bool ok = converter_pixels(decoded->converter, decoded->frame, decoded->orientation, &tile.spec,
                               pixels, err);
    if (ok && sheet->labels.shown)
        label_tile(sheet, place, &tile, pixels);
    if (ok)
        place_tile(sheet, &tile, pixels);
    free(pixels);
    return ok;
}

/* A frame that is out of range is for the decoding to report. */
static bool note_times(struct request *req, void *context, struct video *video, int64_t first)
{
    (void)req;
    const struct sheet *sheet = context;
    const struct sample *sample = &sheet->file->sample;
    struct video_location own = sample->frame(sample->context, first).video;
    for (int64_t place = first; place < sample->count; place++) {
        struct sample_frame frame = sample->frame(sample->context, place);
        bool is_own = video_location_compare(&frame.video, &own) == 0;
        if (is_own && frame.number < video_frame_count(video))
            sheet->seconds[place] = video_seconds(video, frame.number);
    }
    return true;
}

static bool find_times(struct request *req, struct sheet *sheet)
{
    const struct sample *sample = &sheet->file->sample;
    sheet->seconds = allocate((size_t)sample->count, sizeof *sheet->seconds, &req->error);
    if (!sheet->seconds)
        return false;
    return sample_each_video(req, sample, &(struct video_visitor){note_times, sheet});
}

static bool draw(struct request *req, struct decoder_pool *pool, struct sheet *sheet)
{
    const struct sample *sample = &sheet->file->sample;
    if (sheet->labels.shown && !find_times(req, sheet))
        return false;
    int64_t bytes = picture_pixel_bytes(&sheet->file->spec);
    struct cache *cache = sample->frame(sample->context, 0).video.bytes.source->io->cache;
    if (!cache_admit(req, cache, (struct cache_need){.bytes = bytes}))
        return false;
    sheet->pixels = allocate(bytes, 1, &req->error);
    if (!sheet->pixels)
        return false;
    return sample_decode(req, pool, sample, &(struct frame_sink){make_tile, sheet});
}

bool sheet_put(struct request *req, struct decoder_pool *pool, const struct sample_file *file,
               struct sheet_labels labels, struct buffer *out)
{
    struct sheet sheet = {.file = file, .labels = labels, .grid = grid_of(file->sample.count)};
    bool ok = draw(req, pool, &sheet);
    if (ok)
        ok = picture_put_file(&file->spec, sheet.pixels, out, &req->error);
    free(sheet.pixels);
    free(sheet.seconds);
    return ok;
}
