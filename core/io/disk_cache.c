#include "core/io/disk_cache.h"

#include "core/base/text.h"
#include "core/io/backing.h"
#include "core/io/shelf.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

/* Stretches are cut at multiples of this, and those of one zone share a directory. */
#define ZONE MIB(4)
/* Damage that is found at the opening is only a miss. Past this size, looking takes too long. */
#define CHECKED_AT_ONCE MIB(32)

struct source *disk_cache_open(struct disk_cache *store, struct digest key)
{
    struct error ignored;
    struct entry *entry = shelf_find(store, shelf_name_of(key).text, key);
    if (!entry || (entry->size <= CHECKED_AT_ONCE && !entry_check(entry, &ignored))) {
        entry_close(entry);
        return NULL;
    }
    store->io->disk_hits++;
    return source_of_entry(store->io, entry, &ignored);
}

static bool open_temporary(struct draft *draft, struct error *err)
{
    /* /tmp is often held in memory, so it comes last. */
    const char *places[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && *places[i] && draft_open(draft, places[i], 0600, err)) {
            draft->file = draft_take(draft);
            return true;
        }
    return error_wrap(err, "no room for a temporary file");
}

static bool is_for_want_of_room(const struct error *err)
{
    return err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG || err->code == EROFS;
}

static struct source *open_draft(struct disk_cache *store, struct draft *draft, struct digest key,
                                 bool published, struct error *err)
{
    char *path = published ? shelf_path(store, shelf_name_of(key).text) : NULL;
    struct entry *entry = entry_open(draft_take(draft), key, path, err);
    free(path);
    return entry ? source_of_entry(store->io, entry, err) : NULL;
}

struct source *disk_cache_make(struct request *req, struct disk_cache *store, struct digest key,
                               bool (*write)(struct request *req, void *context, int descriptor),
                               void *context)
{
    struct draft draft;
    for (bool on_shelf = shelf_begin(store, 0, &draft);
         on_shelf || open_temporary(&draft, &req->error); on_shelf = false) {
        if (write(req, context, draft.file) && entry_seal(draft.file, key, NULL, &req->error)) {
            bool published = on_shelf && shelf_publish(req, store, &draft, shelf_name_of(key).text);
            return open_draft(store, &draft, key, published, &req->error);
        }
        draft_close(&draft);
        if (!on_shelf || !is_for_want_of_room(&req->error))
            break;
    }
    return NULL;
}

/* Reads `range` of an entry that must have `size` bytes. */
static bool read_entry(struct disk_cache *store, const char *name, struct digest key, int64_t size,
                       struct range range, void *out)
{
    struct error err;
    struct entry *entry = shelf_find(store, name, key);
    bool ok = entry && entry->size == size;
    if (ok && !entry_read(entry, range, out, &err)) {
        log_warning(&store->io->log, "%s: %s", store->root, err.text);
        ok = false;
    }
    entry_close(entry);
    return ok;
}

bool disk_cache_get(struct disk_cache *store, struct digest key, void *out, size_t size)
{
    struct range all = {0, (int64_t)size};
    return read_entry(store, shelf_name_of(key).text, key, all.end, all, out);
}

void disk_cache_put(struct request *req, struct disk_cache *store, struct digest key,
                    const void *data, size_t size)
{
    shelf_put(req, store, shelf_name_of(key).text, key, data, size);
}

/* An identity is a hash, so keys made by adding to it collide no more than identities do. */
static struct shelf_name zone_name(struct digest id, int64_t position)
{
    id.words[0] += (uint64_t)(position / ZONE);
    return shelf_name_of(id);
}

static struct digest stretch_key(struct digest id, struct range stretch)
{
    id.words[0] += (uint64_t)stretch.start;
    return id;
}

static struct shelf_name stretch_name(struct digest id, struct range stretch)
{
    struct shelf_name name = zone_name(id, stretch.start);
    size_t length = strlen(name.text);
    snprintf(name.text + length, sizeof name.text - length, "/%d-%d", (int)(stretch.start % ZONE),
             (int)range_length(stretch));
    return name;
}

/* The stretches of one zone, as last listed. */
struct zone {
    int64_t start;
    struct range *stretches;
    size_t count, capacity;
};

static void list_zone(struct disk_cache *store, struct digest id, struct zone *zone)
{
    char *path = shelf_path(store, zone_name(id, zone->start).text);
    DIR *directory = path ? opendir(path) : NULL;
    free(path);
    zone->count = 0;
    if (!directory)
        return;
    struct error ignored;
    for (const struct dirent *item; (item = readdir(directory));) {
        const char *text = item->d_name;
        int64_t offset, length;
        if (text_take_number(&text, &offset) && text_take(&text, "-") &&
            text_to_number(text, &length) && length <= ZONE - offset &&
            array_reserve(&zone->stretches, &zone->capacity, zone->count, sizeof(struct range),
                          &ignored))
            zone->stretches[zone->count++] =
                (struct range){zone->start + offset, zone->start + offset + length};
    }
    closedir(directory);
}

/* Reads the longest stored part of `rest` that holds `position`. Returns its length, or 0. */
static int64_t get_part(struct disk_cache *store, struct digest id, struct zone *zone,
                        int64_t position, struct range rest, uint8_t *out)
{
    if (zone->start != position - position % ZONE) {
        zone->start = position - position % ZONE;
        list_zone(store, id, zone);
    }
    struct range best = {0}, part = {0};
    for (size_t i = 0; i < zone->count; i++) {
        struct range common = range_overlap(zone->stretches[i], rest);
        if (common.start <= position && position < common.end &&
            range_length(common) > range_length(part)) {
            best = zone->stretches[i];
            part = common;
        }
    }
    struct range inside = {part.start - best.start, part.end - best.start};
    bool ok = range_length(part) &&
              read_entry(store, stretch_name(id, best).text, stretch_key(id, best),
                         range_length(best), inside, out + (part.start - rest.start));
    return ok ? range_length(part) : 0;
}

struct range disk_cache_get_ends(struct disk_cache *store, struct digest id, struct range range,
                                 void *out)
{
    struct zone zone = {.start = -1};
    struct range rest = range;
    uint8_t *to = out;
    int64_t size;
    for (; rest.start < rest.end && (size = get_part(store, id, &zone, rest.start, rest, to));
         to += size)
        rest.start += size;
    while (rest.start < rest.end && (size = get_part(store, id, &zone, rest.end - 1, rest, to)))
        rest.end -= size;
    free(zone.stretches);
    return rest;
}

void disk_cache_put_range(struct request *req, struct disk_cache *store, struct digest id,
                          struct range range, const void *data)
{
    for (struct range stretch = {.end = range.start}; stretch.end < range.end;) {
        stretch = (struct range){stretch.end, min64((stretch.end / ZONE + 1) * ZONE, range.end)};
        shelf_put(req, store, stretch_name(id, stretch).text, stretch_key(id, stretch),
                  (const uint8_t *)data + (stretch.start - range.start),
                  (size_t)range_length(stretch));
    }
}
