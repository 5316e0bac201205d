#include "core/container/scan/matcher.h"

#include "core/container/scan/transport.h"

#include <stdlib.h>

/* A match counts from this many bytes, or all that are left. Less would often be chance. */
enum { KEY_SIZE = 24 };
/* A step is read whole, so it ends where much lies between its transport packets. */
enum { WIDEST_GAP = 64, MOST_STRIDES = 4096 };
/* A stream's bytes lie no further apart, nor that far before the demuxer's position of them. */
#define LONGEST_SEARCH MIB(4)

void matcher_free(struct matcher *matcher)
{
    free(matcher->steps);
}

static size_t common_length(struct cursor a, struct cursor b)
{
    size_t most = a.left < b.left ? a.left : b.left;
    if (most == 0 || memcmp(a.data, b.data, most) == 0)
        return most;
    size_t length = 0;
    while (length + sizeof(uint64_t) <= most &&
           memcmp(a.data + length, b.data + length, sizeof(uint64_t)) == 0)
        length += sizeof(uint64_t);
    while (a.data[length] == b.data[length])
        length++;
    return length;
}

struct match {
    struct step step;
    struct stream_place end;
};

static bool match_stored(struct request *req, const struct matcher *matcher, int64_t start,
                         struct cursor bytes, struct match *out)
{
    int64_t end = start;
    for (bool same = true; same && bytes.left;) {
        struct cursor stored = scan_window_peek(req, matcher->window, end, 1);
        if (stored.failed)
            return false;
        size_t length = common_length(stored, bytes);
        same = length && length == stored.left;
        cursor_skip(&bytes, length);
        end += (int64_t)length;
    }
    *out = (struct match){{STEP_STORED, end - start, {start, end}}, {end}};
    return true;
}

/* How many of the packets at the start of `stored` are full of the next of `bytes`. */
static int64_t count_full(const struct stream_layout *layout, struct cursor stored,
                          struct cursor bytes, int64_t most)
{
    most = min64(most, (int64_t)stored.left / layout->stride);
    most = min64(most, (int64_t)bytes.left / TRANSPORT_PAYLOAD);
    int64_t count = 0;
    for (; count < most && transport_is_full(stored, layout->pid); count++) {
        struct cursor packet = cursor_take(&stored, (uint64_t)layout->stride);
        struct cursor part = cursor_take(&bytes, TRANSPORT_PAYLOAD);
        cursor_skip(&packet, TRANSPORT_HEADER);
        if (part.failed || !cursor_starts_with(packet, part.data, TRANSPORT_PAYLOAD))
            break;
    }
    return count;
}

static bool match_transport(struct request *req, const struct matcher *matcher,
                            struct stream_place start, struct cursor bytes, struct match *out)
{
    int64_t stride = matcher->layout.stride;
    *out = (struct match){{STEP_TRANSPORT, 0, {start.position}, start.skip}, start};
    for (struct stream_place at = start; bytes.left;
         at = (struct stream_place){at.position + stride}) {
        if (at.position - out->end.position > WIDEST_GAP * stride ||
            at.position - start.position > MOST_STRIDES * stride)
            break;
        struct cursor stored = scan_window_peek(req, matcher->window, at.position, TRANSPORT_SIZE);
        if (stored.failed)
            return false;
        int64_t most = at.skip ? 0 : MOST_STRIDES - (at.position - start.position) / stride;
        int64_t full = count_full(&matcher->layout, stored, bytes, most);
        if (full) {
            at.position += (full - 1) * stride;
            cursor_skip(&bytes, (uint64_t)full * TRANSPORT_PAYLOAD);
            out->step.length += full * TRANSPORT_PAYLOAD;
            out->end = (struct stream_place){at.position, TRANSPORT_PAYLOAD};
            continue;
        }
        struct cursor payload =
            cursor_at(transport_payload(stored, matcher->layout.pid), (uint64_t)at.skip);
        if (payload.failed)
            break;
        size_t length = common_length(payload, bytes);
        cursor_skip(&bytes, length);
        out->step.length += (int64_t)length;
        if (length)
            out->end = (struct stream_place){at.position, at.skip + (int64_t)length};
        if (length < payload.left)
            break;
    }
    out->step.stored.end = out->end.position + TRANSPORT_SIZE;
    return true;
}

/* The stream's next bytes that lie together, at `*at` or later; `*at` moves to them. Empty if there
 * are none before `end`. */
static struct cursor next_piece(struct request *req, const struct matcher *matcher,
                                struct stream_place *at, int64_t end)
{
    const struct stream_layout *layout = &matcher->layout;
    while (at->position < end) {
        struct cursor stored = scan_window_peek(req, matcher->window, at->position,
                                                layout->stride ? TRANSPORT_SIZE : 1);
        if (stored.failed)
            return stored;
        if (!layout->stride)
            return cursor_take(&stored, (uint64_t)min64((int64_t)stored.left, end - at->position));
        struct cursor payload = transport_payload(stored, layout->pid);
        if ((int64_t)payload.left > at->skip)
            return cursor_at(payload, (uint64_t)at->skip);
        int64_t step = payload.failed ? 1 : layout->stride;
        while (!payload.failed && step + TRANSPORT_SIZE <= (int64_t)stored.left &&
               transport_is_foreign(cursor_at(stored, (uint64_t)step), layout->pid))
            step += layout->stride;
        *at = (struct stream_place){at->position + step};
    }
    return cursor_of(NULL, 0);
}

