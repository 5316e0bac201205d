/* A file is read in pieces, several at once and in any order. So what is decoded waits until all of
 * its bytes have been served: a file that is made whole in the cache, and an array's frames on the
 * shelf. Frames of which a read wants many, or the last ones, are decoded straight into it. */
#include "core/decode/sample_file.h"

#include "core/decode/shelf.h"

#include <assert.h>
#include <stdlib.h>

/* From here on, a read keeps the cores busy by itself. */
#define LARGE_READ MIB(16)

static struct io *io_of(const struct sample *sample, int64_t place)
{
    return sample->frame(sample->context, place).video.bytes.source->io;
}

struct picture_writer {
    const struct picture_spec *spec;
    struct buffer *out;
};

/* Memory is taken only here, so that requests which wait for a decoder hold none. */
static bool write_picture(void *context, const struct decoded *decoded, struct error *err)
{
    const struct picture_writer *writer = context;
    return converter_file(decoded->converter, decoded->frame, decoded->orientation, writer->spec,
                          writer->out, err);
}

bool sample_file_make_picture(struct request *req, struct decoder_pool *pool,
                              const struct sample_file *file, struct buffer *out)
{
    assert(file->sample.count == 1);
    struct picture_writer writer = {&file->spec, out};
    return sample_decode(req, pool, &file->sample, &(struct frame_sink){write_picture, &writer});
}

struct made_file {
    struct cached cached;
    struct buffer bytes;
    _Atomic int64_t served;
    atomic_bool end_served;
};

struct making {
    struct decoder_pool *pool;
    const struct sample_file *file;
};

static void destroy_made(void *value)
{
    struct made_file *made = value;
    buffer_free(&made->bytes);
    free(made);
}

static void *load_made(struct request *req, void *context)
{
    const struct making *making = context;
    struct made_file *made = allocate(1, sizeof *made, &req->error);
    if (!made)
        return NULL;
    if (!making->file->make(req, making->pool, making->file, &made->bytes)) {
        destroy_made(made);
        return NULL;
    }
    made->cached.cost = sizeof *made + made->bytes.capacity;
    return made;
}

static struct made_file *get_made(struct request *req, struct decoder_pool *pool,
                                  const struct sample_file *file)
{
    static const struct cache_kind kind = {CACHE_OUTPUT, load_made, destroy_made};
    struct cache_key key = {.kind = &kind, .id = file->id};
    return cache_get(req, io_of(&file->sample, 0)->cache, &key, &(struct making){pool, file});
}

static bool read_made(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, struct range range, void *out)
{
    struct made_file *made = get_made(req, pool, file);
    if (!made)
        return false;
    int64_t size = (int64_t)made->bytes.size, length = range_length(range);
    bool inside = range.end <= size;
    if (inside)
        memcpy(out, made->bytes.data + range.start, (size_t)length);
    if (range.end >= size)
        made->end_served = true;
    int64_t served = atomic_fetch_add(&made->served, length) + length;
    if (served >= size && made->end_served)
        cache_forget(made);
    cache_release(made);
    if (!inside)
        return error_set(&req->error, EIO, "the picture came out shorter than its stated size");
    return true;
}

/* An array that is being read. */
struct array_read {
    struct decoder_pool *pool;
    const struct sample_file *file;
    struct shelf_array shelved;
    int64_t step; /* from one frame's mark to the next */
};

static struct array_read array_read_of(struct decoder_pool *pool, const struct sample_file *file)
{
    int64_t pixels = picture_pixel_bytes(&file->spec);
    return (struct array_read){
        .pool = pool,
        .file = file,
        .shelved = {decoder_pool_shelf(pool), file->id, file->sample.count, pixels},
        .step = (int64_t)file->frame_mark.left + pixels,
    };
}

/* A short array is fetched as a whole, however little of it is decoded at a time. */
static struct sample_part part_of(const struct sample *sample, struct range places)
{
    struct range all = {0, sample->count};
    return (struct sample_part){places, sample->count <= SHORT_ARRAY ? all : places};
}

/* The filling of one window. */
struct filling {
    struct decoder_pool *pool;
    struct window *window;
    struct request *request;
    struct sample *sample; /* a copy */
    struct picture_spec spec;
    bool goes_on; /* from the previous window, with its decoder */
};

