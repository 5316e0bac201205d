#include "core/video/copy.h"

#include "core/base/text.h"
#include "core/io/files.h"
#include "core/io/store.h"

#include <libavformat/avformat.h>
#include <stdlib.h>
#include <unistd.h>

/* The entry is the MP4, the sync samples' positions, and then the struct remux_map as it stands in
 * memory: the key names the build that wrote it. */

static bool append(int descriptor, const void *data, size_t size, struct error *err)
{
    return (lseek(descriptor, 0, SEEK_END) >= 0 || error_errno(err, errno)) &&
           file_write(descriptor, data, size, err);
}

static bool write_copy(void *context, int descriptor, struct error *err)
{
    const struct video *video = context;
    struct remux_map map = {0};
    bool ok = remux_write(&video->place.bytes, descriptor, &map, err) &&
              append(descriptor, map.sync_positions, (size_t)map.sync_count * sizeof(int64_t), err);
    free(map.sync_positions);
    map.sync_positions = NULL;
    return ok && append(descriptor, &map, sizeof map, err);
}

static bool take_last(struct region *region, int64_t size, void *out, struct error *err)
{
    region->length -= size;
    return source_read(region->source, (struct range){region->length, region->length + size}, out,
                       err);
}

static bool read_map(struct video *video, struct error *err)
{
    struct remux_map map;
    if (!take_last(&video->media, sizeof map, &map, err))
        return false;
    *video->map = map;
    video->map->sync_positions = allocate((size_t)map.sync_count, sizeof(int64_t), err);
    return video->map->sync_positions &&
           take_last(&video->media, map.sync_count * (int64_t)sizeof(int64_t),
                     video->map->sync_positions, err);
}

static struct source *find_or_make(struct video *video, struct error *err)
{
    struct io *io = video->place.bytes.source->io;
    struct buffer name = {0};
    struct digest key;
    buffer_put(&name, &video->id, sizeof video->id);
    buffer_printf(&name, "%s %u %zu", GOPFS_VERSION, avformat_version(), sizeof(struct remux_map));
    bool named = digest_of(&name, &key, err);
    buffer_free(&name);
    if (!named)
        return NULL;
    if (video->place.bytes.length > io->options.scan_limit) {
        error_set(err, EREFUSED,
                  "it is no plain MP4, and at %s it is above scan_limit=; raise that, or store it "
                  "as MP4 with `gopfs pack --remux`",
                  text_of_size(video->place.bytes.length).text);
        return NULL;
    }
    struct source *copy = store_open(io->remuxed, key);
    return copy ? copy : store_make(io->remuxed, key, write_copy, video, err);
}

bool copy_open(struct video *video, struct error *err)
{
    struct source *copy = find_or_make(video, err);
    if (!copy)
        return false;
    if (!(video->map = allocate(1, sizeof *video->map, err))) {
        source_release(copy);
        return false;
    }
    video->media = (struct region){copy, 0, copy->version.size};
    return read_map(video, err);
}

void copy_close(struct video *video)
{
    if (!video->map)
        return;
    source_release(video->media.source);
    free(video->map->sync_positions);
    free(video->map);
    video->map = NULL;
    video->media = video->place.bytes;
}
