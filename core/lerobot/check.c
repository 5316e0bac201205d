#include "core/lerobot/check.h"

#include "core/lerobot/placement.h"
#include "core/lerobot/samples.h"

#include <math.h>

/* Seconds. lerobot allows a tenth of this, but some containers count only milliseconds. */
#define LARGEST_OFFSET 1e-3
enum { ROWS_AT_ONCE = 256 };

bool dataset_check(const struct dataset *dataset, struct error *err)
{
    const struct dataset_info *info = dataset->info;
    if (dataset->count != info->total_episodes)
        return error_set(err, EDAMAGED, INFO_PATH " has total_episodes %lld, but %lld are listed",
                         (long long)info->total_episodes, (long long)dataset->count);
    int64_t rows = 0;
    for (int64_t i = 0; i < dataset->count; i++) {
        if (dataset->episodes[i].index != i)
            return error_set(err, EDAMAGED, "the list of episodes lacks episode %lld",
                             (long long)i);
        rows += dataset->episodes[i].length;
    }
    if (rows != info->total_frames)
        return error_set(err, EDAMAGED,
                         INFO_PATH " has total_frames %lld, but the lengths add up to %lld",
                         (long long)info->total_frames, (long long)rows);
    return true;
}

static bool check_stated_rows(const struct dataset *dataset, const struct episode *episode,
                              struct error *err)
{
    struct range stated = episode->stated_rows;
    if (episode->length == 0)
        return error_set(err, EDAMAGED, "it has no frames");
    if (stated.start != episode->first_row || range_length(stated) != episode->length)
        return error_set(err, EDAMAGED,
                         "dataset_from_index and dataset_to_index are %lld and %lld, but it has "
                         "%lld rows from %lld on",
                         (long long)stated.start, (long long)stated.end, (long long)episode->length,
                         (long long)episode->first_row);
    const struct episode *next = dataset_next_episode(dataset, episode);
    if (next && next->first_row != stated.end)
        return error_set(err, EDAMAGED, "its rows end at %lld, but the next one's start at %lld",
                         (long long)stated.end, (long long)next->first_row);
    return true;
}

/* The column counts up from `first` in these rows. */
static bool check_counter(struct request *req, struct parquet *file, const char *name,
                          struct range rows, int64_t first)
{
    const struct parquet_field *column = data_file_choose(file, name, &req->error);
    if (!column)
        return false;
    for (int64_t frame = 0; frame < range_length(rows); frame++) {
        int64_t value;
        if (!parquet_integer(req, file, column, rows.start + frame, &value))
            return false;
        if (value != first + frame)
            return error_set(&req->error, EDAMAGED, "its row %lld has the %s %lld, not %lld",
                             (long long)frame, name, (long long)value, (long long)(first + frame));
    }
    return true;
}

/* What follows its rows in their file is the next episode. */
static bool check_following(struct request *req, const struct dataset *dataset,
                            const struct episode *episode, struct parquet *file, int64_t row)
{
    if (row == parquet_row_count(file))
        return true;
    const struct parquet_field *column = data_file_choose(file, "episode_index", &req->error);
    int64_t index;
    if (!column || !parquet_integer(req, file, column, row, &index))
        return false;
    const struct episode *next = dataset_next_episode(dataset, episode);
    if (next && next->index == index)
        return true;
    return error_set(&req->error, EDAMAGED,
                     "its length is %lld, but its data file goes on with a row of episode %lld",
                     (long long)episode->length, (long long)index);
}

