#include "fs/tree/decoded.h"

#include "core/base/text.h"
#include "core/decode/sheet.h"
#include "core/media/array_layout.h"
#include "core/media/decoder.h"
#include "core/video/open.h"
#include "core/video/pixel_format.h"
#include "fs/tree/heat.h"

#include <libavutil/rational.h>

/* Up to here, the frames of a sample count one by one in heat.jsonl. */
enum { MOST_NOTED = 1024 };

enum decoded_kind { DECODED_ONE, DECODED_ARRAY, DECODED_SHEET, DECODED_KEYFRAMES };

/* In a node, the runs, a list's numbers and the paths follow it. */
struct decoded_data {
    struct digest id;
    struct picture_spec spec;
    enum decoded_kind kind;
    bool of_rows;
    struct frame_set set;
};

/* The file during one call. */
struct decoded_view {
    const struct decoded_data *data;
    struct video *video; /* for a timed choice */
    struct array_layout layout;
    struct sample_file file;
};

static struct sample_frame frame_at(const void *context, int64_t place)
{
    const struct decoded_view *view = context;
    const struct frame_set *set = &view->data->set;
    int64_t after;
    FIND_FIRST(after, 1, set->run_count, set->runs[at].first_place > place);
    const struct frame_run *run = &set->runs[after - 1];
    return (struct sample_frame){run->video,
                                 choice_frame(&set->choice, view->video, place) + run->shift};
}

static struct sample sample_of(const struct decoded_view *view)
{
    return (struct sample){.count = view->data->set.choice.count,
                           .frame = frame_at,
                           .context = view,
                           .names_videos = view->data->of_rows};
}

static bool make_sheet(struct request *req, struct decoder_pool *pool,
                       const struct sample_file *file, struct buffer *out)
{
    const struct decoded_view *view = file->sample.context;
    const struct decoded_data *data = view->data;
    struct sheet_labels labels = {.shown = data->kind == DECODED_SHEET,
                                  .rows = data->of_rows ? &data->set.choice : NULL};
    return sheet_put(req, pool, file, labels, out);
}

/* Fills the view's file from its data. */
static bool describe_file(struct decoded_view *view, struct error *err)
{
    const struct decoded_data *data = view->data;
    struct sample_file *file = &view->file;
    *file = (struct sample_file){.id = data->id, .sample = sample_of(view), .spec = data->spec};
    if (data->spec.format == PICTURE_JPG || data->spec.format == PICTURE_PNG) {
        file->make = data->kind == DECODED_ONE ? sample_file_make_picture : make_sheet;
        file->made_size = data->spec.format == PICTURE_PNG ? picture_file_size(&data->spec) : 0;
        return true;
    }
    struct array_layout *layout = &view->layout;
    int64_t frames = data->kind == DECODED_ONE ? NPY_ONE_FRAME : file->sample.count;
    if (!array_layout_of(&data->spec, frames, layout, err))
        return false;
    file->header = cursor_of(layout->header, layout->header_size);
    file->frame_mark = cursor_of(layout->prefix, strlen(layout->prefix));
    return true;
}

static void note_run(const struct node *file, const struct decoded_view *view, int64_t number)
{
    const struct frame_set *set = &view->data->set;
    const struct frame_run *run = &set->runs[number];
    int64_t end = number + 1 < set->run_count ? run[1].first_place : set->choice.count;
    bool is_whole = choice_is_consecutive(&set->choice) || set->choice.count > MOST_NOTED;
    struct heat_place where = {.directory = file->parent->parent,
                               .below = (const char *)set->paths.data + run->directory,
                               .video = &run->video};
    while (text_take(&where.below, "../"))
        where.directory = where.directory->parent;
    for (int64_t place = run->first_place; place < end;) {
        int64_t last = is_whole ? end - 1 : place;
        struct frames frames = {frame_at(view, place).number, frame_at(view, last).number + 1};
        heat_note(file->context->heat, &where, frames);
        place = last + 1;
    }
}

/* A file counts as read once, at its first byte. A sheet is only looked at. */
static void note_read(const struct node *file, const struct decoded_view *view, struct range range)
{
    if (range.start != 0 || view->file.make == make_sheet)
        return;
    for (int64_t run = 0; run < min64(view->data->set.run_count, MOST_NOTED); run++)
        note_run(file, view, run);
}

