#include "core/media/superframe.h"

#include "core/media/picture_head.h"

#include <assert.h>

enum { MARKER = 0xc0, MARKER_MASK = 0xe0 };

struct superframe superframe_of(struct cursor packet)
{
    const struct superframe plain = {1, {packet}};
    unsigned marker = (unsigned)cursor_peek_be(packet, packet.left - 1, 1);
    if ((marker & MARKER_MASK) != MARKER)
        return plain;
    struct superframe found = {.count = (int)(marker & 7) + 1};
    unsigned width = (marker >> 3 & 3) + 1;
    struct cursor index = cursor_take_last(&packet, 2 + width * (unsigned)found.count);
    if (cursor_u8(&index) != marker)
        return plain;
    for (int i = 0; i < found.count; i++)
        found.pictures[i] = cursor_take(&packet, cursor_le(&index, width));
    return packet.failed ? plain : found;
}

static bool is_shown(struct cursor picture)
{
    uint64_t at = 2;
    if (take_bits_at(picture, &at, 2) == 3) /* profile 3 has a reserved bit */
        at++;
    bool repeats = take_bits_at(picture, &at, 1);
    at++;
    return repeats || take_bits_at(picture, &at, 1);
}

int superframe_shown(const struct superframe *superframe)
{
    int shown = 0;
    for (int i = 0; i < superframe->count; i++)
        shown += is_shown(superframe->pictures[i]);
    return shown;
}

void superframe_put_index(const int32_t *sizes, int count, struct buffer *out)
{
    enum { WIDTH = 4 };
    assert(count > 0 && count <= MOST_IN_SUPERFRAME);
    unsigned marker = MARKER | (WIDTH - 1) << 3 | (unsigned)(count - 1);
    buffer_put_le(out, marker, 1);
    for (int i = 0; i < count; i++)
        buffer_put_le(out, (uint64_t)sizes[i], WIDTH);
    buffer_put_le(out, marker, 1);
}
