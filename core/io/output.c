#include "core/io/output.h"

#include "core/io/backing.h"
#include "core/io/remote.h"
#include "core/io/sink.h"

#include <stdlib.h>

#define PENDING_SIZE KIB(256)
#define COPY_BUFFER MIB(2)

struct output {
    struct io *io;
    struct sink *sink;
    struct buffer pending; /* small writes, gathered */
    int64_t size;
    bool broken; /* a write failed, so it must never appear */
};

struct output *output_new(struct io *io, const char *uri, bool force, struct error *err)
{
    if (uri_is_remote(uri)) {
        error_format(err, ENOTSUP,
                     "the output must be a local file: write it there, then upload it");
        return NULL;
    }
    struct sink *sink = sink_of_file(uri, force, err);
    struct output *output = sink ? allocate(1, sizeof *output, err) : NULL;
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

static bool flush(struct output *output, struct error *err)
{
    struct buffer *pending = &output->pending;
    bool ok = buffer_check(pending, err) && io_check(output->io, err) &&
              output->sink->kind->write(output->sink, pending->data, pending->size, err);
    buffer_clear(pending);
    return ok || fail(output, err);
}

bool output_write(struct output *output, const void *data, size_t size, struct error *err)
{
    output->size += (int64_t)size;
    if (size >= PENDING_SIZE)
        return flush(output, err) &&
               (output->sink->kind->write(output->sink, data, size, err) || fail(output, err));
    buffer_put(&output->pending, data, size);
    return (output->pending.size < PENDING_SIZE && !output->pending.failed) || flush(output, err);
}

static bool fail_to_read(struct output *output, const struct region *from, struct error *err)
{
    output->broken = true;
    return error_wrap(err, "%s", from->source->name);
}

static bool copy_through_memory(struct output *output, const struct region *from, int64_t done,
                                struct error *err)
{
    uint8_t *bytes = allocate(1, (size_t)min64(from->length - done, COPY_BUFFER), err);
    bool ok = bytes || fail(output, err);
    for (; ok && done < from->length; done += COPY_BUFFER) {
        struct range part = {done, min64(done + COPY_BUFFER, from->length)};
        ok = (fetch_region(from, part, bytes, err) || fail_to_read(output, from, err)) &&
             output_write(output, bytes, (size_t)range_length(part), err);
    }
    free(bytes);
    return ok;
}

bool output_copy(struct output *output, const struct region *from, struct error *err)
{
    int64_t done = 0;
    struct source *source = from->source;
    if (output->sink->file >= 0 && !source->remote && !backing_of(source)->entry &&
        from->length >= PENDING_SIZE) {
        if (!flush(output, err))
            return false;
        if (!local_copy(from, output->sink->file, &done, err))
            return fail_to_read(output, from, err);
        output->size += done;
    }
    return copy_through_memory(output, from, done, err);
}

int64_t output_size(const struct output *output)
{
    return output->size;
}

bool output_replaces(const struct output *output, const struct source *source)
{
    return output->sink->kind->replaces(output->sink, source);
}

bool output_commit(struct output *output, struct error *err)
{
    if (output->broken)
        return error_set(err, EIO, "%s: not written, since a part of it failed",
                         output->sink->name);
    return flush(output, err) &&
           (output->sink->kind->commit(output->sink, err) || fail(output, err));
}
