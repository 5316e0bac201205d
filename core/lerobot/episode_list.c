#include "core/lerobot/episode_list.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/records/parquet/parquet.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_NUMBER (INT64_C(1) << 48)
#define LATEST_TIME 1e9
/* At most, with its statistics and its share of a recording's footer. */
#define BYTES_AN_EPISODE KIB(20)
#define SMALL_FILE KIB(256)
enum { FEW_FILES = 4, FILES_AT_ONCE = 32 };

struct list_reader {
    struct dataset *dataset;
    size_t capacity;
    struct buffer tasks; /* of the episode at hand */
};

static struct episode *add_episode(struct list_reader *reader, struct error *err)
{
    struct dataset *dataset = reader->dataset;
    const struct dataset_info *info = dataset->info;
    size_t bytes = reader->capacity * sizeof *dataset->episodes + dataset->arena.size;
    if (!io_check_memory(info->root.folder->io, "the list of episodes", (int64_t)bytes, err))
        return NULL;
    if (!array_reserve(&dataset->episodes, &reader->capacity, (size_t)dataset->count,
                       sizeof *dataset->episodes, err))
        return NULL;
    struct episode *episode = &dataset->episodes[dataset->count];
    *episode = (struct episode){0};
    episode->videos =
        arena_allocate(&dataset->arena, (size_t)info->cameras.count, sizeof *episode->videos, err);
    if (!episode->videos)
        return NULL;
    dataset->count++;
    buffer_clear(&reader->tasks);
    return episode;
}

/* Most episodes have the tasks of the one before. */
static bool keep_tasks(struct list_reader *reader, struct episode *episode, struct error *err)
{
    if (!buffer_check(&reader->tasks, err))
        return false;
    const char *tasks = buffer_text(&reader->tasks);
    if (*tasks != '[')
        episode->tasks = "[]";
    else if (reader->dataset->count > 1 && text_is(episode[-1].tasks, tasks))
        episode->tasks = episode[-1].tasks;
    else
        episode->tasks = arena_text(&reader->dataset->arena, tasks, err);
    return episode->tasks != NULL;
}

static bool check_number(int64_t number, const char *name, struct error *err)
{
    if (number < 0 || number > LARGEST_NUMBER)
        return error_set(err, EDAMAGED, "%s is missing, or out of range", name);
    return true;
}

static bool read_line(void *context, const json_t *line, struct error *err)
{
    struct list_reader *reader = context;
    const struct dataset_info *info = reader->dataset->info;
    struct episode *episode = add_episode(reader, err);
    if (!episode)
        return false;
    episode->index = dataset_json_number(line, "episode_index", -1);
    episode->length = dataset_json_number(line, "length", -1);
    if (!check_number(episode->index, "episode_index", err))
        return false;
    if (!check_number(episode->length, "length", err))
        return false;
    episode->data = (struct file_number){episode->index / info->chunks_size, episode->index};
    for (int64_t i = 0; i < info->cameras.count; i++)
        episode->videos[i] = (struct episode_video){.file = episode->data, .to = INFINITY};
    json_t *tasks = json_object_get(line, "tasks");
    if (json_is_array(tasks) && !json_write(json_incref(tasks), false, &reader->tasks, err))
        return false;
    return keep_tasks(reader, episode, err);
}

enum { EPISODE_COLUMNS = 6, CAMERA_COLUMNS = 4 };

/* One file of the list in v3.0. */
struct list_file {
    struct parquet *parquet;
    const struct parquet_field *tasks;    /* may be NULL */
    const struct parquet_field **columns; /* the episode's, and then each camera's */
};

static bool choose_column(struct list_file *file, int64_t number, const char *camera,
                          const char *name, struct error *err)
{
    char full[512];
    if (camera)
        snprintf(full, sizeof full, "videos/%s/%s", camera, name);
    else
        snprintf(full, sizeof full, "%s", name);
    file->columns[number] = parquet_column(file->parquet, full);
    if (!file->columns[number])
        return error_set(err, EDAMAGED, "it has no column %s", full);
    parquet_choose(file->parquet, file->columns[number]);
    return true;
}

