#include "core/paimon/compact_walk.h"

#include "core/storage/storage.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

/* Paimon refuses a pack beyond these. */
#define PAIMON_LARGEST_INDEX MIB(16)
#define PAIMON_MOST_INDEX_BYTES MIB(64)

struct compact_walker {
    const struct compact_task *task;
    struct compact_visitor visitor;
    struct dedicated_footer *footers; /* by input */
};

static bool open_input(struct request *req, void *context, int64_t item)
{
    const struct compact_walker *walker = context;
    const struct compact_task *task = walker->task;
    return table_file_footer(req, task->table, task->inputs[item], &walker->footers[item]);
}

static bool pass_span(struct request *req, void *context, const struct row_span *span)
{
    const struct compact_walker *walker = context;
    if (!request_check(req))
        return false;
    const struct dedicated_footer *from = NULL;
    if (span->kind == ROW_VALUE) {
        size_t number = compact_input_number(walker->task, span->file);
        assert(number < walker->task->count && walker->task->inputs[number] == span->file);
        from = &walker->footers[number];
    }
    return walker->visitor.visit(req, walker->visitor.context, span, from);
}

bool compact_walk(struct request *req, const struct compact_task *task,
                  struct compact_visitor visitor)
{
    struct compact_walker walker = {.task = task, .visitor = visitor};
    walker.footers = allocate(task->count, sizeof *walker.footers, &req->error);
    if (!walker.footers)
        return false;
    bool is_local = task->table->root[0] == '/';
    struct parallel_loop loop = {
        .count = (int64_t)task->count,
        .threads = is_local ? 1 : COMPACT_THREADS,
        .context = &walker,
        .work = open_input,
    };
    bool ok = parallel_run(req, &loop);
    if (ok)
        ok = rows_walk(req, task->table, task->inputs, task->count, task->rows, pass_span, &walker);
    for (size_t i = 0; i < task->count; i++)
        dedicated_footer_close(&walker.footers[i]);
    free(walker.footers);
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

struct compact_tally {
    const struct compact_task *task;
    struct compact_size *size;
    struct arena arena;
    bool **counted; /* by input, then video */
};

static bool count_span(struct request *req, void *context, const struct row_span *span,
                       const struct dedicated_footer *from)
{
    struct compact_tally *tally = context;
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
    struct compact_tally tally = {.task = task, .size = out};
    tally.counted = arena_allocate(&tally.arena, task->count, sizeof *tally.counted, &req->error);
    if (!tally.counted)
        return false;
    bool ok = compact_walk(req, task, (struct compact_visitor){count_span, &tally});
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

struct compact_comparison {
    const struct compact_task *task;
    struct source *source;
    struct dedicated_footer output;
};

static bool compare_span(struct request *req, void *context, const struct row_span *span,
                         const struct dedicated_footer *from)
{
    const struct compact_comparison *comparison = context;
    const struct dedicated_footer *out = &comparison->output;
    struct dedicated_footer in = from ? *from : (struct dedicated_footer){0};
    int64_t first = comparison->task->rows.start;
    struct range rows = {span->rows.start - first, span->rows.end - first};
    bool same = out->pack ? same_frames(out->pack, rows, in.pack, span->file_row)
                          : same_entries(out->blob, rows, in.blob, span->file_row);
    if (!same)
        return error_set(&req->error, EDAMAGED,
                         "%s: rows %" PRId64 " to %" PRId64 " differ from the inputs'",
                         comparison->source->name, span->rows.start, span->rows.end - 1);
    return true;
}

static bool check_shape(const struct compact_comparison *comparison, int64_t size,
                        struct error *err)
{
    const struct pack *pack = comparison->output.pack;
    int64_t rows = dedicated_footer_rows(&comparison->output);
    int64_t wanted = range_length(comparison->task->rows);
    if (comparison->source->version.size != size)
        return error_set(err, EDAMAGED, "it has %" PRId64 " bytes, expected %" PRId64,
                         comparison->source->version.size, size);
    if (rows != wanted)
        return error_set(err, EDAMAGED, "it has %" PRId64 " rows, expected %" PRId64, rows, wanted);
    struct compact_size found = {0};
    for (int64_t video = 0; pack && video < pack->video_count; video++)
        count_video(&found, pack, video);
    if (!compact_size_fits(found))
        return error_set(err, EREFUSED, "its indexes are larger than Paimon reads");
    return true;
}

static bool compare_output(struct request *req, struct compact_comparison *comparison, int64_t size)
{
    const struct compact_task *task = comparison->task;
    struct source *source = comparison->source;
    if (!dedicated_footer_open(req, source, task->inputs[0]->kind, &comparison->output))
        return error_wrap(&req->error, "%s", source->name);
    if (!check_shape(comparison, size, &req->error))
        return error_wrap(&req->error, "%s", source->name);
    return compact_walk(req, task, (struct compact_visitor){compare_span, comparison});
}

bool compact_check_output(struct request *req, const struct compact_task *task, const char *name,
                          int64_t size)
{
    char *uri = compact_output_uri(req, task, name);
    if (!uri)
        return false;
    struct source *source = source_new(task->table->io, uri, NULL, &req->error);
    free(uri);
    if (!source)
        return false;
    struct compact_comparison comparison = {.task = task, .source = source};
    bool ok = compare_output(req, &comparison, size);
    dedicated_footer_close(&comparison.output);
    source_release(source);
    return ok;
}