static bool read_decoded(struct request *req, struct node *node, struct range range, void *out)
{
    struct decoded_view view = {.data = node_data(node)};
    const struct frame_set *set = &view.data->set;
    if (set->choice.kind == CHOICE_TIMED) {
        view.video = video_open(req, &set->runs->video);
        if (!view.video)
            return node_source_failed(&req->error);
    }
    bool ok = describe_file(&view, &req->error);
    if (ok)
        ok = sample_file_read(req, node->context->decoders, &view.file, range, out);
    if (ok)
        note_read(node, &view, range);
    cache_release(view.video);
    if (!ok)
        return node_source_failed(&req->error);
    return true;
}

static void start_decoded(struct node *node)
{
    struct decoded_view view = {.data = node_data(node)};
    const struct frame_set *set = &view.data->set;
    if (set->choice.kind == CHOICE_TIMED) {
        view.video = video_peek(&set->runs->video);
        if (!view.video)
            return;
    }
    struct error left_to_read;
    if (describe_file(&view, &left_to_read))
        sample_file_start(node->context->decoders, &view.file);
    cache_release(view.video);
}

static void free_decoded(struct node *node)
{
    const struct decoded_data *data = node_data(node);
    for (int64_t i = 0; i < data->set.run_count; i++)
        source_release(data->set.runs[i].video.bytes.source);
}

static struct node *node_of(struct node_slot slot, const struct decoded_data *data, int64_t size,
                            struct error *err)
{
    static const struct node_ops ops = {.type = NODE_FILE,
                                        .decoded = true,
                                        .read = read_decoded,
                                        .start = start_decoded,
                                        .free = free_decoded};
    const struct frame_set *set = &data->set;
    size_t listed = set->choice.kind == CHOICE_LISTED ? (size_t)set->choice.count : 0;
    struct buffer bytes = {0};
    buffer_put(&bytes, data, sizeof *data);
    buffer_put(&bytes, set->runs, (size_t)set->run_count * sizeof *set->runs);
    buffer_put(&bytes, set->choice.list, listed * sizeof *set->choice.list);
    buffer_put(&bytes, set->paths.data, set->paths.left);
    struct node_parts parts = {
        .ops = &ops, .size = size, .data = bytes.data, .data_size = bytes.size};
    struct node *node = buffer_check(&bytes, err) ? node_new(slot, &parts, err) : NULL;
    buffer_free(&bytes);
    if (!node)
        return NULL;

    struct decoded_data *own = node_data(node);
    own->set.runs = (const void *)(own + 1);
    own->set.choice.list = (const void *)(own->set.runs + set->run_count);
    own->set.paths.data = (const void *)(own->set.choice.list + listed);
    for (int64_t i = 0; i < set->run_count; i++)
        source_retain(set->runs[i].video.bytes.source);
    return node;
}

/* The rate at which the frames take as long as in the video. A list keeps the video's rate. */
static struct ratio rate_of(const struct choice *choice, struct ratio video)
{
    AVRational rate = {video.numerator, video.denominator};
    int64_t length = choice->span.end - 1 - choice->span.first;
    AVRational share = {1, 1};
    if (choice->kind == CHOICE_STEPPED && choice->count > 1)
        av_reduce(&share.num, &share.den, 1, choice->step, INT32_MAX);
    if (choice->kind == CHOICE_SPREAD && length > 0)
        av_reduce(&share.num, &share.den, choice->count - 1, length, INT32_MAX);
    rate = av_mul_q(rate, share);
    if (choice->kind == CHOICE_TIMED)
        rate =
            av_d2q((double)choice->pace.frames * 1e9 / (double)choice->pace.nanoseconds, 1000000);
    if (rate.num <= 0 || rate.den <= 0)
        return (struct ratio){1, INT32_MAX};
    return (struct ratio){rate.num, rate.den};
}

/* Settles the spec on the first video, and holds the others to it. */
struct settling {
    const struct sample_name *name;
    struct decoded_data *data;
};

static bool settle_planes(struct request *req, struct decoded_data *data, struct video *video)
{
    struct picture_planes *planes = &data->spec.planes;
    if (!video_planes(req, video, planes))
        return node_source_failed(&req->error);
    int width, height;
    video_size(video, &width, &height);
    planes->aspect = picture_aspect(&data->spec, width, height, planes->aspect);
    planes->rate = rate_of(&data->set.choice, planes->rate);
    return true;
}

