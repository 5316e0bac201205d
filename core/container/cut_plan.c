#include "core/container/cut_plan.h"

#include <stdlib.h>

enum { CHUNKS_A_SECOND = 8, SHORTEST_CHUNK = 4096 };
/* Stretches of the media that lie further apart are fetched separately. */
#define WIDEST_GAP MIB(2)
#define OPEN_END (INT64_C(1) << 60)

void cut_plan_free(struct cut_plan *plan)
{
    extents_free(&plan->file);
    free(plan->fetches);
    free(plan->notes);
    *plan = (struct cut_plan){0};
}

size_t cut_plan_cost(const struct cut_plan *plan)
{
    return extents_cost(&plan->file) + plan->fetch_capacity * sizeof *plan->fetches +
           plan->notes_size;
}

static bool add_fetch(struct cut_plan *plan, struct range range, struct error *err)
{
    struct range *last = plan->fetch_count ? &plan->fetches[plan->fetch_count - 1] : NULL;
    if (last && range.start <= last->end + WIDEST_GAP && range.end >= last->start - WIDEST_GAP) {
        *last = range_cover(*last, range);
        return true;
    }
    if (!array_reserve(&plan->fetches, &plan->fetch_capacity, plan->fetch_count, sizeof range, err))
        return false;
    plan->fetches[plan->fetch_count++] = range;
    return true;
}

bool cut_plan_add_fetches(struct cut_plan *plan, struct extents *extents, struct error *err)
{
    if (!extents_finish(extents, err))
        return false;
    for (size_t i = 0; i < extents->count; i++) {
        const struct extent *extent = &extents->items[i];
        if (extent->kind != EXTENT_MEDIA && extent->kind != EXTENT_UNSHOWN)
            continue;
        int64_t size = range_length(extents_range(extents, i));
        if (!add_fetch(plan, (struct range){extent->from, extent->from + size}, err))
            return false;
    }
    return true;
}

struct range cut_part_times(const struct cut_request *request, size_t number,
                            const struct cut_part *part)
{
    const struct packet *last = &part->packets[part->count - 1];
    struct range times = {-OPEN_END, OPEN_END};
    if (number > 0)
        times.start = part->packets[0].dts - request->shown.start;
    if (number + 1 < request->part_count)
        times.end = last->dts + last->duration - request->shown.start;
    return times;
}

int64_t cut_pcm_chunk(const struct cut_pcm *pcm)
{
    return max64(pcm->format.rate / CHUNKS_A_SECOND, SHORTEST_CHUNK);
}

int64_t cut_pcm_border(const struct cut_request *request, int64_t time)
{
    const struct cut_pcm *pcm = &request->pcm;
    if (time <= 0 || pcm->samples == 0)
        return 0;
    int64_t chunk = cut_pcm_chunk(pcm);
    int64_t sample = rescale(time, pcm->format.rate, request->track->timescale);
    return min64(divide_up(sample, chunk) * chunk, pcm->samples);
}
