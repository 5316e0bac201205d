/* A whole video file, or a pack's first video, as the tree uses it. */
#include "core/pack/pack.h"
#include "core/video/video.h"
#include "tests/fuzz/boxes.h"
#include "tests/fuzz/fuzz.h"

enum { LARGEST_READ = 1 << 20, LISTING_READ = 1500, LONGEST_CUT = 5000 };

static void try_listing(const struct video *video, enum video_listing which)
{
    struct error err;
    int64_t size;
    if (!fuzz_accepted(listing_size(video, which, &size, &err), &err))
        return;
    char text[LISTING_READ];
    int64_t part = min64(size, LISTING_READ);
    if (fuzz_accepted(listing_read(video, which, (struct range){0, part}, text, &err), &err))
        REQUIRE(text[0] == '{' && !memchr(text, 0, (size_t)part));
    struct range last = {size - part, size};
    if (fuzz_accepted(listing_read(video, which, last, text, &err), &err))
        REQUIRE(text[part - 1] == '\n' && !memchr(text, 0, (size_t)part));
}

static void try_cut(struct video *video, struct cut cut)
{
    struct error err;
    int64_t size, frames = cut.frames.end - cut.frames.first;
    if (frames > LONGEST_CUT || !fuzz_accepted(cut_size(video, &cut, &size, &err), &err) ||
        size > LARGEST_READ)
        return;
    uint8_t *bytes = allocate((size_t)size, 1, &err);
    REQUIRE_OK(bytes, &err);
    if (fuzz_accepted(cut_read(video, &cut, (struct range){0, size}, bytes, &err), &err)) {
        struct movie movie;
        check_cut(cursor_of(bytes, (size_t)size), size, frames, &movie);
        movie_free(&movie);
    }
    free(bytes);
}

static void try_times(const struct video *video, int64_t time)
{
    struct error err;
    struct frames frames;
    int64_t frame, count = video_frame_count(video);
    if (video_frame_at(video, time, &frame, &err))
        REQUIRE(frame >= 0 && frame < count);
    if (video_frames_between(video, time / 2, time, &frames, &err))
        REQUIRE(frames.first >= 0 && frames.first < frames.end && frames.end <= count);
}

static void try_video(struct video *video)
{
    int64_t frames = video_frame_count(video), gops = video_gop_count(video);
    REQUIRE(frames > 0 && gops > 0);
    try_listing(video, LISTING_GOPS);
    try_listing(video, LISTING_FRAMES);
    try_times(video, 500000000);
    try_times(video, INT64_MAX);
    for (int64_t gop = 0; gop < gops; gop += max64(gops / 2, 1)) {
        struct cut cut = {0};
        struct error err;
        if (!fuzz_accepted(video_gop(video, gop, &cut.frames, &err), &err))
            continue;
        REQUIRE(cut.frames.first >= 0 && cut.frames.first < cut.frames.end &&
                cut.frames.end <= frames);
        try_cut(video, cut);
    }
    try_cut(video, (struct cut){{frames / 3, frames / 2 + 1}, true});
    try_cut(video, (struct cut){{frames - 1, frames}, true});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct source *source = fuzz_source(cursor_of(data, size));
    struct video_place place = {{source, 0, (int64_t)size}, {source, 0, 0}, -1};
    struct pack *pack = pack_open(source, &err);
    if (pack && pack->video_count)
        place = (struct video_place){pack_video(pack, 0), pack_index(pack, 0), 0};
    json_t *meta = video_describe(&place, &err);
    REQUIRE_OK(meta, &err);
    json_decref(meta);
    struct video *video = video_open(&place, &err);
    if (fuzz_accepted(video, &err))
        try_video(video);
    cache_release(video);
    cache_release(pack);
    fuzz_source_free(source);
    return 0;
}
