#include "core/lerobot/samples.h"

#include "core/lerobot/placement.h"
#include "core/lerobot/tasks.h"
#include "core/video/window.h"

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

static struct frame_stretch stretch_at(const struct episode_frames *frames,
                                       const struct episode *episode, struct range rows,
                                       struct source *source)
{
    if (!frames->list) {
        struct video_window window = {frames->first, episode->length, episode->index};
        return (struct frame_stretch){window_location(source, window), rows.start,
                                      episode->length - rows.start};
    }
    const int64_t *list = frames->list + rows.start;
    int64_t count = 1;
    while (count < range_length(rows) && list[count] == list[0] + count)
        count++;
    return (struct frame_stretch){window_location(source, (struct video_window){0}), *list, count};
}

bool episode_find_frames(struct request *req, const struct episode_camera *of, struct range rows,
                         struct frame_stretch *out)
{
    struct episode_frames *frames = episode_frames_open(req, of);
    struct source *source = frames ? episode_camera_source(req, of) : NULL;
    if (source)
        *out = stretch_at(frames, of->episode, rows, source);
    cache_release(frames);
    return source ? true : episode_failed(of->episode, &req->error);
}

bool episode_video(struct request *req, const struct episode_camera *of, struct video_location *out)
{
    struct frame_stretch first;
    if (!episode_find_frames(req, of, (struct range){0, 1}, &first))
        return false;
    *out = first.video;
    if (out->window.frames)
        return true;
    source_release(out->bytes.source);
    error_format(&req->error, EREFUSED,
                 "its rows skip or repeat frames of the video, so only rows/%s/ has them",
                 of->dataset->info->cameras.keys[of->camera]);
    return episode_failed(of->episode, &req->error);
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
