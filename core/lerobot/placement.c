#include "core/lerobot/placement.h"

#include "core/base/text.h"

#include <stdlib.h>

/* A recording has a row group for each episode. A converted file has far fewer. */
#define FOOTER_AN_EPISODE KIB(2)
#define LARGEST_FOOTER_GUESS MIB(4)
#define NARROW_ROW KIB(2)

/* One that the episode may be in. ENOENT if it is not there. */
static struct parquet *data_file_open(struct request *req, const struct dataset *dataset,
                                      const struct episode *episode, struct file_number number)
{
    int64_t footer = (range_length(episode->sharers) + 32) * FOOTER_AN_EPISODE;
    struct source *source = dataset_numbered_file(req, dataset->info, NULL, number,
                                                  min64(footer, LARGEST_FOOTER_GUESS));
    if (!source)
        return NULL;
    struct parquet *file = parquet_open(req, source);
    /* Whoever wants a frame will want its row too, and then that takes no request. */
    if (file && source->version.size / NARROW_ROW < parquet_row_count(file))
        data_file_choose_row(file, dataset->info);
    source_release(source);
    return file;
}

const struct parquet_field *data_file_choose(struct parquet *file, const char *name,
                                             struct error *err)
{
    const struct parquet_field *column = parquet_column(file, name);
    if (column)
        parquet_choose(file, column);
    else
        error_format(err, EDAMAGED, "its data file has no column %s", name);
    return column;
}

void data_file_choose_row(struct parquet *file, const struct dataset_info *info)
{
    const struct parquet_field *root = parquet_root(file);
    for (size_t i = 0; i < root->member_count; i++) {
        const struct parquet_field *column = &root->members[i];
        if (feature_keys_find(&info->images, column->name) < 0 && !text_is(column->name, "task"))
            parquet_choose(file, column);
    }
}

struct search {
    const struct dataset *dataset;
    const struct episode *episode;
    bool found;
    struct episode_place place;
    struct error miss; /* why it isn't where the list says */
};

/* Down to try_place, rows that are not the episode's are ENOENT. */

static bool read_first_row(struct request *req, struct search *search, struct parquet *file,
                           const struct parquet_field *index, const struct parquet_field *episodes)
{
    struct episode_place *place = &search->place;
    if (!parquet_integer(req, file, index, place->offset, &place->first_index))
        return false;
    if (place->offset == 0 || place->first_index == search->episode->first_row)
        return true;
    int64_t before;
    if (!parquet_integer(req, file, episodes, place->offset - 1, &before))
        return false;
    if (before == search->episode->index)
        return error_set(&req->error, ENOENT, "its rows start earlier than the list has them");
    return true;
}

static bool read_rows(struct request *req, struct search *search, struct parquet *file)
{
    int64_t length = search->episode->length, offset = search->place.offset;
    int64_t left = parquet_row_count(file) - offset;
    if (search->dataset->info->is_v3 ? left < length : left != length)
        return error_set(&req->error, ENOENT, "its length is %lld, but its data file has %lld rows",
                         (long long)length, (long long)max64(left, 0));
    const struct parquet_field *episodes = data_file_choose(file, "episode_index", &req->error);
    const struct parquet_field *index = data_file_choose(file, "index", &req->error);
    if (!episodes || !index)
        return false;
    /* Its frames will need these, and then take no request for them. */
    const struct parquet_field *timestamps = parquet_column(file, "timestamp");
    if (timestamps)
        parquet_choose(file, timestamps);
    parquet_expect(file, (struct range){offset, offset + length});
    if (!read_first_row(req, search, file, index, episodes))
        return false;
    for (int64_t frame = 0; frame < length; frame++) {
        int64_t episode;
        if (!request_check(req))
            return false;
        if (!parquet_integer(req, file, episodes, offset + frame, &episode))
            return false;
        if (episode != search->episode->index)
            return error_set(&req->error, ENOENT,
                             "the data's row in the place of its frame %lld is of episode %lld",
                             (long long)frame, (long long)episode);
    }
    return true;
}

