/* Facts and recipes count from the packet before. So after a packet that both records have alike,
 * the second one's bytes go on the first as they are. */
#include "core/container/scan/record_join.h"

/* What is left of a stream of the second record. */
struct stream_rest {
    struct cursor facts;
    struct recipe_reader recipes;
    int64_t taken;
};

static struct stream_rest all_of(const struct scan_record *record, enum scanned_stream which)
{
    const struct stream_record *stream = &record->streams[which];
    return (struct stream_rest){
        .facts = buffer_cursor(&stream->facts),
        .recipes = {buffer_cursor(&stream->recipes), 0, record->summary.layouts[which].stride}};
}

static bool is_same_frame(const struct recorded_frame *a, const struct recorded_frame *b)
{
    const struct frame_facts *one = &a->facts, *other = &b->facts;
    return one->pts != AV_NOPTS_VALUE && one->pts == other->pts && one->dts == other->dts &&
           one->duration == other->duration && one->order == other->order &&
           one->sync == other->sync && a->codec == b->codec;
}

/* Its frames count from another start. */
static bool is_same_audio(const struct recorded_audio *a, const struct recorded_audio *b,
                          int64_t frames_missed)
{
    return a->stamp.pts != AV_NOPTS_VALUE && a->stamp.pts == b->stamp.pts &&
           a->stamp.frames_before == b->stamp.frames_before + frames_missed &&
           a->samples == b->samples && a->duration == b->duration;
}

/* Passes a packet's recipe, unless the stream is at its end or past `base`. */
static bool pass_recipe(struct stream_rest *rest, int64_t base)
{
    if (rest->facts.left == 0 || rest->recipes.base > base)
        return false;
    recipe_take(&rest->recipes);
    rest->taken++;
    return true;
}

static bool find_last_frame(const struct record_summary *first, struct stream_rest *rest)
{
    int64_t base = first->bases[SCANNED_VIDEO];
    for (struct recorded_frame frame = {0}; pass_recipe(rest, base);) {
        record_take_frame(&rest->facts, &frame);
        if (rest->recipes.base == base && is_same_frame(&first->last_frame, &frame))
            return true;
    }
    return false;
}

static bool find_last_audio(const struct record_summary *first, int64_t frames_missed,
                            struct stream_rest *rest)
{
    int64_t base = first->bases[SCANNED_AUDIO];
    if (first->counts[SCANNED_AUDIO] == 0)
        return rest->facts.left == 0;
    for (struct recorded_audio audio = {0}; pass_recipe(rest, base);) {
        record_take_audio(&rest->facts, &audio);
        if (rest->recipes.base == base && is_same_audio(&first->last_audio, &audio, frames_missed))
            return true;
    }
    return false;
}

/* The numbers of further descriptions and places in the spill would mean something else. */
static bool is_compatible(const struct scan_record *first, const struct scan_record *second)
{
    const struct record_summary *one = &first->summary, *other = &second->summary;
    struct cursor descriptions = buffer_cursor(&second->streams[SCANNED_VIDEO].descriptions);
    record_take_description(&descriptions);
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        const struct stream_layout *a = &one->layouts[i], *b = &other->layouts[i];
        if (a->stride != b->stride || a->pid != b->pid || a->annex_b != b->annex_b)
            return false;
    }
    return descriptions.left == 0 && other->spill_size == 0 &&
           one->strips_adts == other->strips_adts;
}

void record_join(struct scan_record *first, const struct scan_record *second)
{
    struct record_summary *summary = &first->summary;
    struct stream_rest rests[] = {all_of(second, SCANNED_VIDEO), all_of(second, SCANNED_AUDIO)};
    if (!is_compatible(first, second))
        return;
    if (!find_last_frame(summary, &rests[SCANNED_VIDEO]))
        return;
    int64_t frames_missed = summary->counts[SCANNED_VIDEO] - rests[SCANNED_VIDEO].taken;
    if (!find_last_audio(summary, frames_missed, &rests[SCANNED_AUDIO]))
        return;
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        const struct stream_rest *rest = &rests[i];
        buffer_put(&first->streams[i].facts, rest->facts.data, rest->facts.left);
        buffer_put(&first->streams[i].recipes, rest->recipes.in.data, rest->recipes.in.left);
        summary->counts[i] += second->summary.counts[i] - rest->taken;
    }
    summary->complete = true;
}