static void advance(const struct matcher *matcher, struct stream_place *at, size_t bytes)
{
    if (matcher->layout.stride)
        at->skip += (int64_t)bytes;
    else
        at->position += (int64_t)bytes;
}

/* A match that doesn't count has no length. */
static bool match_at(struct request *req, const struct matcher *matcher, struct stream_place at,
                     struct cursor bytes, struct match *out)
{
    bool ok = matcher->layout.stride ? match_transport(req, matcher, at, bytes, out)
                                     : match_stored(req, matcher, at.position, bytes, out);
    if (ok && out->step.length < min64(KEY_SIZE, (int64_t)bytes.left))
        out->step.length = 0;
    return ok;
}

/* How far into `piece` the key may start, as far as the piece can tell; or its size. */
static size_t find_key(struct cursor piece, struct cursor bytes)
{
    size_t size = bytes.left < KEY_SIZE ? bytes.left : KEY_SIZE;
    for (size_t at = 0; at < piece.left; at++) {
        const uint8_t *first = memchr(piece.data + at, bytes.data[0], piece.left - at);
        if (!first)
            break;
        at = (size_t)(first - piece.data);
        if (memcmp(first, bytes.data, size < piece.left - at ? size : piece.left - at) == 0)
            return at;
    }
    return piece.left;
}

static bool search(struct request *req, const struct matcher *matcher, struct stream_place at,
                   int64_t end, struct cursor bytes, struct match *out)
{
    out->step.length = 0;
    end = min64(min64(end, at.position + LONGEST_SEARCH), matcher->window->video.length);
    while (out->step.length == 0) {
        struct cursor piece = next_piece(req, matcher, &at, end);
        if (piece.left == 0)
            return !piece.failed;
        size_t offset = find_key(piece, bytes);
        advance(matcher, &at, offset);
        if (offset == piece.left)
            continue;
        if (!match_at(req, matcher, at, bytes, out))
            return false;
        advance(matcher, &at, 1);
    }
    return true;
}

/* Where a parser has cut the packets, the demuxer's position is only that of a neighbour. Then they
 * follow each other without a gap, unless the file was damaged or sought in. */
static bool find_next(struct request *req, const struct matcher *matcher, struct cursor bytes,
                      struct range likely, struct match *out)
{
    struct stream_place next = matcher->next;
    bool is_ahead = likely.start > next.position;
    bool is_near = next.position && likely.start - next.position < LONGEST_SEARCH;
    out->step.length = 0;
    if (is_ahead && is_near) {
        struct cursor piece = next_piece(req, matcher, &next, likely.end);
        if (piece.failed)
            return false;
        if (!match_at(req, matcher, next, bytes, out))
            return false;
    }
    if (!out->step.length && is_ahead) {
        if (!search(req, matcher, (struct stream_place){likely.start}, likely.end, bytes, out))
            return false;
    }
    if (!out->step.length && (is_near || !is_ahead)) {
        if (!search(req, matcher, matcher->next, likely.end, bytes, out))
            return false;
    }
    if (out->step.length || is_ahead || likely.start < 0)
        return true;
    return search(req, matcher, (struct stream_place){likely.start}, likely.end, bytes, out);
}

static bool add_step(struct matcher *matcher, struct step step, struct error *err)
{
    struct step *last = matcher->count ? &matcher->steps[matcher->count - 1] : NULL;
    if (last && last->kind == STEP_LITERAL && last->literal + last->length == step.literal) {
        last->length += step.length;
        return true;
    }
    if (!array_reserve(&matcher->steps, &matcher->capacity, matcher->count, sizeof step, err))
        return false;
    matcher->steps[matcher->count++] = step;
    return true;
}

/* Literals grow while nothing is found, so that bytes which are nowhere cost few searches. */
bool matcher_find(struct request *req, struct matcher *matcher, struct cursor bytes,
                  struct range likely)
{
    for (int64_t passed = 0; bytes.left;) {
        struct match match;
        if (!find_next(req, matcher, bytes, likely, &match))
            return false;
        if (match.step.length) {
            matcher->next = match.end;
            passed = 0;
        } else {
            passed = min64(passed ? 4 * passed : KEY_SIZE, (int64_t)bytes.left);
            match.step = (struct step){STEP_LITERAL, passed, .literal = bytes.data};
        }
        if (!add_step(matcher, match.step, &req->error))
            return false;
        cursor_skip(&bytes, (uint64_t)match.step.length);
    }
    return true;
}
