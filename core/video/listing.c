/* gops.jsonl and frames.json. Their lines are padded to one width, so sizes and offsets are
 * arithmetic. */
#include "core/video/open_video.h"

#define GOP_LINE                                                                                \
    "{\"gop\": %lld, \"first_frame\": %lld, \"frames\": %lld, \"pts\": %lld, \"start\": %.9f, " \
    "\"duration\": %.9f, \"offset\": %lld, \"hidden\": %lld}"
#define FRAME_LINE "{\"pts\": %lld, \"duration\": %lld, \"key_frame\": %d}%s"

struct layout {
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
    if (!video_gop(req, video, gop, &frames) ||
        !keyframes_get(req, video->keyframes, gop, &keyframe) ||
        !cut_hidden(req, video, frames, &hidden))
        return error_wrap(&req->error, "GOP %lld", (long long)gop);
    double start = video_seconds(video, frames.first);
    int64_t pts = video_pts(video, order_pts(&video->order, video->shown.start + frames.first));
    buffer_printf(out, GOP_LINE, (long long)gop, (long long)frames.first,
                  (long long)(frames.end - frames.first), (long long)pts, start,
                  video_seconds(video, frames.end) - start, (long long)keyframe.position,
                  (long long)hidden);
    return true;
}

static bool write_frame(struct request *req, const struct video *video, int64_t frame,
                        struct buffer *out)
{
    int64_t rank = video->shown.start + frame, sample = order_sample(&video->order, rank);
    int64_t pts = video_pts(video, order_pts(&video->order, rank));
    bool key = samples_is_sync(video_samples(video), sample);
    if (key && !video_is_keyframe(req, video, sample, &key))
        return false;
    buffer_printf(out, FRAME_LINE, (long long)pts,
                  (long long)(video_pts(video, order_end(&video->order, rank)) - pts), key,
                  rank + 1 < video->shown.end ? "," : "");
    return true;
}

/* The width is that of a line with the widest value in each field. */
static bool layout_of(const struct video *video, enum video_listing which, struct layout *out,
                      struct error *err)
{
    long long frames = video_frame_count(video), samples = video_samples(video)->count;
    long long first = video_pts(video, order_pts(&video->order, video->shown.start));
    long long end = video_pts(video, order_end(&video->order, video->shown.end - 1));
    long long pts = decimal_width(first) > decimal_width(end) ? first : end;
    double seconds = video_seconds(video, frames);
    struct buffer line = {0};
    if (which == LISTING_GOPS) {
        *out = (struct layout){"", "", video_gop_count(video), 0, write_gop};
        buffer_printf(&line, GOP_LINE, frames, frames, frames, pts, seconds, seconds,
                      (long long)video->place.bytes.length, samples);
    } else {
        *out = (struct layout){"{\"frames\": [\n", "]}\n", frames, 0, write_frame};
        buffer_printf(&line, FRAME_LINE, pts, end - first, 1, ",");
    }
    out->width = (int64_t)line.size + 1;
    bool ok = buffer_check(&line, err);
    buffer_free(&line);
    return ok;
}

bool listing_size(const struct video *video, enum video_listing which, int64_t *size,
                  struct error *err)
{
    struct layout layout;
    if (!layout_of(video, which, &layout, err))
        return false;
    *size =
        (int64_t)(strlen(layout.opening) + strlen(layout.closing)) + layout.lines * layout.width;
    return true;
}

static bool write_padded(struct request *req, const struct video *video,
                         const struct layout *layout, int64_t line, struct buffer *out)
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

bool listing_read(struct request *req, const struct video *video, enum video_listing which,
                  struct range range, void *out)
{
    struct layout layout;
    if (!layout_of(video, which, &layout, &req->error))
        return false;
    int64_t opening = (int64_t)strlen(layout.opening);
    int64_t first = clamp64((range.start - opening) / layout.width, 0, layout.lines);
    int64_t end = clamp64(divide_up(range.end - opening, layout.width), first, layout.lines);
    struct buffer text = {0};
    buffer_put_text(&text, layout.opening);
    bool ok = true;
    for (int64_t line = first; ok && line < end; line++)
        ok = write_padded(req, video, &layout, line, &text);
    buffer_put_text(&text, layout.closing);
    ok = ok && buffer_check(&text, &req->error);
    if (ok)
        memcpy(out, text.data + (range.start - first * layout.width), (size_t)range_length(range));
    buffer_free(&text);
    return ok;
}
