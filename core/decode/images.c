/* The kernel reads a file in pieces, several at once and in any order. So what is decoded waits in
 * the cache until all of its bytes have been served: a whole PNG, JPEG or sheet, or a batch of an
 * `.npy`'s frames. A batch that lies inside one read is decoded straight into its reply. */
#include "core/decode/images.h"

#include "core/decode/sheet.h"
#include "core/media/decoder.h"

#include <assert.h>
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
struct image_job {
    struct decoder_pool *pool;
    struct video *video;
    struct image image;
    int64_t array_end; /* of the whole file, if that is a short array */
    uint8_t *reply;    /* for a batch that the read at hand covers: where it goes */
    bool replied;      /* this job's own load has put it there */
};

struct image_output {
    struct cached cached;
    struct buffer bytes;
    _Atomic int64_t served;
    /* It has no bytes, which went into its loader's reply. The load only made others wait. */
    bool bypassed;
};

/* For each reader of an array, the batch that its decoder comes to next. These are hints: a race
 * costs time, never a wrong byte. */
struct array_progress {
    struct cached cached;
    _Atomic int64_t next[READERS];
    atomic_uint newest;
};

static struct io *io_of(const struct image_job *job)
{
    return video_io(job->video);
}

static int64_t frame_count(const struct image_job *job)
{
    return job->image.frames.end - job->image.frames.first;
}

static bool is_batched(const struct image_job *job)
{
    return job->image.spec.format == PICTURE_NPY && job->image.kind != IMAGE_SHEET;
}

struct image_writer {
    const struct image_job *job;
    struct buffer *out;
};

/* Memory is taken only here, so that requests which wait for a decoder hold none. */
static bool write_frame(void *context, const struct decoded *decoded, struct error *err)
{
    const struct image_writer *writer = context;
    const struct picture_spec *spec = &writer->job->image.spec;
    struct buffer *out = writer->out;
    if (!is_batched(writer->job))
        return converter_file(decoded->converter, decoded->frame, decoded->orientation, spec, out,
                              err);
    int64_t size = picture_pixel_bytes(spec);
    if (out->size == 0)
        buffer_extend(out, size * frame_count(writer->job));
    if (!buffer_check(out, err))
        return false;
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, spec,
                            out->data + (int64_t)decoded->index * size, err);
}

static bool make_bytes(struct request *req, const struct image_job *job, struct buffer *out)
{
    if (job->image.kind == IMAGE_SHEET)
        return sheet_put(req, job->pool, job->video, &job->image.spec, out);
    assert(frame_count(job) <= BATCH_FRAMES);
    struct video_frame frames[BATCH_FRAMES];
    for (int64_t i = 0; i < frame_count(job); i++)
        frames[i] = (struct video_frame){job->video, job->image.frames.first + i};
    struct frame_list list = {
        .frames = frames, .count = (size_t)frame_count(job), .array_end = job->array_end};
    if (job->reply)
        return decode_into(req, job->pool, &list, &job->image.spec, job->reply);
    struct image_writer writer = {job, out};
    return decode_each(req, job->pool, &list, &(struct frame_sink){write_frame, &writer});
}

static void destroy_output(void *value)
{
    struct image_output *output = value;
    buffer_free(&output->bytes);
    free(output);
}

static void *load_output(struct request *req, void *context)
{
    struct image_job *job = context;
    struct image_output *output = allocate(1, sizeof *output, &req->error);
    if (!output)
        return NULL;
    if (!make_bytes(req, job, &output->bytes)) {
        destroy_output(output);
        return NULL;
    }
    output->bypassed = job->reply != NULL;
    job->replied = output->bypassed;
    output->cached.cost = sizeof *output + output->bytes.capacity;
    return output;
}

static void *load_progress(struct request *req, void *context)
{
    (void)context;
    struct array_progress *progress = allocate(1, sizeof *progress, &req->error);
    if (progress)
        progress->cached.cost = sizeof *progress;
    return progress;
}

