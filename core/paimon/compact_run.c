#include "core/paimon/compact_task.h"

#include "core/pack/blob_writer.h"
#include "core/pack/pack_copier.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct run {
    struct compact_task task;
    struct output *output;
    struct pack_writer pack;
    struct pack_copier *copiers; /* one for each input */
    struct blob_writer blob;
};

/* A task holds every version of its rows, so a row with placeholders only is NULL for good. It is
 * written as that, since Paimon refuses a placeholder in a row's only file. */
static bool copy_frames(struct request *req, void *context, const struct row_span *span,
                        const struct compact_file *from)
{
    struct run *run = context;
    int64_t rows = range_length(span->rows);
    if (!from)
        return pack_writer_add_rows(&run->pack, PACK_NULL, 0, rows, &req->error);
    struct pack_copier *copier = &run->copiers[compact_input_number(&run->task, span->file)];
    copier->writer = &run->pack;
    copier->pack = from->pack;
    return pack_copier_append(req, copier, span->file_row, rows);
}

static bool copy_entries(struct request *req, void *context, const struct row_span *span,
                         const struct compact_file *from)
{
    struct run *run = context;
    int64_t rows = range_length(span->rows);
    return from ? blob_writer_append(req, &run->blob, from->blob, span->file_row, rows)
                : blob_writer_add_absent(&run->blob, BLOB_NULL, rows, &req->error);
}

static bool write_pack(struct request *req, struct run *run)
{
    struct compact_size size;
    if (!compact_measure(req, &run->task, &size))
        return false;
    if (!compact_size_fits(size))
        return error_set(&req->error, EREFUSED, "its indexes would be larger than Paimon reads");
    run->copiers = allocate(run->task.count, sizeof *run->copiers, &req->error);
    if (!run->copiers)
        return false;
    run->pack.output = run->output;
    bool ok = compact_walk(req, &run->task, (struct compact_visitor){copy_frames, run}) &&
              pack_writer_finish(req, &run->pack);
    for (size_t i = 0; i < run->task.count; i++)
        pack_copier_free(&run->copiers[i]);
    free(run->copiers);
    pack_writer_free(&run->pack);
    return ok;
}

static bool write_blob(struct request *req, struct run *run)
{
    run->blob.output = run->output;
    bool ok = compact_walk(req, &run->task, (struct compact_visitor){copy_entries, run}) &&
              blob_writer_finish(req, &run->blob);
    blob_writer_free(&run->blob);
    return ok;
}

/* The result is made before the file appears, so that no failure leaves the file behind. */
static bool write_output(struct request *req, struct run *run, struct compact_watcher watcher,
                         json_t **result)
{
    bool is_video = run->task.column->kind == COLUMN_VIDEO;
    char stem[COMPACT_NAME_SIZE], name[COMPACT_NAME_SIZE];
    if (!compact_stem(*result, stem, &req->error))
        return false;
    snprintf(name, sizeof name, "%s-%016" PRIx64 "%s", stem, random_bits(),
             is_video ? ".video" : ".blob");
    char *uri = compact_output_uri(req, &run->task, name);
    run->output = uri ? output_new(req, run->task.table->io, uri, false) : NULL;
    free(uri);
    if (!run->output)
        return false;
    output_watch(run->output, watcher.advance, watcher.context);
    if (!(is_video ? write_pack : write_blob)(req, run))
        return false;
    json_put(result, "output", json_string(name));
    json_put(result, "output_bytes", json_integer(output_size(run->output)));
    return *result ? output_commit(req, run->output) : error_memory(&req->error);
}

json_t *compact_run(struct request *req, const struct compact_view *view, const json_t *task,
                    struct compact_watcher watcher)
{
    struct run run = {0};
    json_t *result = NULL;
    bool ok = compact_task_read(view, task, &run.task, &req->error);
    if (ok) {
        result = compact_task_json(&run.task);
        json_put(&result, "version", json_integer(COMPACT_VERSION));
        ok = result ? write_output(req, &run, watcher, &result) : error_memory(&req->error);
    }
    output_free(run.output);
    compact_task_free(&run.task);
    if (ok)
        return result;
    json_decref(result);
    return NULL;
}
