/* A moov's body: its tables, their order, and cuts of it, each of which is parsed again. */
#include "core/container/mp4/mp4_cut.h"
#include "core/container/mp4/mp4_track.h"
#include "core/video/timeline.h"
#include "tests/fuzz/boxes.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_PACKETS = TIMELINE_PART, CUTS = 4, LONGEST_CUT = 40 };

static void check_order(const struct order *order, struct range indexes)
{
    for (int64_t index = indexes.start; index < indexes.end; index++) {
        int64_t pts = order_pts(order, index);
        REQUIRE(order_display_index(order, order_packet(order, index)) == index);
        REQUIRE(index == 0 || order_pts(order, index - 1) <= pts);
        REQUIRE(order_end(order, index) > pts && order_from_time(order, pts) <= index);
    }
}

static int64_t source_of(const struct extents *mp4, int64_t offset)
{
    const struct extent *extent = &mp4->items[extents_find(mp4, offset)];
    return extent->kind != EXTENT_MEDIA ? -1 : extent->from + offset - extent->start;
}

/* The cut's samples are the bytes of the selected ones, and its edit shows the wanted ones. */
static void check_samples(const struct order *order, const struct selection *selection,
                          struct cursor sets, const struct extents *mp4,
                          const struct movie_track *cut)
{
    int64_t count = 0;
    for (int64_t i = selection->first; i <= selection->last; i++) {
        int64_t index = order_display_index(order, i);
        if (!selection_has(order, selection, index))
            continue;
        REQUIRE(count < cut->samples.count);
        int64_t prefix = count ? 0 : (int64_t)sets.left;
        struct packet from = track_packet(order->track, i);
        struct packet to = samples_at(&cut->samples, count++);
        REQUIRE(to.size == from.size + prefix);
        REQUIRE(from.size == 0 || source_of(mp4, to.offset + prefix) == from.offset);
        REQUIRE((to.pts >= cut->start && to.pts < cut->end) ==
                (index >= selection->wanted.start && index < selection->wanted.end));
    }
    REQUIRE(count == cut->samples.count && count == selection_count(order, selection));
}

static void try_timeline(const struct order *order, const struct selection *selection,
                         const struct timeline *timeline, int way)
{
    struct timeline_reader reader = {timeline, order, NULL};
    struct cut_request request = timeline_request(&reader);
    request.copy_audio = way != 0 && order->track->has_audio;
    request.prefix = cursor_of("sets", way == 1 ? 4 : 0);
    struct cut_plan plan = {0};
    struct error err;
    if (fuzz_accepted(mp4_cut_writer.plan(&request, &plan, &err), &err)) {
        struct movie cut;
        check_cut(buffer_cursor(&plan.file.made), extents_size(&plan.file),
                  range_length(selection->wanted), &cut);
        check_samples(order, selection, request.prefix, &plan.file, &cut.video);
        movie_free(&cut);
    }
    cut_plan_free(&plan);
}

static void try_cut(const struct order *order, struct range wanted, int way)
{
    struct selection selection = selection_of(order, wanted);
    if (way & 2)
        selection_pad(order, &selection);
    struct timeline timeline;
    struct error err;
    if (fuzz_accepted(timeline_open(order, NULL, &(struct timeline_edit){selection, 0}, 1, way & 1,
                                    &timeline, &err),
                      &err))
        try_timeline(order, &selection, &timeline, way);
    timeline_free(&timeline);
}

static void try_track(const struct track *track)
{
    struct order order;
    struct error err;
    if (fuzz_accepted(order_build(track, &order, &err), &err)) {
        for (int way = 0; way < CUTS; way++) {
            int64_t first = (track->count - 1) * way / (CUTS - 1);
            struct range wanted = {first, min64(first + LONGEST_CUT / (way + 1), track->count)};
            check_order(&order, wanted);
            try_cut(&order, wanted, way);
        }
    }
    order_free(&order);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct region media = {.length = GIB(1024)};
    struct track *track;
    struct error err;
    if (!fuzz_accepted(mp4_track_of_moov(cursor_of(data, size), &media, &track, &err), &err))
        return 0;
    if (track && track->count <= MOST_PACKETS)
        try_track(track);
    track_free(track);
    return 0;
}
