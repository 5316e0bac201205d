/* A fragmented file, read as a local one and as a remote one. Whatever its index claims and a
 * search finds, both must come to the same track. */
#include "core/container/mp4/mp4_track.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_PACKETS = 5000 };

static struct track *open_track(struct source *source, bool remote)
{
    struct request req = request_root();
    struct buffer first_bytes = {0};
    struct track *track;
    source->remote = remote;
    fuzz_accepted(mp4_track_open(&req, region_of(source), NULL, &first_bytes, &track), &req.error);
    source->remote = false;
    buffer_free(&first_bytes);
    return track;
}

static void compare(const struct track *local, const struct track *remote)
{
    REQUIRE(local->count == remote->count && local->clock.base == remote->clock.base);
    for (int64_t i = 0; i < min64(local->count, MOST_PACKETS); i++) {
        struct packet packet = track_packet(local, i), same = track_packet(remote, i);
        REQUIRE(packet.offset == same.offset && packet.size == same.size);
        REQUIRE(packet.pts == same.pts && packet.sync == same.sync);
        REQUIRE(packet.size > 0 && packet.offset + packet.size <= local->media.length);
        REQUIRE(packet.codec < local->codec_count);
        REQUIRE(i == 0 || packet.dts > track_packet(local, i - 1).dts);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source *source = fuzz_source(cursor_of(data, size));
    source->io->options.scan_limit = INT64_MAX;
    struct track *local = open_track(source, false);
    struct track *remote = open_track(source, true);
    REQUIRE(!local == !remote);
    if (local && !local->plain_mp4)
        compare(local, remote);
    track_free(local);
    track_free(remote);
    fuzz_source_free(source);
    return 0;
}
