/* A pack's `rows/`: which frame each row is, as JSON or as a symlink to the frame. */
#include "fs/tree/node.h"

#include "core/pack/pack.h"
#include "fs/tree/names.h"

#include <limits.h>
#include <stdio.h>

struct row {
    int64_t number;
    int64_t video; /* or PACK_NULL, PACK_PLACEHOLDER */
    int64_t frame;
};

static bool find_row(struct request *req, struct node *directory, int64_t number, struct row *row)
{
    struct pack *pack = pack_of(req, directory->parent);
    if (!pack)
        return false;
    bool found = number < pack->row_count;
    if (found) {
        const struct pack_run *run = pack_run_of(pack, number);
        int64_t frame = run->video < 0 ? 0 : pack_run_frame(run, number);
        *row = (struct row){number, run->video, frame};
    } else {
        error_format(&req->error, ENOENT, "out of range: the pack has %lld rows",
                     (long long)pack->row_count);
    }
    cache_release(pack);
    return found;
}

static const char *kind_of(const struct row *row)
{
    return row->video >= 0 ? "frame" : row->video == PACK_NULL ? "null" : "placeholder";
}

static json_t *describe(const struct row *row)
{
    json_t *object = json_object();
    json_put(&object, "row", json_integer(row->number));
    json_put(&object, "kind", json_string(kind_of(row)));
    json_put(&object, "video", row->video < 0 ? json_null() : json_integer(row->video));
    json_put(&object, "frame", row->video < 0 ? json_null() : json_integer(row->frame));
    return object;
}

static struct node *link_node(struct slot slot, const struct row *row, const char *suffix,
                              struct error *err)
{
    if (row->video < 0) {
        error_format(err, ENOENT, "no frame: the row's kind is %s", kind_of(row));
        return NULL;
    }
    char target[NAME_MAX + 64];
    snprintf(target, sizeof target, "../%0*lld/frames/%lld%s", VIDEO_DIGITS, (long long)row->video,
             (long long)row->frame, suffix);
    return text_node(slot, &text_link, target, err);
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    struct slot slot = slot_in(directory, name);
    struct frame_name frame;
    struct row row;
    int64_t number;
    if (name_to_number(name, ".json", &number))
        return find_row(req, directory, number, &row) ? json_node(slot, describe(&row), &req->error)
                                                      : NULL;
    if (!name_to_frame(name, &frame) || frame.is_sheet || frame.at.is_time)
        return node_absent(&req->error);
    return find_row(req, directory, frame.at.value, &row)
               ? link_node(slot, &row, frame.suffix, &req->error)
               : NULL;
}

const struct node_ops rows_directory = {NODE_DIRECTORY, .lookup = lookup};