static const struct cache_kind output_kind = {CACHE_OUTPUT, load_output, destroy_output};
static const struct cache_kind progress_kind = {CACHE_OUTPUT, load_progress, free};

static struct cache_key key_of(const struct cache_kind *kind, const struct image_job *job)
{
    const struct image *image = &job->image;
    const struct picture_spec *spec = &image->spec;
    return (struct cache_key){.kind = kind,
                              .id = video_id(job->video),
                              .numbers = {image->frames.first, image->frames.end,
                                          (int64_t)spec->width << 32 | spec->height,
                                          image->kind << 16 | spec->format << 8 | spec->pixels}};
}

static void *get(struct request *req, const struct cache_kind *kind, struct image_job *job)
{
    struct cache_key key = key_of(kind, job);
    return cache_get(req, io_of(job)->cache, &key, job);
}

/* The result is bypassed if this or another read took the bytes for its reply. */
static struct image_output *get_output(struct request *req, struct image_job *job)
{
    struct image_output *output = get(req, &output_kind, job);
    if (output && output->bypassed)
        cache_forget(output);
    return output;
}

/* Copies from `output`, and releases it. */
static bool serve(struct image_output *output, struct range range, void *out, struct error *err)
{
    assert(!output->bypassed);
    int64_t size = (int64_t)output->bytes.size;
    int64_t length = range_length(range);
    bool inside = range.end <= size;
    if (inside)
        memcpy(out, output->bytes.data + range.start, length);
    if (atomic_fetch_add(&output->served, length) + length >= size)
        cache_forget(output);
    cache_release(output);
    if (!inside)
        return error_set(err, EIO, "the picture came out shorter than its stated size");
    return true;
}

/* An `.npy` file that is being read. */
struct array_read {
    const struct image_job *job;
    int64_t batch_frames;
    int64_t reach; /* in batches */
    struct array_progress *progress;
};

static struct image_job batch_of(const struct array_read *array, int64_t batch)
{
    struct image_job job = *array->job;
    struct frames *frames = &job.image.frames;
    frames->first += batch * array->batch_frames;
    frames->end = min64(frames->end, frames->first + array->batch_frames);
    return job;
}

/* The first batch to decode on the way to `batch`. If it is just ahead of a reader, the reads in
 * between have been overtaken, and each would else have to start again at its keyframe. */
static int64_t first_due(const struct array_read *array, int64_t batch)
{
    struct array_progress *progress = array->progress;
    int64_t due = -1;
    for (int i = 0; i < READERS; i++) {
        int64_t next = progress->next[i];
        if (next <= batch && batch - next <= array->reach)
            due = max64(due, next);
    }
    if (due >= 0)
        return due;
    progress->next[++progress->newest % READERS] = batch;
    return batch;
}

static void note_passed(const struct array_read *array, int64_t batch)
{
    for (int i = 0; i < READERS; i++)
        atomic_compare_exchange_strong(&array->progress->next[i], &(int64_t){batch}, batch + 1);
}

/* Decodes the batches that are due before `batch`, and leaves them in the cache. Concurrent reads
 * share each load, so they go through the batches together, on one decoder. */
static bool catch_up(struct request *req, const struct array_read *array, int64_t batch)
{
    for (int64_t due = first_due(array, batch); due < batch; due = first_due(array, batch)) {
        struct image_job job = batch_of(array, due);
        struct image_output *output = get_output(req, &job);
        /* Damage there is for the read that wants those frames to report. */
        if (!output && !error_is_permanent(&req->error))
            return false;
        cache_release(output);
        note_passed(array, due);
        request_extend(req, io_of(&job)->options.timeout);
    }
    return true;
}

static bool is_cached(const struct image_job *job)
{
    struct cache_key key = key_of(&output_kind, job);
    struct image_output *output = cache_peek(io_of(job)->cache, &key);
    cache_release(output);
    return output != NULL;
}