/* Memory is taken only here, and a reader gives it back soon, so the same few blocks serve. */
static bool shelve_frame(void *context, const struct decoded *decoded, struct error *err)
{
    const struct filling *filling = context;
    uint8_t *pixels = malloc((size_t)picture_pixel_bytes(&filling->spec));
    if (!pixels)
        return error_memory(err);
    if (!converter_pixels(decoded->converter, decoded->frame, decoded->orientation, &filling->spec,
                          pixels, err)) {
        free(pixels);
        return false;
    }
    window_put(filling->window, (int64_t)decoded->index, pixels);
    return true;
}

static bool fill(struct filling *filling, const struct sample *sample)
{
    if (filling->goes_on) {
        if (!window_await_previous(filling->window))
            return false;
    }
    struct sample_part part = part_of(sample, window_places(filling->window));
    return sample_decode_part(filling->request, filling->pool, sample, part,
                              &(struct frame_sink){shelve_frame, filling});
}

/* A window ends with a GOP if it can, so that the next one can be decoded at the same time. It
 * keeps the places before `needed_end`. */
static struct filling begin_filling(const struct array_read *array, struct window *window,
                                    int64_t needed_end, struct request *parent)
{
    const struct sample *sample = &array->file->sample;
    struct range places = window_places(window);
    int64_t least = max64(needed_end, places.start + 1), end = places.end;
    while (end >= least && end < sample->count && sample_goes_on(sample, end))
        end--;
    return (struct filling){
        .pool = array->pool,
        .window = window,
        .request = window_begin(window, end >= least ? end : places.end, parent),
        .spec = array->file->spec,
        .goes_on = places.start > 0 && sample_goes_on(sample, places.start),
    };
}

static bool fill_here(struct request *req, const struct array_read *array, struct window *window)
{
    struct filling filling = begin_filling(array, window, window_places(window).end, req);
    bool ok = fill(&filling, &array->file->sample);
    req->deadline = filling.request->deadline;
    if (!ok)
        req->error = filling.request->error;
    window_end(window, ok ? NULL : &req->error);
    return ok;
}

static void end_filling(struct filling *filling, const struct error *failure)
{
    struct window *window = filling->window;
    sample_copy_free(filling->sample);
    free(filling);
    window_end(window, failure);
}

static void fill_as_job(struct request *req, void *argument)
{
    (void)req;
    struct filling *filling = argument;
    struct io *io = io_of(filling->sample, window_places(filling->window).start);
    request_renew(filling->request, io->options.timeout);
    bool ok = fill(filling, filling->sample);
    end_filling(filling, ok ? NULL : &filling->request->error);
}

/* Without memory or a thread the window stays empty, and readers decode for themselves. */
static void fill_elsewhere(const struct array_read *array, struct window *window,
                           int64_t needed_end)
{
    const struct sample *sample = &array->file->sample;
    struct filling begun = begin_filling(array, window, needed_end, NULL);
    struct error failure;
    struct filling *filling = allocate(1, sizeof *filling, &failure);
    if (!filling) {
        window_end(window, &failure);
        return;
    }
    *filling = begun;
    filling->sample = sample_copy(sample, part_of(sample, window_places(window)).planned, &failure);
    bool started = false;
    if (filling->sample)
        started = pool_try(io_of(sample, 0)->pool, fill_as_job, filling);
    if (!started)
        end_filling(filling, NULL);
}

static void decode_ahead(const struct array_read *array, struct window *window, int64_t place)
{
    for (;;) {
        struct window *ahead = shelf_add_ahead(&array->shelved, window, place);
        if (!ahead)
            return;
        fill_elsewhere(array, ahead, 0);
        window_release(ahead);
    }
}

/* Reads `part` of the pixels of the first frame that is `needed`. If a window fails to bring it,
 * the fault may be another frame's, so the next try has none but those. */
static bool read_shelved(struct request *req, const struct array_read *array, struct range needed,
                         struct range part, uint8_t *out)
{
    for (bool alone = false;; alone = true) {
        bool added;
        struct window *window = shelf_take(&array->shelved, needed, alone, &added, &req->error);
        if (!window)
            return false;
        bool ok = true;
        if (added && (alone || array->shelved.count == 1))
            ok = fill_here(req, array, window);
        else if (added)
            fill_elsewhere(array, window, needed.start + 1);
        enum window_outcome outcome = WINDOW_REQUEST_OVER;
        if (ok && !alone)
            decode_ahead(array, window, needed.start);
        if (ok)
            outcome = window_read(req, window, needed.start, part, out);
        window_release(window);
        if (outcome != WINDOW_LACKS_IT)
            return outcome == WINDOW_READ;
    }
}

