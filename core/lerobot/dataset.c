#include "core/lerobot/dataset.h"

#include <math.h>
#include <stdlib.h>

#define MOST_ROWS (INT64_C(1) << 48)

static int compare_episodes(const void *a, const void *b)
{
    return compare64(((const struct episode *)a)->index, ((const struct episode *)b)->index);
}

static bool sum_lengths(struct dataset *dataset, struct error *err)
{
    for (int64_t i = 0; i < dataset->count; i++) {
        struct episode *episode = &dataset->episodes[i];
        if (i > 0 && episode->index == episode[-1].index)
            return error_set(err, EDAMAGED, "its list has episode %lld twice",
                             (long long)episode->index);
        episode->first_row = dataset->row_count;
        dataset->row_count += episode->length;
        if (dataset->row_count > MOST_ROWS)
            return error_set(err, EDAMAGED, "its lengths add up to more than 2^48 rows");
        if (!dataset->info->is_v3)
            episode->stated_rows = (struct range){episode->first_row, dataset->row_count};
    }
    return true;
}

/* One wrong length would move every later episode, and converters have scrambled the stated rows.
 * So the totals decide which to believe. */
static bool stated_rows_are_better(const struct dataset *dataset)
{
    const struct episode *episodes = dataset->episodes;
    if (!dataset->info->is_v3 || dataset->count == 0 || episodes->stated_rows.start != 0)
        return false;
    struct range last = episodes[dataset->count - 1].stated_rows;
    if (last.end == dataset->row_count || last.end < last.start)
        return false;
    for (int64_t i = 1; i < dataset->count; i++)
        if (episodes[i].stated_rows.start <= episodes[i - 1].stated_rows.start)
            return false;
    return true;
}

static void take_stated_rows(struct dataset *dataset)
{
    for (int64_t i = 0; i < dataset->count; i++) {
        struct episode *episode = &dataset->episodes[i];
        episode->first_row = episode->stated_rows.start;
        dataset->row_count = episode->stated_rows.end;
    }
}

static void find_sharers(struct dataset *dataset)
{
    struct episode *episodes = dataset->episodes;
    for (struct range run = {0}; run.start < dataset->count; run.start = run.end) {
        while (run.end < dataset->count &&
               file_number_equal(episodes[run.end].data, episodes[run.start].data))
            run.end++;
        for (int64_t i = run.start; i < run.end; i++)
            episodes[i].sharers = run;
    }
}

static void find_file_seconds(struct dataset *dataset, int64_t camera)
{
    const struct episode_video *next = NULL;
    for (int64_t i = dataset->count - 1; i >= 0; i--) {
        struct episode_video *video = &dataset->episodes[i].videos[camera];
        bool is_shared = next && file_number_equal(next->file, video->file);
        video->file_seconds = is_shared ? next->file_seconds : fmax(video->to, 0);
        next = video;
    }
}

static bool arrange(struct dataset *dataset, struct error *err)
{
    if (dataset->count > 0)
        qsort(dataset->episodes, (size_t)dataset->count, sizeof *dataset->episodes,
              compare_episodes);
    if (!sum_lengths(dataset, err))
        return error_wrap(err, "%s", folder_name(dataset->info->root.folder));
    dataset->rows_are_sums = !stated_rows_are_better(dataset);
    if (!dataset->rows_are_sums)
        take_stated_rows(dataset);
    find_sharers(dataset);
    for (int64_t i = 0; dataset->info->is_v3 && i < dataset->info->cameras.count; i++)
        find_file_seconds(dataset, i);
    return true;
}

static void destroy(void *value)
{
    struct dataset *dataset = value;
    cache_release(dataset->info);
    free(dataset->episodes);
    buffer_free(&dataset->list_paths);
    arena_free(&dataset->arena);
    free(dataset);
}

static void *load(struct request *req, void *root)
{
    struct dataset *dataset = allocate(1, sizeof *dataset, &req->error);
    if (!dataset)
        return NULL;
    dataset->info = dataset_info_open(req, root);
    if (!dataset->info)
        goto fail;
    if (!episode_list_read(req, dataset))
        goto fail;
    if (!arrange(dataset, &req->error))
        goto fail;
    dataset->cached.cost += sizeof *dataset + dataset->arena.size + dataset->list_paths.capacity;
    return dataset;

fail:
    dataset_missing_is_damage(&req->error);
    destroy(dataset);
    return NULL;
}

struct dataset *dataset_open(struct request *req, const struct dataset_root *root)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    struct cache_key key = {.kind = &kind, .id = root->id};
    return cache_get(req, root->folder->io->cache, &key, (void *)root);
}

const struct episode *dataset_episode(const struct dataset *dataset, int64_t index,
                                      struct error *err)
{
    int64_t place;
    FIND_FIRST(place, 0, dataset->count, dataset->episodes[at].index >= index);
    if (place < dataset->count && dataset->episodes[place].index == index)
        return &dataset->episodes[place];
    error_format(err, ENOENT, "episode %lld is not among the dataset's %lld", (long long)index,
                 (long long)dataset->count);
    return NULL;
}

const struct episode *dataset_episode_of_row(const struct dataset *dataset, int64_t row,
                                             struct error *err)
{
    if (row >= dataset->row_count) {
        error_format(err, ENOENT, "row %lld is out of range: the dataset has %lld rows",
                     (long long)row, (long long)dataset->row_count);
        return NULL;
    }
    int64_t after;
    FIND_FIRST(after, 1, dataset->count, dataset->episodes[at].first_row > row);
    const struct episode *episode = &dataset->episodes[after - 1];
    if (row - episode->first_row < episode->length)
        return episode;
    error_format(err, EDAMAGED, "row %lld is in no episode: episode %lld has only %lld rows",
                 (long long)row, (long long)episode->index, (long long)episode->length);
    return NULL;
}

const struct episode *dataset_next_episode(const struct dataset *dataset,
                                           const struct episode *episode)
{
    return episode + 1 < dataset->episodes + dataset->count ? episode + 1 : NULL;
}

static json_t *describe_keys(const struct feature_keys *features)
{
    json_t *keys = json_array();
    for (int64_t i = 0; i < features->count; i++)
        json_push(&keys, json_text(features->keys[i]));
    return keys;
}

json_t *episode_describe(const struct dataset *dataset, const struct episode *episode)
{
    const struct dataset_info *info = dataset->info;
    bool is_whole = info->fps == floor(info->fps);
    json_t *object = json_object();
    json_put(&object, "episode", json_integer(episode->index));
    json_put(&object, "frames", json_integer(episode->length));
    json_put(&object, "first_row", json_integer(episode->first_row));
    json_put(&object, "fps", is_whole ? json_integer((json_int_t)info->fps) : json_real(info->fps));
    json_put(&object, "tasks", json_loads(episode->tasks, JSON_ALLOW_NUL, NULL));
    json_put(&object, "cameras", describe_keys(&info->cameras));
    return object;
}

bool episode_failed(const struct episode *episode, struct error *err)
{
    dataset_missing_is_damage(err);
    return error_wrap(err, "episode %lld", (long long)episode->index);
}
