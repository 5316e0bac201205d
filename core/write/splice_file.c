#include "core/write/splice_file.h"

#include "core/io/files.h"
#include "core/io/read.h"

#include <stdlib.h>
#include <unistd.h>

enum { VIDEO, AUDIO };
enum { MOST_TABLE_BYTES_A_SAMPLE = 48, MOST_OTHER_BYTES = 4096, LARGEST_AUDIO_RUN = 1 << 20 };

static bool seek_to(const struct splice_file *file, int64_t offset, struct error *err)
{
    return lseek(file->descriptor, offset, SEEK_SET) >= 0 || error_errno(err, errno);
}

static bool write_bytes(const struct splice_file *file, struct cursor bytes, struct error *err)
{
    return file_write(file->descriptor, bytes.data, bytes.left, err) ||
           error_wrap(err, "a temporary file");
}

static int64_t common_timescale(const struct movie *movie)
{
    int64_t video = movie->video.timescale;
    if (movie->audio.samples.count == 0)
        return video;
    int64_t factor = movie->audio.timescale / greatest_divisor(video, movie->audio.timescale);
    return video * (factor <= INT32_MAX / video ? factor : max64(INT32_MAX / video, 1));
}

bool splice_file_begin(struct splice_file *file, struct error *err)
{
    const struct movie *from = &file->video->movie;
    file->movie = (struct cut_movie){.from = from,
                                     .timescale = common_timescale(from),
                                     .tracks = {{&from->video}, {&from->audio}},
                                     .track_count = from->audio.samples.count ? 2 : 1};
    file->hole =
        (int64_t)file->video->moov.size + MOST_OTHER_BYTES +
        MOST_TABLE_BYTES_A_SAMPLE * (from->video.samples.count + from->audio.samples.count);
    return (ftruncate(file->descriptor, 0) == 0 || error_errno(err, errno)) &&
           seek_to(file, file->hole, err);
}

static bool add_run(struct splice_file *file, int which, struct sample_run run, struct cursor bytes,
                    struct error *err)
{
    struct cut_track *track = &file->movie.tracks[which];
    if (!array_reserve(&track->runs, &file->capacities[which], track->count, sizeof run, err))
        return false;
    run.position = file->movie.payload_size;
    track->runs[track->count++] = run;
    file->movie.payload_size += (int64_t)bytes.left;
    return write_bytes(file, bytes, err);
}

/* Copies the audio that lies before `offset` in the source, which keeps the interleaving. */
static bool copy_audio(struct request *req, struct splice_file *file, int64_t offset)
{
    const struct samples *samples = &file->video->movie.audio.samples;
    while (file->next_audio < samples->count) {
        struct sample sample = samples_at(samples, file->next_audio);
        if (sample.offset >= offset)
            break;
        int64_t count = clamp64(LARGEST_AUDIO_RUN / max64(sample.size, 1), 1, sample.alike);
        struct range range = {sample.offset, sample.offset + count * sample.size};
        if (!range_check(range, file->video->media.length, &req->error))
            return false;
        buffer_clear(&file->audio_bytes);
        uint8_t *bytes = buffer_extend(&file->audio_bytes, (size_t)range_length(range));
        struct sample_run run = {.size = (uint32_t)sample.size,
                                 .count = (uint32_t)count,
                                 .duration = (uint32_t)sample.duration,
                                 .description = (uint16_t)sample.description,
                                 .sync = true};
        if (!buffer_check(&file->audio_bytes, &req->error) ||
            (sample.size && !fetch_region(req, &file->video->media, range, bytes)) ||
            !add_run(file, AUDIO, run, buffer_cursor(&file->audio_bytes), &req->error))
            return false;
        file->next_audio += count;
    }
    return true;
}

/* Decode times are the sorted pts. */
bool splice_file_add(struct request *req, struct splice_file *file, struct cursor bytes,
                     int64_t rank, int64_t description, bool sync)
{
    const struct order *order = &file->video->order;
    int64_t slot = file->ranks.start + (int64_t)file->movie.tracks[VIDEO].count;
    if (slot >= file->ranks.end)
        return error_set(&req->error, EIO, "the splice has too many samples");
    int64_t dts = order_pts(order, slot), shift = order_pts(order, rank) - dts;
    int64_t next = slot + 1 < file->ranks.end ? order_pts(order, slot + 1) : order_end(order, slot);
    if (llabs(shift) > INT32_MAX / 2 || next - dts > INT32_MAX)
        return error_set(&req->error, EREFUSED, "it pauses longer than MP4 can say");
    struct sample_run run = {.size = (uint32_t)bytes.left,
                             .count = 1,
                             .duration = (uint32_t)(next - dts),
                             .shift = (int32_t)shift,
                             .description = (uint16_t)description,
                             .sync = sync};
    return copy_audio(req, file, samples_at(order->samples, slot).offset) &&
           add_run(file, VIDEO, run, bytes, &req->error);
}

static void edit_video(struct splice_file *file)
{
    const struct video *video = file->video;
    struct cut_track *track = &file->movie.tracks[VIDEO];
    int32_t least = 0;
    for (size_t i = 0; i < track->count; i++)
        least = (int32_t)min64(least, track->runs[i].shift);
    for (size_t i = 0; i < track->count; i++)
        track->runs[i].shift -= least;
    int64_t factor = file->movie.timescale / track->from->timescale;
    int64_t first = order_pts(&video->order, video->shown.start);
    track->start = first - order_pts(&video->order, file->ranks.start) - least;
    track->duration = (order_end(&video->order, video->shown.end - 1) - first) * factor;
    track->delay = video->map ? 0 : max64(video_pts(video, first), 0) * factor;
}

static void edit_audio(struct splice_file *file)
{
    struct cut_track *track = &file->movie.tracks[AUDIO];
    const struct movie_track *from = track->from;
    int64_t end = from->samples.duration;
    if (from->edited) {
        track->delay = rescale(from->delay, file->movie.timescale, file->video->movie.timescale);
        track->start = from->start;
        end = min64(end, from->end);
    }
    track->duration = rescale(max64(end - track->start, 0), file->movie.timescale, from->timescale);
}

bool splice_file_finish(struct request *req, struct splice_file *file, struct range *out)
{
    if (!copy_audio(req, file, INT64_MAX))
        return false;
    edit_video(file);
    if (file->movie.track_count > AUDIO)
        edit_audio(file);
    struct buffer header = {0};
    header_write(&file->movie, &header);
    *out = (struct range){file->hole - (int64_t)header.size, file->hole + file->movie.payload_size};
    bool ok = buffer_check(&header, &req->error) && seek_to(file, out->start, &req->error) &&
              write_bytes(file, buffer_cursor(&header), &req->error);
    buffer_free(&header);
    return ok;
}

void splice_file_free(struct splice_file *file)
{
    free(file->movie.tracks[VIDEO].runs);
    free(file->movie.tracks[AUDIO].runs);
    buffer_free(&file->audio_bytes);
}
