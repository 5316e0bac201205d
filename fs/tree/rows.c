#include "fs/tree/rows.h"

#include "core/base/text.h"
#include "fs/tree/decoded.h"
#include "fs/tree/files.h"

#include <stdlib.h>

enum { MOST_RUNS = 65536, SLICES = 64 };

/* The runs of a choice of rows. It holds their sources. */
struct row_batch {
    const struct row_finder *finder;
    struct choice choice;
    int64_t most_runs;
    struct frame_run *runs;
    size_t count, capacity;
    struct buffer paths;
};

static void batch_clear(struct row_batch *batch)
{
    while (batch->count)
        source_release(batch->runs[--batch->count].video.bytes.source);
    buffer_clear(&batch->paths);
}

static void batch_free(struct row_batch *batch)
{
    batch_clear(batch);
    free(batch->runs);
    buffer_free(&batch->paths);
}

/* Finds the row at `place`, and the next place whose row is not among those found. */
static bool find_at(struct request *req, const struct row_batch *batch, int64_t place,
                    struct row_frames *found, int64_t *next)
{
    const struct choice *choice = &batch->choice;
    int64_t row = choice_frame(choice, NULL, place);
    bool is_dense = choice->kind == CHOICE_STEPPED && choice->step == 1;
    struct range rows = {row, is_dense ? choice->span.end : row + 1};
    if (!batch->finder->find(req, batch->finder->context, rows, found))
        return false;
    *next = place + 1;
    if (choice->kind != CHOICE_LISTED)
        FIND_FIRST(*next, place + 1, choice->count,
                   choice_frame(choice, NULL, at) - row >= found->count);
    return true;
}

static bool continues(const struct row_batch *batch, const struct row_frames *found, int64_t shift)
{
    if (batch->count == 0)
        return false;
    const struct frame_run *last = &batch->runs[batch->count - 1];
    return last->shift == shift &&
           text_is(buffer_text(&batch->paths) + last->directory, found->directory);
}

static bool fail_runs(const struct row_batch *batch, int64_t row, struct error *err)
{
    if (batch->most_runs == 1)
        return error_set(err, ENOENT,
                         "this file needs consecutive frames of one video, and row %lld starts "
                         "others: end the range there, or ask for .npy without @fps",
                         (long long)row);
    return error_set(err, ENOENT,
                     "a batch may have %d stretches of videos: end the range at row %lld",
                     MOST_RUNS, (long long)row);
}

static bool add_run(struct row_batch *batch, int64_t place, const struct row_frames *found,
                    struct error *err)
{
    int64_t row = choice_frame(&batch->choice, NULL, place);
    int64_t shift = found->first_frame - row;
    if (continues(batch, found, shift))
        return true;
    if ((int64_t)batch->count == batch->most_runs)
        return fail_runs(batch, row, err);
    if (!array_reserve(&batch->runs, &batch->capacity, batch->count, sizeof *batch->runs, err))
        return false;
    batch->runs[batch->count++] =
        (struct frame_run){place, shift, found->video, (int64_t)batch->paths.size};
    source_retain(found->video.bytes.source);
    buffer_put(&batch->paths, found->directory, strlen(found->directory) + 1);
    return buffer_check(&batch->paths, err);
}

/* `whole` is the request whose time counts. */
static bool add_runs(struct request *req, const struct request *whole, struct row_batch *batch)
{
    for (int64_t place = 0, next; place < batch->choice.count; place = next) {
        if (request_is_over(whole))
            return request_check(req);
        struct row_frames found;
        if (!find_at(req, batch, place, &found, &next))
            return false;
        bool ok = add_run(batch, place, &found, &req->error);
        source_release(found.video.bytes.source);
        if (!ok)
            return false;
    }
    return true;
}

