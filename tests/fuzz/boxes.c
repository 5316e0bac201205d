#include "tests/fuzz/boxes.h"

#include "core/container/mp4/box.h"
#include "tests/fuzz/fuzz.h"

enum { DEEPEST = 8, BOX_HEADER_SIZE = 8 };

static bool has_children(const struct box *box)
{
    return strstr("moov trak edts mdia minf dinf stbl", box->type) != NULL;
}

/* Those that lead to the sample tables are picked more often. */
static bool pick_box(struct cursor in, unsigned *seed, struct box *out)
{
    int total = 0;
    for (struct box box; box_next(&in, &box);) {
        int weight = has_children(&box) ? 6 : 1;
        total += weight;
        if (rand_r(seed) % total < weight)
            *out = box;
    }
    return total > 0;
}

static size_t mutate_body(uint8_t *body, size_t size, size_t room, unsigned *seed)
{
    static const uint32_t edges[] = {0, 1, 2, 255, 1 << 24, INT32_MAX, 1U << 31, UINT32_MAX};
    if (size < 4 || rand_r(seed) % 3)
        return room ? LLVMFuzzerMutate(body, size, room) : 0;
    size_t field = (size_t)rand_r(seed) % (size / 4);
    store_be(body + 4 * field, edges[(size_t)rand_r(seed) % COUNT_OF(edges)], 4);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    struct box path[DEEPEST];
    int depth = 0;
    struct cursor body = cursor_of(data, size);
    for (bool descend = rand_r(&seed) % 16; descend && depth < DEEPEST; depth++) {
        if (!pick_box(body, &seed, &path[depth]))
            break;
        body = path[depth].body;
        descend = has_children(&path[depth]);
    }
    if (depth == 0 || size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);

    /* What follows the body waits at the end of the buffer. */
    uint8_t *start = data + (body.data - data);
    size_t tail = size - (size_t)(start - data) - body.left;
    size_t room = body.left + max_size - size;
    memmove(start + room, start + body.left, tail);
    size_t changed = mutate_body(start, body.left, room, &seed);
    memmove(start + changed, start + room, tail);
    for (int i = 0; i < depth; i++)
        if (path[i].whole.left - path[i].body.left == BOX_HEADER_SIZE)
            store_be(data + (path[i].whole.data - data), path[i].whole.left - body.left + changed,
                     4);
    return size - body.left + changed;
}

void check_cut(struct cursor head, int64_t size, int64_t frames, struct movie *out)
{
    struct error err;
    REQUIRE_OK(movie_parse(box_find(head, "moov"), size, out, &err), &err);
    REQUIRE(!out->audio_problem);
    const struct movie_track *video = &out->video;
    REQUIRE(samples_at(&video->samples, 0).sync);
    int64_t shown = 0;
    for (int64_t i = 0; i < video->samples.count; i++) {
        struct packet sample = samples_at(&video->samples, i);
        REQUIRE(sample.pts >= sample.dts && sample.offset + sample.size <= size);
        shown += sample.pts >= video->start && sample.pts < video->end;
    }
    REQUIRE(shown == frames);
}
