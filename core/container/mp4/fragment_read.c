/* Only the chain of boxes from the moov on is believed. What was walked ahead of it counts when the
 * chain arrives at its start, and where none does the chain goes on by itself.
 *
 * The cache directory has the chain in pieces, each named by where it starts: a walk's `moofs`, and
 * then where it ends. */
#include "core/container/mp4/fragment_read.h"

#include "core/base/pool.h"
#include "core/container/mp4/fragment_plan.h"
#include "core/io/disk_cache.h"

#include <stdlib.h>

enum { AT_ONCE = 64, PIECE_SIZE = 1 << 20 };
/* Tables take about so small a share of a file, and are held twice when they become a moov. */
enum { TABLES_SHARE = 64, LARGEST_GUESS = 64 << 20 };

struct walk_ahead {
    int64_t start; /* of its first box */
    struct fragment_walk walk, bridge;
    bool failed;
    struct error error;
};

struct fragment_chain {
    struct fragmented_file file;
    struct io *io;
    struct fragments *fragments;
    int64_t position;

    struct buffer piece; /* what the cache directory doesn't have yet */
    int64_t piece_start;
    bool keeps; /* the cache directory takes the pieces */
    /* A try that ran out of time would not be resumed, so progress earns time. */
    atomic_bool patient;

    struct fragment_plan plan;
    struct walk_ahead ahead[AT_ONCE];
};

static bool is_done(const struct fragment_chain *chain)
{
    return chain->position >= chain->file.bytes->length || chain->fragments->irregular;
}

static void note_progress(struct request *req, const struct fragment_chain *chain)
{
    if (chain->patient)
        request_extend(req, chain->io->options.timeout);
}

static bool key_of_piece(const struct fragment_chain *chain, struct digest *key, struct error *err)
{
    const struct region *bytes = chain->file.bytes;
    struct buffer name = {0};
    buffer_put_text(&name, "moofs");
    buffer_put(&name, &bytes->source->id, sizeof bytes->source->id);
    buffer_put_le(&name, (uint64_t)bytes->offset, 8);
    buffer_put_le(&name, (uint64_t)bytes->length, 8);
    buffer_put_le(&name, (uint64_t)chain->piece_start, 8);
    bool ok = digest_of(&name, key, err);
    buffer_free(&name);
    return ok;
}

/* It has a request of its own, since it is most needed when the reader's has ended. */
static void keep_piece(struct fragment_chain *chain)
{
    if (chain->position == chain->piece_start || !chain->keeps)
        return;
    struct request req = request_root();
    request_renew(&req, SECONDS(1));
    struct digest key;
    buffer_put_le(&chain->piece, (uint64_t)chain->position, 8);
    chain->keeps = !chain->piece.failed && key_of_piece(chain, &key, &req.error);
    if (chain->keeps)
        chain->keeps =
            disk_cache_put(&req, chain->io->tables, key, chain->piece.data, chain->piece.size);
    if (!chain->keeps)
        chain->patient = true;
    buffer_free(&chain->piece);
    chain->piece_start = chain->position;
}

static bool add_moofs(struct fragment_chain *chain, struct cursor moofs, int64_t end,
                      struct error *err)
{
    int64_t offset;
    for (struct cursor body; fragment_walk_take_moof(&moofs, &offset, &body);) {
        fragments_add(chain->fragments, offset, body);
        int64_t cost = (int64_t)fragments_cost(chain->fragments);
        if (!io_check_memory(chain->io, "the table of its fragments", cost, err))
            return false;
    }
    chain->position = end;
    return true;
}

/* Leaves `out` empty if the cache directory has no sound piece. */
static bool read_piece(struct request *req, const struct fragment_chain *chain, struct buffer *out)
{
    struct digest key;
    if (!key_of_piece(chain, &key, &req->error))
        return false;
    struct source *file = disk_cache_open(chain->io->tables, key);
    if (!file)
        return true;
    struct range all = {0, file->version.size};
    uint8_t *to = buffer_extend(out, (size_t)all.end);
    if (to && !region_read_range(req, region_of(file), &hint_direct, all, to))
        buffer_clear(out);
    source_release(file);
    return buffer_check(out, &req->error);
}

