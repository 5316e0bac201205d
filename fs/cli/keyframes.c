#include "core/base/text.h"
#include "core/pack/index_batch.h"
#include "core/storage/folder.h"
#include "core/storage/storage.h"
#include "core/video/video.h"
#include "fs/cli/cli.h"
#include "fs/tree/tree.h"

#include <inttypes.h>
#include <stdlib.h>

struct query {
    const struct call *call;
    int64_t only_video; /* or -1 */
    int64_t *frames;
    size_t frame_count; /* 0: all keyframes */
    int64_t video;      /* being listed */
    struct buffer path; /* in a folder: the video's path as a JSON member, and a comma */
    struct buffer lines;
    bool output_failed, any_failed;
};

static bool print_span(struct request *req, void *context, const struct keyframe_span *span)
{
    struct query *query = context;
    buffer_clear(&query->lines);
    for (int64_t i = 0; i < span->count; i++) {
        const struct keyframe *entry = &span->entries[i];
        buffer_printf(&query->lines,
                      "{%s\"video\":%" PRId64 ",\"gop\":%" PRId64 ",\"frame\":%" PRId64
                      ",\"pts\":%" PRId64 ",\"offset\":%" PRId64 "}\n",
                      buffer_text(&query->path), query->video, span->gop + i, entry->frame,
                      entry->pts, entry->position);
    }
    query->output_failed = !buffer_check(&query->lines, &req->error) ||
                           !cli_write(query->lines.data, query->lines.size, &req->error);
    /* A slow reader of the output is no reason to time out. */
    cli_renew_deadline(query->call);
    return !query->output_failed;
}

static bool print_keyframes(struct request *req, struct query *query, const struct keyframes *index)
{
    if (query->frame_count == 0)
        return keyframes_visit(req, index, print_span, query);
    for (size_t i = 0; i < query->frame_count; i++) {
        struct keyframe entry;
        struct keyframe_span span = {.count = 1, .entries = &entry};
        if (!keyframes_before(req, index, query->frames[i], &span.gop) ||
            !keyframes_get(req, index, span.gop, &entry) || !print_span(req, query, &span))
            return false;
    }
    return true;
}

static bool print_gop_list(struct request *req, struct query *query,
                           const struct video_location *place)
{
    struct gop_list *list = gop_list_open(req, place);
    bool ok = list && print_keyframes(req, query, list->keyframes);
    cache_release(list);
    return ok;
}

static bool print_video(struct request *req, struct query *query, struct index_batch *batch,
                        const struct video_location *place)
{
    cli_renew_deadline(query->call);
    struct keyframes *index =
        place->index.length ? index_batch_open(req, batch, place->number) : NULL;
    bool ok = false;
    if (index)
        ok = print_keyframes(req, query, index);
    else if (!place->index.length || req->error.code == EREFUSED)
        ok = print_gop_list(req, query, place);
    keyframes_free(index);
    return ok || (!query->output_failed && error_wrap(&req->error, "%s", video_name(place).text));
}

/* Without a pack, the source is its only video. */
static int print_videos(struct query *query, struct source *source, const struct pack *pack)
{
    struct request *req = query->call->request;
    int64_t count = pack ? pack->video_count : 1;
    if (query->only_video >= count) {
        error_format(&req->error, ENOENT, "%s: no video %" PRId64 ": it has %" PRId64, source->name,
                     query->only_video, count);
        return cli_fail(&req->error);
    }
    int64_t end = query->only_video < 0 ? count : query->only_video + 1;
    struct index_batch batch = {pack, end, query->frame_count == 0};
    int status = EXIT_DONE;
    for (query->video = max64(query->only_video, 0); query->video < end; query->video++) {
        struct video_location place = {{source, 0, source->version.size}, {source}, -1};
        if (pack)
            place = (struct video_location){pack_video(pack, query->video),
                                            pack_index(pack, query->video), query->video};
        if (print_video(req, query, &batch, &place))
            continue;
        status = cli_fail(&req->error);
        if (!error_is_permanent(&req->error))
            break;
    }
    index_batch_free(&batch);
    return status;
}

