#include "fs/tree/heat.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <stdlib.h>

/* A stretch of frames has one set of counters, where it replaces the least read. */
enum { SETS = 1024, WAYS = 8, COUNTERS = SETS * WAYS };

struct heat_counter {
    uint64_t inode; /* of the video's directory */
    struct frames frames;
    int64_t video, reads;
    char *path, *source;
};

struct heat {
    pthread_mutex_t lock;
    struct heat_counter counters[COUNTERS];
};

struct heat *heat_new(struct error *err)
{
    return allocate(1, sizeof(struct heat), err);
}

static void counter_free(struct heat_counter *counter)
{
    free(counter->path);
    free(counter->source);
}

void heat_free(struct heat *heat)
{
    if (!heat)
        return;
    for (size_t i = 0; i < COUNTERS; i++)
        counter_free(&heat->counters[i]);
    free(heat);
}

static char *path_of(const struct heat_place *place, struct error *err)
{
    if (*place->below && !place->directory->parent)
        return text_copy(place->below, err);
    char *above = node_path(place->directory, err);
    if (!above || !*place->below)
        return above;
    char *path = text_format(err, "%s/%s", above, place->below);
    free(above);
    return path;
}

static void replace(struct heat_counter *counter, const struct heat_place *place, uint64_t inode,
                    struct frames frames)
{
    struct error ignored;
    char *path = path_of(place, &ignored);
    char *source = text_copy(place->video->bytes.source->name, &ignored);
    if (!path || !source) {
        free(path);
        free(source);
        return;
    }
    counter_free(counter);
    *counter = (struct heat_counter){
        .inode = inode,
        .frames = frames,
        .video = max64(place->video->number, 0),
        .reads = 1,
        .path = path,
        .source = source,
    };
}

static void count(struct heat_counter *set, const struct heat_place *place, uint64_t inode,
                  struct frames frames)
{
    struct heat_counter *coldest = set;
    for (struct heat_counter *counter = set; counter < set + WAYS; counter++) {
        if (counter->inode == inode && counter->frames.first == frames.first &&
            counter->frames.end == frames.end) {
            counter->reads++;
            return;
        }
        if (counter->reads < coldest->reads)
            coldest = counter;
    }
    replace(coldest, place, inode, frames);
}

void heat_note(struct heat *heat, const struct heat_place *place, struct frames frames)
{
    /* `rewrite` takes the counts for frames of the source, so a window's are moved there. */
    int64_t first = place->video->window.first_frame;
    frames = (struct frames){first + frames.first, first + frames.end};
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t inode = node_inode_below(place->directory, place->below);
    uint64_t hash = ((inode + (uint64_t)frames.first) * odd + (uint64_t)frames.end) * odd;
    mutex_lock(&heat->lock);
    count(&heat->counters[(hash >> 40) % SETS * WAYS], place, inode, frames);
    mutex_unlock(&heat->lock);
}

static int compare_counters(const void *left, const void *right)
{
    const struct heat_counter *a = left, *b = right;
    if (a->reads != b->reads)
        return compare64(b->reads, a->reads);
    int order = strcmp(a->path, b->path);
    if (order)
        return order;
    if (a->frames.first != b->frames.first)
        return compare64(a->frames.first, b->frames.first);
    return compare64(a->frames.end, b->frames.end);
}

static json_t *describe(const struct heat_counter *counter)
{
    json_t *line = json_object();
    json_put(&line, "path", json_text(counter->path));
    json_put(&line, "source", json_text(counter->source));
    json_put(&line, "video", json_integer(counter->video));
    json_put(&line, "first_frame", json_integer(counter->frames.first));
    json_put(&line, "frames", json_integer(counter->frames.end - counter->frames.first));
    json_put(&line, "reads", json_integer(counter->reads));
    return line;
}

/* The caller holds the lock, as the copies in `used` borrow their strings. */
static bool write_lines(const struct heat *heat, struct heat_counter *used, struct buffer *out,
                        struct error *err)
{
    size_t used_count = 0;
    for (size_t i = 0; i < COUNTERS; i++)
        if (heat->counters[i].reads)
            used[used_count++] = heat->counters[i];
    qsort(used, used_count, sizeof *used, compare_counters);
    for (size_t i = 0; i < used_count; i++)
        if (!json_write(describe(&used[i]), false, out, err))
            return false;
    return true;
}

bool heat_write(struct heat *heat, struct buffer *out, struct error *err)
{
    struct heat_counter *used = allocate(COUNTERS, sizeof *used, err);
    if (!used)
        return false;
    mutex_lock(&heat->lock);
    bool ok = write_lines(heat, used, out, err);
    mutex_unlock(&heat->lock);
    free(used);
    return ok;
}
