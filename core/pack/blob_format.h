/* The layout of a `.blob` file, for its readers and its writer. */
#pragma once

#include <stdint.h>

enum {
    BLOB_VERSION = 1, /* of a file, an array and a map */
    BLOB_FOOTER_SIZE = 5,
    BLOB_MOST_ROWS = INT32_MAX,

    BLOB_ENTRY_MAGIC = 1481511375,
    BLOB_HEAD_SIZE = 4,  /* of an entry: its magic */
    BLOB_TAIL_SIZE = 12, /* its length and checksum */
    BLOB_FRAME_SIZE = BLOB_HEAD_SIZE + BLOB_TAIL_SIZE,

    BLOB_ARRAY_MAGIC = 1094861634,
    BLOB_MAP_MAGIC = 1296188226,
    BLOB_LIST_HEAD_SIZE = 9, /* magic, version and count */
};
