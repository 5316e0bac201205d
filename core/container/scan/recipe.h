/* A recipe says how one packet is put together from the stored file, in a few bytes: a list of
 * steps, each of which adds some. The recipes of a stream follow each other, and count their
 * positions from the step before. No I/O. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/numbers.h"

/* How one stream lies in the file. Plain data. */
struct stream_layout {
    int stride; /* from one transport packet to the next; 0 in any other container */
    int pid;
    bool annex_b; /* the steps give start codes, which the packet has as lengths */
};

enum step_kind {
    STEP_STORED,    /* all of `stored` */
    STEP_TRANSPORT, /* the stream's payload in the transport packets of `stored`, after `skip` */
    STEP_LITERAL,   /* `literal` */
    STEP_SPILLED,   /* bytes that the file doesn't have as they are, from `skip` on in the spill */
};

struct step {
    enum step_kind kind;
    int64_t length;
    struct range stored;
    int64_t skip;
    const uint8_t *literal;
    bool last;
};

/* A place in a stream's recipes. Start at a `base` of 0. */
struct recipe_reader {
    struct cursor in;
    int64_t base;
    int stride;
};

struct recipe {
    int64_t size;        /* of the packet */
    int64_t given_size;  /* of what the steps give */
    struct range stored; /* covers them; empty, at the stream's position, if none is in the file */
    struct recipe_reader steps;
};

/* A recipe is this and then its steps, of which there is at least one. `growth` is what the
 * conversion of start codes adds. */
void recipe_put_start(struct buffer *out, int64_t growth);
/* `base` is the writer's, and starts at 0. */
void recipe_put_step(struct buffer *out, const struct step *step, int stride, int64_t *base);

/* After bad bytes, `reader->in` has failed and the results are of no use. */
struct recipe recipe_take(struct recipe_reader *reader);
struct step recipe_take_step(struct recipe_reader *reader);
