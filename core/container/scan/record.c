/* After the spill comes each buffer as a zstd frame, and then the summary and the frames' sizes.
 * Numbers are stored as the steps between packets, which repeat. */
#include "core/container/scan/record.h"

#include "core/container/scan/transport.h"
#include "core/io/files.h"

#include <zstd.h>

enum { STREAM_BUFFERS = 3, BUFFERS = STREAM_BUFFERS * SCANNED_STREAMS, COMPRESSION_LEVEL = 1 };

enum {
    HAS_NO_PTS = 1,
    HAS_NO_DTS = 2,
    IS_ORDERED = 4,
    STARTS_ORDER = 8,
    IS_SYNC = 16,
    IS_DISCARDED = 32,
    IS_ASTRAY = 64,
    HAS_PARTS = 128,
};

static struct buffer *buffer_at(const struct scan_record *record, int number)
{
    const struct stream_record *stream = &record->streams[number / STREAM_BUFFERS];
    const struct buffer *all[] = {&stream->facts, &stream->recipes, &stream->descriptions};
    return (struct buffer *)all[number % STREAM_BUFFERS];
}

void record_free(struct scan_record *record)
{
    for (int i = 0; i < BUFFERS; i++)
        buffer_free(buffer_at(record, i));
    *record = (struct scan_record){0};
}

bool record_check(const struct scan_record *record, struct error *err)
{
    for (int i = 0; i < BUFFERS; i++)
        if (!buffer_check(buffer_at(record, i), err))
            return false;
    return true;
}

int64_t record_cost(const struct scan_record *record)
{
    size_t cost = 0;
    for (int i = 0; i < BUFFERS; i++)
        cost += buffer_at(record, i)->capacity;
    return (int64_t)cost;
}

/* Steps wrap around, so any two numbers have one. */
static void put_step(struct buffer *out, int64_t from, int64_t to)
{
    buffer_put_zigzag(out, (int64_t)((uint64_t)to - (uint64_t)from));
}

static int64_t take_step(struct cursor *in, int64_t from)
{
    return (int64_t)((uint64_t)from + (uint64_t)cursor_zigzag(in));
}

/* What a frame's times are counted from. */
static int64_t time_of(const struct frame_facts *facts)
{
    return facts->dts != AV_NOPTS_VALUE   ? facts->dts
           : facts->pts != AV_NOPTS_VALUE ? facts->pts
                                          : 0;
}

void record_put_parts(struct buffer *out, const struct packet_parts *parts)
{
    buffer_put_zigzag(out, parts->hidden_count);
    for (int i = 0; i < parts->hidden_count; i++)
        buffer_put_zigzag(out, parts->hidden_sizes[i]);
    buffer_put_zigzag(out, parts->palette_size);
    buffer_put_zigzag(out, parts->alpha_size);
}

static int32_t take_size(struct cursor *in)
{
    return (int32_t)clamp64(cursor_zigzag(in), 0, INT32_MAX);
}

void record_take_parts(struct cursor *in, struct packet_parts *parts)
{
    parts->hidden_count = (int)clamp64(cursor_zigzag(in), 0, MOST_HIDDEN_PARTS);
    for (int i = 0; i < parts->hidden_count; i++)
        parts->hidden_sizes[i] = take_size(in);
    parts->palette_size = take_size(in);
    parts->alpha_size = take_size(in);
}

void record_add_frame(struct scan_record *record, const struct recorded_frame *frame)
{
    struct buffer *out = &record->streams[SCANNED_VIDEO].facts;
    const struct frame_facts *facts = &frame->facts, *last = &record->summary.last_frame.facts;
    bool has_parts = !packet_parts_are_plain(&frame->parts);
    unsigned flags = (facts->pts == AV_NOPTS_VALUE ? HAS_NO_PTS : 0) |
                     (facts->dts == AV_NOPTS_VALUE ? HAS_NO_DTS : 0) |
                     (facts->ordered ? IS_ORDERED : 0) | (facts->new_order ? STARTS_ORDER : 0) |
                     (facts->sync ? IS_SYNC : 0) | (facts->discard ? IS_DISCARDED : 0) |
                     (facts->astray ? IS_ASTRAY : 0) | (has_parts ? HAS_PARTS : 0);
    buffer_put_be(out, flags, 1);
    if (facts->dts != AV_NOPTS_VALUE)
        put_step(out, time_of(last), facts->dts);
    if (facts->pts != AV_NOPTS_VALUE)
        put_step(out, facts->dts != AV_NOPTS_VALUE ? facts->dts : time_of(last), facts->pts);
    put_step(out, last->duration, facts->duration);
    put_step(out, last->order, facts->order);
    buffer_put_zigzag(out, frame->lead);
    if (facts->sync)
        buffer_put_zigzag(out, frame->codec);
    if (has_parts)
        record_put_parts(out, &frame->parts);
    record->summary.last_frame = *frame;
    record->summary.counts[SCANNED_VIDEO]++;
}

