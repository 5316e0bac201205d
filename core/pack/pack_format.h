/* The layout of a pack's footer, for its reader and its writer. */
#pragma once

#include <stdint.h>

enum pack_array {
    ARRAY_VIDEO_LENGTHS,
    ARRAY_INDEX_LENGTHS,
    ARRAY_RUN_LENGTHS,
    ARRAY_RUN_VIDEOS,
    ARRAY_RUN_FRAMES,
    PACK_ARRAYS
};

enum {
    PACK_MAGIC = 0x4F454449,
    PACK_VERSION = 1,
    PACK_MARK_SIZE = 5, /* magic and version */
    PACK_FOOTER_SIZE = 4 * PACK_ARRAYS + PACK_MARK_SIZE,
    PACK_MOST_ROWS = INT32_MAX,
};
