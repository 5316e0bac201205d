#include "core/video/listing.h"

#include "core/video/cut.h"
#include "core/video/gops.h"
#include "core/video/open_video.h"
#include "core/video/times.h"

enum { LINES_A_CHECK = 1024 };

#define GOP_LINE                                                                                \
    "{\"gop\": %lld, \"first_frame\": %lld, \"frames\": %lld, \"pts\": %lld, \"start\": %.9f, " \
    "\"duration\": %.9f, \"offset\": %lld, \"hidden\": %lld}"
#define FRAME_LINE "{\"pts\": %lld, \"duration\": %lld, \"key_frame\": %d}%s"

struct listing_layout {
    const char *opening, *closing;
    int64_t lines, width;
    bool (*write_line)(struct request *req, const struct video *video, int64_t line,
                       struct buffer *out);
};

static bool write_gop(struct request *req, const struct video *video, int64_t gop,
                      struct buffer *out)
{
    struct frames frames;
    struct keyframe keyframe;
    int64_t hidden;
    if (!video_gop(req, video, gop, &frames))
        goto fail;
    if (!keyframes_get(req, video->keyframes, gop, &keyframe))
        goto fail;
    if (!cut_hidden(req, video, frames, &hidden))
        goto fail;
    double start = video_seconds(video, frames.first);
    int64_t pts = video_pts(video, video_played_time(video, frames.first));
    buffer_printf(out, GOP_LINE, (long long)gop, (long long)frames.first,
                  (long long)(frames.end - frames.first), (long long)pts, start,
                  video_seconds(video, frames.end) - start, (long long)keyframe.position,
                  (long long)hidden);
    return true;

fail:
    return error_wrap(&req->error, "GOP %lld", (long long)gop);
}

static bool write_frame(struct request *req, const struct video *video, int64_t frame,
                        struct buffer *out)
{
    int64_t packet = order_packet(&video->order, edits_display_index(&video->edits, frame));
    struct range times = {video_played_time(video, frame), video_played_time(video, frame + 1)};
    times.end = max64(times.end, times.start + 1);
    int64_t pts = video_pts(video, times.start);
    bool key = track_is_sync(video->track, packet);
    if (key) {
        if (!video_is_keyframe(req, video, packet, &key))
            return false;
    }
    buffer_printf(out, FRAME_LINE, (long long)pts, (long long)(video_pts(video, times.end) - pts),
                  key, frame + 1 < video_frame_count(video) ? "," : "");
    return true;
}

/* The width is that of a line with the widest value in each field. */
static bool layout_of(const struct video *video, enum video_listing which,
                      struct listing_layout *out, struct error *err)
{
    long long frames = video_frame_count(video);
    long long packets = video->track->count;
    long long first = video_pts(video, video_played_time(video, 0));
    long long end = video_pts(video, video_played_time(video, frames));
    long long pts = decimal_width(first) > decimal_width(end) ? first : end;
    double seconds = video_seconds(video, frames);
    struct buffer line = {0};
    if (which == LISTING_GOPS) {
        *out = (struct listing_layout){
            .opening = "", .closing = "", .lines = video_gop_count(video), .write_line = write_gop};
        buffer_printf(&line, GOP_LINE, frames, frames, frames, pts, seconds, seconds,
                      (long long)video->location.bytes.length, packets);
    } else {
        *out = (struct listing_layout){.opening = "{\"frames\": [\n",
                                       .closing = "]}\n",
                                       .lines = frames,
                                       .write_line = write_frame};
        buffer_printf(&line, FRAME_LINE, pts, end - first, 1, ",");
    }
    out->width = (int64_t)line.size + 1;
    bool ok = buffer_check(&line, err);
    buffer_free(&line);
    return ok;
}

static int64_t size_of(const struct listing_layout *layout)
{
    int64_t ends = (int64_t)(strlen(layout->opening) + strlen(layout->closing));
    return ends + layout->lines * layout->width;
}

bool listing_size(const struct video *video, enum video_listing which, int64_t *size,
                  struct error *err)
{
    struct listing_layout layout;
    if (!layout_of(video, which, &layout, err))
        return false;
    *size = size_of(&layout);
    return true;
}

static bool write_padded(struct request *req, const struct video *video,
                         const struct listing_layout *layout, int64_t line, struct buffer *out)
{
    size_t start = out->size;
    if (!layout->write_line(req, video, line, out))
        return false;
    int64_t room = layout->width - 1 - (int64_t)(out->size - start);
    if (room < 0)
        return error_set(&req->error, EDAMAGED, "line %lld has a value out of range",
                         (long long)line);
    buffer_printf(out, "%*s\n", (int)room, "");
    return true;
}

/* Writes the opening, some lines and the closing. */
static bool write_lines(struct request *req, const struct video *video,
                        const struct listing_layout *layout, struct range lines, struct buffer *out)
{
    buffer_put_text(out, layout->opening);
    for (int64_t line = lines.start; line < lines.end; line++) {
        if (line % LINES_A_CHECK == 0) {
            if (!request_check(req))
                return false;
        }
        if (!write_padded(req, video, layout, line, out))
            return false;
    }
    buffer_put_text(out, layout->closing);
    return buffer_check(out, &req->error);
}

bool listing_read(struct request *req, const struct video *video, enum video_listing which,
                  struct range range, void *out)
{
    struct listing_layout layout;
    if (!layout_of(video, which, &layout, &req->error))
        return false;
    assert(range.start >= 0 && range.start <= range.end);
    /* A source that changed and kept its version may have given the caller another size. */
    if (!range_check(range, size_of(&layout), &req->error))
        return false;
    int64_t opening = (int64_t)strlen(layout.opening);
    int64_t first = clamp64((range.start - opening) / layout.width, 0, layout.lines);
    int64_t end = clamp64(divide_up(range.end - opening, layout.width), first, layout.lines);
    struct buffer text = {0};
    bool ok = write_lines(req, video, &layout, (struct range){first, end}, &text);
    if (ok)
        memcpy(out, text.data + (range.start - first * layout.width), (size_t)range_length(range));
    buffer_free(&text);
    return ok;
}