static bool choose_columns(struct list_file *file, const struct feature_keys *cameras,
                           struct error *err)
{
    static const char *const own[EPISODE_COLUMNS] = {"episode_index",      "length",
                                                     "dataset_from_index", "dataset_to_index",
                                                     "data/chunk_index",   "data/file_index"};
    static const char *const of_camera[CAMERA_COLUMNS] = {"chunk_index", "file_index",
                                                          "from_timestamp", "to_timestamp"};
    int64_t count = cameras->count * CAMERA_COLUMNS;
    file->columns = allocate((size_t)count + EPISODE_COLUMNS, sizeof(struct parquet_field *), err);
    if (!file->columns)
        return false;
    for (int64_t i = 0; i < EPISODE_COLUMNS; i++)
        if (!choose_column(file, i, NULL, own[i], err))
            return false;
    for (int64_t i = 0; i < count; i++)
        if (!choose_column(file, EPISODE_COLUMNS + i, cameras->keys[i / CAMERA_COLUMNS],
                           of_camera[i % CAMERA_COLUMNS], err))
            return false;
    file->tasks = parquet_column(file->parquet, "tasks");
    if (file->tasks)
        parquet_choose(file->parquet, file->tasks);
    parquet_expect(file->parquet, (struct range){0, parquet_row_count(file->parquet)});
    return true;
}

/* pandas makes reals of a column's integers at the first chance. */
static bool read_number(struct request *req, const struct list_file *file,
                        const struct parquet_field *column, int64_t row, bool is_whole, double *out)
{
    if (!parquet_real(req, file->parquet, column, row, out))
        return false;
    if (is_whole ? *out >= 0 && *out <= (double)LARGEST_NUMBER && *out == floor(*out)
                 : fabs(*out) <= LATEST_TIME)
        return true;
    return error_set(&req->error, EDAMAGED, "row %lld of the list of episodes has %s out of range",
                     (long long)row, column->name);
}

static bool read_video(struct request *req, const struct list_file *file, int64_t camera,
                       int64_t row, struct episode_video *out)
{
    const struct parquet_field **columns =
        file->columns + EPISODE_COLUMNS + camera * CAMERA_COLUMNS;
    double values[CAMERA_COLUMNS];
    for (int i = 0; i < CAMERA_COLUMNS; i++)
        if (!read_number(req, file, columns[i], row, i < 2, &values[i]))
            return false;
    *out = (struct episode_video){{(int64_t)values[0], (int64_t)values[1]}, values[2], values[3]};
    return true;
}

static bool read_row(struct request *req, struct list_reader *reader, const struct list_file *file,
                     int64_t row)
{
    struct episode *episode = add_episode(reader, &req->error);
    if (!episode)
        return false;
    int64_t *const numbers[EPISODE_COLUMNS] = {
        &episode->index,           &episode->length,     &episode->stated_rows.start,
        &episode->stated_rows.end, &episode->data.chunk, &episode->data.file};
    for (int i = 0; i < EPISODE_COLUMNS; i++) {
        double value;
        if (!read_number(req, file, file->columns[i], row, true, &value))
            return false;
        *numbers[i] = (int64_t)value;
    }
    for (int64_t i = 0; i < reader->dataset->info->cameras.count; i++)
        if (!read_video(req, file, i, row, &episode->videos[i]))
            return false;
    if (file->tasks && !parquet_put_value(req, file->parquet, file->tasks, row, &reader->tasks))
        return false;
    return keep_tasks(reader, episode, &req->error);
}

static bool read_rows(struct request *req, struct list_reader *reader, struct source *source)
{
    struct list_file file = {.parquet = parquet_open(req, source)};
    if (!file.parquet)
        return false;
    bool ok = choose_columns(&file, &reader->dataset->info->cameras, &req->error);
    if (!ok)
        error_prefix(&req->error, "%s", source->name);
    for (int64_t row = 0; ok && row < parquet_row_count(file.parquet); row++) {
        ok = request_check(req);
        if (ok)
            ok = read_row(req, reader, &file, row);
    }
    free(file.columns);
    parquet_close(file.parquet);
    return ok;
}

struct list_path {
    char text[96];
};

static struct list_path list_path(struct file_number number)
{
    struct list_path path;
    snprintf(path.text, sizeof path.text, "meta/episodes/chunk-%03lld/file-%03lld.parquet",
             (long long)number.chunk, (long long)number.file);
    return path;
}

