#include "fs/tree/heat.h"

#include "core/base/text.h"
#include "fs/tree/node.h"

#include <stdlib.h>

/* A stretch of frames has one set of places, where it replaces the least read. */
enum { SETS = 1024, WAYS = 8, PLACES = SETS * WAYS };

struct tally {
    uint64_t inode; /* of the video's directory */
    struct frames frames;
    int64_t video, reads;
    char *path, *source;
};

struct heat {
    pthread_mutex_t lock;
    struct tally tallies[PLACES];
};

struct heat *heat_new(struct error *err)
{
    struct heat *heat = allocate(1, sizeof *heat, err);
    if (heat)
        pthread_mutex_init(&heat->lock, NULL);
    return heat;
}

static void tally_free(struct tally *tally)
{
    free(tally->path);
    free(tally->source);
}

void heat_free(struct heat *heat)
{
    if (!heat)
        return;
    for (size_t i = 0; i < PLACES; i++)
        tally_free(&heat->tallies[i]);
    pthread_mutex_destroy(&heat->lock);
    free(heat);
}

static void count(struct tally *set, const struct node *directory,
                  const struct video_location *place, struct frames frames)
{
    struct tally *coldest = set;
    for (struct tally *tally = set; tally < set + WAYS; tally++) {
        if (tally->inode == directory->inode && tally->frames.first == frames.first &&
            tally->frames.end == frames.end) {
            tally->reads++;
            return;
        }
        coldest = tally->reads < coldest->reads ? tally : coldest;
    }
    struct error ignored;
    struct tally fresh = {.inode = directory->inode,
                          .frames = frames,
                          .video = max64(place->number, 0),
                          .reads = 1,
                          .path = node_path(directory, &ignored),
                          .source = text_copy(place->bytes.source->name, &ignored)};
    if (fresh.path && fresh.source) {
        tally_free(coldest);
        *coldest = fresh;
    } else {
        tally_free(&fresh);
    }
}

void heat_note(struct request *req, struct node *file, struct range read, struct frames frames)
{
    struct video_location place;
    struct request ignored = request_child(req);
    if (read.start != 0 || !place_of(&ignored, file, &place))
        return;
    const struct node *directory = file;
    while (directory->kind != &video_directory)
        directory = directory->parent;
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash =
        ((directory->inode + (uint64_t)frames.first) * odd + (uint64_t)frames.end) * odd;
    struct heat *heat = file->tree->heat;
    mutex_lock(&heat->lock);
    count(&heat->tallies[(hash >> 40) % SETS * WAYS], directory, &place, frames);
    mutex_unlock(&heat->lock);
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    int order = compare64(b->reads, a->reads);
    order = order ? order : strcmp(a->path, b->path);
    order = order ? order : compare64(a->frames.first, b->frames.first);
    return order ? order : compare64(a->frames.end, b->frames.end);
}

static json_t *describe(const struct tally *tally)
{
    json_t *line = json_object();
    json_put(&line, "path", json_text(tally->path));
    json_put(&line, "source", json_text(tally->source));
    json_put(&line, "video", json_integer(tally->video));
    json_put(&line, "first_frame", json_integer(tally->frames.first));
    json_put(&line, "frames", json_integer(tally->frames.end - tally->frames.first));
    json_put(&line, "reads", json_integer(tally->reads));
    return line;
}

bool heat_write(struct heat *heat, struct buffer *out, struct error *err)
{
    struct tally *used = allocate(PLACES, sizeof *used, err);
    if (!used)
        return false;
    size_t used_count = 0;
    bool ok = true;
    mutex_lock(&heat->lock);
    for (size_t i = 0; i < PLACES; i++)
        if (heat->tallies[i].reads)
            used[used_count++] = heat->tallies[i];
    qsort(used, used_count, sizeof *used, compare_tallies);
    for (size_t i = 0; ok && i < used_count; i++)
        ok = json_write(describe(&used[i]), false, out, err);
    mutex_unlock(&heat->lock);
    free(used);
    return ok;
}
