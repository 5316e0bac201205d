#include "core/lerobot/info.h"

#include "core/base/text.h"
#include "core/storage/storage.h"

#include <stdlib.h>

#define VERSION_KEY "codebase_version"
#define LOWEST_FPS 1e-6
#define HIGHEST_FPS 1e6
#define LARGEST_TOTAL (INT64_C(1) << 48)
enum { USUAL_CHUNKS_SIZE = 1000 };

int64_t feature_keys_find(const struct feature_keys *features, const char *key)
{
    for (int64_t i = 0; i < features->count; i++)
        if (text_is(features->keys[i], key))
            return i;
    return -1;
}

static bool read_version(const json_t *json, struct dataset_info *info, struct error *err)
{
    const char *version = json_get_text(json, VERSION_KEY);
    if (!version)
        return error_errno(err, ENOENT);
    info->is_v3 = text_is(version, "v3.0");
    if (!info->is_v3 && !text_is(version, "v2.0") && !text_is(version, "v2.1"))
        return error_set(err, EREFUSED,
                         "LeRobot's format %.20s is not supported, only v2.0, v2.1 and v3.0",
                         version);
    return true;
}

static bool read_count(const json_t *json, const char *key, int64_t *out, struct error *err)
{
    *out = dataset_json_number(json, key, -1);
    if (*out < 0 || *out > LARGEST_TOTAL)
        return error_set(err, EDAMAGED, "%s is missing, or is no count", key);
    return true;
}

static bool read_numbers(const json_t *json, struct dataset_info *info, struct error *err)
{
    info->fps = json_number_value(json_object_get(json, "fps"));
    if (info->fps < LOWEST_FPS || info->fps > HIGHEST_FPS)
        return error_set(err, EDAMAGED, "fps is missing, or is no frame rate");
    info->chunks_size = dataset_json_number(json, "chunks_size", USUAL_CHUNKS_SIZE);
    if (info->chunks_size < 1)
        return error_set(err, EDAMAGED, "chunks_size is below 1");
    if (!read_count(json, "total_episodes", &info->total_episodes, err))
        return false;
    return read_count(json, "total_frames", &info->total_frames, err);
}

static bool read_keys(json_t *features, const char *dtype, struct arena *arena,
                      struct feature_keys *out, struct error *err)
{
    out->keys = arena_allocate(arena, json_object_size(features), sizeof *out->keys, err);
    if (!out->keys)
        return false;
    for (void *at = json_object_iter(features); at; at = json_object_iter_next(features, at)) {
        const char *key = json_object_iter_key(at);
        const char *type = json_get_text(json_object_iter_value(at), "dtype");
        if (!type || !text_is(type, dtype))
            continue;
        if (!text_is_file_name(key))
            return error_set(err, EDAMAGED, "the feature '%.300s' can't name a directory", key);
        out->keys[out->count] = arena_text(arena, key, err);
        if (!out->keys[out->count++])
            return false;
    }
    return true;
}

static bool read_features(const json_t *json, struct dataset_info *info, struct error *err)
{
    json_t *features = json_object_get(json, "features");
    if (!json_is_object(features))
        return error_set(err, EDAMAGED, "it has no features");
    if (!read_keys(features, "video", &info->arena, &info->cameras, err))
        return false;
    return read_keys(features, "image", &info->arena, &info->images, err);
}

/* `camera` stands for any. */
static const char *read_format(const json_t *json, const char *key, const char *camera,
                               struct dataset_info *info, struct error *err)
{
    const char *format = json_get_text(json, key);
    if (!format) {
        error_format(err, EDAMAGED, "it has no %s", key);
        return NULL;
    }
    struct path_fields fields = {.is_v3 = info->is_v3, .video_key = camera};
    struct buffer example = {0};
    bool ok = path_format(format, &fields, &example, err);
    buffer_free(&example);
    if (ok)
        return arena_text(&info->arena, format, err);
    error_prefix(err, "%s", key);
    return NULL;
}

static bool read_info(const json_t *json, struct dataset_info *info, struct error *err)
{
    if (!read_version(json, info, err))
        return false;
    if (!read_numbers(json, info, err))
        return false;
    if (!read_features(json, info, err))
        return false;
    info->data_path = read_format(json, "data_path", NULL, info, err);
    if (!info->data_path || info->cameras.count == 0)
        return info->data_path != NULL;
    info->video_path = read_format(json, "video_path", info->cameras.keys[0], info, err);
    return info->video_path != NULL;
}

bool dataset_info_parse(struct cursor text, struct dataset_info *out, struct error *err)
{
    /* Other programs have files of this name too. */
    if (text.left == 0 || !memmem(text.data, text.left, VERSION_KEY, strlen(VERSION_KEY)))
        return error_errno(err, ENOENT);
    json_t *json = json_read(text, err);
    if (!json)
        return false;
    bool ok = read_info(json, out, err);
    json_decref(json);
    return ok;
}

static void destroy(void *value)
{
    struct dataset_info *info = value;
    folder_release(info->root.folder);
    arena_free(&info->arena);
    free(info);
}

static bool read_file(struct request *req, struct dataset_info *info)
{
    info->remote = uri_is_remote(folder_name(info->root.folder));
    struct buffer text = {0};
    bool ok = dataset_file_text(req, &info->root, INFO_PATH, &text);
    if (ok && !dataset_info_parse(buffer_cursor(&text), info, &req->error))
        ok = dataset_file_failed(&info->root, INFO_PATH, &req->error);
    buffer_free(&text);
    return ok;
}

static void *load(struct request *req, void *context)
{
    struct dataset_info *info = allocate(1, sizeof *info, &req->error);
    if (!info)
        return NULL;
    info->root = *(const struct dataset_root *)context;
    folder_retain(info->root.folder);
    if (!read_file(req, info)) {
        destroy(info);
        return NULL;
    }
    info->cached.cost = sizeof *info + info->arena.size;
    return info;
}

struct dataset_info *dataset_info_open(struct request *req, const struct dataset_root *root)
{
    static const struct cache_kind kind = {CACHE_METADATA, load, destroy};
    struct cache_key key = {.kind = &kind, .id = root->id};
    return cache_get(req, root->folder->io->cache, &key, (void *)root);
}

struct source *dataset_numbered_file(struct request *req, const struct dataset_info *info,
                                     const char *camera, struct file_number number,
                                     int64_t edge_size)
{
    struct path_fields fields = {info->is_v3, number, camera};
    struct buffer path = {0};
    struct source *source = NULL;
    if (path_format(camera ? info->video_path : info->data_path, &fields, &path, &req->error)) {
        struct dataset_file file = {buffer_text(&path), camera ? SOURCE_HEAD : SOURCE_TAIL,
                                    edge_size};
        source = dataset_file_open(req, &info->root, &file);
    }
    buffer_free(&path);
    return source;
}

void dataset_next_numbers(const struct dataset_info *info, struct file_number number,
                          struct file_number out[2])
{
    bool is_full = number.file + 1 >= info->chunks_size;
    out[is_full] = (struct file_number){number.chunk, number.file + 1};
    out[!is_full] = (struct file_number){number.chunk + 1, 0};
}
