/* The kernel reads a file in pieces, several at once and in any order. So what is decoded waits in
 * the cache until all of its bytes have been served: a whole PNG, JPEG or sheet, or a batch of an
 * `.npy`'s frames. */
#include "core/decode/images.h"

#include "core/base/request.h"
#include "core/decode/sheet.h"
#include "core/media/decoder.h"
#include "core/video/open_video.h"

#include <stdlib.h>

enum {
    BATCH_BYTES = 512 << 10,
    BATCH_FRAMES = 32,
    SHORT_ARRAY = 256,       /* frames; up to here, whoever reads some will read all */
    READERS = 8,             /* of one array, whose places are remembered */
    LEAST_REACH = 256 << 10, /* how far a read may overtake another, in bytes */
    READS_IN_REACH = 4,
};

/* A file, or some frames of one, with its size settled. */
struct job {
    struct decoder_pool *decoders;
    struct video *video;
    struct image image;
    int64_t array_end; /* of the whole file, if that is a short array */
};

struct rendering {
    struct cached cached;
    struct buffer bytes;
    _Atomic int64_t served;
};

/* For each reader of an array, the batch that its decoder comes to next. These are hints: a race
 * costs time, never a wrong byte. */
struct progress {
    struct cached cached;
    _Atomic int64_t next[READERS];
    atomic_uint newest;
};

static struct io *io_of(const struct job *job)
{
    return job->video->place.bytes.source->io;
}

static int64_t frame_count(const struct job *job)
{
    return job->image.frames.end - job->image.frames.first;
}

static bool is_batched(const struct job *job)
{
    return job->image.spec.format == PICTURE_NPY && job->image.kind != IMAGE_SHEET;
}

struct painting {
    const struct job *job;
    struct buffer *out;
    int64_t done;
};

/* Memory is taken only here, so that requests which wait for a decoder hold none. */
static bool paint(struct request *req, void *context, const struct decoded *decoded)
{
    struct painting *painting = context;
    const struct picture_spec *spec = &painting->job->image.spec;
    struct buffer *out = painting->out;
    if (!is_batched(painting->job))
        return converter_file(decoded->converter, decoded->frame, decoded->orientation, spec, out,
                              &req->error);
    int64_t size = picture_pixel_bytes(spec);
    if (out->size == 0 && !buffer_extend(out, size * frame_count(painting->job)))
        return error_memory(&req->error);
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, spec,
                            out->data + painting->done * size, &req->error);
}

static bool make_bytes(struct request *req, const struct job *job, struct buffer *out)
{
    if (job->image.kind == IMAGE_SHEET)
        return sheet_put(req, job->decoders, job->video, &job->image.spec, out);
    for (struct painting painting = {job, out, 0}; painting.done < frame_count(job);
         painting.done++)
        if (!decoder_pool_run(req, job->decoders, job->video,
                              job->image.frames.first + painting.done, job->array_end, paint,
                              &painting))
            return false;
    return true;
}

static void destroy_output(void *value)
{
    struct rendering *output = value;
    buffer_free(&output->bytes);
    free(output);
}

static void *load_output(struct request *req, void *context)
{
    struct rendering *output = allocate(1, sizeof *output, &req->error);
    if (!output)
        return NULL;
    if (!make_bytes(req, context, &output->bytes)) {
        destroy_output(output);
        return NULL;
    }
    output->cached.cost = sizeof *output + output->bytes.capacity;
    return output;
}

static void *load_progress(struct request *req, void *context)
{
    (void)context;
    struct progress *progress = allocate(1, sizeof *progress, &req->error);
    if (progress)
        progress->cached.cost = sizeof *progress;
    return progress;
}

static const struct cache_kind output_kind = {CACHE_OUTPUT, load_output, destroy_output};
static const struct cache_kind progress_kind = {CACHE_OUTPUT, load_progress, free};

static struct cache_key key_of(const struct cache_kind *kind, const struct job *job)
{
    const struct image *image = &job->image;
    const struct picture_spec *spec = &image->spec;
    return (struct cache_key){kind,
                              job->video->id,
                              {image->frames.first, image->frames.end,
                               (int64_t)spec->width << 32 | spec->height,
                               image->kind << 16 | spec->format << 8 | spec->pixels}};
}

static void *get(struct request *req, const struct cache_kind *kind, struct job job)
{
    struct cache_key key = key_of(kind, &job);
    return cache_get(req, io_of(&job)->cache, &key, &job);
}

/* Copies from `output`, if there is one, and releases it. */
static bool serve(struct rendering *output, struct range range, void *out, struct error *err)
{
    if (!output)
        return false;
    int64_t size = (int64_t)output->bytes.size, length = range_length(range);
    bool inside = range.end <= size;
    if (inside)
        memcpy(out, output->bytes.data + range.start, length);
    if (atomic_fetch_add(&output->served, length) + length >= size)
        cache_forget(output);
    cache_release(output);
    return inside || error_set(err, EIO, "the picture came out shorter than its stated size");
}

/* An `.npy` file that is being read. */
struct array {
    const struct job *job;
    int64_t batch_frames;
    int64_t reach; /* in batches */
    struct progress *progress;
};

static struct job batch_of(const struct array *array, int64_t batch)
{
    struct job job = *array->job;
    struct frames *frames = &job.image.frames;
    frames->first += batch * array->batch_frames;
    frames->end = min64(frames->end, frames->first + array->batch_frames);
    return job;
}

/* The first batch to decode on the way to `batch`. If it is just ahead of a reader, the reads in
 * between have been overtaken, and each would else have to start again at its keyframe. */
