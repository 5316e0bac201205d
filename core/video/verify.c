#include "core/video/verify.h"

#include "core/container/mp4/box.h"
#include "core/io/read.h"
#include "core/media/playback.h"
#include "core/video/video.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A larger GOP file is read piece by piece, and decoded from a temporary file. */
enum { PIECE_SIZE = 8 << 20 };

struct verify_run {
    const struct video_location *location;
    const struct verification *how;
    struct video *video;
    struct playback *whole; /* NULL: no decoding */
    struct buffer piece;
    int64_t next_frame;
};

static bool find_moov(struct request *req, const struct region *bytes, struct range *moov)
{
    for (int64_t at = 0; at < bytes->length; at = moov->end) {
        uint8_t start[LONGEST_BOX_HEADER];
        int64_t left = bytes->length - at;
        int64_t size = min64(left, sizeof start);
        if (!region_read_range(req, bytes, &hint_metadata, (struct range){at, at + size}, start))
            return false;
        struct cursor in = cursor_of(start, (size_t)size);
        struct box_header box;
        if (!box_header_read(&in, &box) || box.size > (uint64_t)left)
            break;
        *moov = (struct range){at, box.size ? at + (int64_t)box.size : bytes->length};
        if (strcmp(box.type, "moov") == 0)
            return true;
    }
    return error_set(&req->error, EDAMAGED, "the video has no moov for it to describe");
}

static bool check_metadata(struct request *req, const struct verify_run *run,
                           const struct keyframes *index)
{
    struct range moov;
    if (!find_moov(req, &run->location->bytes, &moov))
        return false;
    int64_t covered = moov.start;
    for (size_t i = 0; i < index->metadata_count; i++)
        if (index->metadata[i].start <= covered)
            covered = max64(covered, index->metadata[i].end);
    if (covered < moov.end)
        return error_set(&req->error, EDAMAGED,
                         "its metadata ranges miss byte %lld, of the moov at %lld to %lld",
                         (long long)covered, (long long)moov.start, (long long)moov.end);
    return true;
}

static bool check_entry(const struct verify_run *run, const struct keyframe *entry,
                        struct error *err)
{
    struct keyframe truth;
    if (!video_keyframe_of_track(run->video, entry->frame, &truth, err))
        return false;
    if (entry->pts != truth.pts)
        return error_set(err, EDAMAGED, "it gives frame %lld the pts %lld, but the video has %lld",
                         (long long)entry->frame, (long long)entry->pts, (long long)truth.pts);
    if (entry->position != truth.position)
        return error_set(
            err, EDAMAGED, "it gives frame %lld the position %lld, but it lies at %lld",
            (long long)entry->frame, (long long)entry->position, (long long)truth.position);
    return true;
}

static bool check_entries(struct request *req, void *context, const struct keyframe_span *span)
{
    for (int64_t i = 0, gop = span->gop; i < span->count; i++, gop++)
        if (!check_entry(context, &span->entries[i], &req->error))
            return error_wrap(&req->error, "entry %lld", (long long)gop);
    return true;
}

static bool check_stored(struct request *req, struct verify_run *run, const struct keyframes *index)
{
    if (!keyframes_visit(req, index, check_entries, run))
        return false;
    return check_metadata(req, run, index);
}

static bool check_index(struct request *req, struct verify_run *run)
{
    struct gop_list *list = gop_list_open(req, run->location);
    if (!list)
        return false;
    bool ok = true;
    if (list->keyframes->version)
        ok = check_stored(req, run, list->keyframes);
    cache_release(list);
    if (!ok)
        return error_wrap(&req->error, "keyframe index");
    return true;
}

static void advance(const struct verify_run *run, int64_t frames)
{
    if (run->how->progress)
        run->how->progress(run->how->context,
                           (double)frames / (double)video_frame_count(run->video));
}

static bool compare_frame(struct request *req, struct verify_run *run, struct playback *gop)
{
    const AVFrame *expected, *found;
    if (!request_check(req))
        return false;
    if (!playback_next(req, run->whole, &expected))
        return false;
    if (!expected)
        return error_set(&req->error, EDAMAGED, "the whole video decodes to no such frame");
    if (!playback_next(req, gop, &found))
        return error_wrap(&req->error, "in the GOP's file");
    if (!found)
        return error_set(&req->error, EDAMAGED, "it doesn't decode from the GOP's file");
    advance(run, 1);
    if (!frames_have_same_pixels(expected, found))
        return error_set(&req->error, EDAMAGED,
                         "its pixels differ between the GOP's file and the whole video");
    return true;
}

static bool check_ended(struct request *req, struct playback *playback, const char *what,
                        int64_t frames)
{
    const AVFrame *extra;
    if (!playback_next(req, playback, &extra))
        return false;
    if (extra)
        return error_set(&req->error, EDAMAGED, "%s decodes to more than its %lld frames", what,
                         (long long)frames);
    return true;
}

static bool compare_frames(struct request *req, struct verify_run *run, struct frames frames,
                           struct playback *gop)
{
    for (int64_t frame = frames.first; frame < frames.end; frame++)
        if (!compare_frame(req, run, gop))
            return error_wrap(&req->error, "frame %lld", (long long)frame);
    return check_ended(req, gop, "its file", frames.end - frames.first);
}