static bool take_kept_pieces(struct request *req, struct fragment_chain *chain)
{
    for (bool found = true; found && !is_done(chain);) {
        struct buffer piece = {0};
        bool ok = read_piece(req, chain, &piece);
        if (!piece.data)
            return ok;
        struct cursor moofs = buffer_cursor(&piece);
        struct cursor last = cursor_take_last(&moofs, 8);
        int64_t end = cursor_le64(&last);
        found = ok && end > chain->position;
        if (found)
            ok = add_moofs(chain, moofs, end, &req->error);
        buffer_free(&piece);
        if (!ok)
            return false;
        chain->piece_start = chain->position;
    }
    return true;
}

/* For a walk that started where the chain stands. */
static bool take_walk(struct fragment_chain *chain, struct fragment_walk *walk, struct error *err)
{
    if (!buffer_check(&walk->moofs, err))
        return false;
    if (!add_moofs(chain, buffer_cursor(&walk->moofs), walk->position, err))
        return false;
    chain->fragments->irregular |= walk->lost;
    if (chain->keeps)
        buffer_put(&chain->piece, walk->moofs.data, walk->moofs.size);
    buffer_clear(&walk->moofs);
    if (chain->piece.size >= PIECE_SIZE)
        keep_piece(chain);
    return true;
}

static struct fragment_walk walk_from(struct fragment_chain *chain, int64_t position)
{
    return (struct fragment_walk){.file = &chain->file, .hint = &hint_direct, .position = position};
}

/* Takes the chain to `limit`, or to the first box beyond it. */
static bool walk_on(struct request *req, struct fragment_chain *chain, struct fragment_walk *walk,
                    int64_t limit)
{
    walk->position = chain->position;
    while (chain->position < limit && !is_done(chain)) {
        if (!fragment_walk_step(req, walk))
            return false;
        if (!take_walk(chain, walk, &req->error))
            return false;
        note_progress(req, chain);
    }
    return true;
}

static bool walk_stretch(struct request *req, struct fragment_chain *chain, size_t number,
                         struct walk_ahead *ahead)
{
    const struct fragment_stretch *stretch = &chain->plan.stretches[number];
    struct fragment_walk *walk = &ahead->walk;
    if (stretch->search_end) {
        if (!fragment_walk_search(req, walk, stretch->search_end))
            return false;
        if (walk->position >= stretch->search_end)
            return true;
    }
    ahead->start = walk->position;
    if (stretch->lead) {
        if (!fragment_walk_read_lead(req, walk, stretch->lead, &ahead->bridge))
            return false;
    }
    bool last = number + 1 == chain->plan.count;
    int64_t limit = last ? chain->file.bytes->length : stretch[1].start - stretch[1].lead;
    return fragment_walk_to(req, walk, limit);
}

/* A failure waits for its turn, since what came before it is worth keeping. */
static bool walk_ahead(struct request *req, void *context, int64_t number)
{
    struct fragment_chain *chain = context;
    struct walk_ahead *ahead = &chain->ahead[number % AT_ONCE];
    int64_t start = chain->plan.stretches[number].start;
    *ahead = (struct walk_ahead){
        .start = -1, .walk = walk_from(chain, start), .bridge = walk_from(chain, start)};
    note_progress(req, chain);
    ahead->failed = !walk_stretch(req, chain, (size_t)number, ahead);
    if (ahead->failed)
        ahead->error = req->error;
    return true;
}

static bool link_ahead(struct request *req, struct fragment_chain *chain, struct walk_ahead *ahead)
{
    note_progress(req, chain);
    if (!walk_on(req, chain, &ahead->bridge, ahead->start))
        return false;
    /* This only stops the loop: see walk_plan. */
    if (chain->fragments->irregular)
        return error_set(&req->error, EREFUSED, "its fragments are irregular");
    bool arrived = chain->position == ahead->start;
    if (arrived) {
        if (!take_walk(chain, &ahead->walk, &req->error))
            return false;
    }
    if (!ahead->failed || (chain->patient && arrived && chain->position > ahead->start &&
                           ahead->error.code == ETIMEDOUT))
        return true;
    req->error = ahead->error;
    return false;
}

