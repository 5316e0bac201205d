#include "core/storage/output.h"

#include "core/io/range_cache.h"
#include "core/io/read.h"
#include "core/storage/scheme.h"

#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>

#define PENDING_SIZE KIB(256)
#define LOCAL_PIECE KIB(512) /* stays in the processor's cache */
#define REMOTE_PIECE MIB(2)
#define KERNEL_STEP MIB(16)
#define LONGEST_REMOVAL SECONDS(10)
enum { MOST_READERS = 8, FILE_BLOCK = 4096 };

struct output {
    struct io *io;
    struct sink *sink;
    struct buffer pending; /* small writes, gathered */
    int64_t size, unsynced;
    bool broken; /* a write failed, so it must never appear */
    void (*advance)(void *context, int64_t bytes);
    void *context;
};

struct output *output_new(struct request *req, struct io *io, const char *uri, bool force)
{
    struct sink *sink = scheme_of(uri)->sink_new(req, io, uri, force);
    if (!sink)
        return NULL;
    struct output *output = allocate(1, sizeof *output, &req->error);
    if (!output) {
        sink->ops->free(sink);
        return NULL;
    }
    *output = (struct output){.io = io, .sink = sink};
    return output;
}

void output_free(struct output *output)
{
    if (!output)
        return;
    output->sink->ops->free(output->sink);
    buffer_free(&output->pending);
    free(output);
}

static bool fail(struct output *output, struct error *err)
{
    output->broken = true;
    return error_wrap(err, "%s", output->sink->name);
}

void output_watch(struct output *output, void (*advance)(void *context, int64_t bytes),
                  void *context)
{
    output->advance = advance;
    output->context = context;
}

static void note_written(struct output *output, int64_t bytes)
{
    /* The disk works while we go on, and leaves the commit little to wait for. */
    output->unsynced += bytes;
    if (output->sink->file >= 0 && output->unsynced >= KERNEL_STEP) {
        sync_file_range(output->sink->file, 0, 0, SYNC_FILE_RANGE_WRITE);
        output->unsynced = 0;
    }
    if (output->advance && bytes)
        output->advance(output->context, bytes);
}

static bool pass_on(struct request *req, struct output *output, const void *data, size_t size)
{
    if (!request_check(req))
        return fail(output, &req->error);
    if (!output->sink->ops->write(req, output->sink, data, size))
        return fail(output, &req->error);
    note_written(output, (int64_t)size);
    return true;
}

static bool flush(struct request *req, struct output *output)
{
    struct buffer *pending = &output->pending;
    if (!buffer_check(pending, &req->error))
        return fail(output, &req->error);
    bool ok = pass_on(req, output, pending->data, pending->size);
    buffer_clear(pending);
    return ok;
}

bool output_write(struct request *req, struct output *output, const void *data, size_t size)
{
    output->size += (int64_t)size;
    if (size >= PENDING_SIZE) {
        if (!flush(req, output))
            return false;
        return pass_on(req, output, data, size);
    }
    buffer_put(&output->pending, data, size);
    if (output->pending.size >= PENDING_SIZE || output->pending.failed)
        return flush(req, output);
    return true;
}

/* Pieces are written in order, so those in hand are neighbours and can share a ring. They end at
 * round offsets of the output, which the page cache takes much faster. */
struct output_transfer {
    struct output *output;
    struct source *source;
    struct range range;
    int64_t piece_size, skew; /* the first piece is shorter by `skew` */
    int readers;
    uint8_t *ring;
};

static struct piece piece_of(const struct output_transfer *copy, int64_t item)
{
    int64_t start = copy->range.start - copy->skew + item * copy->piece_size;
    struct range range = {max64(start, copy->range.start),
                          min64(start + copy->piece_size, copy->range.end)};
    return (struct piece){range, copy->ring + item % copy->readers * copy->piece_size};
}