static bool compare_gop(struct request *req, struct verify_run *run, struct frames frames,
                        struct cursor file)
{
    struct playback *gop =
        playback_new(demux_open_memory(req, file, DEMUX_STREAM_INFO), &req->error);
    if (!gop)
        return false;
    bool ok = compare_frames(req, run, frames, gop);
    playback_free(gop);
    return ok;
}

static bool temporary_failed(struct error *err)
{
    error_from_errno(err, errno);
    return error_wrap(err, "a temporary file");
}

/* Leaves the last piece in `run`, and all of them in `copy` unless that is NULL. */
static bool read_pieces(struct request *req, struct verify_run *run, const struct cut *cut,
                        int64_t size, FILE *copy)
{
    for (int64_t at = 0; at < size; at += PIECE_SIZE) {
        struct range range = {at, min64(at + PIECE_SIZE, size)};
        buffer_clear(&run->piece);
        uint8_t *out = buffer_extend(&run->piece, (size_t)range_length(range));
        if (!buffer_check(&run->piece, &req->error))
            return false;
        if (!request_check(req))
            return false;
        if (!cut_read(req, run->video, cut, range, out))
            return false;
        if (copy && fwrite(out, run->piece.size, 1, copy) != 1)
            return temporary_failed(&req->error);
    }
    return true;
}

static bool compare_through_file(struct request *req, struct verify_run *run, const struct cut *cut,
                                 int64_t size, FILE *copy)
{
    if (!read_pieces(req, run, cut, size, copy))
        return false;
    if (fflush(copy) != 0)
        return temporary_failed(&req->error);
    void *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fileno(copy), 0);
    if (bytes == MAP_FAILED)
        return temporary_failed(&req->error);
    bool ok = compare_gop(req, run, cut->frames, cursor_of(bytes, (size_t)size));
    munmap(bytes, (size_t)size);
    return ok;
}

static bool compare_large_gop(struct request *req, struct verify_run *run, const struct cut *cut,
                              int64_t size)
{
    FILE *copy = tmpfile();
    if (!copy)
        return temporary_failed(&req->error);
    bool ok = compare_through_file(req, run, cut, size, copy);
    fclose(copy);
    return ok;
}

static bool check_gop(struct request *req, struct verify_run *run, int64_t gop)
{
    struct cut cut = {.audio = false};
    int64_t size;
    if (!video_gop(req, run->video, gop, &cut.frames))
        return false;
    if (!cut_size(req, run->video, &cut, &size))
        return false;
    if (cut.frames.first != run->next_frame)
        return error_set(&req->error, EDAMAGED, "it starts at frame %lld, not at %lld",
                         (long long)cut.frames.first, (long long)run->next_frame);
    run->next_frame = cut.frames.end;
    if (run->whole && size > PIECE_SIZE)
        return compare_large_gop(req, run, &cut, size);
    if (!read_pieces(req, run, &cut, size, NULL))
        return false;
    if (run->whole)
        return compare_gop(req, run, cut.frames, buffer_cursor(&run->piece));
    advance(run, cut.frames.end - cut.frames.first);
    return true;
}

/* For a video that can't be cut. */
static bool check_count(struct request *req, struct verify_run *run)
{
    int64_t count = video_frame_count(run->video);
    for (; run->next_frame < count && run->whole; run->next_frame++) {
        const AVFrame *frame;
        if (!playback_next(req, run->whole, &frame))
            return error_wrap(&req->error, "frame %lld", (long long)run->next_frame);
        if (!frame)
            return error_set(&req->error, EDAMAGED, "it decodes to %lld of its %lld frames",
                             (long long)run->next_frame, (long long)count);
        advance(run, 1);
    }
    advance(run, count - run->next_frame);
    run->next_frame = count;
    return true;
}

static bool check_frames(struct request *req, struct verify_run *run)
{
    const char *suffix;
    if (!cut_usual_suffix(req, run->video, &suffix))
        return false;
    if (!suffix)
        return check_count(req, run);
    for (int64_t gop = 0; gop < video_gop_count(run->video); gop++)
        if (!check_gop(req, run, gop))
            return error_wrap(&req->error, "GOP %lld", (long long)gop);
    return true;
}

static bool check_gops(struct request *req, struct verify_run *run)
{
    if (run->how->decode) {
        run->whole =
            playback_new(demux_open(req, &run->location->bytes, DEMUX_STREAM_INFO), &req->error);
        if (!run->whole)
            return false;
    }
    if (!check_frames(req, run))
        return false;
    if (!run->whole)
        return true;
    return check_ended(req, run->whole, "the whole video", run->next_frame);
}

bool video_verify(struct request *req, const struct video_location *location,
                  const struct verification *how, int64_t *frames)
{
    struct verify_run run = {.location = location, .how = how, .video = video_open(req, location)};
    bool ok = false;
    if (!run.video)
        goto done;
    if (!check_index(req, &run))
        goto done;
    ok = check_gops(req, &run);

done:
    *frames = run.next_frame;
    playback_free(run.whole);
    buffer_free(&run.piece);
    cache_release(run.video);
    return ok;
}
