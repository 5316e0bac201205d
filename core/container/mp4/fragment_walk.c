#include "core/container/mp4/fragment_walk.h"

#include "core/base/text.h"
#include "core/container/mp4/box.h"

#include <assert.h>

enum { FIRST_READ = 4096, FIRST_SEARCH = 8192, LARGEST_LEAD = 1024, MANY_MOOFS = 1 << 20 };
enum { LARGEST_BOX = 32 << 20 };

static struct cursor at_hand(const struct fragment_walk *walk, int64_t offset)
{
    return cursor_at(buffer_cursor(&walk->window), (uint64_t)(offset - walk->window_start));
}

static bool count_fetch(struct fragmented_file *file, int64_t size, struct error *err)
{
    const struct source *source = file->bytes->source;
    int64_t limit = source->io->options.scan_limit;
    if (!source->remote || atomic_fetch_add(&file->fetched, size) + size <= limit)
        return true;
    return error_set(err, EREFUSED,
                     "finding its fragments takes more than scan_limit=, which is %s; raise that, "
                     "or store it as plain MP4 with `gopfs pack --remux`",
                     text_of_size(limit).text);
}

/* What the window has of them already is kept. */
static bool read_window(struct request *req, struct fragment_walk *walk, int64_t start,
                        int64_t size)
{
    const struct region *bytes = walk->file->bytes;
    size = min64(size, bytes->length - start);
    struct cursor kept = at_hand(walk, start);
    if ((int64_t)kept.left >= size)
        return true;
    if (kept.left)
        memmove(walk->window.data, kept.data, kept.left);
    walk->window.size = kept.left;
    walk->window_start = start;
    struct range rest = {start + (int64_t)kept.left, start + size};
    if (!request_check(req))
        return false;
    if (!count_fetch(walk->file, range_length(rest), &req->error))
        return false;
    uint8_t *to = buffer_extend(&walk->window, (size_t)range_length(rest));
    if (!to)
        return error_memory(&req->error);
    if (region_read_range(req, bytes, walk->hint, rest, to))
        return true;
    walk->window.size = kept.left;
    return false;
}

/* Among small fragments the reads grow, to spare requests. */
static int64_t widened(const struct fragment_walk *walk, int64_t size)
{
    if (walk->payload_size == 0 || walk->payload_size >= SMALL_FRAGMENT)
        return size;
    return max64(size, min64(4 * (int64_t)walk->window.size, LARGEST_WALK_READ));
}

static int64_t next_read_size(const struct fragment_walk *walk)
{
    int64_t head_size = walk->file->head_size;
    return widened(walk, head_size ? head_size : FIRST_READ);
}

/* A read that falls short costs another request, so the guess rises at once and sinks slowly. */
static void note_head(struct fragmented_file *file, int64_t size)
{
    int64_t before = file->head_size;
    file->head_size = max64(size + size / 8 + 32, before - before / 128);
}

static bool is_box_type(const char *type)
{
    for (int i = 0; i < 4; i++)
        if (type[i] < ' ' || type[i] > '~')
            return false;
    return true;
}

static bool take_body(struct request *req, struct fragment_walk *walk, const struct box_header *box,
                      int64_t size, struct cursor *body)
{
    if ((int64_t)at_hand(walk, walk->position).left < size) {
        int64_t more = text_is(box->type, "moof") ? LONGEST_BOX_HEADER : FIRST_READ;
        if (!read_window(req, walk, walk->position, widened(walk, size + more)))
            return false;
    }
    struct cursor whole = at_hand(walk, walk->position);
    *body = cursor_at(cursor_take(&whole, (uint64_t)size), box->header_size);
    return true;
}

static bool take_moof(struct request *req, struct fragment_walk *walk, const struct box_header *box,
                      int64_t size)
{
    struct cursor body;
    if (!take_body(req, walk, box, size, &body))
        return false;
    buffer_put_le(&walk->moofs, (uint64_t)walk->position, 8);
    buffer_put_le(&walk->moofs, body.left, 4);
    buffer_put(&walk->moofs, body.data, body.left);
    walk->in_fragment = true;
    walk->lead = min64(walk->head_size, LARGEST_LEAD);
    return buffer_check(&walk->moofs, &req->error);
}

