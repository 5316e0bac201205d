#include "core/pack/index_batch.h"

#include "core/pack/index.h"

#include <assert.h>

/* The indexes from `video` on that one read should bring; empty if that video's stays paged. */
static struct range plan_read(const struct index_batch *batch, int64_t video)
{
    const int64_t *offsets = batch->pack->index_offsets;
    int64_t most = clamp64(cache_limit(batch->pack->source->io->cache) / 4, MIB(1), MIB(128));
    int64_t end = video;
    while (end < batch->end && offsets[end + 1] - offsets[video] <= most &&
           (batch->every_page || offsets[end + 1] - offsets[end] <= INDEX_SMALL))
        end++;
    return (struct range){offsets[video], offsets[end]};
}

static bool hold(struct request *req, struct index_batch *batch, struct range range)
{
    index_batch_free(batch);
    uint8_t *to = buffer_extend(&batch->bytes, (size_t)range_length(range));
    if (!buffer_check(&batch->bytes, &req->error))
        return false;
    if (!region_read_range(req, region_of(batch->pack->source), &hint_metadata, range, to))
        return false;
    batch->held = range;
    return true;
}

struct keyframes *index_batch_open(struct request *req, struct index_batch *batch, int64_t video)
{
    struct region index = pack_index(batch->pack, video);
    assert(video < batch->end && index.length > 0);
    int64_t video_length = pack_video(batch->pack, video).length;
    if (index.offset < batch->held.start || index.offset + index.length > batch->held.end) {
        struct range range = plan_read(batch, video);
        if (range_length(range) == 0)
            return index_open(req, &index, video_length);
        if (!hold(req, batch, range))
            return NULL;
    }
    struct cursor rest =
        cursor_at(buffer_cursor(&batch->bytes), (uint64_t)(index.offset - batch->held.start));
    struct cursor bytes = cursor_take(&rest, (uint64_t)index.length);
    return index_open_bytes(req, &index, bytes, video_length);
}

void index_batch_free(struct index_batch *batch)
{
    buffer_free(&batch->bytes);
    batch->held = (struct range){0};
}
