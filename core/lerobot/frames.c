#include "core/lerobot/frames.h"

#include "core/lerobot/placement.h"
#include "core/video/video.h"
#include "core/video/window.h"

#include <math.h>
#include <stdlib.h>

/* How far a frame may lie from its row's time, in frames. Further off, another could be meant. */
#define TOLERANCE 0.25
/* Of a moov, which comes first in the videos that lerobot joins. */
#define MOOV_A_FRAME 8.0
#define LARGEST_MOOV_GUESS ((double)MIB(4))

struct source *episode_camera_source(struct request *req, const struct episode_camera *of)
{
    const struct dataset_info *info = of->dataset->info;
    const struct episode_video *video = &of->episode->videos[of->camera];
    double moov = fmin(video->file_seconds * info->fps * MOOV_A_FRAME, LARGEST_MOOV_GUESS);
    return dataset_numbered_file(req, info, info->cameras.keys[of->camera], video->file,
                                 (int64_t)moov + SOURCE_EDGE_SIZE);
}

/* Readers ignore to_timestamp, and converters differ in it. So it takes the next episode's start as
 * well to say that a frame would be that one's. */
static double end_of_stretch(const struct episode_camera *of)
{
    const struct episode *next = dataset_next_episode(of->dataset, of->episode);
    const struct episode_video *video = &of->episode->videos[of->camera];
    if (!next || !file_number_equal(next->videos[of->camera].file, video->file))
        return INFINITY;
    return fmax(video->to, next->videos[of->camera].from);
}

static bool match_row(const struct episode_camera *of, const struct video *video, int64_t row,
                      double timestamp, struct episode_frames *out, struct error *err)
{
    double due = of->episode->videos[of->camera].from + timestamp;
    struct timed_frame found = window_nearest_frame(video, due);
    double offset = fabs(found.start - due);
    double step = 1 / of->dataset->info->fps;
    if (found.end > found.start)
        step = fmin(step, found.end - found.start);
    bool is_near = offset <= TOLERANCE * step;
    if (!is_near && due >= found.end - TOLERANCE * step && found.frame == out->video_count - 1)
        return error_set(err, EDAMAGED,
                         "its %lld frames don't fit the video: frame %lld is due at %.4f s, and "
                         "the video ends at %.4f s",
                         (long long)of->episode->length, (long long)row, due, found.end);
    if (!is_near)
        return error_set(err, EDAMAGED,
                         "it doesn't fit the video: its frame %lld is due at %.4f s, and the "
                         "video's nearest lies at %.4f s",
                         (long long)row, due, found.start);
    if (found.start + step / 2 > end_of_stretch(of))
        return error_set(err, EDAMAGED,
                         "its %lld frames don't fit its stretch of the video: frame %lld is due at "
                         "%.4f s, and the stretch ends at %.4f s",
                         (long long)of->episode->length, (long long)row, due, end_of_stretch(of));
    out->worst_offset = fmax(out->worst_offset, offset);
    if (out->list)
        out->list[row] = found.frame;
    return true;
}

/* Without `timestamps`, the rows keep to the dataset's fps. */
static bool match_rows(struct request *req, const struct episode_camera *of,
                       const double *timestamps, struct episode_frames *out)
{
    struct source *source = episode_camera_source(req, of);
    if (!source)
        return false;
    struct video_location whole = window_location(source, (struct video_window){0});
    struct video *video = video_open(req, &whole);
    bool ok = video && window_check_whole(video, &req->error);
    if (ok)
        out->video_count = video_frame_count(video);
    for (int64_t row = 0; ok && row < of->episode->length; row++) {
        double timestamp = timestamps ? timestamps[row] : (double)row / of->dataset->info->fps;
        ok = match_row(of, video, row, timestamp, out, &req->error);
    }
    if (!ok)
        error_prefix(&req->error, "%s", source->name);
    cache_release(video);
    source_release(source);
    return ok;
}

/* The caller frees them. */
static double *read_timestamps(struct request *req, const struct episode_camera *of)
{
    int64_t length = of->episode->length;
    struct episode_place place;
    struct parquet *file = placement_open(req, of->dataset, of->episode, &place);
    if (!file)
        return NULL;
    double *timestamps = NULL;
    const struct parquet_field *column = data_file_choose(file, "timestamp", &req->error);
    if (column &&
        io_check_memory(of->dataset->info->root.folder->io, "its table of frames",
                        length * (int64_t)(sizeof(double) + sizeof(int64_t)), &req->error))
        timestamps = allocate((size_t)length, sizeof *timestamps, &req->error);
    parquet_expect(file, (struct range){place.offset, place.offset + length});
    for (int64_t row = 0; timestamps && row < length; row++) {
        if (!parquet_real(req, file, column, place.offset + row, &timestamps[row])) {
            free(timestamps);
            timestamps = NULL;
        }
    }
    parquet_close(file);
    return timestamps;
}

static void drop_needless_list(struct episode_frames *frames, int64_t length)
{
    frames->first = frames->list[0];
    for (int64_t row = 1; row < length; row++) {
        if (frames->list[row] != frames->first + row) {
            frames->cached.cost += (size_t)length * sizeof *frames->list;
            return;
        }
    }
    free(frames->list);
    frames->list = NULL;
}

static void destroy(void *value)
{
    struct episode_frames *frames = value;
    free(frames->list);
    free(frames);
}

static void *load(struct request *req, void *context)
{
    const struct episode_camera *of = context;
    double *timestamps = read_timestamps(req, of);
    if (!timestamps)
        return NULL;
    struct episode_frames *frames = allocate(1, sizeof *frames, &req->error);
    if (!frames)
        goto done;
    frames->cached.cost = sizeof *frames;
    frames->list = allocate((size_t)of->episode->length, sizeof *frames->list, &req->error);
    if (frames->list && match_rows(req, of, timestamps, frames)) {
        drop_needless_list(frames, of->episode->length);
    } else {
        destroy(frames);
        frames = NULL;
    }
done:
    free(timestamps);
    return frames;
}

struct episode_frames *episode_frames_open(struct request *req, const struct episode_camera *of)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    if (of->episode->length == 0) {
        error_format(&req->error, EDAMAGED, "it has no frames");
        return NULL;
    }
    const struct dataset_root *root = &of->dataset->info->root;
    struct cache_key key = {&kind, root->id, {of->episode->index, of->camera}};
    return cache_get(req, root->folder->io->cache, &key, (void *)of);
}

bool episode_frames_fit(struct request *req, const struct episode_camera *of)
{
    if (of->episode->length > 0) {
        if (match_rows(req, of, NULL, &(struct episode_frames){0}))
            return true;
        if (req->error.code != EDAMAGED)
            return false;
    }
    struct episode_frames *frames = episode_frames_open(req, of);
    cache_release(frames);
    return frames != NULL;
}
