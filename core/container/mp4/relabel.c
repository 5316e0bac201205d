#include "core/container/mp4/relabel.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"
#include "core/container/mp4/movie.h"
#include "core/container/mp4/sample_entry.h"

enum { MPEG1_VIDEO = 0x6a, MPEG2_MAIN_VIDEO = 0x61 };

static void relabel(struct buffer *header, const struct box *description)
{
    const char *type = description->type;
    if (text_is(type, "m1v ") || text_is(type, "m1v1") || text_is(type, "mpeg"))
        memcpy(header->data + (description->whole.data - header->data) + 4, "m2v1", 4);
    struct cursor object_type =
        sample_entry_object_type(cursor_at(description->whole, VISUAL_ENTRY_SIZE));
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
