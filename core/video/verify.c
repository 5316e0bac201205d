#include "core/video/verify.h"

#include "core/container/mp4/box.h"
#include "core/media/playback.h"
#include "core/video/open_video.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A larger GOP file is read piece by piece, and decoded from a temporary file. */
enum { PIECE_SIZE = 8 << 20, LONGEST_BOX_HEADER = 16 };

struct check {
    const struct video_location *place;
    const struct verification *how;
    struct io *io;
    struct video *video;
    struct playback *whole; /* NULL: no decoding */
    struct buffer piece;
    int64_t next_frame;
};

static bool find_moov(struct request *req, const struct region *bytes, struct range *moov)
{
    for (int64_t at = 0; at < bytes->length; at = moov->end) {
        uint8_t start[LONGEST_BOX_HEADER];
        int64_t left = bytes->length - at, size = min64(left, sizeof start);
        if (!region_read_metadata(req, bytes, (struct range){at, at + size}, start))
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

static bool check_metadata(struct request *req, const struct check *check,
                           const struct keyframes *index)
{
    struct range moov;
    if (!find_moov(req, &check->place->bytes, &moov))
        return false;
    int64_t covered = moov.start;
    for (size_t i = 0; i < index->metadata_count; i++)
        if (index->metadata[i].start <= covered)
            covered = max64(covered, index->metadata[i].end);
    return covered >= moov.end ||
           error_set(&req->error, EDAMAGED,
                     "its metadata ranges miss byte %lld, of the moov at %lld to %lld",
                     (long long)covered, (long long)moov.start, (long long)moov.end);
}

static bool check_entry(const struct check *check, const struct keyframe *entry, struct error *err)
{
    struct keyframe truth;
    if (!video_keyframe_of_tables(check->video, entry->frame, &truth, err))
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

static bool check_index(struct request *req, struct check *check)
{
    struct gop_list *list = gop_list_open(req, check->place);
    if (!list)
        return false;
    const struct keyframes *index = list->keyframes;
    bool ok = !index->version || (keyframes_visit(req, index, check_entries, check) &&
                                  check_metadata(req, check, index));
    cache_release(list);
    return ok || error_wrap(&req->error, "keyframe index");
}

static void advance(const struct check *check, int64_t frames)
{
    if (check->how->progress)
        check->how->progress(check->how->context,
                             (double)frames / (double)video_frame_count(check->video));
}

static bool compare_frame(struct request *req, struct check *check, struct playback *gop)
{
    const AVFrame *expected, *found;
    if (!request_check(req) || !playback_next(req, check->whole, &expected))
        return false;
    if (!expected)
        return error_set(&req->error, EDAMAGED, "the whole video decodes to no such frame");
    if (!playback_next(req, gop, &found))
        return error_wrap(&req->error, "in the GOP's file");
    if (!found)
        return error_set(&req->error, EDAMAGED, "it doesn't decode from the GOP's file");
    advance(check, 1);
    return frames_have_same_pixels(expected, found) ||
           error_set(&req->error, EDAMAGED,
                     "its pixels differ between the GOP's file and the whole video");
}

static bool check_ended(struct request *req, struct playback *playback, const char *what,
                        int64_t frames)
{
    const AVFrame *extra;
    return playback_next(req, playback, &extra) &&
           (!extra || error_set(&req->error, EDAMAGED, "%s decodes to more than its %lld frames",
                                what, (long long)frames));
}

static bool compare_gop(struct request *req, struct check *check, struct frames frames,
                        struct cursor file)
{
    struct playback *gop =
        playback_new(demux_open_memory(req, file, DEMUX_STREAM_INFO), &req->error);
    bool ok = gop != NULL;
    for (int64_t frame = frames.first; ok && frame < frames.end; frame++)
        ok = compare_frame(req, check, gop) ||
             error_wrap(&req->error, "frame %lld", (long long)frame);
    ok = ok && check_ended(req, gop, "its file", frames.end - frames.first);
    playback_free(gop);
    return ok;
}

static bool temporary_failed(struct error *err)
{
    return error_errno(err, errno) || error_wrap(err, "a temporary file");
}

/* Leaves the last piece in `check`, and all of them in `copy` unless that is NULL. */
static bool read_pieces(struct request *req, struct check *check, const struct cut *cut,
                        int64_t size, FILE *copy)
{
    for (int64_t at = 0; at < size; at += PIECE_SIZE) {
        struct range range = {at, min64(at + PIECE_SIZE, size)};
        buffer_clear(&check->piece);
        uint8_t *out = buffer_extend(&check->piece, (size_t)range_length(range));
        if (!buffer_check(&check->piece, &req->error) || !request_check(req) ||
            !cut_read(req, check->video, cut, range, out))
            return false;
        if (copy && (fwrite(out, check->piece.size, 1, copy) != 1 || fflush(copy) != 0))
            return temporary_failed(&req->error);
    }
    return true;
}

static bool compare_large_gop(struct request *req, struct check *check, const struct cut *cut,
                              int64_t size)
{
    FILE *copy = tmpfile();
    if (!copy)
        return temporary_failed(&req->error);
    bool ok = read_pieces(req, check, cut, size, copy);
    void *bytes =
        ok ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fileno(copy), 0) : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        ok = compare_gop(req, check, cut->frames, cursor_of(bytes, (size_t)size));
        munmap(bytes, (size_t)size);
    } else if (ok) {
        ok = temporary_failed(&req->error);
    }
    fclose(copy);
    return ok;
}

static bool check_gop(struct request *req, struct check *check, int64_t gop)
{
    struct cut cut = {.audio = false};
    int64_t size;
    if (!video_gop(req, check->video, gop, &cut.frames) ||
        !cut_size(req, check->video, &cut, &size))
        return false;
    if (cut.frames.first != check->next_frame)
        return error_set(&req->error, EDAMAGED, "it starts at frame %lld, not at %lld",
                         (long long)cut.frames.first, (long long)check->next_frame);
    check->next_frame = cut.frames.end;
    if (check->whole && size > PIECE_SIZE)
        return compare_large_gop(req, check, &cut, size);
    if (!read_pieces(req, check, &cut, size, NULL))
        return false;
    if (check->whole)
        return compare_gop(req, check, cut.frames, buffer_cursor(&check->piece));
    advance(check, cut.frames.end - cut.frames.first);
    return true;
}

static bool check_gops(struct request *req, struct check *check)
{
    if (check->how->decode) {
        check->whole =
            playback_new(demux_open(req, &check->place->bytes, DEMUX_STREAM_INFO), &req->error);
        if (!check->whole)
            return false;
    }
    for (int64_t gop = 0; gop < video_gop_count(check->video); gop++)
        if (!check_gop(req, check, gop))
            return error_wrap(&req->error, "GOP %lld", (long long)gop);
    return !check->whole || check_ended(req, check->whole, "the whole video", check->next_frame);
}

bool video_verify(struct request *req, const struct video_location *place,
                  const struct verification *how, int64_t *frames)
{
    struct check check = {place, how, place->bytes.source->io, video_open(req, place)};
    bool ok = check.video && check_index(req, &check) && check_gops(req, &check);
    *frames = check.next_frame;
    playback_free(check.whole);
    buffer_free(&check.piece);
    cache_release(check.video);
    return ok;
}
