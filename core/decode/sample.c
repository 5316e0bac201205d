#include "core/decode/sample.h"

#include "core/decode/decode_target.h"
#include "core/video/open.h"
#include "core/video/packets.h"

#include <assert.h>
#include <stdlib.h>

enum {
    LONGEST_PLAN = 4096, /* places; a longer sample is taken in stretches */
    MOST_FETCHERS = 64,
    LIKELY_GOP = 32,
};
/* Of the budget, for each thread that has a remote video open and a request under way. */
#define FETCHER_SHARE MIB(2)
/* Bytes that nobody wants are cheaper than a request up to here, as long as one connection is. */
#define NEAR_BYTES KIB(32)
#define LARGEST_JOINED MIB(1)

/* A frame at one place. Entries are sorted by video and frame. */
struct plan_entry {
    struct sample_frame frame;
    int64_t place;
    struct plan_video *video;
    struct plan_group *group; /* NULL until its video is open */
};

/* The entries that one decoder serves in one run. */
struct plan_group {
    struct plan_entry *first, *end;
    struct range packets; /* fetched together: its own, and those of groups nearby */
    bool goes_on;         /* a frame outside the part will want its decoder */
    bool taken;
};

struct plan_video {
    struct plan_entry *first, *end;
};

/* A thread takes up an entry, opens its video, and decodes its group unless that is taken. */
struct plan_task {
    int64_t rank;
    struct plan_entry *entry;
};

/* A group that is taken, by one of its entries, and a reference to its video. */
struct open_group {
    const struct plan_entry *entry;
    struct video *video;
};

struct plan {
    const struct sample *sample;
    struct sample_part part;
    struct decoder_pool *pool;
    const struct frame_sink *sink;
    bool remote;

    struct plan_entry *entries;
    struct plan_video *videos;
    struct plan_group *groups; /* each at the index of its first entry */
    struct plan_task *tasks;
    int64_t video_count, task_count;
    _Atomic int64_t first_untaken; /* of the tasks; it may lag behind */

    struct request all; /* the parent of every task's; the first failure cancels it */
    pthread_mutex_t lock;
    struct error *failure;
    struct open_group fetched[MOST_FETCHERS]; /* waiting for one of the threads that decode */
    int fetched_count, decoding;
};

static struct sample_frame frame_at(const struct sample *sample, int64_t place)
{
    return sample->frame(sample->context, place);
}

static int compare_entries(const void *left, const void *right)
{
    const struct plan_entry *a = left, *b = right;
    int order = video_location_compare(&a->frame.video, &b->frame.video);
    if (order == 0)
        order = compare64(a->frame.number, b->frame.number);
    return order ? order : compare64(a->place, b->place);
}

static int compare_tasks(const void *left, const void *right)
{
    return compare64(((const struct plan_task *)left)->rank,
                     ((const struct plan_task *)right)->rank);
}

static struct io *io_of(const struct plan *plan)
{
    return plan->entries->frame.video.bytes.source->io;
}

static void plan_free(struct plan *plan)
{
    for (int i = 0; i < plan->fetched_count; i++)
        cache_release(plan->fetched[i].video);
    free(plan->entries);
    free(plan->videos);
    free(plan->groups);
    free(plan->tasks);
}

/* Lists the entries and their videos. Free the plan in any case. */
static bool plan_list(struct plan *plan, struct error *err)
{
    struct range planned = plan->part.planned;
    size_t count = (size_t)range_length(planned);
    plan->entries = allocate(count, sizeof *plan->entries, err);
    plan->videos = allocate(count, sizeof *plan->videos, err);
    plan->groups = allocate(count, sizeof *plan->groups, err);
    plan->tasks = allocate(count, sizeof *plan->tasks, err);
    if (!plan->entries || !plan->videos || !plan->groups || !plan->tasks)
        return false;
    for (int64_t place = planned.start; place < planned.end; place++)
        plan->entries[place - planned.start] =
            (struct plan_entry){.frame = frame_at(plan->sample, place), .place = place};
    qsort(plan->entries, count, sizeof *plan->entries, compare_entries);

    struct plan_video *video = NULL;
    for (struct plan_entry *entry = plan->entries; entry < plan->entries + count; entry++) {
        if (!video ||
            video_location_compare(&video->first->frame.video, &entry->frame.video) != 0) {
            video = &plan->videos[plan->video_count++];
            video->first = entry;
        }
        video->end = entry + 1;
        entry->video = video;
        plan->remote |= entry->frame.video.bytes.source->remote;
    }
    return true;
}

