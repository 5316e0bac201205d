/* A `meta/info.json`. */
#include "core/base/text.h"
#include "core/lerobot/info.h"
#include "tests/fuzz/fuzz.h"

static void check_format(const struct dataset_info *info, const char *format, const char *camera)
{
    struct path_fields fields = {info->is_v3, {7, INT64_C(1) << 48}, camera};
    struct buffer path = {0};
    struct error err;
    REQUIRE_OK(path_format(format, &fields, &path, &err), &err);
    REQUIRE(strlen(buffer_text(&path)) == path.size);
    buffer_free(&path);
}

static void check_info(const struct dataset_info *info)
{
    REQUIRE(info->fps > 0 && info->chunks_size > 0);
    REQUIRE(info->total_episodes >= 0 && info->total_frames >= 0);
    check_format(info, info->data_path, NULL);
    for (int64_t i = 0; i < info->cameras.count; i++) {
        REQUIRE(text_is_file_name(info->cameras.keys[i]));
        REQUIRE(feature_keys_find(&info->cameras, info->cameras.keys[i]) == i);
        check_format(info, info->video_path, info->cameras.keys[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dataset_info info = {0};
    struct error err;
    if (dataset_info_parse(cursor_of(data, size), &info, &err))
        check_info(&info);
    else
        REQUIRE_OK(err.code == ENOENT || error_is_permanent(&err), &err);
    arena_free(&info.arena);
    return 0;
}
