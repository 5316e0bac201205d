#include "core/video/sound_packets.h"

#include "core/container/audio.h"
#include "core/video/packets.h"
#include "core/video/properties.h"

#include <stdlib.h>

enum {
    MOST_PACKETS = 1 << 18,
    LARGEST_SAMPLE = MOST_CHANNELS * 8,
    JOINED_SAMPLES = 4096,
    THREADS = 8,
};
#define MOST_BYTES MIB(64)
/* The video between two packets is fetched with them if that is quicker than another request. */
#define WIDEST_GAP KIB(256)
#define LONGEST_FETCH MIB(4)

static bool add(struct sound_packets *list, const struct packet *packet, int64_t size,
                struct error *err)
{
    if (packet->codec != 0)
        return error_set(err, EREFUSED, "its audio changes its codec's settings at packet %lld",
                         (long long)packet->number);
    if (list->count == MOST_PACKETS || size > MOST_BYTES - list->size)
        return error_set(err, EREFUSED,
                         "a stretch of its audio needs more than %d packets or %d MiB to decode",
                         MOST_PACKETS, (int)(MOST_BYTES >> 20));
    if (!array_reserve(&list->packets, &list->capacity, list->count, sizeof *list->packets, err))
        return false;
    if (!array_reserve(&list->pieces, &list->piece_capacity, list->count, sizeof *list->pieces,
                       err))
        return false;
    list->packets[list->count] = (struct audio_packet){
        .number = packet->number, .time = packet->dts, .at = list->size, .size = size};
    list->pieces[list->count] = (struct piece){.range = {packet->offset, packet->offset + size}};
    list->count++;
    list->size += size;
    return true;
}

bool sound_packets_list(const struct video *video, struct range numbers, bool plain,
                        struct sound_packets *out, struct error *err)
{
    const struct track *track = video_track(video);
    while (numbers.start < numbers.end) {
        struct packet packet = audio_packet(track, numbers.start);
        int64_t count = 1;
        if (plain && packet.size <= LARGEST_SAMPLE)
            count = min64(audio_packets_alike(track, numbers.start),
                          min64(range_length(numbers), JOINED_SAMPLES));
        if (!add(out, &packet, packet.size * count, err))
            return false;
        numbers.start += count;
    }
    return true;
}

struct sound_fetch {
    size_t first, count;
    struct range unit;
};

struct sound_fetches {
    struct video *video;
    const struct piece *pieces;
    struct sound_fetch *list;
    size_t count;
};

static bool may_join(struct range unit, struct range next)
{
    return next.start <= unit.end + WIDEST_GAP && next.end >= unit.start - WIDEST_GAP &&
           range_length(range_cover(unit, next)) <= LONGEST_FETCH;
}

static void plan(struct sound_fetches *fetches, size_t piece_count)
{
    for (size_t i = 0; i < piece_count; i++) {
        struct range range = fetches->pieces[i].range;
        if (i == 0 || !may_join(fetches->list[fetches->count - 1].unit, range))
            fetches->list[fetches->count++] = (struct sound_fetch){.first = i, .unit = range};
        struct sound_fetch *last = &fetches->list[fetches->count - 1];
        last->unit = range_cover(last->unit, range);
        last->count++;
    }
}

static bool run_fetch(struct request *req, void *context, int64_t number)
{
    const struct sound_fetches *fetches = context;
    const struct sound_fetch *fetch = &fetches->list[number];
    struct read_hint hint = {.use = READ_PAYLOAD, .unit = fetch->unit, .next = -1};
    struct patience patience = request_patience(req);
    if (!video_read_media(req, fetches->video, &hint, fetches->pieces + fetch->first, fetch->count))
        return false;
    request_credit(req, patience, clock_now());
    return true;
}

bool sound_packets_read(struct request *req, struct video *video, struct sound_packets *packets)
{
    packets->bytes = allocate((size_t)packets->size, 1, &req->error);
    if (!packets->bytes)
        return false;
    for (size_t i = 0; i < packets->count; i++)
        packets->pieces[i].out = packets->bytes + packets->packets[i].at;

    struct sound_fetches fetches = {.video = video, .pieces = packets->pieces};
    fetches.list = allocate(packets->count, sizeof *fetches.list, &req->error);
    if (!fetches.list)
        return false;
    plan(&fetches, packets->count);
    struct parallel_loop loop = {.count = (int64_t)fetches.count,
                                 .threads = video_is_remote(video) ? THREADS : 1,
                                 .context = &fetches,
                                 .work = run_fetch};
    bool ok = parallel_run(req, &loop);
    free(fetches.list);
    return ok;
}

void sound_packets_free(struct sound_packets *packets)
{
    free(packets->packets);
    free(packets->pieces);
    free(packets->bytes);
    *packets = (struct sound_packets){0};
}