static bool is_wanted(const struct plan *plan, const struct plan_entry *entry)
{
    return entry->place >= plan->part.places.start && entry->place < plan->part.places.end;
}

/* The wanted entry of the lowest place, or NULL. */
static struct plan_entry *earliest(const struct plan *plan, struct plan_entry *first,
                                   const struct plan_entry *end)
{
    struct plan_entry *found = NULL;
    for (struct plan_entry *entry = first; entry < end; entry++)
        if (is_wanted(plan, entry) && (!found || entry->place < found->place))
            found = entry;
    return found;
}

static void add_task(struct plan *plan, struct plan_entry *entry, bool urgent)
{
    if (entry)
        plan->tasks[plan->task_count++] =
            (struct plan_task){entry->place - (urgent ? plan->sample->count : 0), entry};
}

/* Threads that wait for a server leave the cores to others. */
static bool run_tasks(struct request *req, struct plan *plan, int cores, struct parallel_loop loop)
{
    struct io *io = io_of(plan);
    int64_t fetchers = min64(cache_limit(io->cache) / FETCHER_SHARE, MOST_FETCHERS);
    qsort(plan->tasks, (size_t)plan->task_count, sizeof *plan->tasks, compare_tasks);
    loop.count = plan->task_count;
    loop.threads = plan->remote ? (int)max64(cores, fetchers) : cores;
    loop.pool = io->pool;
    return parallel_run(req, &loop);
}

static bool name_video(const struct plan *plan, const struct plan_entry *entry, struct error *err)
{
    if (plan->sample->names_videos)
        error_prefix(err, "%s", video_name(&entry->frame.video).text);
    return false;
}

struct video_walk {
    struct plan plan;
    const struct video_visitor *visitor;
};

static bool open_ahead(struct request *req, void *context, int64_t item)
{
    const struct plan *plan = &((const struct video_walk *)context)->plan;
    const struct plan_entry *entry = plan->tasks[item].entry;
    struct video *video = video_open(req, &entry->frame.video);
    if (!video)
        return name_video(plan, entry, &req->error);
    cache_release(video);
    request_extend(req, io_of(plan)->options.timeout);
    return true;
}

static bool show_video(struct request *req, void *context, int64_t item)
{
    const struct video_walk *walk = context;
    const struct plan_entry *entry = walk->plan.tasks[item].entry;
    request_extend(req, io_of(&walk->plan)->options.timeout);
    struct video *video = video_open(req, &entry->frame.video);
    if (!video)
        return name_video(&walk->plan, entry, &req->error);
    bool ok = walk->visitor->visit(req, walk->visitor->context, video, entry->place);
    cache_release(video);
    return ok;
}

static bool walk_videos(struct request *req, struct video_walk *walk)
{
    struct plan *plan = &walk->plan;
    if (!plan_list(plan, &req->error))
        return false;
    bool all_open = true;
    for (struct plan_video *at = plan->videos; at < plan->videos + plan->video_count; at++) {
        add_task(plan, earliest(plan, at->first, at->end), false);
        struct video *video = video_peek(&at->first->frame.video);
        all_open &= video != NULL;
        cache_release(video);
    }
    plan->remote &= !all_open;
    struct parallel_loop loop = {.context = walk, .work = open_ahead, .finish = show_video};
    if (!run_tasks(req, plan, all_open ? 1 : processor_count(), loop))
        return false;
    request_extend(req, io_of(plan)->options.timeout);
    return true;
}

bool sample_each_video(struct request *req, const struct sample *sample,
                       const struct video_visitor *visitor)
{
    for (int64_t start = 0; start < sample->count; start += LONGEST_PLAN) {
        struct range places = {start, min64(start + LONGEST_PLAN, sample->count)};
        struct video_walk walk = {{.sample = sample, .part = {places, places}}, visitor};
        bool ok = walk_videos(req, &walk);
        plan_free(&walk.plan);
        if (!ok)
            return false;
    }
    return true;
}

static bool follows(struct sample_frame frame, struct sample_frame next)
{
    return video_location_compare(&frame.video, &next.video) == 0 && next.number >= frame.number;
}

/* Whether the frame after the planned places wants the group's decoder. */
static bool leads_on(const struct plan *plan, const struct plan_group *group,
                     const struct video *video)
{
    int64_t after = plan->part.planned.end;
    if (after == plan->sample->count)
        return false;
    struct sample_frame last = group->end[-1].frame, next = frame_at(plan->sample, after);
    return follows(last, next) && decode_shares_gop(video, last.number, next.number);
}

