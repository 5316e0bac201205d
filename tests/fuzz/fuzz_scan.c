/* A video that is scanned, or read by its AVI index, and whose record is stored, read back and made
 * into a track. An input is a header, a video's start, which is never mutated since libavformat has
 * fuzzers of its own, and a rest: that of the video, or else changes to its record. */
#include "core/container/scan/pass.h"
#include "core/container/scan/scan_tables.h"
#include "core/io/disk_cache.h"
#include "core/io/files.h"
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

enum { HEADER_SIZE = 5, CHANGE_SIZE = 4, MOST_PACKETS = 200, LARGEST_READ = 1 << 20 };
enum { TRAILER_SIZES = 96 }; /* those of the buffers, which end the record's file */

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    (void)seed;
    size_t fixed = HEADER_SIZE + cursor_peek_be(cursor_of(data, size), 1, 4);
    if (fixed > size || fixed >= most)
        return size;
    return fixed + LLVMFuzzerMutate(data + fixed, size - fixed, most - fixed);
}

struct stored_scan {
    const struct region *video;
    struct cursor bytes, changes;
};

/* The records of the videos that are never mutated, since a scan is most of the work. */
static struct known_scan {
    struct buffer video;
    struct scan_record record;
} known[16];

static void copy_record(const struct scan_record *from, struct scan_record *to)
{
    to->summary = from->summary;
    for (int i = 0; i < SCANNED_STREAMS; i++) {
        const struct stream_record *stream = &from->streams[i];
        buffer_put(&to->streams[i].facts, stream->facts.data, stream->facts.size);
        buffer_put(&to->streams[i].recipes, stream->recipes.data, stream->recipes.size);
        buffer_put(&to->streams[i].descriptions, stream->descriptions.data,
                   stream->descriptions.size);
    }
}

static bool get_record(struct request *req, const struct stored_scan *scan, int spill,
                       struct scan_record *out)
{
    struct known_scan *slot = known, *end = known + COUNT_OF(known);
    for (; slot < end && slot->video.size; slot++) {
        if (cursor_equals(buffer_cursor(&slot->video), scan->bytes)) {
            copy_record(&slot->record, out);
            return true;
        }
    }
    bool resumable;
    if (!scan_pass(req, scan->video, (struct digest){0}, out, spill, &resumable))
        return false;
    if (slot < end && scan->changes.left && out->summary.spill_size == 0) {
        buffer_put(&slot->video, scan->bytes.data, scan->bytes.left);
        copy_record(out, &slot->record);
    }
    return true;
}

static void change_byte(void *bytes, size_t size, struct cursor change)
{
    size_t at = cursor_be(&change, 2);
    if (size)
        ((uint8_t *)bytes)[at % size] ^= cursor_u8(&change);
}

/* Each change names a part of the record, a place in it, and bits to flip there. */
static void change_record(struct scan_record *record, struct cursor changes)
{
    while (changes.left >= CHANGE_SIZE) {
        struct cursor change = cursor_take(&changes, CHANGE_SIZE);
        unsigned part = cursor_u8(&change), which = part & 1;
        struct stream_record *stream = &record->streams[which];
        struct record_summary *summary = &record->summary;
        const struct {
            void *bytes;
            size_t size;
        } parts[] = {
            {stream->facts.data, stream->facts.size},
            {stream->recipes.data, stream->recipes.size},
            {stream->descriptions.data, stream->descriptions.size},
            {&summary->counts[which], sizeof(int64_t)},
            {&summary->layouts[which], offsetof(struct stream_layout, annex_b)},
            {&summary->timing, offsetof(struct stream_timing, stores_no_pts)},
            {&summary->spill_size, sizeof(int64_t)},
        };
        if (part / 2 < COUNT_OF(parts))
            change_byte(parts[part / 2].bytes, parts[part / 2].size, change);
    }
}

static void change_sizes(int descriptor, struct cursor changes)
{
    uint8_t sizes[TRAILER_SIZES];
    off_t at = lseek(descriptor, 0, SEEK_END) - TRAILER_SIZES;
    REQUIRE(pread(descriptor, sizes, sizeof sizes, at) == sizeof sizes);
    while (changes.left >= CHANGE_SIZE) {
        struct cursor change = cursor_take(&changes, CHANGE_SIZE);
        if (cursor_u8(&change) == UINT8_MAX)
            change_byte(sizes, sizeof sizes, change);
    }
    REQUIRE(pwrite(descriptor, sizes, sizeof sizes, at) == sizeof sizes);
}

static bool store(struct request *req, void *context, int descriptor)
{
    const struct stored_scan *scan = context;
    struct scan_record record = {0};
    bool ok = get_record(req, scan, descriptor, &record);
    if (ok) {
        change_record(&record, scan->changes);
        REQUIRE_OK(record_write(&record, descriptor, &req->error), &req->error);
        change_sizes(descriptor, scan->changes);
    }
    record_free(&record);
    return ok;
}

/* Only a record that was changed may turn out to be damaged, or not to fit its video. */
static bool accepted(bool ok, bool changed, const struct error *err)
{
    if (!ok && changed && (err->code == EIO || err->code == ESTALE))
        return false;
    return fuzz_accepted(ok, err);
}

static void read_packets(const struct scan_tables *tables, bool changed)
{
    static uint8_t bytes[LARGEST_READ];
    const struct track *track = tables->mp4;
    for (int64_t i = 0; i < min64(track->count, MOST_PACKETS); i++) {
        struct request req = request_root();
        struct packet packet = track_packet(track, i);
        struct packet_parts parts = scan_tables_parts(tables, i);
        int64_t rest = packet.size - parts.palette_size;
        for (int part = 0; part < parts.hidden_count; part++) {
            REQUIRE(parts.hidden_sizes[part] >= 0);
            rest -= parts.hidden_sizes[part];
        }
        REQUIRE(rest >= 0 && parts.palette_size >= 0 && packet.codec < track->codec_count);
        struct range range = {packet.offset, packet.offset + min64(packet.size, LARGEST_READ)};
        bool ok = region_read_range(&req, &track->media, &hint_direct, range, bytes);
        REQUIRE_OK(accepted(ok, changed, &req.error) || changed, &req.error);
        struct range stored = payload_map_stored_range(track->media.source, range);
        REQUIRE(stored.start >= 0 && stored.start <= stored.end);
    }
}

static void read_back(struct source *file, const struct region *video, bool changed)
{
    struct request req = request_root();
    struct scan_record record = {0};
    struct scan_tables tables = {0};
    bool ok = record_read(&req, file, &record);
    if (ok)
        ok = scan_tables_make(&record, video, file, &tables, &req.error);
    if (accepted(ok, changed, &req.error))
        read_packets(&tables, changed);
    scan_tables_free(&tables);
    record_free(&record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    bool has_changes = cursor_u8(&in);
    uint32_t fixed = cursor_be32(&in);
    struct cursor video = cursor_take(&in, has_changes ? fixed : in.left);
    if (in.failed)
        return 0;
    struct source *source = fuzz_source(video);
    struct request req = request_root();
    struct stored_scan scan = {region_of(source), video, in};
    struct source *file =
        disk_cache_make(&req, source->io->tables, (struct digest){0}, store, &scan);
    if (fuzz_accepted(file, &req.error))
        read_back(file, region_of(source), has_changes);
    source_release(file);
    fuzz_source_free(source);
    return 0;
}
