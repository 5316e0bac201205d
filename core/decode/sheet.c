#include "core/decode/sheet.h"

#include <stdlib.h>

enum { MOST_TILES = 16, TILE_SIDE = 320, THREADS = 8 };

struct grid {
    int tiles, columns, rows;
};

struct sheet {
    struct decoder_pool *decoders;
    struct video *video;
    const struct picture_spec *spec;
    struct grid grid;
    uint8_t *pixels;
};

struct tile {
    const struct sheet *sheet;
    int64_t left, top;
    struct picture_spec spec;
};

static struct grid grid_of(const struct video *video)
{
    struct grid grid = {.tiles = (int)clamp64(video_gop_count(video), 1, MOST_TILES), .columns = 1};
    while (grid.columns * grid.columns < grid.tiles)
        grid.columns++;
    grid.rows = (int)divide_up(grid.tiles, grid.columns);
    return grid;
}

void sheet_natural_size(const struct video *video, int *width, int *height)
{
    video_size(video, width, height);
    struct grid grid = grid_of(video);
    int64_t side = max64(TILE_SIDE, max64(*width, *height));
    *width = grid.columns * (int)max64(1, rescale(*width, TILE_SIDE, side));
    *height = grid.rows * (int)max64(1, rescale(*height, TILE_SIDE, side));
}

static bool paint_tile(struct request *req, void *context, const struct decoded *decoded)
{
    const struct tile *tile = context;
    const struct sheet *sheet = tile->sheet;
    int64_t size = picture_pixel_bytes(&tile->spec);
    int64_t row = size / tile->spec.height, pixel = row / tile->spec.width;
    uint8_t *pixels = allocate(size, 1, &req->error);
    bool ok = pixels && converter_pixels(decoded->converter, decoded->frame, decoded->orientation,
                                         &tile->spec, pixels, &req->error);
    for (int64_t y = 0; ok && y < tile->spec.height; y++)
        memcpy(sheet->pixels + ((tile->top + y) * sheet->spec->width + tile->left) * pixel,
               pixels + y * row, row);
    free(pixels);
    return ok;
}

static bool make_tile(struct request *req, void *context, int64_t number)
{
    const struct sheet *sheet = context;
    const struct picture_spec *spec = sheet->spec;
    struct grid grid = sheet->grid;
    int64_t column = number % grid.columns, row = number / grid.columns;
    struct tile tile = {sheet, column * spec->width / grid.columns, row * spec->height / grid.rows,
                        *spec};
    tile.spec.width = (int)((column + 1) * spec->width / grid.columns - tile.left);
    tile.spec.height = (int)((row + 1) * spec->height / grid.rows - tile.top);
    if (tile.spec.width == 0 || tile.spec.height == 0)
        return true;
    struct frames gop;
    return video_gop(req, sheet->video, number * video_gop_count(sheet->video) / grid.tiles,
                     &gop) &&
           decoder_pool_run(req, sheet->decoders, sheet->video, gop.first, 0, paint_tile, &tile);
}

bool sheet_put(struct request *req, struct decoder_pool *decoders, struct video *video,
               const struct picture_spec *spec, struct buffer *out)
{
    struct sheet sheet = {decoders, video, spec, grid_of(video),
                          allocate(picture_pixel_bytes(spec), 1, &req->error)};
    struct parallel_loop loop = {
        .count = sheet.grid.tiles, .threads = THREADS, .context = &sheet, .work = make_tile};
    bool ok = sheet.pixels && parallel_run(req, &loop) &&
              picture_put_file(spec, sheet.pixels, out, &req->error);
    free(sheet.pixels);
    return ok;
}
