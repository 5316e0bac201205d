#include "core/video/verify.h"

#include "core/media/playback.h"
#include "core/mp4/box.h"
#include "core/video/open_video.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A larger GOP file is read piece by piece, and decoded from a temporary file. */
enum { PIECE_SIZE = 8 << 20, LONGEST_BOX_HEADER = 16 };

struct check {
    const struct video_place *place;
    const struct verification *how;
    struct io *io;
    struct video *video;
    struct playback *whole; /* NULL: no decoding */
    struct buffer piece;
    int64_t next_frame;
};

static bool find_moov(const struct region *bytes, struct range *moov, struct error *err)
{
    for (int64_t at = 0; at < bytes->length; at = moov->end) {
        uint8_t start[LONGEST_BOX_HEADER];
        int64_t left = bytes->length - at, size = min64(left, sizeof start);
        if (!region_read_metadata(bytes, (struct range){at, at + size}, start, err))
            return false;
        struct cursor in = cursor_of(start, (size_t)size);
        struct box_header box;
        if (!box_header_read(&in, &box) || box.size > (uint64_t)left)
            break;
        *moov = (struct range){at, box.size ? at + (int64_t)box.size : bytes->length};
        if (strcmp(box.type, "moov") == 0)
            return true;
    }
    return error_set(err, EDAMAGED, "the video has no moov for it to describe");
}

static bool check_metadata(const struct check *check, const struct keyframes *index,
                           struct error *err)
{
    struct range moov;
    if (!find_moov(&check->place->bytes, &moov, err))
        return false;
    int64_t covered = moov.start;
    for (size_t i = 0; i < index->metadata_count; i++)
        if (index->metadata[i].start <= covered)
            covered = max64(covered, index->metadata[i].end);
    return covered >= moov.end ||
           error_set(err, EDAMAGED,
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

static bool check_entries(void *context, const struct keyframe_span *span, struct error *err)
{
    for (int64_t i = 0, gop = span->gop; i < span->count; i++, gop++)
        if (!check_entry(context, &span->entries[i], err))
            return error_wrap(err, "entry %lld", (long long)gop);
    return true;
}

static bool check_index(struct check *check, struct error *err)
{
    struct gop_list *list = gop_list_open(check->place, err);
    if (!list)
        return false;
    const struct keyframes *index = list->keyframes;
    bool ok = !index->version || (keyframes_visit(index, check_entries, check, err) &&
                                  check_metadata(check, index, err));
    cache_release(list);
    return ok || error_wrap(err, "keyframe index");
}

static void advance(const struct check *check, int64_t frames)
{
    if (check->how->progress)
        check->how->progress(check->how->context,
                             (double)frames / (double)video_frame_count(check->video));
}

static bool compare_frame(struct check *check, struct playback *gop, struct error *err)
{
    const AVFrame *expected, *found;
    if (!io_check(check->io, err) || !playback_next(check->whole, &expected, err))
        return false;
    if (!expected)
        return error_set(err, EDAMAGED, "the whole video decodes to no such frame");
    if (!playback_next(gop, &found, err))
        return error_wrap(err, "in the GOP's file");
    if (!found)
        return error_set(err, EDAMAGED, "it doesn't decode from the GOP's file");
    advance(check, 1);
    return frames_have_same_pixels(expected, found) ||
           error_set(err, EDAMAGED, "its pixels differ between the GOP's file and the whole video");
}

static bool check_ended(struct playback *playback, const char *what, int64_t frames,
                        struct error *err)
{
    const AVFrame *extra;
    return playback_next(playback, &extra, err) &&
           (!extra || error_set(err, EDAMAGED, "%s decodes to more than its %lld frames", what,
                                (long long)frames));
}

static bool compare_gop(struct check *check, struct frames frames, struct cursor file,
                        struct error *err)
{
    struct playback *gop = playback_new(demux_open_memory(file, DEMUX_STREAM_INFO, err), err);
    bool ok = gop != NULL;
    for (int64_t frame = frames.first; ok && frame < frames.end; frame++)
        ok = compare_frame(check, gop, err) || error_wrap(err, "frame %lld", (long long)frame);
    ok = ok && check_ended(gop, "its file", frames.end - frames.first, err);
    playback_free(gop);
    return ok;
}

static bool temporary_failed(struct error *err)
{
    return error_errno(err, errno) || error_wrap(err, "a temporary file");
}

/* Leaves the last piece in `check`, and all of them in `copy` unless that is NULL. */
static bool read_pieces(struct check *check, const struct cut *cut, int64_t size, FILE *copy,
                        struct error *err)
{
    for (int64_t at = 0; at < size; at += PIECE_SIZE) {
        struct range range = {at, min64(at + PIECE_SIZE, size)};
        buffer_clear(&check->piece);
        uint8_t *out = buffer_extend(&check->piece, (size_t)range_length(range));
        if (!buffer_check(&check->piece, err) || !io_check(check->io, err) ||
            !cut_read(check->video, cut, range, out, err))
            return false;
        if (copy && (fwrite(out, check->piece.size, 1, copy) != 1 || fflush(copy) != 0))
            return temporary_failed(err);
    }
    return true;
}

static bool compare_large_gop(struct check *check, const struct cut *cut, int64_t size,
                              struct error *err)
{
    FILE *copy = tmpfile();
    if (!copy)
        return temporary_failed(err);
    bool ok = read_pieces(check, cut, size, copy, err);
    void *bytes =
        ok ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fileno(copy), 0) : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        ok = compare_gop(check, cut->frames, cursor_of(bytes, (size_t)size), err);
        munmap(bytes, (size_t)size);
    } else if (ok) {
        ok = temporary_failed(err);
    }
    fclose(copy);
    return ok;
}

static bool check_gop(struct check *check, int64_t gop, struct error *err)
{
    struct cut cut = {.audio = false};
    int64_t size;
    if (!video_gop(check->video, gop, &cut.frames, err) ||
        !cut_size(check->video, &cut, &size, err))
        return false;
    if (cut.frames.first != check->next_frame)
        return error_set(err, EDAMAGED, "it starts at frame %lld, not at %lld",
                         (long long)cut.frames.first, (long long)check->next_frame);
    check->next_frame = cut.frames.end;
    if (check->whole && size > PIECE_SIZE)
        return compare_large_gop(check, &cut, size, err);
    if (!read_pieces(check, &cut, size, NULL, err))
        return false;
    if (check->whole)
        return compare_gop(check, cut.frames, buffer_cursor(&check->piece), err);
    advance(check, cut.frames.end - cut.frames.first);
    return true;
}

static bool check_gops(struct check *check, struct error *err)
{
    if (check->how->decode) {
        check->whole = playback_new(demux_open(&check->place->bytes, DEMUX_STREAM_INFO, err), err);
        if (!check->whole)
            return false;
    }
    for (int64_t gop = 0; gop < video_gop_count(check->video); gop++)
        if (!check_gop(check, gop, err))
            return error_wrap(err, "GOP %lld", (long long)gop);
    return !check->whole || check_ended(check->whole, "the whole video", check->next_frame, err);
}

bool video_verify(const struct video_place *place, const struct verification *how, int64_t *frames,
                  struct error *err)
{
    struct check check = {place, how, place->bytes.source->io, video_open(place, err)};
    bool ok = check.video && check_index(&check, err) && check_gops(&check, err);
    *frames = check.next_frame;
    playback_free(check.whole);
    buffer_free(&check.piece);
    cache_release(check.video);
    return ok;
}