static struct source *open_list_file(struct request *req, struct dataset *dataset,
                                     struct file_number number)
{
    struct list_path path = list_path(number);
    int64_t likely_size = (dataset->info->total_episodes - dataset->count + 16) * BYTES_AN_EPISODE;
    struct dataset_file file = {path.text, SOURCE_TAIL, likely_size};
    struct source *source = dataset_file_open(req, &dataset->info->root, &file);
    if (source)
        buffer_put(&dataset->list_paths, path.text, strlen(path.text) + 1);
    return source;
}

struct files_ahead {
    const struct dataset_info *info;
    struct file_number numbers[FILES_AT_ONCE];
};

/* A failure is met again in that file's turn. */
static bool open_ahead(struct request *req, void *context, int64_t item)
{
    const struct files_ahead *ahead = context;
    struct list_path path = list_path(ahead->numbers[item]);
    struct dataset_file file = {path.text, SOURCE_TAIL, SMALL_FILE};
    source_release(dataset_file_open(req, &ahead->info->root, &file));
    return true;
}

/* Each session of a recording adds a file. Opens at once as many of those after `last` as are
 * likely to exist, but no more than have been read. Adds them to `*opened`. */
static bool open_following(struct request *req, const struct dataset *dataset,
                           struct file_number last, int64_t *opened)
{
    const struct dataset_info *info = dataset->info;
    int64_t likely = (info->total_episodes - dataset->count) / (dataset->count / *opened + 1) + 1;
    struct files_ahead ahead = {info};
    struct parallel_loop loop = {.count = min64(min64(likely, *opened), FILES_AT_ONCE),
                                 .threads = FILES_AT_ONCE,
                                 .context = &ahead,
                                 .work = open_ahead,
                                 .pool = info->root.folder->io->pool};
    for (int64_t i = 0; i < loop.count; i++) {
        struct file_number next[2];
        dataset_next_numbers(info, last, next);
        last = next[0];
        ahead.numbers[i] = last;
    }
    *opened += loop.count;
    return parallel_run(req, &loop);
}

static struct source *open_next_file(struct request *req, struct dataset *dataset,
                                     struct file_number *number)
{
    struct file_number next[2];
    dataset_next_numbers(dataset->info, *number, next);
    for (size_t i = 0; i < COUNT_OF(next); i++) {
        *number = next[i];
        struct source *source = open_list_file(req, dataset, *number);
        if (source || req->error.code != ENOENT)
            return source;
    }
    return NULL;
}

/* The files are numbered without gaps, so they are found without a listing. */
static bool read_files(struct request *req, struct list_reader *reader)
{
    struct dataset *dataset = reader->dataset;
    const struct dataset_info *info = dataset->info;
    struct file_number number = {0};
    struct source *source = open_list_file(req, dataset, number);
    if (!source)
        return dataset_missing_is_damage(&req->error);
    for (int64_t done = 1, opened = 1; source; done++) {
        bool ok = read_rows(req, reader, source);
        bool is_small = source->version.size <= SMALL_FILE;
        source_release(source);
        if (!ok || dataset->count >= info->total_episodes)
            return ok;
        request_extend(req, info->root.folder->io->options.timeout);
        opened = max64(opened, done);
        if (info->remote && is_small && done >= FEW_FILES && done == opened) {
            if (!open_following(req, dataset, number, &opened))
                return false;
        }
        source = open_next_file(req, dataset, &number);
    }
    if (req->error.code != ENOENT)
        return false;
    log_warning(&info->root.folder->io->log, "%s: meta/episodes has only %lld of %lld episodes",
                folder_name(info->root.folder), (long long)dataset->count,
                (long long)info->total_episodes);
    return true;
}

static bool read_lines(struct request *req, struct list_reader *reader)
{
    struct dataset *dataset = reader->dataset;
    buffer_put(&dataset->list_paths, EPISODES_LINES, sizeof EPISODES_LINES);
    return dataset_file_lines(req, &dataset->info->root, EPISODES_LINES, read_line, reader);
}

bool episode_list_read(struct request *req, struct dataset *dataset)
{
    /* A recording that has only just begun has no list. */
    if (dataset->info->total_episodes == 0)
        return true;
    struct list_reader reader = {.dataset = dataset};
    bool ok = dataset->info->is_v3 ? read_files(req, &reader) : read_lines(req, &reader);
    if (ok)
        ok = buffer_check(&dataset->list_paths, &req->error);
    dataset->cached.cost = reader.capacity * sizeof *dataset->episodes;
    buffer_free(&reader.tasks);
    return ok;
}
