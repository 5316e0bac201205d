#include "core/media/label.h"

#include "core/base/numbers.h"

#include <stdbool.h>
#include <string.h>

enum {
    GLYPH_WIDTH = 5,
    GLYPH_HEIGHT = 7,
    CELL_WIDTH = GLYPH_WIDTH + 1,
    LINE_HEIGHT = GLYPH_HEIGHT + 2,
    LINES_IN_PICTURE = 10, /* at least, unless a dot is one pixel */
};

static const char characters[] = "0123456789.:s";
static const char *const font[GLYPH_HEIGHT] = {
    " ###    #    ###  ####  #   # #####  ###  #####  ###   ###                    ",
    "#   #  ##   #   #     # #   # #     #         # #   # #   #                   ",
    "#   #   #       #     # #   # #     #         # #   # #   #         #    #### ",
    "#   #   #     ##   ###  ##### ####  ####     #   ###   ####             #     ",
    "#   #   #    #        #     #     # #   #    #  #   #     #              ###  ",
    "#   #   #   #         #     #     # #   #   #   #   #     #  ##     #       # ",
    " ###   ###  ##### ####      # ####   ###    #    ###   ###   ##         ####  ",
};

/* The dots count from the corner of the label's margin. */
static bool is_lit(const char *text, int64_t across, int64_t down)
{
    if (across == 0 || down == 0 || down > GLYPH_HEIGHT)
        return false;
    const char *known = strchr(characters, text[(across - 1) / CELL_WIDTH]);
    if (!known)
        return false;
    return font[down - 1][(known - characters) * CELL_WIDTH + (across - 1) % CELL_WIDTH] == '#';
}

void label_draw(const char *text, uint8_t *pixels, int width, int height)
{
    int64_t dots = (int64_t)strlen(text) * CELL_WIDTH + 1;
    int64_t scale = max64(1, min64(height / (LINES_IN_PICTURE * LINE_HEIGHT), width / dots));
    int64_t top = max64(0, height - scale * LINE_HEIGHT);
    int64_t right = min64(width, scale * dots);
    for (int64_t y = top; y < height; y++)
        for (int64_t x = 0; x < right; x++)
            memset(pixels + 3 * (y * width + x),
                   is_lit(text, x / scale, (y - top) / scale) ? UINT8_MAX : 0, 3);
}