void record_take_frame(struct cursor *in, struct recorded_frame *frame)
{
    struct frame_facts last = frame->facts, *facts = &frame->facts;
    unsigned flags = cursor_u8(in);
    *facts = (struct frame_facts){.pts = AV_NOPTS_VALUE,
                                  .dts = AV_NOPTS_VALUE,
                                  .ordered = flags & IS_ORDERED,
                                  .new_order = flags & STARTS_ORDER,
                                  .sync = flags & IS_SYNC,
                                  .discard = flags & IS_DISCARDED,
                                  .astray = flags & IS_ASTRAY};
    if (!(flags & HAS_NO_DTS))
        facts->dts = take_step(in, time_of(&last));
    if (!(flags & HAS_NO_PTS))
        facts->pts = take_step(in, flags & HAS_NO_DTS ? time_of(&last) : facts->dts);
    facts->duration = (int32_t)take_step(in, last.duration);
    facts->order = (int32_t)take_step(in, last.order);
    frame->lead = clamp64(cursor_zigzag(in), INT64_MIN / 2, INT64_MAX / 2);
    if (facts->sync)
        frame->codec = (int)cursor_zigzag(in);
    if (!packet_parts_are_plain(&frame->parts))
        frame->parts = (struct packet_parts){0};
    if (flags & HAS_PARTS)
        record_take_parts(in, &frame->parts);
}

void record_add_audio(struct scan_record *record, const struct recorded_audio *audio)
{
    struct buffer *out = &record->streams[SCANNED_AUDIO].facts;
    const struct recorded_audio *last = &record->summary.last_audio;
    put_step(out, last->stamp.pts, audio->stamp.pts);
    put_step(out, last->stamp.frames_before, audio->stamp.frames_before);
    put_step(out, last->samples, audio->samples);
    put_step(out, last->duration, audio->duration);
    buffer_put_zigzag(out, audio->skip_start);
    buffer_put_zigzag(out, audio->skip_end);
    buffer_put_zigzag(out, audio->first_byte);
    record->summary.last_audio = *audio;
    record->summary.counts[SCANNED_AUDIO]++;
}

void record_take_audio(struct cursor *in, struct recorded_audio *audio)
{
    audio->stamp.pts = take_step(in, audio->stamp.pts);
    audio->stamp.frames_before = take_step(in, audio->stamp.frames_before);
    audio->samples = take_step(in, audio->samples);
    audio->duration = take_step(in, audio->duration);
    audio->skip_start = take_size(in);
    audio->skip_end = take_size(in);
    audio->first_byte = (uint8_t)cursor_zigzag(in);
}

static void put_sized(struct buffer *out, struct cursor bytes)
{
    buffer_put_le(out, bytes.left, 4);
    buffer_put(out, bytes.data, bytes.left);
}

void record_add_description(struct stream_record *stream, struct recorded_description description)
{
    put_sized(&stream->descriptions, description.parameters);
    put_sized(&stream->descriptions, description.moov);
}

struct recorded_description record_take_description(struct cursor *descriptions)
{
    struct recorded_description description;
    description.parameters = cursor_take(descriptions, cursor_le32(descriptions));
    description.moov = cursor_take(descriptions, cursor_le32(descriptions));
    return description;
}

/* The file's last bytes. */
struct record_trailer {
    struct record_summary summary;
    struct {
        int64_t size, packed_size;
    } buffers[BUFFERS];
};

