#include "core/lerobot/samples.h"

#include "core/lerobot/placement.h"
#include "core/lerobot/tasks.h"

#include <math.h>

/* Of a moov, which comes first in the videos that lerobot joins. */
#define MOOV_A_FRAME 8.0
#define LARGEST_MOOV_GUESS ((double)MIB(4))

static bool put_row(struct request *req, struct parquet *file, const struct tasks *tasks,
                    const struct parquet_field *task_column, int64_t row, struct buffer *out)
{
    int64_t task;
    buffer_put_text(out, "{");
    if (!parquet_put_members(req, file, row, out))
        return false;
    if (!parquet_integer(req, file, task_column, row, &task))
        return false;
    buffer_put_text(out, ",\"task\":");
    if (!tasks_put(tasks, task, out, &req->error))
        return false;
    buffer_put_text(out, "}\n");
    return buffer_check(out, &req->error);
}

static bool put_rows(struct request *req, const struct dataset_info *info, struct parquet *file,
                     struct range rows, struct buffer *out)
{
    const struct parquet_field *task_column = data_file_choose(file, "task_index", &req->error);
    if (!task_column)
        return false;
    data_file_choose_row(file, info);
    parquet_expect(file, rows);
    struct tasks *tasks = tasks_open(req, info);
    bool ok = tasks != NULL;
    for (int64_t row = rows.start; ok && row < rows.end; row++)
        ok = put_row(req, file, tasks, task_column, row, out);
    cache_release(tasks);
    return ok;
}

bool episode_put_rows(struct request *req, const struct dataset *dataset,
                      const struct episode *episode, struct range frames, struct buffer *out)
{
    struct episode_place place;
    struct parquet *file = placement_open(req, dataset, episode, &place);
    if (!file)
        return episode_failed(episode, &req->error);
    struct range rows = {place.offset + frames.start, place.offset + frames.end};
    bool ok = put_rows(req, dataset->info, file, rows, out);
    parquet_close(file);
    return ok ? true : episode_failed(episode, &req->error);
}

/* Readers ignore to_timestamp, and converters differ in it. So it takes the next episode's start as
 * well to say that the frames would be that one's. */
static bool check_end(const struct dataset *dataset, const struct episode *episode, int64_t camera,
                      const struct video_window *window, struct error *err)
{
    const struct episode *next = dataset_next_episode(dataset, episode);
    const struct episode_video *video = &episode->videos[camera];
    if (!next || !file_number_equal(next->videos[camera].file, video->file))
        return true;
    double end = fmax(video->to, next->videos[camera].from);
    if (window->start + ((double)window->frames - 0.5) / window->rate <= end)
        return true;
    return error_set(err, EDAMAGED,
                     "%s: its %lld frames from %.4f s on don't fit its stretch of the video, which "
                     "ends at %.4f s",
                     dataset->info->cameras.keys[camera], (long long)window->frames, window->start,
                     end);
}

/* `start` is the timestamp of its first row. */
static bool locate_video(struct request *req, const struct dataset *dataset,
                         const struct episode *episode, int64_t camera, double start,
                         struct video_location *out)
{
    const struct dataset_info *info = dataset->info;
    const struct episode_video *video = &episode->videos[camera];
    struct video_window window = {episode->length, video->from + start, info->fps, episode->index};
    if (episode->length == 0)
        return error_set(&req->error, EDAMAGED, "it has no frames");
    if (!check_end(dataset, episode, camera, &window, &req->error))
        return false;
    double moov = fmin(video->file_seconds * info->fps * MOOV_A_FRAME, LARGEST_MOOV_GUESS);
    struct source *source = dataset_numbered_file(req, info, info->cameras.keys[camera],
                                                  video->file, (int64_t)moov + SOURCE_EDGE_SIZE);
    if (!source)
        return false;
    *out = (struct video_location){
        .bytes = *region_of(source), .index.source = source, .number = -1, .window = window};
    return true;
}

bool episode_stated_video(struct request *req, const struct dataset *dataset,
                          const struct episode *episode, int64_t camera, struct video_location *out)
{
    if (!locate_video(req, dataset, episode, camera, 0, out))
        return episode_failed(episode, &req->error);
    return true;
}

static bool find_start(struct request *req, const struct dataset *dataset,
                       const struct episode *episode, double *start)
{
    struct episode_place place = {.irregular = -1};
    if (episode->length > 0 && !placement_find(req, dataset, episode, &place))
        return false;
    *start = place.start;
    if (place.irregular >= 0)
        return error_set(&req->error, EREFUSED,
                         "the timestamp of its frame %lld doesn't keep to the dataset's fps",
                         (long long)place.irregular);
    return true;
}

bool episode_video(struct request *req, const struct dataset *dataset,
                   const struct episode *episode, int64_t camera, struct video_location *out)
{
    double start;
    if (!find_start(req, dataset, episode, &start))
        return episode_failed(episode, &req->error);
    if (!locate_video(req, dataset, episode, camera, start, out))
        return episode_failed(episode, &req->error);
    return true;
}

static bool confirm_first_row(struct request *req, const struct dataset *dataset,
                              const struct episode *episode)
{
    struct episode_place place;
    if (!placement_find(req, dataset, episode, &place))
        return false;
    /* Datasets that were merged by hand keep stale indexes, and lerobot goes by position. */
    bool lengths_add_up =
        dataset->rows_are_sums && dataset->row_count == dataset->info->total_frames;
    if (place.first_index == episode->first_row || lengths_add_up)
        return true;
    return error_set(&req->error, EDAMAGED,
                     "the list of episodes has it start at row %lld, but its data at %lld",
                     (long long)episode->first_row, (long long)place.first_index);
}

const struct episode *dataset_locate_row(struct request *req, const struct dataset *dataset,
                                         int64_t row)
{
    const struct episode *episode = dataset_episode_of_row(dataset, row, &req->error);
    if (!episode || confirm_first_row(req, dataset, episode))
        return episode;
    episode_failed(episode, &req->error);
    return NULL;
}

static bool read_image(struct request *req, struct parquet *file, const char *key, int64_t row,
                       struct cursor *out)
{
    const struct parquet_field *column = parquet_column(file, key);
    const struct parquet_field *bytes = column ? parquet_member(column, "bytes") : NULL;
    if (!bytes)
        return error_set(&req->error, EDAMAGED, "its data file has no images in a column %s", key);
    parquet_choose(file, bytes);
    return parquet_bytes(req, file, bytes, row, out);
}

bool dataset_visit_image(struct request *req, const struct dataset *dataset, const char *key,
                         int64_t row, image_visitor *visit, void *context)
{
    const struct episode *episode = dataset_locate_row(req, dataset, row);
    if (!episode)
        return false;
    struct episode_place place;
    struct parquet *file = placement_open(req, dataset, episode, &place);
    if (!file)
        return episode_failed(episode, &req->error);
    struct cursor bytes;
    bool ok = read_image(req, file, key, place.offset + row - episode->first_row, &bytes);
    if (!ok)
        episode_failed(episode, &req->error);
    else if (bytes.failed)
        ok = error_set(&req->error, ENOENT, "the data holds no image for row %lld", (long long)row);
    else
        ok = visit(context, bytes, &req->error);
    parquet_close(file);
    return ok;
}
