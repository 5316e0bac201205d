/* A moov's body: its tables, their order, and cuts of it, each of which is parsed again. */
#include "core/container/mp4/mp4_cut.h"
#include "tests/fuzz/boxes.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_SAMPLES = 5000, CUTS = 4, LONGEST_CUT = 40 };

static void check_order(const struct order *order, struct range ranks)
{
    for (int64_t rank = ranks.start; rank < ranks.end; rank++) {
        int64_t pts = order_pts(order, rank);
        REQUIRE(order_display_index(order, order_sample(order, rank)) == rank);
        REQUIRE(rank == 0 || order_pts(order, rank - 1) <= pts);
        REQUIRE(order_end(order, rank) > pts && order_from_time(order, pts) <= rank);
    }
}

static int64_t source_of(const struct mp4_cut *slice, int64_t offset)
{
    int64_t after;
    FIND_FIRST(after, 1, (int64_t)slice->count, slice->extents[at].start > offset);
    const struct extent *extent = &slice->extents[after - 1];
    return extent->made ? -1 : extent->from + offset - extent->start;
}

/* The cut's samples are the bytes of the selected ones, and its edit shows the wanted ones. */
static void check_samples(const struct mp4_cut_request *request, const struct mp4_cut *slice,
                          const struct movie_track *cut)
{
    const struct selection *selection = &request->selection;
    int64_t count = 0;
    for (int64_t i = selection->first; i <= selection->last; i++) {
        int64_t rank = order_display_index(request->order, i);
        if (!selection_has_rank(request->order, selection, rank))
            continue;
        REQUIRE(count < cut->samples.count);
        int64_t prefix = count ? 0 : (int64_t)request->prefix.left;
        struct sample from = samples_at(request->order->samples, i);
        struct sample to = samples_at(&cut->samples, count++);
        REQUIRE(to.size == from.size + prefix);
        REQUIRE(from.size == 0 || source_of(slice, to.offset + prefix) == from.offset);
        REQUIRE((to.pts >= cut->start && to.pts < cut->end) ==
                (rank >= selection->wanted.start && rank < selection->wanted.end));
    }
    REQUIRE(count == cut->samples.count && count == selection_count(request->order, selection));
}

static void try_cut(const struct movie *movie, const struct order *order, struct range wanted,
                    int way)
{
    struct mp4_cut_request request = {.movie = movie,
                                      .order = order,
                                      .selection = selection_of(order, wanted),
                                      .audio = way != 0,
                                      .seekable = way & 1,
                                      .prefix = cursor_of("sets", way == 1 ? 4 : 0)};
    if (way & 2)
        selection_pad(order, &request.selection);
    struct mp4_cut slice;
    struct error err;
    if (fuzz_accepted(mp4_cut_make(&request, &slice, &err), &err)) {
        struct movie cut;
        check_cut(buffer_cursor(&slice.made), slice.size, range_length(wanted), &cut);
        check_samples(&request, &slice, &cut.video);
        movie_free(&cut);
    }
    mp4_cut_free(&slice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct movie movie;
    struct order order = {0};
    struct error err;
    const struct samples *samples = &movie.video.samples;
    if (fuzz_accepted(movie_parse(cursor_of(data, size), GIB(1024), &movie, &err), &err) &&
        !movie.fragmented && samples->count <= MOST_SAMPLES &&
        fuzz_accepted(order_build(samples, &order, &err), &err)) {
        for (int way = 0; way < CUTS; way++) {
            int64_t first = (samples->count - 1) * way / (CUTS - 1);
            struct range wanted = {first, min64(first + LONGEST_CUT / (way + 1), samples->count)};
            check_order(&order, wanted);
            try_cut(&movie, &order, wanted, way);
        }
    }
    order_free(&order);
    movie_free(&movie);
    return 0;
}
