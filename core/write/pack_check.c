#include "core/write/pack_check.h"

#include "core/decode/decode.h"
#include "core/media/packets.h"
#include "core/video/open.h"
#include "core/video/properties.h"

#include <libavutil/avstring.h>

enum { LAST_FRAMES = 17 }; /* however deep the reordering, the last packet is one of these */

static bool ignore_frame(void *context, const struct decoded *decoded, struct error *err)
{
    (void)context;
    (void)decoded;
    (void)err;
    return true;
}

static bool decode_last_frames(struct request *req, struct video *video)
{
    struct video_frame frames[LAST_FRAMES];
    struct frame_list list = {.frames = frames};
    int64_t end = video_frame_count(video);
    for (int64_t number = max64(end - LAST_FRAMES, 0); number < end; number++)
        frames[list.count++] = (struct video_frame){video, number};
    struct decoder_pool *pool = decoder_pool_new(video_io(video), &req->error);
    if (!pool)
        return false;
    bool ok = decode_each(req, pool, &list, &(struct frame_sink){.use = ignore_frame});
    decoder_pool_free(pool);
    return ok;
}

/* What this FFmpeg refuses to decode can still be cut. */
static bool check_end(struct request *req, struct video *video)
{
    if (decode_last_frames(req, video) || req->error.code == EREFUSED)
        return true;
    if (req->error.code != EDAMAGED)
        return false;
    return error_wrap(&req->error, "truncated or damaged at its end, which `ffmpeg -c copy "
                                   "-frames:v N` can leave out");
}

static bool check_count(const struct video *video, const struct scan *scan, struct error *err)
{
    long long listed = video_frame_count(video), made = scan->frame_count;
    if (listed == made)
        return true;
    return error_set(err, EREFUSED, "its %s %lld frames, of which FFmpeg makes %lld%s",
                     scan->several_edits ? "edit list shows" : "tables list", listed, made,
                     scan->several_edits ? CURE_BY_ENCODING : "; some are damaged");
}

bool pack_check(struct request *req, const struct region *payload, const struct scan *scan,
                const char *origin)
{
    /* A reader finds the same frames by the same means, and no block is ever cut short. */
    if (av_match_name("matroska", scan->container))
        return true;
    const struct source *source = payload->source;
    struct video_location location = {
        .bytes = *payload, .index.source = payload->source, .number = -1};
    struct video *video = video_open(req, &location);
    if (!video)
        return req->error.code == EREFUSED && source->remote &&
               payload->length > source->io->options.scan_limit;
    bool ok = check_count(video, scan, &req->error);
    if (ok && !av_match_list(origin, "mov,matroska", ','))
        ok = check_end(req, video);
    cache_release(video);
    return ok;
}