static bool write_packed(const struct buffer *content, int descriptor, int64_t *packed_size,
                         struct error *err)
{
    struct buffer packed = {0};
    uint8_t *to = buffer_extend(&packed, ZSTD_compressBound(content->size));
    if (!to)
        return error_memory(err);
    size_t size = ZSTD_compress(to, packed.size, content->data, content->size, COMPRESSION_LEVEL);
    bool ok = ZSTD_isError(size) ? error_memory(err) : file_write(descriptor, to, size, err);
    *packed_size = (int64_t)size;
    buffer_free(&packed);
    return ok;
}

bool record_write(const struct scan_record *record, int descriptor, struct error *err)
{
    if (!record_check(record, err))
        return false;
    struct record_trailer trailer = {.summary = record->summary};
    for (int i = 0; i < BUFFERS; i++) {
        const struct buffer *content = buffer_at(record, i);
        trailer.buffers[i].size = (int64_t)content->size;
        if (!write_packed(content, descriptor, &trailer.buffers[i].packed_size, err))
            return false;
    }
    return file_write(descriptor, &trailer, sizeof trailer, err);
}

static bool read_packed(struct request *req, struct source *file, struct range range, int64_t size,
                        struct buffer *out)
{
    if (!io_check_memory(file->io, "its table of packets", size, &req->error))
        return false;
    struct buffer packed = {0};
    uint8_t *from = buffer_extend(&packed, (size_t)range_length(range));
    uint8_t *to = buffer_extend(out, (size_t)size);
    bool ok = from && to ? region_read_range(req, region_of(file), &hint_direct, range, from)
                         : error_memory(&req->error);
    if (ok && ZSTD_decompress(to, out->size, from, packed.size) != out->size)
        ok = record_fail_damaged(&req->error);
    buffer_free(&packed);
    return ok;
}

bool record_admit(struct request *req, struct io *io, const struct record_summary *summary)
{
    enum { PEAK_PER_FRAME = 96, PEAK_PER_AUDIO = 56 };
    const int64_t *counts = summary->counts;
    int64_t bytes = counts[SCANNED_VIDEO] * PEAK_PER_FRAME + counts[SCANNED_AUDIO] * PEAK_PER_AUDIO;
    return cache_admit(req, io->cache, (struct cache_need){.bytes = bytes});
}

static bool is_time_base(AVRational base)
{
    return base.num > 0 && base.den > 0;
}

/* A checkpoint from before the first packet has no times yet. Each packet has some facts. */
static bool is_plausible(const struct record_trailer *trailer, int64_t end)
{
    const struct record_summary *summary = &trailer->summary;
    int64_t at = summary->spill_size;
    for (int i = 0; i < BUFFERS; i++) {
        int64_t size = trailer->buffers[i].size, packed_size = trailer->buffers[i].packed_size;
        if (at < 0 || packed_size < 0 || packed_size > end - at || size < 0 || size > INT32_MAX)
            return false;
        at += packed_size;
    }
    for (size_t i = 0; i < SCANNED_STREAMS; i++) {
        int stride = summary->layouts[i].stride;
        if (summary->counts[i] < 0 ||
            summary->counts[i] > trailer->buffers[i * STREAM_BUFFERS].size)
            return false;
        if (stride && (stride < TRANSPORT_SIZE || stride > LONGEST_STRIDE))
            return false;
    }
    const struct stream_timing *timing = &summary->timing;
    bool is_timed = is_time_base(timing->time_base) && is_time_base(timing->audio_time_base);
    return at == end && (is_timed || !summary->complete);
}

bool record_read(struct request *req, struct source *file, struct scan_record *out)
{
    struct record_trailer trailer;
    int64_t end = file->version.size - (int64_t)sizeof trailer;
    if (end < 0)
        return record_fail_damaged(&req->error);
    struct range last = {end, file->version.size};
    if (!region_read_range(req, region_of(file), &hint_direct, last, &trailer))
        return false;
    if (!is_plausible(&trailer, end))
        return record_fail_damaged(&req->error);
    out->summary = trailer.summary;
    if (!record_admit(req, file->io, &out->summary))
        return false;
    int64_t at = trailer.summary.spill_size;
    for (int i = 0; i < BUFFERS; i++) {
        struct range range = {at, at + trailer.buffers[i].packed_size};
        if (!read_packed(req, file, range, trailer.buffers[i].size, buffer_at(out, i)))
            return false;
        at = range.end;
    }
    return true;
}