static bool has_frame(const struct video *video, const struct plan_entry *entry)
{
    return entry->frame.number >= 0 && entry->frame.number < video_frame_count(video);
}

static struct range packets_of(const struct plan_group *group, const struct video *video)
{
    if (!has_frame(video, group->first))
        return (struct range){0};
    struct range wanted = {video_display_index(video, group->first->frame.number),
                           video_display_index(video, group->end[-1].frame.number) + 1};
    struct selection selection = selection_of(video_order(video), wanted);
    int64_t last = random_access_last_needed(video, &selection);
    if (group->goes_on)
        last = video_last_before_sync(video, last);
    return (struct range){selection.first, last + 1};
}

static int64_t bytes_of(const struct video *video, struct range packets)
{
    struct read_hint hint = video_hint(video, packets.start, packets.end - 1);
    return video_stored_range(video, &hint).length;
}

static bool are_near(const struct video *video, struct range packets, struct range next)
{
    if (range_length(packets) == 0 || range_length(next) == 0 || next.start < packets.start)
        return false;
    if (next.start <= packets.end)
        return true;
    if (next.start - packets.end > LIKELY_GOP)
        return false;
    return bytes_of(video, (struct range){packets.end, next.start}) <= NEAR_BYTES &&
           bytes_of(video, range_cover(packets, next)) <= LARGEST_JOINED;
}

static void join_groups(const struct plan_video *planned, const struct video *video)
{
    for (struct plan_entry *first = planned->first, *end; first < planned->end; first = end) {
        struct range packets = first->group->packets;
        for (end = first->group->end; end < planned->end; end = end->group->end) {
            if (!are_near(video, packets, end->group->packets))
                break;
            packets = range_cover(packets, end->group->packets);
        }
        for (struct plan_entry *at = first; at < end; at = at->group->end)
            at->group->packets = packets;
    }
}

static void find_groups(struct plan *plan, const struct plan_video *planned,
                        const struct video *video)
{
    for (struct plan_entry *entry = planned->first; entry < planned->end;) {
        struct plan_group *group = &plan->groups[entry - plan->entries];
        group->first = entry;
        do {
            entry->group = group;
            entry++;
        } while (entry < planned->end &&
                 decode_shares_gop(video, entry[-1].frame.number, entry->frame.number));
        group->end = entry;
        group->goes_on = leads_on(plan, group, video);
        if (video_is_remote(video))
            group->packets = packets_of(group, video);
    }
    if (video_is_remote(video))
        join_groups(planned, video);
}

/* Tasks go by place, as the reader does. But each remote video is opened as early as can be. */
static void list_tasks(struct plan *plan, const struct plan_video *planned)
{
    struct plan_entry *leader = earliest(plan, planned->first, planned->end);
    if (!leader)
        return;
    struct video *video = video_peek(&leader->frame.video);
    if (!video) {
        for (struct plan_entry *entry = planned->first; entry < planned->end; entry++)
            if (is_wanted(plan, entry))
                add_task(plan, entry, entry == leader && plan->remote);
        return;
    }
    find_groups(plan, planned, video);
    cache_release(video);
    for (struct plan_entry *entry = planned->first; entry < planned->end; entry = entry->group->end)
        add_task(plan, earliest(plan, entry, entry->group->end), false);
}

/* A group's wanted frames, as a list takes them. */
struct group_frames {
    const struct frame_sink *sink;
    struct video_frame *frames;
    int64_t *places;
};

static bool use_at_place(void *context, const struct decoded *decoded, struct error *err)
{
    const struct group_frames *wanted = context;
    struct decoded placed = *decoded;
    placed.index = (size_t)wanted->places[decoded->index];
    return wanted->sink->use(wanted->sink->context, &placed, err);
}

/* A lone frame has none, and so takes part in readahead as one of a run. */
static int64_t array_end_of(const struct plan *plan, const struct plan_group *group,
                            const struct video *video)
{
    if (plan->sample->count == 1 || !has_frame(video, group->first))
        return 0;
    return group->goes_on ? video_frame_count(video) : group->end[-1].frame.number + 1;
}