static bool check_data(struct request *req, const struct dataset *dataset,
                       const struct episode *episode)
{
    struct episode_place place;
    if (!check_stated_rows(dataset, episode, &req->error))
        return false;
    struct parquet *file = placement_open(req, dataset, episode, &place);
    if (!file)
        return false;
    struct folder *folder = dataset->info->root.folder;
    if (!file_number_equal(place.file, episode->data))
        log_warning(&folder->io->log,
                    "%s: episode %lld lies in data file %lld of chunk %lld, not in the one that it "
                    "names; neither gopfs nor lerobot minds",
                    folder_name(folder), (long long)episode->index, (long long)place.file.file,
                    (long long)place.file.chunk);
    struct range rows = {place.offset, place.offset + episode->length};
    bool ok = check_counter(req, file, "index", rows, episode->first_row);
    /* Some converters write none, and lerobot needs none. */
    if (ok && parquet_column(file, "frame_index"))
        ok = check_counter(req, file, "frame_index", rows, 0);
    if (ok)
        ok = check_following(req, dataset, episode, file, rows.end);
    parquet_close(file);
    return ok;
}

static bool check_values(struct request *req, const struct dataset *dataset,
                         const struct episode *episode)
{
    struct buffer text = {0};
    bool ok = true;
    for (int64_t frame = 0; ok && frame < episode->length; frame += ROWS_AT_ONCE) {
        buffer_clear(&text);
        struct range frames = {frame, min64(frame + ROWS_AT_ONCE, episode->length)};
        ok = request_check(req);
        if (ok)
            ok = episode_put_rows(req, dataset, episode, frames, &text);
    }
    buffer_free(&text);
    return ok;
}

static bool check_stretch(const struct dataset *dataset, const struct episode *episode,
                          int64_t camera, const struct episode_frames *fit, struct error *err)
{
    const struct episode_video *video = &episode->videos[camera];
    double fps = dataset->info->fps;
    if (fit->worst_offset > LARGEST_OFFSET)
        return error_set(err, EDAMAGED, "its frames lie up to %.1f ms off their times",
                         fit->worst_offset * 1000);
    if (fit->list)
        return error_set(err, EDAMAGED, "its rows skip or repeat frames of the video");
    double frames = (double)fit->video_count;
    if (dataset->info->is_v3)
        frames = round((video->to - video->from) * fps);
    if (frames != (double)episode->length)
        return error_set(err, EDAMAGED, "its length is %lld, but it has %.0f frames of video",
                         (long long)episode->length, frames);
    if (episode == dataset->episodes)
        return true;
    const struct episode_video *before = &episode[-1].videos[camera];
    double shared = fmin(before->to, video->to) - fmax(before->from, video->from);
    if (file_number_equal(before->file, video->file) && shared * fps > 0.5)
        return error_set(err, EDAMAGED, "it starts at %.4f s, before episode %lld ends at %.4f s",
                         video->from, (long long)episode[-1].index, before->to);
    return true;
}

static bool check_video(struct request *req, const struct dataset *dataset,
                        const struct episode *episode, int64_t camera)
{
    struct episode_frames *frames =
        episode_frames_open(req, &(struct episode_camera){dataset, episode, camera});
    if (!frames)
        return episode_failed(episode, &req->error);
    bool ok = check_stretch(dataset, episode, camera, frames, &req->error);
    cache_release(frames);
    if (ok)
        return true;
    error_prefix(&req->error, "%s", dataset->info->cameras.keys[camera]);
    return episode_failed(episode, &req->error);
}

bool episode_check(struct request *req, const struct dataset *dataset,
                   const struct episode *episode)
{
    if (!check_data(req, dataset, episode))
        return episode_failed(episode, &req->error);
    if (!check_values(req, dataset, episode))
        return false;
    for (int64_t camera = 0; camera < dataset->info->cameras.count; camera++)
        if (!check_video(req, dataset, episode, camera))
            return false;
    return true;
}

bool episode_check_fit(struct request *req, const struct dataset *dataset,
                       const struct episode *episode)
{
    for (int64_t camera = 0; camera < dataset->info->cameras.count; camera++)
        if (!episode_frames_fit(req, &(struct episode_camera){dataset, episode, camera}))
            return episode_failed(episode, &req->error);
    return true;
}
