#include "core/container/mp4/relabel.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/container/mp4/movie.h"

enum { STREAM_TAG = 3, DECODER_TAG = 4, MPEG1_VIDEO = 0x6a, MPEG2_MAIN_VIDEO = 0x61 };
enum { HAS_DEPENDENCY = 0x80, HAS_URL = 0x40, HAS_CLOCK = 0x20 };

/* Skips a descriptor's tag and length, and says whether it is of that kind. */
static bool enter_descriptor(struct cursor *in, uint8_t tag)
{
    bool found = cursor_u8(in) == tag;
    for (bool more = true; more;)
        more = cursor_u8(in) & 0x80;
    return found;
}

/* The rest of an esds box from the byte that names the codec, or a failed cursor. */
static struct cursor find_object_type(struct cursor esds)
{
    cursor_skip(&esds, 4);
    bool found = enter_descriptor(&esds, STREAM_TAG);
    uint64_t flags = cursor_be(&esds, 3);
    cursor_skip(&esds, flags & HAS_DEPENDENCY ? 2 : 0);
    cursor_skip(&esds, flags & HAS_URL ? cursor_u8(&esds) : 0);
    cursor_skip(&esds, flags & HAS_CLOCK ? 2 : 0);
    found &= enter_descriptor(&esds, DECODER_TAG);
    return cursor_at(esds, found ? 0 : UINT64_MAX);
}

static void relabel(struct buffer *header, const struct box *description)
{
    const char *type = description->type;
    if (text_is(type, "m1v ") || text_is(type, "m1v1") || text_is(type, "mpeg"))
        memcpy(header->data + (description->whole.data - header->data) + 4, "m2v1", 4);
    struct cursor esds = box_find(cursor_at(description->whole, VISUAL_ENTRY_SIZE), "esds");
    struct cursor object_type = find_object_type(esds);
    if (cursor_peek_be(object_type, 0, 1) == MPEG1_VIDEO)
        header->data[object_type.data - header->data] = MPEG2_MAIN_VIDEO;
}

void relabel_mpeg1(struct buffer *header)
{
    struct cursor stsd = box_find(buffer_cursor(header), "moov/trak/mdia/minf/stbl/stsd");
    cursor_skip(&stsd, 8);
    for (struct box description; box_next(&stsd, &description);)
        relabel(header, &description);
}