static bool decode_group(struct request *req, const struct plan *plan, struct decode_run *run,
                         struct open_group open)
{
    const struct plan_group *group = open.entry->group;
    size_t most = (size_t)(group->end - group->first);
    struct group_frames wanted = {plan->sink, allocate(most, sizeof *wanted.frames, &req->error),
                                  allocate(most, sizeof *wanted.places, &req->error)};
    bool ok = wanted.frames && wanted.places;
    struct frame_list list = {.frames = wanted.frames,
                              .array_end = array_end_of(plan, group, open.video),
                              .packets = group->packets};
    for (const struct plan_entry *entry = group->first; ok && entry < group->end; entry++) {
        if (!is_wanted(plan, entry))
            continue;
        wanted.frames[list.count] = (struct video_frame){open.video, entry->frame.number};
        wanted.places[list.count++] = entry->place;
    }
    if (ok)
        ok = decode_run_list(req, run, &list, &(struct frame_sink){use_at_place, &wanted});
    free(wanted.frames);
    free(wanted.places);
    return ok;
}

static bool is_taken(struct plan *plan, const struct plan_entry *entry)
{
    mutex_lock(&plan->lock);
    bool taken = entry->group && entry->group->taken;
    mutex_unlock(&plan->lock);
    return taken;
}

/* NULL if another thread has it. */
static const struct plan_group *take_group(struct plan *plan, const struct plan_entry *entry,
                                           const struct video *video)
{
    mutex_lock(&plan->lock);
    if (!entry->group)
        find_groups(plan, entry->video, video);
    struct plan_group *group = entry->group->taken ? NULL : entry->group;
    entry->group->taken = true;
    mutex_unlock(&plan->lock);
    return group;
}

/* Whether to fetch it apart from decoding: if it is remote and small, and has to share the cores.
 */
static bool is_worth_fetching(const struct plan *plan, const struct plan_group *group,
                              const struct video *video)
{
    if (plan->task_count <= decoder_pool_cores(plan->pool) || range_length(group->packets) == 0)
        return false;
    return bytes_of(video, group->packets) <= LARGEST_JOINED;
}

static bool fetch_group(struct request *req, const struct plan_group *group, struct video *video)
{
    struct read_hint hint = video_hint(video, group->packets.start, group->packets.end - 1);
    hint.next = -1;
    return video_fetch(req, video, &hint, group->packets.start);
}

/* Leaves a fetched group to the threads that are decoding, if they take all cores. */
static bool leave_to_others(struct plan *plan, struct open_group group)
{
    mutex_lock(&plan->lock);
    bool left =
        plan->decoding >= decoder_pool_cores(plan->pool) && plan->fetched_count < MOST_FETCHERS;
    if (left)
        plan->fetched[plan->fetched_count++] = group;
    else
        plan->decoding++;
    mutex_unlock(&plan->lock);
    return left;
}

/* Takes the group that was left and is wanted first. Without one, the thread stops decoding. */
static bool take_fetched(struct plan *plan, struct open_group *out)
{
    mutex_lock(&plan->lock);
    struct open_group *first = NULL;
    for (struct open_group *at = plan->fetched; at < plan->fetched + plan->fetched_count; at++)
        if (!first || at->entry->place < first->entry->place)
            first = at;
    if (first) {
        *out = *first;
        *first = plan->fetched[--plan->fetched_count];
    } else {
        plan->decoding--;
    }
    mutex_unlock(&plan->lock);
    return first != NULL;
}

/* Takes the first group of a local plan that is still to be had, if its video is open. */
static bool take_local(struct plan *plan, struct open_group *out)
{
    if (plan->remote)
        return false;
    for (int64_t item = plan->first_untaken; item < plan->task_count; item++) {
        const struct plan_entry *entry = plan->tasks[item].entry;
        if (is_taken(plan, entry))
            continue;
        *out = (struct open_group){entry, video_peek(&entry->frame.video)};
        if (!out->video)
            return false;
        plan->first_untaken = item + 1;
        if (take_group(plan, entry, out->video))
            return true;
        cache_release(out->video);
    }
    return false;
}

static bool fail_plan(struct request *req, struct plan *plan, const struct plan_entry *entry)
{
    name_video(plan, entry, &req->error);
    mutex_lock(&plan->lock);
    if (!plan->all.cancelled)
        *plan->failure = req->error;
    request_cancel(&plan->all);
    mutex_unlock(&plan->lock);
    return false;
}

/* Decodes a group, and after it all that `take_next` gives. It releases their videos. */
static bool decode_groups(struct request *req, struct plan *plan, struct open_group open,
                          bool (*take_next)(struct plan *plan, struct open_group *out))
{
    struct decode_run run;
    decode_run_begin(&run, plan->pool);
    bool ok;
    do {
        ok = decode_group(req, plan, &run, open);
        cache_release(open.video);
        request_extend(req, io_of(plan)->options.timeout);
    } while (ok && take_next(plan, &open));
    decode_run_end(&run);
    if (!ok)
        return fail_plan(req, plan, open.entry);
    return true;
}

