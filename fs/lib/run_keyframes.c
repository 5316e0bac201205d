/* keyframes: lists the keyframes of every video, from its stored index where it has one.
 *
 * A JSON library takes four times as long over a million keyframes as all the rest, so their events
 * are written here as text. fs/cli/keyframes.c relies on the order of the members. */
#include "core/pack/index_batch.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"
#include "fs/lib/read_command.h"

#include <inttypes.h>
#include <stdlib.h>

enum { LONGEST_ITEM = 160 }; /* five names, five numbers and their punctuation */

struct keyframe_query {
    struct run *run;
    struct read_target target;
    int64_t only_video;   /* or -1 */
    const json_t *frames; /* NULL or empty: all keyframes */
    int64_t video;        /* being listed */
    char *path_object;    /* in a tree: {"path":...} for that video */
    struct buffer event;
    const char *blob_name; /* if the source is a blob file */
    int64_t blob_videos;   /* met in it so far */
    bool emit_failed;      /* which is no fault of a video's, and ends the command */
};

static void renew_deadline(struct request *req, const struct keyframe_query *query)
{
    request_renew(req, query->run->io->options.timeout);
}

/* Returns the end of what it wrote. */
static inline char *write_member(char *to, const char *before, int64_t value)
{
    to = mempcpy(to, before, strlen(before));
    if (value < 0)
        *to++ = '-';
    char digits[20];
    size_t first = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do {
        digits[--first] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    return mempcpy(to, digits + first, sizeof digits - first);
}

static void put_item(struct buffer *out, int64_t video, int64_t gop, const struct keyframe *entry)
{
    char item[LONGEST_ITEM];
    char *end = write_member(item, "{\"video\":", video);
    end = write_member(end, ",\"gop\":", gop);
    end = write_member(end, ",\"frame\":", entry->frame);
    end = write_member(end, ",\"pts\":", entry->pts);
    end = write_member(end, ",\"offset\":", entry->position);
    *end++ = '}';
    buffer_put(out, item, (size_t)(end - item));
}

static void put_event(struct keyframe_query *query, const struct keyframe_span *span)
{
    struct buffer *event = &query->event;
    buffer_clear(event);
    buffer_put_text(event, "{\"event\":\"keyframes\",\"keyframes\":[");
    for (int64_t i = 0; i < span->count; i++) {
        if (i > 0)
            buffer_put(event, ",", 1);
        put_item(event, query->video, span->gop + i, &span->entries[i]);
    }
    if (query->path_object)
        buffer_printf(event, "],%s", query->path_object + 1);
    else
        buffer_put_text(event, "]}");
}

static bool emit_span(struct request *req, void *context, const struct keyframe_span *span)
{
    struct keyframe_query *query = context;
    put_event(query, span);
    query->emit_failed = true;
    if (!buffer_check(&query->event, &req->error))
        return false;
    if (!run_emit_text(query->run, buffer_text(&query->event), &req->error))
        return false;
    query->emit_failed = false;
    /* A slow reader of the events is no reason to time out. */
    renew_deadline(req, query);
    return true;
}

static bool emit_keyframe_before(struct request *req, struct keyframe_query *query,
                                 const struct keyframes *index, int64_t frame)
{
    struct keyframe found;
    struct keyframe_span span = {.count = 1, .entries = &found};
    if (!keyframes_before(req, index, frame, &span.gop))
        return false;
    if (!keyframes_get(req, index, span.gop, &found))
        return false;
    return emit_span(req, query, &span);
}

static bool emit_keyframes(struct request *req, struct keyframe_query *query,
                           const struct keyframes *index)
{
    size_t count = json_array_size(query->frames);
    if (count == 0)
        return keyframes_visit(req, index, emit_span, query);
    for (size_t i = 0; i < count; i++) {
        int64_t frame = json_integer_value(json_array_get(query->frames, i));
        if (!emit_keyframe_before(req, query, index, frame))
            return false;
    }
    return true;
}

static bool list_gops(struct request *req, struct keyframe_query *query,
                      const struct video_location *place)
{
    struct gop_list *list = gop_list_open(req, place);
    if (!list)
        return false;
    bool ok = emit_keyframes(req, query, list->keyframes);
    cache_release(list);
    return ok;
}

static bool list_video(struct request *req, struct keyframe_query *query, struct index_batch *batch,
                       const struct video_location *place)
{
    if (place->index.length == 0)
        return list_gops(req, query, place);
    struct keyframes *index = index_batch_open(req, batch, place->number);
    if (!index && req->error.code == EREFUSED)
        return list_gops(req, query, place);
    if (!index)
        return false;
    bool ok = emit_keyframes(req, query, index);
    keyframes_free(index);
    return ok;
}

/* Without a pack, the source is its only video. */
static struct video_location locate_video(struct source *source, const struct pack *pack,
                                          int64_t video)
{
    if (!pack)
        return (struct video_location){
            .bytes = *region_of(source), .index = {.source = source}, .number = -1};
    return (struct video_location){
        .bytes = pack_video(pack, video), .index = pack_index(pack, video), .number = video};
}

/* A fault of one video's data is an event. Any other would hit the following videos too. */
static bool list_or_report(struct request *req, struct keyframe_query *query,
                           struct index_batch *batch, const struct video_location *place)
{
    renew_deadline(req, query);
    if (!request_check(req))
        return false;
    if (list_video(req, query, batch, place))
        return true;
    if (query->emit_failed)
        return false;
    error_prefix(&req->error, "%s", video_name(place).text);
    if (!error_is_permanent(&req->error))
        return false;
    return read_command_emit_failure(req, query->run, NULL, &req->error);
}

static bool list_videos(struct request *req, struct keyframe_query *query, struct source *source,
                        const struct pack *pack)
{
    int64_t count = pack ? pack->video_count : 1;
    if (query->only_video >= count)
        return error_set(&req->error, ENOENT, "%s: no video %" PRId64 ": it has %" PRId64,
                         source->name, query->only_video, count);
    int64_t end = query->only_video < 0 ? count : query->only_video + 1;
    struct index_batch batch = {
        .pack = pack, .end = end, .every_page = json_array_size(query->frames) == 0};
    bool ok = true;
    for (query->video = max64(query->only_video, 0); ok && query->video < end; query->video++) {
        struct video_location place = locate_video(source, pack, query->video);
        ok = list_or_report(req, query, &batch, &place);
    }
    index_batch_free(&batch);
    return ok;
}

static bool list_file(struct request *req, struct keyframe_query *query, struct source *source)
{
    bool is_pack;
    if (!file_type_matches(req, source, TYPE_PACK, &is_pack))
        return error_wrap(&req->error, "%s", source->name);
    if (!is_pack)
        return list_videos(req, query, source, NULL);
    struct pack *pack = pack_open(req, source);
    if (!pack)
        return error_wrap(&req->error, "%s", source->name);
    bool ok = list_videos(req, query, source, pack);
    cache_release(pack);
    return ok;
}

static bool take_path(struct keyframe_query *query, const struct node *node, struct error *err)
{
    json_t *object = json_object();
    json_put(&object, "path", read_command_path(node));
    free(query->path_object);
    query->path_object = json_encode_message(object, err);
    return query->path_object != NULL;
}

static bool list_node(struct request *req, struct keyframe_query *query, struct node *node)
{
    struct video_location place;
    if (!node_video(req, node, &place))
        return false;
    query->video = max64(place.number, 0);
    if (query->only_video >= 0 && query->only_video != query->video)
        return true;
    bool ok = take_path(query, node, &req->error);
    if (ok)
        ok = list_gops(req, query, &place);
    if (!ok && !query->emit_failed)
        error_prefix(&req->error, "%s", video_name(&place).text);
    return ok;
}

static bool visit_node(struct request *req, void *context, struct node *node,
                       const struct error *failure)
{
    struct keyframe_query *query = context;
    if (failure)
        return read_command_emit_failure(req, query->run, node, failure);
    if (node_is_blob(node))
        return true;
    struct request video_req = request_child(req);
    renew_deadline(&video_req, query);
    if (list_node(&video_req, query, node))
        return true;
    if (!query->emit_failed)
        return read_command_emit_failure(req, query->run, node, &video_req.error);
    req->error = video_req.error;
    return false;
}

static bool visit_blob_video(struct request *req, void *context, struct node *node,
                             const struct error *failure)
{
    struct keyframe_query *query = context;
    query->blob_videos++;
    return visit_node(req, query, node, failure);
}

static bool visit_blob(struct request *req, void *context, struct node *node,
                       const struct error *failure)
{
    struct keyframe_query *query = context;
    if (failure || !node_is_blob(node))
        return visit_node(req, query, node, failure);
    /* Only this tells what is wrong with a damaged file. */
    struct blob_type type;
    struct blob *blob = node_blob(req, node, &type);
    if (!blob)
        return false;
    cache_release(blob);
    if (!node_blob_videos(req, node, visit_blob_video, query))
        return false;
    if (query->blob_videos == 0)
        return error_set(&req->error, EREFUSED,
                         "%s: it is a blob file whose first value can't be read as a video",
                         query->blob_name);
    return true;
}

static bool list_tree(struct request *req, struct keyframe_query *query)
{
    struct tree *tree =
        tree_open(req, query->run->io, query->target.source, query->target.list, NULL);
    if (!tree)
        return false;
    req->deadline = NO_DEADLINE;
    bool ok = tree_walk(req, tree_root(tree), query->blob_name ? visit_blob : visit_node, query);
    tree_free(tree);
    return ok;
}

/* One file needs no tree, and so a pack's indexes can be read in bulk. */
static bool list_target(struct request *req, struct keyframe_query *query)
{
    if (query->target.list)
        return list_tree(req, query);
    renew_deadline(req, query);
    struct place place;
    if (!place_open(req, query->run->io, query->target.source, SOURCE_TAIL, &place))
        return false;
    if (place.folder) {
        place_release(&place);
        return list_tree(req, query);
    }
    if (file_type_of_name(place.source->name) == TYPE_BLOB)
        query->blob_name = place.source->name;
    bool ok = query->blob_name ? list_tree(req, query) : list_file(req, query, place.source);
    place_release(&place);
    return ok;
}

static bool read_query(const struct run *run, struct keyframe_query *query, struct error *err)
{
    if (!read_command_target(run, &query->target, err))
        return false;
    if (!run_get_number(run, "video", &query->only_video, err))
        return false;
    if (json_get_number(run->command, "video", 0) < 0)
        return error_set(err, EUSAGE, "video must be a number from 0");
    if (!run_get_array(run, "frame", JSON_INTEGER, &query->frames, err))
        return false;
    for (size_t i = 0; i < json_array_size(query->frames); i++)
        if (json_integer_value(json_array_get(query->frames, i)) < 0)
            return error_set(err, EUSAGE, "frame must hold numbers from 0");
    return true;
}

static bool keyframes(struct request *req, struct run *run)
{
    struct keyframe_query query = {.run = run, .only_video = -1};
    if (!read_query(run, &query, &req->error))
        return false;
    bool ok = list_target(req, &query);
    free(query.path_object);
    buffer_free(&query.event);
    return ok;
}

static const char *const members[] = {"source", "list", "video", "frame", NULL};

const struct run_command run_keyframes = {"keyframes", members, keyframes};
