/* A pack's footer. */
#include "core/pack/pack.h"
#include "tests/fuzz/fuzz.h"

static void check_regions(const struct pack *pack, int64_t size)
{
    int64_t end = 0;
    for (int64_t i = 0; i < 2 * pack->video_count; i++) {
        struct region region =
            i < pack->video_count ? pack_video(pack, i) : pack_index(pack, i - pack->video_count);
        REQUIRE(region.offset == end && region.length >= 0 && region.length <= size - end);
        end += region.length;
    }
}

static void check_runs(const struct pack *pack)
{
    int64_t rows = 0;
    for (const struct pack_run *run = pack->runs; run < pack->runs + pack->run_count; run++) {
        REQUIRE(run->first_row == rows && run->rows > 0);
        REQUIRE(run->video >= PACK_PLACEHOLDER && run->video < pack->video_count);
        REQUIRE(run->video < 0 ||
                (run->first_frame >= 0 && run->first_frame <= INT64_MAX - (run->rows - 1)));
        rows += run->rows;
        REQUIRE(pack_run_of(pack, run->first_row) == run && pack_run_of(pack, rows - 1) == run);
    }
    REQUIRE(rows == pack->row_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct request req = request_root();
    struct source *source = fuzz_source(cursor_of(data, size));
    bool is_pack;
    REQUIRE_OK(pack_detect(&req, source, &is_pack), &req.error);
    struct pack *pack = pack_open(&req, source);
    if (fuzz_accepted(pack, &req.error)) {
        REQUIRE(is_pack);
        check_regions(pack, (int64_t)size);
        check_runs(pack);
    }
    cache_release(pack);
    fuzz_source_free(source);
    return 0;
}
