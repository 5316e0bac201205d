#include "core/container/scan/recipe.h"

#include "core/container/scan/transport.h"

/* A step starts with one number: its length, then these. */
enum { KIND_MASK = 3, IS_LAST = 4, LENGTH_SHIFT = 3 };
#define FARTHEST (INT64_C(1) << 60)

void recipe_put_start(struct buffer *out, int64_t growth)
{
    buffer_put_zigzag(out, growth);
}

/* Transport packets are counted beyond those that the length needs, which gives few values. */
void recipe_put_step(struct buffer *out, const struct step *step, int stride, int64_t *base)
{
    buffer_put_zigzag(out, step->length << LENGTH_SHIFT | (step->last ? IS_LAST : 0) | step->kind);
    switch (step->kind) {
    case STEP_STORED:
        buffer_put_zigzag(out, step->stored.start - *base);
        *base = step->stored.end;
        break;
    case STEP_TRANSPORT:
        buffer_put_zigzag(out, step->stored.start - *base);
        *base = step->stored.end - TRANSPORT_SIZE;
        buffer_put_zigzag(out, (*base - step->stored.start) / stride - step->length / stride);
        buffer_put_be(out, (uint64_t)step->skip, 1);
        break;
    case STEP_LITERAL:
        buffer_put(out, step->literal, (size_t)step->length);
        break;
    case STEP_SPILLED:
        buffer_put_zigzag(out, step->skip);
        break;
    }
}

static int64_t take_number(struct cursor *in, int64_t least, int64_t most)
{
    int64_t number = cursor_zigzag(in);
    if (number >= least && number <= most)
        return number;
    cursor_skip(in, UINT64_MAX);
    return 0;
}

static int64_t take_position(struct recipe_reader *reader)
{
    return reader->base + take_number(&reader->in, -reader->base, FARTHEST - reader->base);
}

static void take_transport(struct recipe_reader *reader, struct step *step)
{
    if (!reader->stride) {
        cursor_skip(&reader->in, UINT64_MAX);
        return;
    }
    step->stored.start = take_position(reader);
    int64_t needed = step->length / reader->stride;
    int64_t strides = needed + take_number(&reader->in, -needed, UINT16_MAX);
    reader->base = step->stored.start + strides * reader->stride;
    step->stored.end = reader->base + TRANSPORT_SIZE;
    step->skip = cursor_u8(&reader->in);
}

struct step recipe_take_step(struct recipe_reader *reader)
{
    struct cursor *in = &reader->in;
    int64_t tag = take_number(in, 1 << LENGTH_SHIFT, (int64_t)INT32_MAX << LENGTH_SHIFT);
    struct step step = {.kind = (enum step_kind)(tag & KIND_MASK), .length = tag >> LENGTH_SHIFT};
    switch (step.kind) {
    case STEP_STORED:
        step.stored.start = take_position(reader);
        step.stored.end = step.stored.start + step.length;
        reader->base = step.stored.end;
        break;
    case STEP_TRANSPORT:
        take_transport(reader, &step);
        break;
    case STEP_LITERAL:
        step.literal = cursor_take(in, (uint64_t)step.length).data;
        break;
    case STEP_SPILLED:
        step.skip = take_number(in, 0, FARTHEST);
        break;
    }
    step.last = (tag & IS_LAST) || in->failed;
    return step;
}

struct recipe recipe_take(struct recipe_reader *reader)
{
    int64_t growth = take_number(&reader->in, -INT32_MAX, INT32_MAX);
    struct recipe recipe = {.stored = {INT64_MAX, 0}, .steps = *reader};
    for (struct step step = {0}; !step.last;) {
        step = recipe_take_step(reader);
        recipe.given_size += step.length;
        if (step.stored.end)
            recipe.stored = range_cover(recipe.stored, step.stored);
    }
    if (!recipe.stored.end)
        recipe.stored = (struct range){reader->base, reader->base};
    recipe.size = recipe.given_size + growth;
    if (recipe.size <= 0 || recipe.size > INT32_MAX || recipe.given_size > INT32_MAX)
        cursor_skip(&reader->in, UINT64_MAX);
    return recipe;
}