static bool past_a_limit(struct error *err)
{
    if (err->code == ENOENT)
        err->code = EMISNAMED;
    return false;
}

static bool settle_on(struct request *req, void *context, struct video *video, int64_t place)
{
    const struct settling *settling = context;
    struct decoded_data *data = settling->data;
    int width, height;
    video_size(video, &width, &height);
    if ((int64_t)width * height > LARGEST_PICTURE)
        return error_set(&req->error, EREFUSED,
                         "its pictures are %dx%d, above the limit of %d pixels", width, height,
                         LARGEST_PICTURE);
    struct picture_spec spec = settling->name->spec;
    if (data->kind == DECODED_KEYFRAMES) {
        spec.width = 0;
        spec.height = 0;
    }
    if (!picture_resolve(&spec, width, height, &req->error))
        return past_a_limit(&req->error);
    if (place == 0) {
        data->spec = spec;
        return spec.format == PICTURE_Y4M ? settle_planes(req, data, video) : true;
    }
    if (spec.width == data->spec.width && spec.height == data->spec.height)
        return true;
    const struct choice *rows = &data->set.choice;
    return error_set(&req->error, EMISNAMED,
                     "row %lld is %dx%d, but row %lld is %dx%d: frames of unequal size need one "
                     "with both sides, as in @224x224",
                     (long long)choice_frame(rows, NULL, 0), data->spec.width, data->spec.height,
                     (long long)choice_frame(rows, NULL, place), spec.width, spec.height);
}

static bool settle_rows(struct request *req, struct settling *settling)
{
    struct decoded_data *data = settling->data;
    struct decoded_view view = {.data = data};
    struct sample sample = sample_of(&view);
    if (picture_is_sized(&data->spec) && data->spec.format != PICTURE_Y4M) {
        if (!picture_resolve(&data->spec, 0, 0, &req->error))
            return past_a_limit(&req->error);
        return true;
    }
    if (picture_is_sized(&data->spec))
        sample.count = 1;
    if (!sample_each_video(req, &sample, &(struct video_visitor){settle_on, settling}))
        return node_source_failed(&req->error);
    return true;
}

/* The size in the name of the keyframes' sheet is the whole sheet's. */
static bool arrange_keyframes(const struct picture_spec *asked, struct decoded_data *data,
                              struct error *err)
{
    if (!sheet_arrange(&data->spec, data->set.choice.count, true, err))
        return false;
    struct picture_spec whole = {.width = asked->width, .height = asked->height};
    if (!picture_resolve(&whole, data->spec.width, data->spec.height, err))
        return false;
    data->spec.width = whole.width;
    data->spec.height = whole.height;
    return true;
}

static bool settle(struct request *req, struct settling *settling, struct video *video)
{
    const struct picture_spec *asked = &settling->name->spec;
    struct decoded_data *data = settling->data;
    if (!(video ? settle_on(req, settling, video, 0) : settle_rows(req, settling)))
        return false;
    if (data->kind == DECODED_KEYFRAMES)
        return arrange_keyframes(asked, data, &req->error);
    if (data->kind != DECODED_SHEET)
        return true;
    bool shrink = asked->width == 0 && asked->height == 0;
    return sheet_arrange(&data->spec, data->set.choice.count, shrink, &req->error);
}

static enum decoded_kind kind_of(const struct sample_name *name)
{
    if (name->selection == SELECT_ONE)
        return DECODED_ONE;
    if (name->selection == SELECT_KEYFRAMES)
        return DECODED_KEYFRAMES;
    return name->spec.format == PICTURE_JPG ? DECODED_SHEET : DECODED_ARRAY;
}

struct node *decoded_node(struct request *req, struct node_slot slot,
                          const struct sample_name *name, const struct frame_set *set,
                          struct video *video)
{
    struct decoded_data data = {
        .spec = name->spec, .kind = kind_of(name), .of_rows = !video, .set = *set};
    if (!settle(req, &(struct settling){name, &data}, video))
        return NULL;
    if (!node_slot_id(slot, &data.id, &req->error))
        return NULL;
    struct decoded_view view = {.data = &data, .video = video};
    if (!describe_file(&view, &req->error))
        return NULL;
    int64_t size;
    if (!sample_file_size(req, slot.context->decoders, &view.file, &size)) {
        node_source_failed(&req->error);
        return NULL;
    }
    return node_of(slot, &data, size, &req->error);
}
