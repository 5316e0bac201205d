#include "core/decode/sheet.h"

#include "core/base/pool.h"
#include "core/video/video.h"

#include <stdlib.h>

enum { MOST_TILES = 16, TILE_SIDE = 320, THREADS = 8 };

struct sheet_grid {
    int tiles, columns, rows;
};

struct sheet {
    struct decoder_pool *pool;
    struct video *video;
    const struct picture_spec *spec;
    struct sheet_grid grid;
    uint8_t *pixels;
};

struct sheet_tile {
    int64_t left, top;
    struct picture_spec spec;
};

static struct sheet_grid grid_of(const struct video *video)
{
    struct sheet_grid grid = {.tiles = (int)clamp64(video_gop_count(video), 1, MOST_TILES),
                              .columns = 1};
    while (grid.columns * grid.columns < grid.tiles)
        grid.columns++;
    grid.rows = (int)divide_up(grid.tiles, grid.columns);
    return grid;
}

void sheet_natural_size(const struct video *video, int *width, int *height)
{
    video_size(video, width, height);
    struct sheet_grid grid = grid_of(video);
    int64_t side = max64(TILE_SIDE, max64(*width, *height));
    *width = grid.columns * (int)max64(1, rescale(*width, TILE_SIDE, side));
    *height = grid.rows * (int)max64(1, rescale(*height, TILE_SIDE, side));
}

/* Its size is 0 if the sheet has fewer pixels than the grid has columns or rows. */
static struct sheet_tile tile_at(const struct sheet *sheet, int64_t number)
{
    const struct picture_spec *spec = sheet->spec;
    struct sheet_grid grid = sheet->grid;
    int64_t column = number % grid.columns, row = number / grid.columns;
    struct sheet_tile tile = {.left = column * spec->width / grid.columns,
                              .top = row * spec->height / grid.rows,
                              .spec = *spec};
    tile.spec.width = (int)((column + 1) * spec->width / grid.columns - tile.left);
    tile.spec.height = (int)((row + 1) * spec->height / grid.rows - tile.top);
    return tile;
}

static void place_tile(const struct sheet *sheet, const struct sheet_tile *tile,
                       const uint8_t *pixels)
{
    int64_t row = picture_pixel_bytes(&tile->spec) / tile->spec.height;
    int64_t pixel = row / tile->spec.width;
    for (int64_t y = 0; y < tile->spec.height; y++)
        memcpy(sheet->pixels + ((tile->top + y) * sheet->spec->width + tile->left) * pixel,
               pixels + y * row, row);
}

static bool make_tile(struct request *req, void *context, int64_t number)
{
    const struct sheet *sheet = context;
    struct sheet_tile tile = tile_at(sheet, number);
    if (tile.spec.width == 0 || tile.spec.height == 0)
        return true;
    struct frames gop;
    if (!video_gop(req, sheet->video, number * video_gop_count(sheet->video) / sheet->grid.tiles,
                   &gop))
        return false;
    uint8_t *pixels = allocate(picture_pixel_bytes(&tile.spec), 1, &req->error);
    if (!pixels)
        return false;
    struct video_frame keyframe = {sheet->video, gop.first};
    struct frame_list list = {.frames = &keyframe, .count = 1};
    bool ok = decode_into(req, sheet->pool, &list, &tile.spec, pixels);
    if (ok)
        place_tile(sheet, &tile, pixels);
    free(pixels);
    return ok;
}

bool sheet_put(struct request *req, struct decoder_pool *pool, struct video *video,
               const struct picture_spec *spec, struct buffer *out)
{
    struct sheet sheet = {.pool = pool, .video = video, .spec = spec, .grid = grid_of(video)};
    sheet.pixels = allocate(picture_pixel_bytes(spec), 1, &req->error);
    if (!sheet.pixels)
        return false;
    struct parallel_loop loop = {
        .count = sheet.grid.tiles, .threads = THREADS, .context = &sheet, .work = make_tile};
    bool ok = parallel_run(req, &loop);
    if (ok)
        ok = picture_put_file(spec, sheet.pixels, out, &req->error);
    free(sheet.pixels);
    return ok;
}
