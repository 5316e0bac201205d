#include "fs/tree/pack.h"

#include "core/pack/pack.h"
#include "fs/tree/files.h"
#include "fs/tree/members.h"
#include "fs/tree/names.h"
#include "fs/tree/video.h"

static struct pack *pack_of(struct request *req, struct node *directory)
{
    struct pack *pack = pack_open(req, directory->source);
    if (!pack)
        node_source_failed(&req->error);
    return pack;
}

struct packed_row {
    int64_t number;
    int64_t video; /* or PACK_NULL, PACK_PLACEHOLDER */
    int64_t frame;
};

static bool row_of(const struct pack *pack, int64_t number, struct packed_row *row,
                   struct error *err)
{
    if (number >= pack->row_count)
        return error_set(err, ENOENT, "row %lld is out of range: the pack has %lld rows",
                         (long long)number, (long long)pack->row_count);
    const struct pack_run *run = pack_run_of(pack, number);
    *row = (struct packed_row){
        .number = number,
        .video = run->video,
        .frame = run->video < 0 ? 0 : pack_run_frame(run, number),
    };
    return true;
}

static bool find_row(struct request *req, struct node *rows, int64_t number, struct packed_row *row)
{
    struct pack *pack = pack_of(req, rows->parent);
    if (!pack)
        return false;
    bool found = row_of(pack, number, row, &req->error);
    cache_release(pack);
    return found;
}

static const char *kind_of(const struct packed_row *row)
{
    if (row->video >= 0)
        return "frame";
    return row->video == PACK_NULL ? "null" : "placeholder";
}

static struct node *row_json_node(struct request *req, struct node_slot slot, int64_t number)
{
    struct packed_row row;
    if (!find_row(req, slot.parent, number, &row))
        return NULL;
    json_t *object = json_object();
    json_put(&object, "row", json_integer(row.number));
    json_put(&object, "kind", json_string(kind_of(&row)));
    json_put(&object, "video", row.video < 0 ? json_null() : json_integer(row.video));
    json_put(&object, "frame", row.video < 0 ? json_null() : json_integer(row.frame));
    return json_node(slot, object, &req->error);
}

static struct video_location location_of(const struct pack *pack, struct source *source,
                                         int64_t video)
{
    struct video_location location = {
        .bytes = pack_video(pack, video),
        .index = pack_index(pack, video),
        .number = video,
    };
    /* The cached footer may have come through another handle on the same bytes. */
    location.bytes.source = source;
    location.index.source = source;
    return location;
}

void pack_row_frames(const struct pack *pack, struct source *source, int64_t row,
                     struct row_frames *out)
{
    const struct pack_run *run = pack_run_of(pack, row);
    out->count = run->first_row + run->rows - row;
    out->first_frame = pack_run_frame(run, row);
    out->video = location_of(pack, source_retain(source), run->video);
    struct numbered_name name = name_of_number(run->video, VIDEO_DIGITS, "");
    memcpy(out->directory, name.text, sizeof name.text);
}

struct pack_rows {
    const struct pack *pack;
    struct source *source;
};

static bool find_frames(struct request *req, const void *context, struct range rows,
                        struct row_frames *out)
{
    const struct pack_rows *own = context;
    struct packed_row row;
    if (!row_of(own->pack, rows.start, &row, &req->error))
        return false;
    if (row.video < 0)
        return error_set(&req->error, ENOENT, "row %lld has no frame: its kind is %s",
                         (long long)rows.start, kind_of(&row));
    pack_row_frames(own->pack, own->source, rows.start, out);
    return true;
}

static struct node *lookup_row(struct request *req, struct node *directory, const char *name)
{
    struct node_slot slot = node_slot_in(directory, name);
    int64_t number;
    if (name_to_number(name, ".json", &number))
        return row_json_node(req, slot, number);
    struct sample_name parsed;
    if (!sample_name_parse(name, IN_ROWS, &parsed, &req->error))
        return NULL;
    struct pack *pack = pack_of(req, directory->parent);
    if (!pack)
        return NULL;
    struct pack_rows own = {pack, directory->parent->source};
    struct row_finder finder = {.find = find_frames, .context = &own, .end = pack->row_count};
    struct node *node = rows_node(req, slot, &parsed, &finder);
    cache_release(pack);
    return node;
}

static const struct node_ops rows_ops = {
    .type = NODE_DIRECTORY,
    .long_names = true,
    .lookup = lookup_row,
};

static struct node *make_summary(struct request *req, struct node_slot slot)
{
    struct pack *pack = pack_of(req, slot.parent);
    if (!pack)
        return NULL;
    const struct source *source = slot.parent->source;
    json_t *summary = json_object();
    json_put(&summary, "videos", json_integer(pack->video_count));
    json_put(&summary, "rows", json_integer(pack->row_count));
    json_put(&summary, "runs", json_integer(pack->run_count));
    json_put(&summary, "bytes", json_integer(source->version.size));
    json_put(&summary, "uri", json_text(source->name));
    cache_release(pack);
    return json_node(slot, summary, &req->error);
}

static const struct node_member members[] = {
    {"pack.json", .make = make_summary},
    {"rows", .directory = &rows_ops},
    {0},
};

static struct node *packed_video_node(struct node_slot slot, const struct pack *pack, int64_t video,
                                      struct error *err)
{
    if (video >= pack->video_count) {
        error_format(err, ENOENT, "out of range: the pack has %lld videos",
                     (long long)pack->video_count);
        return NULL;
    }
    struct video_location location = location_of(pack, slot.parent->source, video);
    return video_node(slot, &location, err);
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    int64_t video;
    if (!name_to_number(name, "", &video))
        return members_lookup(req, members, directory, name);
    struct pack *pack = pack_of(req, directory);
    if (!pack)
        return NULL;
    struct node *node = packed_video_node(node_slot_in(directory, name), pack, video, &req->error);
    cache_release(pack);
    return node;
}

static void show_entries(struct node *directory, const struct pack *pack,
                         const struct node_listing *listing)
{
    struct error left_to_lookup;
    for (int64_t video = listing->position; video < pack->video_count; video++) {
        struct numbered_name name = name_of_number(video, VIDEO_DIGITS, "");
        struct node_entry entry = {.name = name.text, .type = NODE_DIRECTORY, .next = video + 1};
        if (listing->with_nodes)
            entry.node =
                packed_video_node(node_slot_in(directory, name.text), pack, video, &left_to_lookup);
        if (!node_listing_show(listing, &entry))
            return;
    }
    members_list(members, pack->video_count, listing);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    struct pack *pack = pack_of(req, directory);
    if (!pack)
        return false;
    show_entries(directory, pack, listing);
    cache_release(pack);
    return true;
}

struct node *pack_node(struct node_slot slot, struct source *source, struct error *err)
{
    static const struct node_ops ops = {
        .type = NODE_DIRECTORY,
        .holds_videos = true,
        .lookup = lookup,
        .list = list,
    };
    return node_new(slot, &(struct node_parts){.ops = &ops, .source = source}, err);
}