static void free_ahead(struct walk_ahead *ahead)
{
    fragment_walk_free(&ahead->walk);
    fragment_walk_free(&ahead->bridge);
}

static bool finish_ahead(struct request *req, void *context, int64_t number)
{
    struct fragment_chain *chain = context;
    struct walk_ahead *ahead = &chain->ahead[number % AT_ONCE];
    bool ok = link_ahead(req, chain, ahead);
    free_ahead(ahead);
    return ok;
}

static bool walk_plan(struct request *req, struct fragment_chain *chain)
{
    struct parallel_loop loop = {.count = (int64_t)chain->plan.count,
                                 .threads = AT_ONCE,
                                 .context = chain,
                                 .work = walk_ahead,
                                 .finish = finish_ahead};
    bool ok = parallel_run(req, &loop);
    for (size_t i = 0; i < COUNT_OF(chain->ahead); i++)
        free_ahead(&chain->ahead[i]);
    note_progress(req, chain);
    return ok || chain->fragments->irregular;
}

static bool make_plan(struct request *req, struct fragment_chain *chain,
                      const struct keyframes *stored, int64_t start)
{
    struct fragment_walk scout = walk_from(chain, start);
    scout.hint = &hint_metadata;
    bool ok = fragment_plan_make(req, &scout, stored, chain->position, &chain->plan);
    if (ok && chain->position == start) {
        ok = take_walk(chain, &scout, &req->error);
        /* This shows early whether the cache directory works. */
        keep_piece(chain);
    }
    fragment_walk_free(&scout);
    return ok;
}

static bool walk_to_end(struct request *req, struct fragment_chain *chain)
{
    struct fragment_walk walk = walk_from(chain, chain->position);
    bool ok = walk_on(req, chain, &walk, chain->file.bytes->length);
    fragment_walk_free(&walk);
    return ok;
}

/* `start` is the end of the moov. */
static bool fetch_rest(struct request *req, struct fragment_chain *chain,
                       const struct keyframes *stored, int64_t start)
{
    if (!take_kept_pieces(req, chain))
        return false;
    if (is_done(chain))
        return true;
    if (!make_plan(req, chain, stored, start))
        return false;
    if (!walk_plan(req, chain))
        return false;
    return walk_to_end(req, chain);
}

/* Processes that start together wait for one walk. */
static bool read_remote(struct request *req, struct fragment_chain *chain,
                        const struct keyframes *stored)
{
    int64_t start = chain->position;
    struct digest key;
    if (!key_of_piece(chain, &key, &req->error))
        return false;
    if (!take_kept_pieces(req, chain))
        return false;
    if (is_done(chain))
        return true;
    int lock = disk_cache_lock(req, chain->io->tables, key);
    bool ok = fetch_rest(req, chain, stored, start);
    keep_piece(chain);
    disk_cache_unlock(lock);
    return ok;
}

bool fragment_read_all(struct request *req, const struct region *bytes,
                       const struct keyframes *stored, int64_t start, struct fragments *fragments)
{
    const struct source *source = bytes->source;
    struct cache_need need = {.bytes = min64(bytes->length / TABLES_SHARE, LARGEST_GUESS),
                              .remote = source->remote,
                              .for_use = true};
    if (!cache_admit(req, source->io->cache, need))
        return false;
    struct fragment_chain *chain = allocate(1, sizeof *chain, &req->error);
    if (!chain)
        return false;
    chain->file.bytes = bytes;
    chain->io = source->io;
    chain->fragments = fragments;
    chain->position = chain->piece_start = start;
    chain->keeps = source->remote;
    chain->patient = !source->remote || source->io->finishes_scans;
    bool ok = source->remote ? read_remote(req, chain, stored) : walk_to_end(req, chain);
    buffer_free(&chain->piece);
    free(chain->plan.stretches);
    free(chain);
    return ok;
}
