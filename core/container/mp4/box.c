#include "core/container/mp4/box.h"

#include <assert.h>

bool box_header_read(struct cursor *in, struct box_header *out)
{
    *out = (struct box_header){.size = cursor_be32(in), .header_size = 8};
    struct cursor type = cursor_take(in, 4);
    if (out->size == 1) {
        out->size = cursor_be(in, 8);
        out->header_size = 16;
    }
    if (in->failed)
        return false;
    memcpy(out->type, type.data, 4);
    return out->size >= out->header_size || (out->size == 0 && out->header_size == 8);
}

bool box_next(struct cursor *in, struct box *out)
{
    struct cursor peek = *in;
    struct box_header header;
    if (!box_header_read(&peek, &header))
        return false;
    memcpy(out->type, header.type, sizeof out->type);
    out->whole = cursor_take(in, header.size ? header.size : in->left);
    out->body = cursor_at(out->whole, header.header_size);
    return !out->body.failed;
}

struct cursor box_find(struct cursor in, const char *path)
{
    assert(strlen(path) % 5 == 4);
    for (struct box box; box_next(&in, &box);) {
        if (memcmp(box.type, path, 4) != 0)
            continue;
        if (!path[4])
            return box.body;
        in = box.body;
        path += 5;
    }
    return (struct cursor){.failed = true};
}

size_t box_begin(struct buffer *out, const char *type)
{
    size_t mark = out->size;
    buffer_put_be(out, 0, 4);
    buffer_put(out, type, 4);
    return mark;
}

size_t box_begin_full(struct buffer *out, const char *type, unsigned version, unsigned flags)
{
    size_t mark = box_begin(out, type);
    buffer_put_be(out, version << 24 | flags, 4);
    return mark;
}

void box_end(struct buffer *out, size_t mark)
{
    buffer_patch_be(out, mark, out->size - mark, 4);
}