static bool run_task(struct request *req, void *context, int64_t item)
{
    struct plan *plan = context;
    const struct plan_entry *entry = plan->tasks[item].entry;
    if (is_taken(plan, entry))
        return true;
    struct open_group open = {entry, video_open(req, &entry->frame.video)};
    if (!open.video)
        return fail_plan(req, plan, entry);
    const struct plan_group *group = take_group(plan, entry, open.video);
    if (!group) {
        cache_release(open.video);
        request_extend(req, io_of(plan)->options.timeout);
        return true;
    }
    if (!is_worth_fetching(plan, group, open.video))
        return decode_groups(req, plan, open, take_local);
    if (!fetch_group(req, group, open.video)) {
        cache_release(open.video);
        return fail_plan(req, plan, entry);
    }
    request_extend(req, io_of(plan)->options.timeout);
    if (leave_to_others(plan, open))
        return true;
    return decode_groups(req, plan, open, take_fetched);
}

static bool decode_plan(struct request *req, struct plan *plan)
{
    if (!plan_list(plan, &req->error))
        return false;
    for (int64_t i = 0; i < plan->video_count; i++)
        list_tasks(plan, &plan->videos[i]);
    plan->all = request_child(req);
    plan->failure = &req->error;
    struct parallel_loop loop = {.context = plan, .work = run_task};
    if (!run_tasks(&plan->all, plan, decoder_pool_cores(plan->pool), loop))
        return false;
    request_extend(req, io_of(plan)->options.timeout);
    return true;
}

bool sample_decode_part(struct request *req, struct decoder_pool *pool, const struct sample *sample,
                        struct sample_part part, const struct frame_sink *sink)
{
    assert(part.planned.start <= part.places.start && part.places.end <= part.planned.end);
    for (int64_t start = part.planned.start; start < part.planned.end; start += LONGEST_PLAN) {
        struct range planned = {start, min64(start + LONGEST_PLAN, part.planned.end)};
        struct plan plan = {.sample = sample,
                            .part = {range_overlap(part.places, planned), planned},
                            .pool = pool,
                            .sink = sink};
        bool ok = decode_plan(req, &plan);
        plan_free(&plan);
        if (!ok)
            return false;
    }
    return true;
}

bool sample_decode(struct request *req, struct decoder_pool *pool, const struct sample *sample,
                   const struct frame_sink *sink)
{
    struct range all = {0, sample->count};
    return sample_decode_part(req, pool, sample, (struct sample_part){all, all}, sink);
}

bool sample_goes_on(const struct sample *sample, int64_t place)
{
    struct sample_frame frame = frame_at(sample, place - 1), next = frame_at(sample, place);
    if (!follows(frame, next))
        return false;
    struct video *video = video_peek(&frame.video);
    if (!video)
        return next.number - frame.number < LIKELY_GOP;
    bool shared = decode_shares_gop(video, frame.number, next.number);
    cache_release(video);
    return shared;
}

struct sample_copy {
    struct sample sample;
    struct range places;
    struct sample_frame frames[];
};

static struct sample_frame copied_frame(const void *context, int64_t place)
{
    const struct sample_copy *copy = context;
    assert(place >= copy->places.start && place < copy->places.end);
    return copy->frames[place - copy->places.start];
}

struct sample *sample_copy(const struct sample *sample, struct range planned, struct error *err)
{
    struct range places = {planned.start, min64(planned.end + 1, sample->count)};
    size_t size = (size_t)range_length(places) * sizeof(struct sample_frame);
    struct sample_copy *copy = allocate(1, sizeof *copy + size, err);
    if (!copy)
        return NULL;
    copy->sample = *sample;
    copy->sample.frame = copied_frame;
    copy->sample.context = copy;
    copy->places = places;
    for (int64_t i = 0; i < range_length(places); i++) {
        copy->frames[i] = frame_at(sample, places.start + i);
        source_retain(copy->frames[i].video.bytes.source);
    }
    return &copy->sample;
}

void sample_copy_free(struct sample *sample)
{
    if (!sample)
        return;
    struct sample_copy *copy = (struct sample_copy *)sample;
    for (int64_t i = 0; i < range_length(copy->places); i++)
        source_release(copy->frames[i].video.bytes.source);
    free(copy);
}