bool fragment_walk_take_moof(struct cursor *moofs, int64_t *offset, struct cursor *body)
{
    *offset = cursor_le64(moofs);
    *body = cursor_take(moofs, cursor_le32(moofs));
    return !moofs->failed;
}

static bool take_sidx(struct request *req, struct fragment_walk *walk, const struct box_header *box,
                      int64_t size)
{
    struct cursor body;
    if (!take_body(req, walk, box, size, &body))
        return false;
    return fragment_index_add_sidx(walk->index, body, walk->position + size, &req->error);
}

static void pass(struct fragment_walk *walk, const struct box_header *box, int64_t size)
{
    bool payload = text_is(box->type, "mdat");
    if (payload && walk->in_fragment) {
        note_head(walk->file, walk->head_size + LONGEST_BOX_HEADER);
        walk->in_fragment = false;
        walk->payload_size = size;
    }
    bool in_head = !payload && (size <= LARGEST_LEAD || text_is(box->type, "moof"));
    walk->head_size = in_head ? walk->head_size + size : 0;
    walk->position += size;
}

bool fragment_walk_step(struct request *req, struct fragment_walk *walk)
{
    int64_t rest = walk->file->bytes->length - walk->position;
    assert(rest > 0 && !walk->lost);
    /* No box that is so short matters. */
    if (rest < LONGEST_BOX_HEADER) {
        walk->position += rest;
        return true;
    }
    if (at_hand(walk, walk->position).left < LONGEST_BOX_HEADER) {
        if (!read_window(req, walk, walk->position, next_read_size(walk)))
            return false;
    }
    struct cursor bytes = at_hand(walk, walk->position);
    struct box_header box;
    walk->lost = !box_header_read(&bytes, &box) || !is_box_type(box.type);
    bool moof = text_is(box.type, "moof");
    walk->lost |= moof && box.size > LARGEST_BOX;
    if (walk->lost)
        return true;
    bool whole = box.size && box.size <= (uint64_t)rest;
    int64_t size = whole ? (int64_t)box.size : rest;
    if (whole && moof) {
        if (!take_moof(req, walk, &box, size))
            return false;
    } else if (whole && walk->index && text_is(box.type, "sidx") && size <= LARGEST_BOX) {
        if (!take_sidx(req, walk, &box, size))
            return false;
    }
    pass(walk, &box, size);
    return true;
}

bool fragment_walk_to(struct request *req, struct fragment_walk *walk, int64_t limit)
{
    while (walk->position < walk->file->bytes->length && !walk->lost &&
           walk->moofs.size < MANY_MOOFS && (walk->position < limit || walk->in_fragment))
        if (!fragment_walk_step(req, walk))
            return false;
    return true;
}

bool fragment_walk_search(struct request *req, struct fragment_walk *walk, int64_t limit)
{
    static const char mark[] = "moof\0\0\0\x10mfhd"; /* after the moof's size */
    for (int64_t size = FIRST_SEARCH; limit - walk->position > LONGEST_BOX_HEADER;) {
        if (!read_window(req, walk, walk->position, min64(size, limit - walk->position)))
            return false;
        struct cursor bytes = cursor_at(at_hand(walk, walk->position), 4);
        const uint8_t *found = memmem(bytes.data, bytes.left, mark, sizeof mark - 1);
        if (found) {
            walk->position += found - bytes.data;
            return true;
        }
        walk->position += (int64_t)bytes.left + 4 - LONGEST_BOX_HEADER;
        size = min64(size + size / 2, LARGEST_WALK_READ);
    }
    walk->position = limit;
    return true;
}

bool fragment_walk_read_lead(struct request *req, struct fragment_walk *walk, int64_t lead,
                             struct fragment_walk *before)
{
    int64_t start = max64(walk->position - lead, 0);
    if (!read_window(req, walk, start, lead + next_read_size(walk)))
        return false;
    struct cursor bytes = at_hand(walk, start);
    buffer_clear(&before->window);
    buffer_put(&before->window, bytes.data,
               (size_t)min64((int64_t)bytes.left, lead + LONGEST_BOX_HEADER));
    before->window_start = start;
    return buffer_check(&before->window, &req->error);
}

void fragment_walk_free(struct fragment_walk *walk)
{
    buffer_free(&walk->moofs);
    buffer_free(&walk->window);
}
