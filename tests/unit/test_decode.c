/* decode_each and the pool, on one core, with videos in which a frame's brightness tells which it
 * is. */
#include "core/decode/decode.h"
#include "core/media/encoder.h"
#include "core/media/scaler.h"
#include "core/storage/storage.h"
#include "core/video/video.h"

#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

enum { VIDEOS = 2, FRAMES = 25, SIDE = 32, PIXELS = SIDE * SIDE, TOLERANCE = 1 };

static const struct picture_spec luma = {.pixels = PIXELS_LUMA, .width = SIDE, .height = SIDE};
static struct request req = {.deadline = NO_DEADLINE};
static struct io *io;
static struct decoder_pool *pool;
static struct {
    char path[32];
    struct source *source;
    struct video *video;
} files[VIDEOS];

static int brightness(const struct video *video, int64_t frame)
{
    return 20 + 4 * (int)(video == files[0].video ? frame : FRAMES + frame);
}

static void write_video(int descriptor, int first_brightness)
{
    struct encoder_setup setup = {.encoding = {.codec = AV_CODEC_ID_H264, .gop = 10, .crf = 5},
                                  .time_base = {1, 30},
                                  .frame_rate = {30, 1},
                                  .descriptor = descriptor};
    struct encoder *encoder = encoder_new(&setup, &req.error);
    AVFrame *frame = av_frame_alloc();
    assert_true(frame_reserve(frame, AV_PIX_FMT_YUV420P, SIDE, SIDE, &req.error));
    memset(frame->data[1], 128, (size_t)frame->linesize[1] * SIDE / 2);
    memset(frame->data[2], 128, (size_t)frame->linesize[2] * SIDE / 2);
    for (int i = 0; i < FRAMES; i++) {
        memset(frame->data[0], first_brightness + 4 * i, (size_t)frame->linesize[0] * SIDE);
        assert_true(encoder_put(&req, encoder, frame, i, 1));
    }
    assert_true(encoder_finish(&req, encoder));
    av_frame_free(&frame);
    encoder_free(encoder);
}

static int set_up(__attribute__((unused)) void **state)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    struct options options = options_default();
    options.cache_dir = "";
    io = io_new(&req, &options);
    pool = decoder_pool_new(io, &req.error);
    for (int i = 0; i < VIDEOS; i++) {
        strcpy(files[i].path, "/tmp/gopfs-decode-XXXXXX");
        int descriptor = mkstemp(files[i].path);
        write_video(descriptor, 20 + 4 * FRAMES * i);
        close(descriptor);
        files[i].source = source_new(io, files[i].path, NULL, &req.error);
        assert_true(source_open(&req, files[i].source, SOURCE_HEAD));
        struct video_location location = {.bytes = *region_of(files[i].source), .number = -1};
        files[i].video = video_open(&req, &location);
        assert_non_null(files[i].video);
    }
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    for (int i = 0; i < VIDEOS; i++) {
        cache_release(files[i].video);
        source_release(files[i].source);
        unlink(files[i].path);
    }
    decoder_pool_free(pool);
    io_free(io);
    return 0;
}

static bool shows(const uint8_t *pixels, struct video_frame frame)
{
    struct cursor in = cursor_of(pixels, PIXELS * sizeof(uint16_t));
    while (in.left)
        if (abs((int)cursor_le(&in, 2) - brightness(frame.video, frame.number)) > TOLERANCE)
            return false;
    return true;
}

struct pixel_array {
    const struct picture_spec *spec;
    uint8_t *out;
};

static bool write_pixels(void *context, const struct decoded *decoded, struct error *err)
{
    const struct pixel_array *array = context;
    uint8_t *out = array->out + (int64_t)decoded->index * picture_pixel_bytes(array->spec);
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, array->spec,
                            out, err);
}

static bool decode_into(struct request *request, const struct frame_list *list,
                        const struct picture_spec *spec, uint8_t *out)
{
    struct pixel_array array = {spec, out};
    return decode_each(request, pool, list, &(struct frame_sink){write_pixels, &array});
}

static bool decodes(struct request *request, int64_t number)
{
    uint8_t pixels[PIXELS * sizeof(uint16_t)];
    struct video_frame frame = {files[0].video, number};
    struct frame_list list = {.frames = &frame, .count = 1};
    if (!decode_into(request, &list, &luma, pixels))
        return false;
    return shows(pixels, frame);
}