/* Whole frames, with their marks, in a reader's buffer. */
struct array_reply {
    const struct array_read *array;
    int64_t first;
    uint8_t *out;
};

static bool write_frame(void *context, const struct decoded *decoded, struct error *err)
{
    const struct array_reply *reply = context;
    const struct sample_file *file = reply->array->file;
    uint8_t *out = reply->out + ((int64_t)decoded->index - reply->first) * reply->array->step;
    if (file->frame_mark.left)
        memcpy(out, file->frame_mark.data, file->frame_mark.left);
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, &file->spec,
                            out + file->frame_mark.left, err);
}

/* In these, `range` counts from the first frame's mark. */

/* The places at its start to decode straight into the reply; empty if none. */
static struct range straight_places(const struct array_read *array, struct range range)
{
    struct range places = {range.start / array->step, range.end / array->step};
    if (range.start % array->step != 0 || range_length(places) == 0)
        return (struct range){0};
    places.end = shelf_first_held(&array->shelved, places);
    bool large = range_length(places) * array->step >= LARGE_READ;
    return large || places.end == array->shelved.count ? places : (struct range){0};
}

/* Copies what `range` has of `bytes`, which lie at `start`, and returns that many. */
static int64_t copy_front(struct cursor bytes, int64_t start, struct range range, uint8_t *out)
{
    int64_t length = min64(range.end, start + (int64_t)bytes.left) - range.start;
    if (length <= 0)
        return 0;
    memcpy(out, bytes.data + (range.start - start), (size_t)length);
    return length;
}

/* Reads from its start, and sets `done` to the bytes that it got. */
static bool read_some(struct request *req, const struct array_read *array, struct range range,
                      uint8_t *out, int64_t *done)
{
    const struct sample_file *file = array->file;
    struct range straight = straight_places(array, range);
    if (range_length(straight)) {
        struct array_reply reply = {array, straight.start, out};
        *done = range_length(straight) * array->step;
        return sample_decode_part(req, array->pool, &file->sample, part_of(&file->sample, straight),
                                  &(struct frame_sink){write_frame, &reply});
    }
    struct range needed = {range.start / array->step, divide_up(range.end, array->step)};
    int64_t mark_at = needed.start * array->step;
    *done = copy_front(file->frame_mark, mark_at, range, out);
    if (*done)
        return true;
    int64_t pixels_at = mark_at + (int64_t)file->frame_mark.left;
    struct range part = {range.start - pixels_at,
                         min64(range.end - pixels_at, array->shelved.frame_size)};
    *done = range_length(part);
    if (!read_shelved(req, array, needed, part, out))
        return false;
    request_extend(req, io_of(&file->sample, 0)->options.timeout);
    return true;
}

static bool read_array(struct request *req, struct decoder_pool *pool,
                       const struct sample_file *file, struct range range, uint8_t *out)
{
    struct array_read array = array_read_of(pool, file);
    int64_t header = (int64_t)file->header.left;
    for (int64_t at = range.start + copy_front(file->header, 0, range, out); at < range.end;) {
        struct range rest = {at - header, range.end - header};
        int64_t done;
        if (!read_some(req, &array, rest, out + (at - range.start), &done))
            return false;
        at += done;
    }
    return true;
}

bool sample_file_size(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, int64_t *size)
{
    if (!file->make) {
        int64_t header = (int64_t)file->header.left, step = array_read_of(pool, file).step;
        if (file->sample.count > (INT64_MAX - header) / step)
            return error_set(&req->error, EFBIG, "the array would be larger than a file can be");
        *size = header + file->sample.count * step;
        return true;
    }
    *size = file->made_size;
    if (*size)
        return true;
    struct made_file *made = get_made(req, pool, file);
    if (!made)
        return false;
    *size = (int64_t)made->bytes.size;
    cache_release(made);
    return true;
}

bool sample_file_read(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, struct range range, void *out)
{
    assert(range.start >= 0 && range.start <= range.end);
    if (file->make)
        return read_made(req, pool, file, range, out);
    return read_array(req, pool, file, range, out);
}

void sample_file_start(struct decoder_pool *pool, const struct sample_file *file)
{
    if (file->make)
        return;
    struct array_read array = array_read_of(pool, file);
    struct window *window = shelf_add_first(&array.shelved);
    if (!window)
        return;
    fill_elsewhere(&array, window, 0);
    decode_ahead(&array, window, 0);
    window_release(window);
}