static bool read_piece(struct request *req, void *context, int64_t item)
{
    const struct output_transfer *copy = context;
    struct source *source = copy->source;
    struct piece piece = piece_of(copy, item);
    struct range rest = piece.range;
    if (source->remote)
        rest = range_cache_get_ends(source, piece.range, piece.out);
    uint8_t *out = (uint8_t *)piece.out + (rest.start - piece.range.start);
    if (!region_read_range(req, region_of(source), &hint_direct, rest, out))
        return error_wrap(&req->error, "%s", source->name);
    return true;
}

static bool write_piece(struct request *req, void *context, int64_t item)
{
    const struct output_transfer *copy = context;
    struct piece piece = piece_of(copy, item);
    return output_write(req, copy->output, piece.out, (size_t)range_length(piece.range));
}

static bool copy_through_memory(struct request *req, struct output *output,
                                const struct region *from)
{
    bool remote = from->source->remote;
    int64_t size = remote ? REMOTE_PIECE : LOCAL_PIECE;
    struct output_transfer copy = {
        .output = output,
        .source = from->source,
        .range = {from->offset, from->offset + from->length},
        .piece_size = size,
        .skew = from->length > size ? output->size % size : 0,
        .readers =
            remote ? (int)clamp64(output->io->options.memory / 4 / size, 1, MOST_READERS) : 1,
    };
    struct parallel_loop loop = {
        .count = divide_up(copy.skew + from->length, size),
        .threads = copy.readers,
        .context = &copy,
        .work = read_piece,
        .finish = write_piece,
    };
    copy.ring = allocate((size_t)min64(loop.count, copy.readers), (size_t)min64(size, from->length),
                         &req->error);
    if (!copy.ring)
        return fail(output, &req->error);
    bool ok = parallel_run(req, &loop);
    free(copy.ring);
    return ok;
}

/* Leaves in `rest` what the kernel did not copy. */
static bool copy_in_kernel(struct request *req, struct output *output, struct region *rest)
{
    if (!flush(req, output))
        return false;
    for (int64_t done = KERNEL_STEP; done == KERNEL_STEP && rest->length;) {
        struct region step = {rest->source, rest->offset, min64(rest->length, KERNEL_STEP)};
        if (!rest->source->ops->copy(req, &step, output->sink->file, &done))
            return error_wrap(&req->error, "%s", rest->source->name);
        output->size += done;
        rest->offset += done;
        rest->length -= done;
        note_written(output, done);
    }
    return true;
}

/* The kernel is faster only where blocks line up, and then it may even share them. */
static bool suits_kernel(const struct output *output, const struct region *from)
{
    return output->sink->file >= 0 && from->source->ops->copy && from->length >= PENDING_SIZE &&
           (from->offset - output->size) % FILE_BLOCK == 0;
}

static bool copy_region(struct request *req, struct output *output, struct region rest)
{
    if (suits_kernel(output, &rest)) {
        if (!copy_in_kernel(req, output, &rest))
            return false;
    }
    if (rest.length == 0)
        return true;
    return copy_through_memory(req, output, &rest);
}

bool output_copy(struct request *req, struct output *output, const struct region *from)
{
    assert(from->length >= 0);
    if (from->length == 0)
        return true;
    assert(source_is_open(from->source));
    bool ok = copy_region(req, output, *from);
    if (!ok)
        output->broken = true;
    return ok;
}

int64_t output_size(const struct output *output)
{
    return output->size;
}

bool output_replaces(const struct output *output, const struct source *source)
{
    return output->sink->ops->replaces(output->sink, source);
}

bool output_commit(struct request *req, struct output *output)
{
    if (output->broken)
        return error_set(&req->error, EIO, "%s: not written, since a part of it failed",
                         output->sink->name);
    if (!flush(req, output))
        return false;
    if (!output->sink->ops->commit(req, output->sink))
        return fail(output, &req->error);
    return true;
}

bool output_remove(struct request *req, struct io *io, const char *uri)
{
    const struct scheme *scheme = scheme_of(uri);
    /* Where nothing can be written, there is nothing to clean up. */
    if (!scheme->remove)
        return true;
    struct request cleanup = request_root();
    request_renew(&cleanup, LONGEST_REMOVAL);
    if (scheme->remove(&cleanup, io, uri))
        return true;
    req->error = cleanup.error;
    return error_wrap(&req->error, "%s", uri);
}