TEST(frames_of_several_videos_come_in_the_order_of_their_list)
{
    struct video *a = files[0].video, *b = files[1].video;
    const struct video_frame frames[] = {{b, 24}, {a, 13}, {a, 2},  {b, 0},  {a, 13},
                                         {a, 11}, {b, 13}, {a, 24}, {a, 19}, {b, 9}};
    uint8_t pixels[COUNT_OF(frames)][PIXELS * sizeof(uint16_t)];
    struct frame_list list = {.frames = frames, .count = COUNT_OF(frames)};
    assert_true(decode_into(&req, &list, &luma, (uint8_t *)pixels));
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        assert_true(shows(pixels[i], frames[i]));
}

TEST(a_frame_out_of_range_is_absent)
{
    assert_false(decodes(&req, FRAMES));
    assert_int_equal(req.error.code, ENOENT);
    assert_false(decodes(&req, -1));
    assert_int_equal(req.error.code, ENOENT);
}

/* libswscale's vector code writes there directly, and no sanitizer sees into that. */
TEST(nothing_is_written_past_the_pixels)
{
    enum { ROOM = 8192, UNTOUCHED = 0xa5 };
    struct video_frame frame = {files[0].video, 3};
    struct frame_list list = {.frames = &frame, .count = 1};
    for (int width = 15; width <= 48; width++) {
        _Alignas(64) uint8_t out[ROOM];
        memset(out, UNTOUCHED, sizeof out);
        struct picture_spec spec = {.pixels = PIXELS_RGB24, .width = width, .height = SIDE};
        assert_true(decode_into(&req, &list, &spec, out));
        for (int64_t at = picture_pixel_bytes(&spec); at < ROOM; at++)
            assert_int_equal(out[at], UNTOUCHED);
    }
}

/* A thread that keeps the one core's decoder until it is told to stop. */
static struct {
    pthread_t thread;
    sem_t holding, stop;
} holder;

static bool hold(void *context, const struct decoded *decoded, struct error *err)
{
    (void)context;
    (void)decoded;
    (void)err;
    sem_post(&holder.holding);
    sem_wait(&holder.stop);
    return true;
}

static void *run_holder(void *unused)
{
    struct request own = request_root();
    struct video_frame frame = {files[1].video, 7};
    struct frame_list list = {.frames = &frame, .count = 1};
    decode_each(&own, pool, &list, &(struct frame_sink){.use = hold});
    return unused;
}

static void start_holder(void)
{
    sem_init(&holder.holding, 0, 0);
    sem_init(&holder.stop, 0, 0);
    assert_true(thread_start(&holder.thread, run_holder, NULL));
    sem_wait(&holder.holding);
}

static void stop_holder(void)
{
    sem_post(&holder.stop);
    pthread_join(holder.thread, NULL);
}

static void await_waiting(struct request *waiter)
{
    for (bool waits = false; !waits; sched_yield()) {
        pthread_mutex_lock(&waiter->lock);
        waits = !LIST_EMPTY(&waiter->watches);
        pthread_mutex_unlock(&waiter->lock);
    }
}

static void *cancel_once_it_waits(void *waiter)
{
    await_waiting(waiter);
    request_cancel(waiter);
    return NULL;
}

TEST(the_wait_for_a_decoder_ends_at_cancellation_and_at_the_deadline)
{
    start_holder();
    struct request cancelled = request_root();
    pthread_t canceller;
    assert_true(thread_start(&canceller, cancel_once_it_waits, &cancelled));
    assert_false(decodes(&cancelled, 5));
    pthread_join(canceller, NULL);
    assert_int_equal(cancelled.error.code, ECANCELED);

    struct request late = request_root();
    request_renew(&late, SECONDS(1) / 50);
    assert_false(decodes(&late, 5));
    assert_int_equal(late.error.code, ETIMEDOUT);
    stop_holder();
    assert_true(decodes(&req, 5));
}

TEST(a_cancelled_decode_spoils_no_later_frame)
{
    for (int64_t frame = 10; frame < 13; frame++)
        assert_true(decodes(&req, frame));
    struct request cancelled = request_root();
    request_cancel(&cancelled);
    assert_false(decodes(&cancelled, 18));
    assert_int_equal(cancelled.error.code, ECANCELED);
    for (int64_t frame = 13; frame < FRAMES; frame++)
        assert_true(decodes(&req, frame));
}

