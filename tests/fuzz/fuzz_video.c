/* A whole video file, or a pack's first video, as the tree uses it. */
#include "core/pack/pack.h"
#include "core/video/video.h"
#include "tests/fuzz/boxes.h"
#include "tests/fuzz/fuzz.h"

enum { LARGEST_READ = 1 << 20, LISTING_READ = 1500, LONGEST_CUT = 5000 };

static void try_listing(const struct video *video, enum video_listing which)
{
    struct request attempt = request_root();
    int64_t size;
    if (!fuzz_accepted(listing_size(video, which, &size, &attempt.error), &attempt.error))
        return;
    char text[LISTING_READ];
    int64_t part = min64(size, LISTING_READ);
    if (fuzz_accepted(listing_read(&attempt, video, which, (struct range){0, part}, text),
                      &attempt.error))
        REQUIRE(text[0] == '{' && !memchr(text, 0, (size_t)part));
    struct range last = {size - part, size};
    if (fuzz_accepted(listing_read(&attempt, video, which, last, text), &attempt.error))
        REQUIRE(text[part - 1] == '\n' && !memchr(text, 0, (size_t)part));
}

static void try_cut(struct video *video, struct cut cut)
{
    struct request attempt = request_root();
    int64_t size, frames = cut.frames.end - cut.frames.first;
    if (frames > LONGEST_CUT)
        return;
    if (!fuzz_accepted(cut_size(&attempt, video, &cut, &size), &attempt.error))
        return;
    if (size > LARGEST_READ)
        return;
    uint8_t *bytes = allocate((size_t)size, 1, &attempt.error);
    REQUIRE_OK(bytes, &attempt.error);
    if (fuzz_accepted(cut_read(&attempt, video, &cut, (struct range){0, size}, bytes),
                      &attempt.error)) {
        struct movie movie;
        check_cut(cursor_of(bytes, (size_t)size), size, frames, &movie);
        movie_free(&movie);
    }
    free(bytes);
}

static void try_times(const struct video *video, int64_t time)
{
    struct request attempt = request_root();
    struct frames frames;
    int64_t frame;
    int64_t count = video_frame_count(video);
    if (video_frame_at(video, time, &frame, &attempt.error))
        REQUIRE(frame >= 0 && frame < count);
    if (video_frames_between(video, time / 2, time, &frames, &attempt.error))
        REQUIRE(frames.first >= 0 && frames.first < frames.end && frames.end <= count);
}

static void try_video(struct video *video)
{
    int64_t frames = video_frame_count(video);
    int64_t gops = video_gop_count(video);
    REQUIRE(frames > 0 && gops > 0);
    try_listing(video, LISTING_GOPS);
    try_listing(video, LISTING_FRAMES);
    try_times(video, 500000000);
    try_times(video, INT64_MAX);
    for (int64_t gop = 0; gop < gops; gop += max64(gops / 2, 1)) {
        struct cut cut = {0};
        struct request attempt = request_root();
        if (!fuzz_accepted(video_gop(&attempt, video, gop, &cut.frames), &attempt.error))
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
    struct request attempt = request_root();
    struct source *source = fuzz_source(cursor_of(data, size));
    /* Only a remote video can be kept from a scan. */
    source->remote = true;
    source->io->options.check_keyframes = size % 2;
    struct video_location location = {{source, 0, (int64_t)size}, {source, 0, 0}, -1};
    struct pack *pack = pack_open(&attempt, source);
    if (pack && pack->video_count)
        location = (struct video_location){pack_video(pack, 0), pack_index(pack, 0), 0};
    json_t *meta = video_describe(&attempt, &location);
    REQUIRE_OK(meta, &attempt.error);
    json_decref(meta);
    struct video *video = video_open(&attempt, &location);
    if (fuzz_accepted(video, &attempt.error))
        try_video(video);
    cache_release(video);
    cache_release(pack);
    fuzz_source_free(source);
    return 0;
}
