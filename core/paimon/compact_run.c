#include "core/paimon/compact_run.h"

#include "core/pack/blob_writer.h"
#include "core/pack/pack_copier.h"
#include "core/paimon/compact_walk.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct compact_runner {
    struct compact_task task;
    struct output *output;
    struct pack_writer pack;
    struct pack_copier *copiers; /* one for each input */
    struct blob_writer blob;
};

/* A task holds every version of its rows, so a row with placeholders only is NULL for good. It is
 * written as that, since Paimon refuses a placeholder in a row's only file. */
static bool copy_frames(struct request *req, void *context, const struct row_span *span,
                        const struct dedicated_footer *from)
{
    struct compact_runner *runner = context;
    int64_t rows = range_length(span->rows);
    if (!from)
        return pack_writer_add_rows(&runner->pack, PACK_NULL, 0, rows, &req->error);
    struct pack_copier *copier = &runner->copiers[compact_input_number(&runner->task, span->file)];
    copier->writer = &runner->pack;
    copier->pack = from->pack;
    return pack_copier_append(req, copier, span->file_row, rows);
}

static bool copy_entries(struct request *req, void *context, const struct row_span *span,
                         const struct dedicated_footer *from)
{
    struct compact_runner *runner = context;
    int64_t rows = range_length(span->rows);
    if (!from)
        return blob_writer_add_absent(&runner->blob, BLOB_NULL, rows, &req->error);
    return blob_writer_append(req, &runner->blob, from->blob, span->file_row, rows);
}

static bool write_pack(struct request *req, struct compact_runner *runner)
{
    struct compact_size size;
    if (!compact_measure(req, &runner->task, &size))
        return false;
    if (!compact_size_fits(size))
        return error_set(&req->error, EREFUSED, "its indexes would be larger than Paimon reads");
    runner->copiers = allocate(runner->task.count, sizeof *runner->copiers, &req->error);
    if (!runner->copiers)
        return false;
    runner->pack.output = runner->output;
    bool ok = compact_walk(req, &runner->task, (struct compact_visitor){copy_frames, runner});
    if (ok)
        ok = pack_writer_finish(req, &runner->pack);
    for (size_t i = 0; i < runner->task.count; i++)
        pack_copier_free(&runner->copiers[i]);
    free(runner->copiers);
    pack_writer_free(&runner->pack);
    return ok;
}

static bool write_blob(struct request *req, struct compact_runner *runner)
{
    runner->blob.output = runner->output;
    bool ok = compact_walk(req, &runner->task, (struct compact_visitor){copy_entries, runner});
    if (ok)
        ok = blob_writer_finish(req, &runner->blob);
    blob_writer_free(&runner->blob);
    return ok;
}

static bool open_output(struct request *req, struct compact_runner *runner, const json_t *task,
                        char name[COMPACT_NAME_SIZE])
{
    char stem[COMPACT_NAME_SIZE];
    if (!compact_stem(task, stem, &req->error))
        return false;
    const char *extension = runner->task.column->kind == COLUMN_VIDEO ? ".video" : ".blob";
    snprintf(name, COMPACT_NAME_SIZE, "%.*s-%016" PRIx64 "%s", COMPACT_STEM_LENGTH, stem,
             random_bits(), extension);
    char *uri = compact_output_uri(req, &runner->task, name);
    if (!uri)
        return false;
    runner->output = output_new(req, runner->task.table->io, uri, false);
    free(uri);
    return runner->output != NULL;
}

static bool write_rows(struct request *req, struct compact_runner *runner)
{
    if (runner->task.column->kind == COLUMN_VIDEO)
        return write_pack(req, runner);
    return write_blob(req, runner);
}

/* The result is made before the file appears, so that no failure leaves the file behind. */
static bool write_output(struct request *req, struct compact_runner *runner,
                         struct compact_watcher watcher, json_t **result)
{
    *result = compact_task_json(&runner->task);
    json_put(result, "version", json_integer(COMPACT_VERSION));
    if (!*result)
        return error_memory(&req->error);
    char name[COMPACT_NAME_SIZE];
    if (!open_output(req, runner, *result, name))
        return false;
    output_watch(runner->output, watcher.advance, watcher.context);
    if (!write_rows(req, runner))
        return false;
    json_put(result, "output", json_string(name));
    json_put(result, "output_bytes", json_integer(output_size(runner->output)));
    if (!*result)
        return error_memory(&req->error);
    return output_commit(req, runner->output);
}

json_t *compact_run(struct request *req, const struct compact_view *view, const json_t *task,
                    struct compact_watcher watcher)
{
    struct compact_runner runner = {0};
    json_t *result = NULL;
    bool ok = compact_task_read(view, task, &runner.task, &req->error);
    if (ok)
        ok = write_output(req, &runner, watcher, &result);
    output_free(runner.output);
    compact_task_free(&runner.task);
    if (!ok) {
        json_decref(result);
        return NULL;
    }
    return result;
}
