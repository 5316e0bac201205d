#include "core/decode/sample.h"

#include "core/video/open.h"

bool sample_each_video(struct request *req, const struct sample *sample,
                       const struct video_visitor *visitor)
{
    for (int64_t place = 0; place < sample->count; place++) {
        struct sample_frame frame = sample->frame(sample->context, place);
        struct video *video = video_open(req, &frame.video);
        if (!video)
            return false;
        bool ok = visitor->visit(req, visitor->context, video, place);
        cache_release(video);
        if (!ok)
            return false;
    }
    return true;
}

struct placed_sink {
    const struct frame_sink *sink;
    int64_t place;
};

static bool use_at_place(void *context, const struct decoded *decoded, struct error *err)
{
    const struct placed_sink *placed = context;
    struct decoded moved = *decoded;
    moved.index = (size_t)placed->place;
    return placed->sink->use(placed->sink->context, &moved, err);
}

bool sample_decode(struct request *req, struct decoder_pool *pool, const struct sample *sample,
                   const struct frame_sink *sink)
{
    for (int64_t place = 0; place < sample->count; place++) {
        struct sample_frame frame = sample->frame(sample->context, place);
        struct video_frame open = {video_open(req, &frame.video), frame.number};
        if (!open.video)
            return false;
        struct placed_sink placed = {sink, place};
        bool ok = decode_each(req, pool, &(struct frame_list){&open, 1},
                              &(struct frame_sink){use_at_place, &placed});
        cache_release(open.video);
        if (!ok)
            return false;
    }
    return true;
}
