/* The lines of a text file as people save it: UTF-8 or UTF-16, and any line ending. */
#pragma once

#include "core/base/buffer.h"

#include <stdio.h>

/* Set `file` and zero the rest. Free `text` afterwards. */
struct lines {
    FILE *file;
    int64_t number;     /* of the last line read, from 1 */
    struct buffer text; /* that line in UTF-8, without its ending */
    enum { ENCODING_UNKNOWN, ENCODING_BYTES, ENCODING_UTF16_LE, ENCODING_UTF16_BE } encoding;
    int first_bytes[2], first_left;
    bool after_return;
};

/* Sets `line` to the next line, which may be changed in place, or to NULL at the end. */
bool lines_next(struct lines *lines, char **line, struct error *err);