static int64_t first_due(const struct array *array, int64_t batch)
{
    struct progress *progress = array->progress;
    int64_t due = -1;
    for (int i = 0; i < READERS; i++) {
        int64_t next = progress->next[i];
        if (next <= batch && batch - next <= array->reach)
            due = max64(due, next);
    }
    if (due < 0)
        progress->next[++progress->newest % READERS] = due = batch;
    return due;
}

static void pass(const struct array *array, int64_t batch)
{
    for (int i = 0; i < READERS; i++)
        atomic_compare_exchange_strong(&array->progress->next[i], &(int64_t){batch}, batch + 1);
}

/* Concurrent reads share each load, so they go through the batches together, on one decoder. */
static struct rendering *get_batch(struct request *req, const struct array *array, int64_t batch)
{
    struct job job = batch_of(array, batch);
    if (!array->progress)
        return get(req, &output_kind, job);
    struct cache_key key = key_of(&output_kind, &job);
    struct rendering *output = cache_peek(io_of(&job)->cache, &key);
    while (!output) {
        int64_t due = first_due(array, batch);
        output = get(req, &output_kind, batch_of(array, due));
        if (!output && (due == batch || !error_is_permanent(&req->error)))
            return NULL;
        /* One read of very small pictures can span thousands of frames. */
        request_extend(req, io_of(&job)->options.timeout);
        if (due != batch) {
            pass(array, due);
            cache_release(output);
            output = NULL;
        }
    }
    pass(array, batch);
    return output;
}

/* `range` counts from the first pixel. */
static bool read_pixels(struct request *req, const struct job *job, struct range range,
                        uint8_t *out)
{
    int64_t frame_size = picture_pixel_bytes(&job->image.spec);
    struct array array = {job, clamp64(BATCH_BYTES / frame_size, 1, BATCH_FRAMES), 0, NULL};
    int64_t batch_size = array.batch_frames * frame_size;
    array.reach = divide_up(max64(LEAST_REACH, READS_IN_REACH * range_length(range)), batch_size);
    if (frame_count(job) > array.batch_frames && !(array.progress = get(req, &progress_kind, *job)))
        return false;
    bool ok = true;
    for (int64_t at = range.start; ok && at < range.end;) {
        int64_t batch = at / batch_size, start = batch * batch_size;
        struct range part = {at - start, min64(range.end - start, batch_size)};
        ok = serve(get_batch(req, &array, batch), part, out + (at - range.start), &req->error);
        at += range_length(part);
    }
    cache_release(array.progress);
    return ok;
}

static bool read_npy(struct request *req, const struct job *job, struct range range, uint8_t *out)
{
    if (range.start < NPY_HEADER_SIZE) {
        uint8_t header[NPY_HEADER_SIZE];
        npy_header(&job->image.spec,
                   job->image.kind == IMAGE_ARRAY ? frame_count(job) : NPY_ONE_FRAME, header);
        int64_t length = min64(range.end, NPY_HEADER_SIZE) - range.start;
        memcpy(out, header + range.start, length);
        out += length;
        range.start += length;
    }
    struct range pixels = {range.start - NPY_HEADER_SIZE, range.end - NPY_HEADER_SIZE};
    return read_pixels(req, job, pixels, out);
}

static bool settle(struct job *job, struct error *err)
{
    struct image *image = &job->image;
    struct picture_spec *spec = &image->spec;
    int64_t frames = video_frame_count(job->video);
    if (image->kind == IMAGE_SHEET)
        image->frames = (struct frames){0, 1};
    if (image->frames.first < 0 || image->frames.end > frames ||
        image->frames.first >= image->frames.end)
        return error_set(err, ENOENT, "the video has %lld frames", (long long)frames);
    job->array_end =
        frame_count(job) > 1 && frame_count(job) <= SHORT_ARRAY ? image->frames.end : 0;
    int width, height;
    video_size(job->video, &width, &height);
    if ((int64_t)width * height > LARGEST_PICTURE)
        return error_set(err, EREFUSED, "its pictures are %dx%d, above the limit of %d pixels",
                         width, height, LARGEST_PICTURE);
    if (spec->width == 0 && spec->height == 0)
        (image->kind == IMAGE_SHEET ? sheet_natural_size : video_size)(job->video, &spec->width,
                                                                       &spec->height);
    if (spec->width <= 0 || spec->height <= 0)
        return error_set(err, EDAMAGED, "the video doesn't say how large its pictures are");
    if (frame_count(job) > (INT64_MAX - NPY_HEADER_SIZE) / picture_pixel_bytes(spec))
        return error_set(err, EFBIG, "the array would be larger than a file can be");
    return true;
}

bool image_size(struct request *req, struct decoder_pool *decoders, struct video *video,
                const struct image *image, int64_t *size)
{
    struct job job = {decoders, video, *image};
    if (!settle(&job, &req->error))
        return false;
    const struct picture_spec *spec = &job.image.spec;
    if (spec->format != PICTURE_JPG) {
        *size = picture_file_size(spec) + (frame_count(&job) - 1) * picture_pixel_bytes(spec);
        return true;
    }
    struct rendering *output = get(req, &output_kind, job);
    if (!output)
        return false;
    *size = (int64_t)output->bytes.size;
    cache_release(output);
    return true;
}

bool image_read(struct request *req, struct decoder_pool *decoders, struct video *video,
                const struct image *image, struct range range, void *out)
{
    struct job job = {decoders, video, *image};
    if (!settle(&job, &req->error))
        return false;
    return is_batched(&job) ? read_npy(req, &job, range, out)
                            : serve(get(req, &output_kind, job), range, out, &req->error);
}