/* Not finding the episode is no failure. */
static bool try_place(struct request *req, struct search *search, struct file_number number,
                      int64_t offset)
{
    if (search->found)
        return true;
    search->place = (struct episode_place){.file = number, .offset = offset};
    struct parquet *file = data_file_open(req, search->dataset, search->episode, number);
    if (file)
        search->found = read_rows(req, search, file);
    parquet_close(file);
    if (search->found)
        return true;
    if (!search->miss.code)
        search->miss = req->error;
    return req->error.code == ENOENT;
}

/* A converter names the previous file for the first episode of each later one. */
static bool try_neighbours(struct request *req, struct search *search)
{
    const struct dataset *dataset = search->dataset;
    const struct episode *episode = search->episode;
    if (episode->sharers.start > 0) {
        int64_t base = dataset->episodes[episode->sharers.start - 1].first_row;
        if (!try_place(req, search, episode->data, episode->first_row - base))
            return false;
    }
    if (episode != &dataset->episodes[episode->sharers.end - 1])
        return true;
    struct file_number next[2];
    dataset_next_numbers(dataset->info, episode->data, next);
    return try_place(req, search, next[0], 0);
}

/* ENOENT if the file is not there. */
static bool count_rows(struct request *req, const struct search *search, struct file_number number,
                       int64_t *rows)
{
    struct parquet *file = data_file_open(req, search->dataset, search->episode, number);
    if (!file)
        return false;
    *rows = parquet_row_count(file);
    parquet_close(file);
    request_extend(req, search->dataset->info->root.folder->io->options.timeout);
    return true;
}

/* As lerobot does: row N is the Nth of all the files. */
static bool try_by_row_counts(struct request *req, struct search *search)
{
    struct file_number next[2] = {{0, 0}, {0, 1}};
    int64_t offset = search->episode->first_row;
    for (int64_t files = 0; !search->found && files < search->dataset->count; files++) {
        int64_t rows;
        struct file_number number = next[0];
        if (!count_rows(req, search, number, &rows)) {
            if (req->error.code != ENOENT)
                return false;
            number = next[1];
            if (!count_rows(req, search, number, &rows))
                return req->error.code == ENOENT;
        }
        if (offset < rows)
            return try_place(req, search, number, offset);
        offset -= rows;
        dataset_next_numbers(search->dataset->info, number, next);
    }
    return true;
}

static bool run_search(struct request *req, struct search *search)
{
    const struct dataset *dataset = search->dataset;
    const struct episode *episode = search->episode;
    if (!dataset->rows_are_sums && range_length(episode->stated_rows) != episode->length)
        return error_set(&req->error, EDAMAGED, "its length is %lld, but its rows are %lld to %lld",
                         (long long)episode->length, (long long)episode->stated_rows.start,
                         (long long)episode->stated_rows.end);
    int64_t base = dataset->episodes[episode->sharers.start].first_row;
    if (!try_place(req, search, episode->data, episode->first_row - base))
        return false;
    if (dataset->info->is_v3) {
        if (!try_neighbours(req, search))
            return false;
        if (!try_by_row_counts(req, search))
            return false;
    }
    if (search->found)
        return true;
    return error_set(&req->error, EDAMAGED, "%s", search->miss.text);
}

struct cached_placement {
    struct cached cached;
    struct episode_place place;
};

static void *load(struct request *req, void *context)
{
    struct search search = *(const struct search *)context;
    if (!run_search(req, &search))
        return NULL;
    struct cached_placement *value = allocate(1, sizeof *value, &req->error);
    if (value)
        *value = (struct cached_placement){.cached.cost = sizeof *value, .place = search.place};
    return value;
}

bool placement_find(struct request *req, const struct dataset *dataset,
                    const struct episode *episode, struct episode_place *out)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, free};
    const struct dataset_root *root = &dataset->info->root;
    struct cache_key key = {.kind = &kind, .id = root->id, .numbers = {episode->index}};
    struct search search = {.dataset = dataset, .episode = episode};
    struct cached_placement *value = cache_get(req, root->folder->io->cache, &key, &search);
    if (!value)
        return false;
    *out = value->place;
    cache_release(value);
    return true;
}

struct parquet *placement_open(struct request *req, const struct dataset *dataset,
                               const struct episode *episode, struct episode_place *out)
{
    if (!placement_find(req, dataset, episode, out))
        return NULL;
    return data_file_open(req, dataset, episode, out->file);
}
