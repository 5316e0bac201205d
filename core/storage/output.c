#include "core/storage/output.h"

#include "core/io/backing.h"
#include "core/io/range_cache.h"
#include "core/net/s3.h"
#include "core/net/url.h"
#include "core/storage/sink.h"

#include <fcntl.h>
#include <stdlib.h>

#define PENDING_SIZE KIB(256)
#define LOCAL_PIECE KIB(512) /* stays in the processor's cache */
#define REMOTE_PIECE MIB(2)
#define KERNEL_STEP MIB(16)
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

static struct sink *sink_of(struct request *req, struct io *io, const char *uri, bool force)
{
    if (!uri_is_http(uri))
        return uri_is_s3(uri) ? sink_of_s3(req, io, uri, force)
                              : sink_of_file(uri, force, &req->error);
    char *name = url_public_name(uri, &req->error);
    if (name)
        error_format(&req->error, ENOTSUP,
                     "%s: cannot write over HTTP: name a local file or an s3:// URI", name);
    free(name);
    return NULL;
}

struct output *output_new(struct request *req, struct io *io, const char *uri, bool force)
{
    struct sink *sink = sink_of(req, io, uri, force);
    struct output *output = sink ? allocate(1, sizeof *output, &req->error) : NULL;
    if (output)
        *output = (struct output){.io = io, .sink = sink};
    else if (sink)
        sink->kind->free(sink);
    return output;
}

void output_free(struct output *output)
{
    if (!output)
        return;
    output->sink->kind->free(output->sink);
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
    if (!request_check(req) || !output->sink->kind->write(req, output->sink, data, size))
        return fail(output, &req->error);
    note_written(output, (int64_t)size);
    return true;
}

static bool flush(struct request *req, struct output *output)
{
    struct buffer *pending = &output->pending;
    bool ok = (buffer_check(pending, &req->error) || fail(output, &req->error)) &&
              pass_on(req, output, pending->data, pending->size);
    buffer_clear(pending);
    return ok;
}

bool output_write(struct request *req, struct output *output, const void *data, size_t size)
{
    output->size += (int64_t)size;
    if (size >= PENDING_SIZE)
        return flush(req, output) && pass_on(req, output, data, size);
    buffer_put(&output->pending, data, size);
    return (output->pending.size < PENDING_SIZE && !output->pending.failed) || flush(req, output);
}

/* Pieces are written in order, so those in hand are neighbours and can share a ring. They end at
 * round offsets of the output, which the page cache takes much faster. */
struct copy {
    struct output *output;
    struct source *source;
    struct range range;
    int64_t piece_size, skew; /* the first piece is shorter by `skew` */
    int readers;
    uint8_t *ring;
};

static struct piece piece_of(const struct copy *copy, int64_t item)
{
    int64_t start = copy->range.start - copy->skew + item * copy->piece_size;
    struct range range = {max64(start, copy->range.start),
                          min64(start + copy->piece_size, copy->range.end)};
    return (struct piece){range, copy->ring + item % copy->readers * copy->piece_size};
}

static bool read_piece(struct request *req, void *context, int64_t item)
{
    const struct copy *copy = context;
    struct source *source = copy->source;
    struct piece piece = piece_of(copy, item);
    struct range rest =
        source->remote ? range_cache_get_ends(source, piece.range, piece.out) : piece.range;
    return source_read(req, source, rest,
                       (uint8_t *)piece.out + (rest.start - piece.range.start)) ||
           error_wrap(&req->error, "%s", source->name);
}

static bool write_piece(struct request *req, void *context, int64_t item)
{
    const struct copy *copy = context;
    struct piece piece = piece_of(copy, item);
    return output_write(req, copy->output, piece.out, (size_t)range_length(piece.range));
}

static bool copy_through_memory(struct request *req, struct output *output,
                                const struct region *from)
{
    bool remote = from->source->remote;
    int64_t size = remote ? REMOTE_PIECE : LOCAL_PIECE;
    struct copy copy = {
        .output = output,
        .source = from->source,
        .range = {from->offset, from->offset + from->length},
        .piece_size = size,
        .skew = from->length > size ? output->size % size : 0,
        .readers =
            remote ? (int)clamp64(output->io->options.memory / 4 / size, 1, MOST_READERS) : 1,
    };
    struct parallel_loop loop = {divide_up(copy.skew + from->length, size), copy.readers, &copy,
                                 read_piece, write_piece};
    copy.ring = allocate((size_t)min64(loop.count, copy.readers), (size_t)min64(size, from->length),
                         &req->error);
    bool ok = copy.ring ? parallel_run(req, &loop) : fail(output, &req->error);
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
        done = 0;
        if (!local_copy(req, &step, output->sink->file, &done))
            return error_wrap(&req->error, "%s", rest->source->name);
        output->size += done;
        rest->offset += done;
        rest->length -= done;
        note_written(output, done);
    }
    return true;
}

bool output_copy(struct request *req, struct output *output, const struct region *from)
{
    struct region rest = *from;
    /* The kernel is faster only where blocks line up, and then it may even share them. */
    bool in_kernel = output->sink->file >= 0 && (rest.offset - output->size) % FILE_BLOCK == 0 &&
                     rest.length >= PENDING_SIZE && !rest.source->remote &&
                     !backing_of(rest.source)->entry;
    bool ok = (!in_kernel || copy_in_kernel(req, output, &rest)) &&
              (rest.length == 0 || copy_through_memory(req, output, &rest));
    output->broken |= !ok;
    return ok;
}

int64_t output_size(const struct output *output)
{
    return output->size;
}

bool output_replaces(const struct output *output, const struct source *source)
{
    return output->sink->kind->replaces(output->sink, source);
}

bool output_commit(struct request *req, struct output *output)
{
    if (output->broken)
        return error_set(&req->error, EIO, "%s: not written, since a part of it failed",
                         output->sink->name);
    return flush(req, output) &&
           (output->sink->kind->commit(req, output->sink) || fail(output, &req->error));
}
