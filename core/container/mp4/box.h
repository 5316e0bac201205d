/* The boxes of an ISO BMFF or QuickTime file, read and written. */
#pragma once

#include "core/base/buffer.h"

enum { LONGEST_BOX_HEADER = 16 };

struct box_header {
    char type[5];
    unsigned header_size;
    uint64_t size; /* with the header; 0: to the end of what holds the box */
};

/* False if it is cut short, or states less than its own size. */
bool box_header_read(struct cursor *in, struct box_header *out);

struct box {
    char type[5];
    struct cursor whole, body;
};

/* False at the end of `in`, and at a box that doesn't fit. */
bool box_next(struct cursor *in, struct box *out);

/* The body of the first box on a path such as "mdia/minf", or a failed cursor. */
struct cursor box_find(struct cursor in, const char *path);

/* These return a mark for box_end, which fills in the size. */
size_t box_begin(struct buffer *out, const char *type);
size_t box_begin_full(struct buffer *out, const char *type, unsigned version, unsigned flags);
void box_end(struct buffer *out, size_t mark);
