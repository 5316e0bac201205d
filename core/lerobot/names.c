#include "core/lerobot/names.h"

#include "core/lerobot/dataset.h"

/* A `camera` of -1 is the data. */
static bool put_paths(const struct dataset *dataset, int64_t camera, struct buffer *paths,
                      struct error *err)
{
    const struct dataset_info *info = dataset->info;
    struct path_fields fields = {.is_v3 = info->is_v3,
                                 .number = {-1, -1},
                                 .video_key = camera < 0 ? NULL : info->cameras.keys[camera]};
    for (int64_t i = 0; i < dataset->count; i++) {
        const struct episode *episode = &dataset->episodes[i];
        struct file_number number = camera < 0 ? episode->data : episode->videos[camera].file;
        if (file_number_equal(number, fields.number))
            continue;
        fields.number = number;
        if (!path_format(camera < 0 ? info->data_path : info->video_path, &fields, paths, err))
            return false;
        buffer_put_zeros(paths, 1);
    }
    return true;
}

bool dataset_name_files(struct request *req, void *pins, struct folder *top, struct buffer *paths)
{
    struct dataset_root root;
    if (!dataset_root_of(top, pins, &root, &req->error))
        return false;
    struct dataset *dataset = dataset_open(req, &root);
    if (!dataset)
        return error_is_permanent(&req->error);
    buffer_put(paths, dataset->list_paths.data, dataset->list_paths.size);
    if (dataset->count > 0)
        buffer_printf(paths, "%s%c", dataset->info->is_v3 ? TASKS_PARQUET : TASKS_LINES, 0);
    bool ok = true;
    for (int64_t camera = -1; ok && camera < dataset->info->cameras.count; camera++)
        ok = put_paths(dataset, camera, paths, &req->error);
    cache_release(dataset);
    return ok;
}
