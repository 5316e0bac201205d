/* What the footers of a task's inputs tell: each row's source, the output's size, and its rows. */
#include "core/paimon/compact_task.h"
#include "core/storage/storage.h"

#include <inttypes.h>
#include <stdlib.h>

bool compact_file_open(struct request *req, struct source *source, enum file_kind kind,
                       struct compact_file *out)
{
    *out = (struct compact_file){0};
    if (kind == FILE_VIDEO)
        out->pack = pack_open(req, source);
    else
        out->blob = blob_open(req, source);
    return out->pack || out->blob || error_wrap(&req->error, "%s", source->name);
}

void compact_file_close(struct compact_file *file)
{
    cache_release(file->pack);
    cache_release(file->blob);
    *file = (struct compact_file){0};
}

struct walk {
    const struct compact_task *task;
    struct compact_visitor visitor;
    struct compact_file *files;
};

static bool open_input(struct request *req, void *context, int64_t item)
{
    const struct walk *walk = context;
    const struct table_file *file = walk->task->inputs[item];
    struct source *source = table_file_open(req, walk->task->table, file);
    bool ok = source && compact_file_open(req, source, file->kind, &walk->files[item]);
    source_release(source);
    return ok;
}

static bool pass_span(struct request *req, void *context, const struct row_span *span)
{
    const struct walk *walk = context;
    const struct compact_file *from =
        span->kind == ROW_VALUE ? &walk->files[compact_input_number(walk->task, span->file)] : NULL;
    return request_check(req) && walk->visitor.visit(req, walk->visitor.context, span, from);
}

bool compact_walk(struct request *req, const struct compact_task *task,
                  struct compact_visitor visitor)
{
    struct walk walk = {task, visitor, allocate(task->count, sizeof *walk.files, &req->error)};
    if (!walk.files)
        return false;
    int threads = task->table->root[0] == '/' ? 1 : COMPACT_OPENERS;
    struct parallel_loop opening = {(int64_t)task->count, threads, &walk, open_input};
    bool ok = parallel_run(req, &opening) &&
              rows_walk(req, task->table, task->inputs, task->count, task->rows, pass_span, &walk);
    for (size_t i = 0; i < task->count; i++)
        compact_file_close(&walk.files[i]);
    free(walk.files);
    return ok;
}

static void count_video(struct compact_size *size, const struct pack *pack, int64_t video)
{
    int64_t index = pack_index(pack, video).length;
    size->bytes += pack_video(pack, video).length + index;
    size->index_bytes += index;
    size->largest_index = max64(size->largest_index, index);
}

bool compact_size_fits(struct compact_size size)
{
    return size.index_bytes <= PAIMON_MOST_INDEX_BYTES &&
           size.largest_index <= PAIMON_LARGEST_INDEX;
}

struct tally {
    const struct compact_task *task;
    struct compact_size *size;
    struct arena arena;
    bool **counted; /* by input, then video */
};

static bool count_span(struct request *req, void *context, const struct row_span *span,
                       const struct compact_file *from)
{
    struct tally *tally = context;
    if (!from)
        return true;
    if (from->blob) {
        const int64_t *offsets = from->blob->entries.offsets + span->file_row;
        tally->size->bytes += offsets[range_length(span->rows)] - offsets[0];
        return true;
    }
    bool **counted = &tally->counted[compact_input_number(tally->task, span->file)];
    if (!*counted)
        *counted = arena_allocate(&tally->arena, (size_t)from->pack->video_count, 1, &req->error);
    if (!*counted)
        return false;
    int64_t video = pack_run_of(from->pack, span->file_row)->video;
    if (!(*counted)[video])
        count_video(tally->size, from->pack, video);
    (*counted)[video] = true;
    return true;
}

bool compact_measure(struct request *req, const struct compact_task *task, struct compact_size *out)
{
    *out = (struct compact_size){0};
    struct tally tally = {task, out};
    tally.counted = arena_allocate(&tally.arena, task->count, sizeof *tally.counted, &req->error);
    bool ok =
        tally.counted && compact_walk(req, task, (struct compact_visitor){count_span, &tally});
    arena_free(&tally.arena);
    return ok;
}

/* Rows that are one run in an input are never split in the output. */
static bool same_frames(const struct pack *out, struct range rows, const struct pack *in,
                        int64_t in_row)
{
    const struct pack_run *run = pack_run_of(out, rows.start);
    if (run->first_row + run->rows < rows.end)
        return false;
    if (!in)
        return run->video == PACK_NULL;
    const struct pack_run *from = pack_run_of(in, in_row);
    return run->video >= 0 && pack_run_frame(run, rows.start) == pack_run_frame(from, in_row) &&
           pack_video(out, run->video).length == pack_video(in, from->video).length &&
           pack_index(out, run->video).length == pack_index(in, from->video).length;
}

static bool same_entries(const struct blob *out, struct range rows, const struct blob *in,
                         int64_t in_row)
{
    for (int64_t row = rows.start; row < rows.end; row++, in_row++) {
        if (blob_kind_of(out, row) != (in ? BLOB_VALUE : BLOB_NULL))
            return false;
        if (in && blob_value(out, row).length != blob_value(in, in_row).length)
            return false;
    }
    return true;
}

struct comparison {
    const struct compact_task *task;
    struct source *source;
    struct compact_file output;
};

static bool compare_span(struct request *req, void *context, const struct row_span *span,
                         const struct compact_file *from)
{
    const struct comparison *comparison = context;
    const struct compact_file *out = &comparison->output;
    struct compact_file in = from ? *from : (struct compact_file){0};
    int64_t first = comparison->task->rows.start;
    struct range rows = {span->rows.start - first, span->rows.end - first};
    bool same = out->pack ? same_frames(out->pack, rows, in.pack, span->file_row)
                          : same_entries(out->blob, rows, in.blob, span->file_row);
    return same || error_set(&req->error, EDAMAGED,
                             "%s: rows %" PRId64 " to %" PRId64 " differ from the inputs'",
                             comparison->source->name, span->rows.start, span->rows.end - 1);
}

static bool check_shape(const struct comparison *comparison, int64_t size, struct error *err)
{
    const struct pack *pack = comparison->output.pack;
    int64_t rows = pack ? pack->row_count : comparison->output.blob->row_count;
    int64_t wanted = range_length(comparison->task->rows);
    if (comparison->source->version.size != size)
        return error_set(err, EDAMAGED, "it has %" PRId64 " bytes, expected %" PRId64,
                         comparison->source->version.size, size);
    if (rows != wanted)
        return error_set(err, EDAMAGED, "it has %" PRId64 " rows, expected %" PRId64, rows, wanted);
    struct compact_size found = {0};
    for (int64_t video = 0; pack && video < pack->video_count; video++)
        count_video(&found, pack, video);
    return compact_size_fits(found) ||
           error_set(err, EREFUSED, "its indexes are larger than Paimon reads");
}

bool compact_check_output(struct request *req, const struct compact_task *task, const char *name,
                          int64_t size)
{
    char *uri = compact_output_uri(req, task, name);
    struct comparison comparison = {task, uri ? source_new(task->table->io, uri, NULL, &req->error)
                                              : NULL};
    struct source *source = comparison.source;
    bool ok = source && compact_file_open(req, source, task->inputs[0]->kind, &comparison.output) &&
              (check_shape(&comparison, size, &req->error) ||
               error_wrap(&req->error, "%s", source->name)) &&
              compact_walk(req, task, (struct compact_visitor){compare_span, &comparison});
    compact_file_close(&comparison.output);
    source_release(source);
    free(uri);
    return ok;
}