TEST(a_child_decodes_though_its_parent_holds_every_decoder)
{
    start_holder();
    pid_t child = fork();
    if (child == 0) {
        request_renew(&req, SECONDS(20));
        _exit(decodes(&req, 17) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    stop_holder();
    assert_int_equal(status, 0);
}

enum { WAITERS = 12 };

static struct waiter {
    pthread_t thread;
    struct request request;
    struct video_frame frame;
    int served_as;
    bool of_batch, ok;
} waiters[WAITERS];
static atomic_int served;

static bool take_a_while(void *context, const struct decoded *decoded, struct error *err)
{
    (void)decoded;
    (void)err;
    struct waiter *waiter = context;
    waiter->served_as = served++;
    usleep(100 * 1000);
    return true;
}

static void *run_waiter(void *argument)
{
    struct waiter *waiter = argument;
    struct frame_list list = {.frames = &waiter->frame,
                              .count = 1,
                              .array_end = waiter->of_batch ? waiter->frame.number + 1 : 0};
    waiter->ok =
        decode_each(&waiter->request, pool, &list, &(struct frame_sink){take_a_while, waiter});
    return NULL;
}

/* The frames descend, so that no decoder can go on from one to the next. */
TEST(waiters_are_served_in_turn_and_outlast_their_deadlines_while_the_queue_moves)
{
    decoder_pool_free(pool);
    pool = decoder_pool_new(io, &req.error);
    start_holder();
    for (int i = 0; i < WAITERS; i++) {
        struct waiter *waiter = &waiters[i];
        *waiter =
            (struct waiter){.request = request_root(), .frame = {files[0].video, WAITERS - i}};
        request_renew(&waiter->request, SECONDS(1));
        assert_true(thread_start(&waiter->thread, run_waiter, waiter));
        await_waiting(&waiter->request);
    }
    stop_holder();
    for (int i = 0; i < WAITERS; i++)
        pthread_join(waiters[i].thread, NULL);
    for (int i = 0; i < WAITERS; i++) {
        assert_true(waiters[i].ok);
        assert_int_equal(waiters[i].served_as, i);
    }
}

static bool count_pass(void *context, const struct decoded *decoded, struct error *err)
{
    (void)decoded;
    (void)err;
    int *passes = context;
    *passes += !served;
    return true;
}

/* Lets a waiter join while it has the decoder, and counts its frames until that one is served. */
static bool count_passes(void *context, const struct decoded *decoded, struct error *err)
{
    if (decoded->index > 0)
        return count_pass(context, decoded, err);
    assert_true(thread_start(&waiters[0].thread, run_waiter, &waiters[0]));
    await_waiting(&waiters[0].request);
    return true;
}

TEST(a_reader_whose_decoder_stands_ready_passes_a_waiter_only_so_often)
{
    struct video_frame frames[200];
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = (struct video_frame){files[1].video, 3};
    struct frame_list list = {.frames = frames, .count = COUNT_OF(frames)};
    waiters[0] = (struct waiter){.request = request_root(), .frame = {files[0].video, 24}};
    served = 0;
    int passes = 0;
    assert_true(decode_each(&req, pool, &list, &(struct frame_sink){count_passes, &passes}));
    pthread_join(waiters[0].thread, NULL);
    assert_true(waiters[0].ok);
    assert_in_range(passes, 0, 32);
}

/* Counts the frames of a run, each of another GOP, that pass a waiter who joins at its first. */
static int passes_of_a_run(bool of_batch, int frames, useconds_t each)
{
    waiters[0] = (struct waiter){
        .request = request_root(), .frame = {files[0].video, 24}, .of_batch = of_batch};
    served = 0;
    int passes = 0;
    struct decode_run run;
    decode_run_begin(&run, pool);
    for (int i = 0; i < frames; i++) {
        struct video_frame frame = {files[1].video, i % 2 ? 20 : 0};
        struct frame_list list = {.frames = &frame, .count = 1, .array_end = frame.number + 1};
        struct frame_sink sink = {i == 0 ? count_passes : count_pass, &passes};
        assert_true(decode_run_list(&req, &run, &list, &sink));
        usleep(each);
    }
    decode_run_end(&run);
    pthread_join(waiters[0].thread, NULL);
    assert_true(waiters[0].ok);
    return passes;
}

TEST(a_run_gives_way_to_a_lone_frame_at_once_and_to_a_batch_after_a_while)
{
    assert_int_equal(passes_of_a_run(false, 10, 0), 0);
    assert_in_range(passes_of_a_run(true, 10, 10 * 1000), 0, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_several_videos_come_in_the_order_of_their_list),
        cmocka_unit_test(a_frame_out_of_range_is_absent),
        cmocka_unit_test(nothing_is_written_past_the_pixels),
        cmocka_unit_test(the_wait_for_a_decoder_ends_at_cancellation_and_at_the_deadline),
        cmocka_unit_test(a_cancelled_decode_spoils_no_later_frame),
        cmocka_unit_test(a_child_decodes_though_its_parent_holds_every_decoder),
        cmocka_unit_test(
            waiters_are_served_in_turn_and_outlast_their_deadlines_while_the_queue_moves),
        cmocka_unit_test(a_reader_whose_decoder_stands_ready_passes_a_waiter_only_so_often),
        cmocka_unit_test(a_run_gives_way_to_a_lone_frame_at_once_and_to_a_batch_after_a_while),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