/* `part` counts from the batch's start. */
static bool read_batch(struct request *req, const struct array_read *array, int64_t batch,
                       struct range part, uint8_t *out)
{
    struct image_job job = batch_of(array, batch);
    if (range_length(part) == frame_count(&job) * picture_pixel_bytes(&job.image.spec))
        job.reply = out;
    if (array->progress && !is_cached(&job)) {
        if (!catch_up(req, array, batch))
            return false;
    }
    struct image_output *output = get_output(req, &job);
    while (output && output->bypassed && !job.replied) {
        cache_release(output);
        output = get_output(req, &job);
    }
    if (!output)
        return false;
    if (array->progress) {
        note_passed(array, batch);
        /* One read of very small pictures can span thousands of frames. */
        request_extend(req, io_of(&job)->options.timeout);
    }
    if (!job.replied)
        return serve(output, part, out, &req->error);
    cache_release(output);
    return true;
}

/* `range` counts from the first pixel. */
static bool read_pixels(struct request *req, struct image_job *job, struct range range,
                        uint8_t *out)
{
    int64_t frame_size = picture_pixel_bytes(&job->image.spec);
    struct array_read array = {.job = job,
                               .batch_frames = clamp64(BATCH_BYTES / frame_size, 1, BATCH_FRAMES)};
    int64_t batch_size = array.batch_frames * frame_size;
    array.reach = divide_up(max64(LEAST_REACH, READS_IN_REACH * range_length(range)), batch_size);
    if (frame_count(job) > array.batch_frames) {
        array.progress = get(req, &progress_kind, job);
        if (!array.progress)
            return false;
    }
    bool ok = true;
    for (int64_t at = range.start; ok && at < range.end;) {
        int64_t batch = at / batch_size, start = batch * batch_size;
        struct range part = {at - start, min64(range.end - start, batch_size)};
        ok = read_batch(req, &array, batch, part, out + (at - range.start));
        at += range_length(part);
    }
    cache_release(array.progress);
    return ok;
}

static bool read_npy(struct request *req, struct image_job *job, struct range range, uint8_t *out)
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

static bool settle(struct image_job *job, struct error *err)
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
    if (spec->width == 0 && spec->height == 0) {
        if (image->kind == IMAGE_SHEET)
            sheet_natural_size(job->video, &width, &height);
        spec->width = width;
        spec->height = height;
    }
    if (spec->width <= 0 || spec->height <= 0)
        return error_set(err, EDAMAGED, "the video doesn't say how large its pictures are");
    if (frame_count(job) > (INT64_MAX - NPY_HEADER_SIZE) / picture_pixel_bytes(spec))
        return error_set(err, EFBIG, "the array would be larger than a file can be");
    return true;
}

bool image_size(struct request *req, struct decoder_pool *pool, struct video *video,
                const struct image *image, int64_t *size)
{
    struct image_job job = {.pool = pool, .video = video, .image = *image};
    if (!settle(&job, &req->error))
        return false;
    const struct picture_spec *spec = &job.image.spec;
    if (spec->format != PICTURE_JPG) {
        *size = picture_file_size(spec) + (frame_count(&job) - 1) * picture_pixel_bytes(spec);
        return true;
    }
    struct image_output *output = get_output(req, &job);
    if (!output)
        return false;
    *size = (int64_t)output->bytes.size;
    cache_release(output);
    return true;
}

bool image_read(struct request *req, struct decoder_pool *pool, struct video *video,
                const struct image *image, struct range range, void *out)
{
    struct image_job job = {.pool = pool, .video = video, .image = *image};
    if (!settle(&job, &req->error))
        return false;
    assert(range.start >= 0 && range.start <= range.end);
    if (is_batched(&job))
        return read_npy(req, &job, range, out);
    struct image_output *output = get_output(req, &job);
    if (!output)
        return false;
    return serve(output, range, out, &req->error);
}