/* Each thread has a stretch of the places to itself, as neighbours would wait for the same load. */
static bool load_slice(struct request *req, void *context, int64_t slice)
{
    const struct row_batch *batch = context;
    int64_t count = batch->choice.count;
    int64_t slices = min64(count, SLICES);
    int64_t place = (int64_t)((int128)count * slice / slices);
    int64_t end = (int64_t)((int128)count * (slice + 1) / slices);
    for (int64_t found_count = 0; place < end && found_count < batch->most_runs; found_count++) {
        struct row_frames found;
        if (!request_check(req))
            return false;
        /* A row without a frame is reported in its turn. */
        if (!find_at(req, batch, place, &found, &place))
            return req->error.code == ENOENT;
        source_release(found.video.bytes.source);
    }
    return true;
}

static bool find_runs(struct request *req, struct row_batch *batch)
{
    if (!batch->finder->loads || batch->most_runs == 1)
        return add_runs(req, req, batch);
    /* Mostly all is cached, and starting threads would take longer than the rest. */
    struct request at_once = request_child(req);
    at_once.deadline = 0;
    if (add_runs(&at_once, req, batch))
        return true;
    if (at_once.error.code == ENOENT) {
        req->error = at_once.error;
        return false;
    }
    batch_clear(batch);
    struct parallel_loop loop = {.count = min64(batch->choice.count, SLICES),
                                 .threads = SLICES,
                                 .context = batch,
                                 .work = load_slice};
    if (!parallel_run(req, &loop))
        return false;
    return add_runs(req, req, batch);
}

static struct node *link_to_video(struct node_slot slot, const struct sample_name *name,
                                  const struct row_batch *batch, struct error *err)
{
    const char *directory = buffer_text(&batch->paths);
    long long first = batch->choice.span.first + batch->runs->shift;
    char *target;
    if (name->selection == SELECT_ONE)
        target = text_format(err, "../%s/frames/%lld%s", directory, first, name->suffix);
    else
        target = text_format(err, "../%s/clips/%lld-%llu%s", directory, first,
                             (unsigned long long)first + batch->choice.count, name->suffix);
    if (!target)
        return NULL;
    struct node *node = link_node(slot, target, err);
    free(target);
    return node;
}

static bool is_link(const struct sample_name *name)
{
    return name->selection == SELECT_ONE || name->content != CONTENT_PICTURES ||
           name->pace.frames > 0;
}

static bool choose_rows(const struct sample_name *name, int64_t end, int64_t *list,
                        struct choice *out, struct error *err)
{
    if (name->selection != SELECT_RANGE) {
        for (int i = 0; i < name->moment_count; i++)
            list[i] = name->moments[i].value;
        *out = choice_listed(list, name->moment_count);
        return true;
    }
    struct frames rows = {name->moments[0].value,
                          name->moment_count > 1 ? name->moments[1].value : end};
    if (rows.first >= end || rows.end > end)
        return error_set(err, ENOENT, "out of range: the rows end at %lld", (long long)end);
    *out = is_link(name) ? choice_stepped(rows, 1) : sample_name_choice(name, rows);
    return true;
}

static struct node *batch_node(struct request *req, struct node_slot slot,
                               const struct sample_name *name, struct row_batch *batch)
{
    if (!find_runs(req, batch))
        return NULL;
    if (is_link(name))
        return link_to_video(slot, name, batch, &req->error);
    struct frame_set set = {batch->choice, batch->runs, (int64_t)batch->count,
                            buffer_cursor(&batch->paths)};
    return decoded_node(req, slot, name, &set, NULL);
}

struct node *rows_node(struct request *req, struct node_slot slot, const struct sample_name *name,
                       const struct row_finder *finder)
{
    int64_t list[LONGEST_LIST];
    struct row_batch batch = {.finder = finder, .most_runs = is_link(name) ? 1 : MOST_RUNS};
    struct node *node = NULL;
    if (choose_rows(name, finder->end, list, &batch.choice, &req->error))
        node = batch_node(req, slot, name, &batch);
    batch_free(&batch);
    return node ? node : sample_name_failed(name, &req->error);
}
