#include "core/video/copy.h"

#include "core/base/text.h"
#include "core/io/disk_cache.h"
#include "core/io/files.h"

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

static bool write_copy(struct request *req, void *context, int descriptor)
{
    const struct video *video = context;
    struct remux_map map = {0};
    bool ok = remux_write(req, &video->place.bytes, descriptor, &map) &&
              append(descriptor, map.sync_positions, (size_t)map.sync_count * sizeof(int64_t),
                     &req->error);
    free(map.sync_positions);
    map.sync_positions = NULL;
    return ok && append(descriptor, &map, sizeof map, &req->error);
}

static bool take_last(struct request *req, struct region *region, int64_t size, void *out)
{
    region->length -= size;
    return source_read(req, region->source, (struct range){region->length, region->length + size},
                       out);
}

static bool read_map(struct request *req, struct video *video)
{
    struct remux_map map;
    if (!take_last(req, &video->media, sizeof map, &map))
        return false;
    *video->map = map;
    video->map->sync_positions = allocate((size_t)map.sync_count, sizeof(int64_t), &req->error);
    return video->map->sync_positions &&
           take_last(req, &video->media, map.sync_count * (int64_t)sizeof(int64_t),
                     video->map->sync_positions);
}

static struct source *find_or_make(struct request *req, struct video *video)
{
    struct io *io = video->place.bytes.source->io;
    struct buffer name = {0};
    struct digest key;
    buffer_put(&name, &video->id, sizeof video->id);
    buffer_printf(&name, "%s %u %zu", GOPFS_VERSION, avformat_version(), sizeof(struct remux_map));
    bool named = digest_of(&name, &key, &req->error);
    buffer_free(&name);
    if (!named)
        return NULL;
    if (video->place.bytes.length > io->options.scan_limit) {
        error_set(&req->error, EREFUSED,
                  "it is no plain MP4, and at %s it is above scan_limit=; raise that, or store it "
                  "as MP4 with `gopfs pack --remux`",
                  text_of_size(video->place.bytes.length).text);
        return NULL;
    }
    struct source *copy = disk_cache_open(io->remuxed, key);
    return copy ? copy : disk_cache_make(req, io->remuxed, key, write_copy, video);
}

bool copy_open(struct request *req, struct video *video)
{
    struct source *copy = find_or_make(req, video);
    if (!copy)
        return false;
    if (!(video->map = allocate(1, sizeof *video->map, &req->error))) {
        source_release(copy);
        return false;
    }
    video->media = (struct region){copy, 0, copy->version.size};
    return read_map(req, video);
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