static bool open_if_pack(struct request *req, struct source *source, struct pack **pack)
{
    bool is_pack = text_ends_with_nocase(source->name, ".video");
    if (!is_pack && !(source_open(req, source, SOURCE_TAIL) && pack_detect(req, source, &is_pack)))
        return false;
    *pack = is_pack ? pack_open(req, source) : NULL;
    return *pack || !is_pack;
}

static bool take_path(struct query *query, const struct node *node, struct error *err)
{
    char *path = node_path(node, err);
    json_t *text = path ? json_text(path) : NULL;
    char *quoted = json_dumps(text, JSON_ENCODE_ANY);
    buffer_clear(&query->path);
    if (quoted)
        buffer_printf(&query->path, "\"path\":%s,", quoted);
    bool ok = quoted ? buffer_check(&query->path, err) : error_memory(err);
    free(quoted);
    json_decref(text);
    free(path);
    return ok;
}

static bool print_directory(struct request *req, struct query *query, struct node *node)
{
    struct video_location place;
    cli_renew_deadline(query->call);
    if (!node_video(req, node, &place))
        return false;
    query->video = max64(place.number, 0);
    if (query->only_video >= 0 && query->only_video != query->video)
        return true;
    return (take_path(query, node, &req->error) && print_gop_list(req, query, &place)) ||
           (!query->output_failed && error_wrap(&req->error, "%s", video_name(&place).text));
}

static bool print_found(struct request *req, void *context, struct node *node,
                        const struct error *failure)
{
    struct query *query = context;
    if (!failure && (node_is_blob(node) || print_directory(req, query, node)))
        return true;
    if (query->output_failed)
        return false;
    query->any_failed = true;
    cli_fail(failure ? failure : &req->error);
    return true;
}

static int print_folder(struct query *query)
{
    struct request *req = query->call->request;
    struct tree *tree =
        tree_open(req, query->call->io, query->call->source, query->call->list, NULL);
    bool ok = tree && tree_walk(req, tree_root(tree), print_found, query);
    tree_free(tree);
    return !ok ? cli_fail(&req->error) : query->any_failed ? EXIT_FAILED : EXIT_DONE;
}

static int print_source(struct query *query)
{
    struct request *req = query->call->request;
    struct place place;
    cli_renew_deadline(query->call);
    if (!place_open(req, query->call->io, query->call->source, SOURCE_TAIL, &place))
        return cli_fail(&req->error);
    if (place.folder) {
        place_release(&place);
        return print_folder(query);
    }
    struct source *source = place.source;
    struct pack *pack = NULL;
    bool opened = open_if_pack(req, source, &pack) || error_wrap(&req->error, "%s", source->name);
    int status = opened ? print_videos(query, source, pack) : cli_fail(&req->error);
    cache_release(pack);
    source_release(source);
    return status;
}

static int parse_query(struct query *query)
{
    const struct call *call = query->call;
    const char *text = cli_flag(call, "video");
    if (text && !text_to_number(text, &query->only_video))
        return cli_usage(call, "--video takes a number from 0, not '%s'", text);
    for (size_t at = 0; (text = cli_next_flag(call, "frame", &at));)
        if (!text_to_number(text, &query->frames[query->frame_count++]))
            return cli_usage(call, "--frame takes a number from 0, not '%s'", text);
    return EXIT_DONE;
}

static int run(struct call *call)
{
    struct error err;
    struct query query = {call, -1, allocate(call->given_count, sizeof(int64_t), &err)};
    int status = query.frames ? parse_query(&query) : cli_fail(&err);
    if (status == EXIT_DONE)
        status = call->list ? print_folder(&query) : print_source(&query);
    free(query.frames);
    buffer_free(&query.path);
    buffer_free(&query.lines);
    return status;
}

static const struct flag flags[] = {
    {"video", 0, "N", "only this video of the pack, counted from 0"},
    {"frame", 0, "F", "only the keyframe at or before this frame; may be repeated"},
    {0},
};

const struct command keyframes_command = {
    .name = "keyframes",
    .usage = "SOURCE [--video N] [--frame F]...",
    .summary = "List the keyframes of every video as JSON lines",
    .details =
        "Each line has video, gop, frame, pts and offset. Where a video has an index, nothing\n"
        "else of it is read, so a frame past its end gives its last keyframe. In a directory,\n"
        "a list or a table, each line also has the path of its video in the tree.\n",
    .flags = flags,
    .reads = true,
    .run = run,
};
