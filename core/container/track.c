#include "core/container/track.h"

enum { BATCH = 64 };

bool track_is_sync(const struct track *track, int64_t packet)
{
    int64_t sync = track_sync_before(track, packet);
    return sync >= 0 && track_sync(track, sync) == packet;
}

int track_sync_codec(const struct track *track, int64_t sync)
{
    if (track->codec_count == 1)
        return 0;
    return track_packet(track, track_sync(track, sync)).codec;
}

struct range track_cover(const struct track *track, int64_t first, int64_t last)
{
    struct range cover = {INT64_MAX, 0};
    for (; first <= last; first += BATCH) {
        struct packet batch[BATCH];
        int64_t count = min64(BATCH, last + 1 - first);
        track_packets(track, first, count, batch);
        for (const struct packet *packet = batch; packet < batch + count; packet++)
            cover =
                range_cover(cover, (struct range){packet->offset, packet->offset + packet->size});
    }
    return cover;
}

struct range track_stored_range(const struct track *track, struct range media)
{
    return track->ops->stored_range ? track->ops->stored_range(track, media) : media;
}

struct read_hint track_stored_hint(const struct track *track, const struct read_hint *hint)
{
    struct read_hint stored = {hint->use, track_stored_range(track, hint->unit), -1};
    if (hint->next >= 0)
        stored.next = track_stored_range(track, (struct range){hint->next, hint->next + 1}).start;
    return stored;
}

bool track_read(struct request *req, const struct track *track, const struct read_hint *hint,
                const struct packet *packet, int64_t most, struct buffer *out)
{
    assert(most >= 0);
    int64_t size = min64(packet->size, most);
    if (packet->size > LARGEST_PACKET)
        return error_set(&req->error, EREFUSED, "a sample has %lld bytes, above the limit of %d",
                         (long long)packet->size, LARGEST_PACKET);
    if (packet->offset + size > track->media.length)
        return error_set(&req->error, EDAMAGED,
                         "a sample of %lld bytes at byte %lld is out of bounds",
                         (long long)packet->size, (long long)packet->offset);
    uint8_t *bytes = buffer_extend(out, (size_t)size);
    if (!bytes)
        return error_memory(&req->error);
    return track->ops->read(req, track, hint, packet, size, bytes);
}

static bool read_media(struct request *req, const struct track *track, const struct read_hint *hint,
                       const struct piece *pieces, size_t count)
{
    if (track->ops->read_media)
        return track->ops->read_media(req, track, hint, pieces, count);
    return region_read(req, &track->media, hint, pieces, count);
}

bool track_read_media(struct request *req, const struct track *track, const struct read_hint *hint,
                      const struct piece *pieces, size_t count)
{
    const struct region *media = &track->media;
    if (hint->use != READ_PAYLOAD)
        return read_media(req, track, hint, pieces, count);

    struct range all = {INT64_MAX, 0};
    for (size_t i = 0; i < count; i++)
        all = range_cover(all, pieces[i].range);
    if (all.start >= all.end)
        return true;
    if (all.end > media->length)
        return error_set(&req->error, EDAMAGED, "a sample ends at byte %lld, past the end at %lld",
                         (long long)all.end, (long long)media->length);

    struct read_hint fitted = *hint;
    fitted.unit.end = min64(fitted.unit.end, media->length);
    if (all.start < fitted.unit.start || all.end > fitted.unit.end)
        fitted = (struct read_hint){.use = READ_PAYLOAD, .unit = all, .next = -1};
    return read_media(req, track, &fitted, pieces, count);
}

void track_free(struct track *track)
{
    if (track)
        track->ops->free(track);
}
