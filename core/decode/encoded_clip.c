/* The file is written to anonymous memory, which the cache then holds as a mapping. */
#include "core/decode/encoded_clip.h"

#include "core/decode/encoded_frames.h"
#include "core/decode/encoded_sound.h"
#include "core/video/packets.h"
#include "core/video/times.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SECONDS = 300, MOST_FRAMES = 10000, GOP = 60 };
#define MOST_PIXELS (INT64_C(1) << 32) /* of all frames together */

enum {
    USUAL_TIMESCALE = 90000,
    FINEST_TIMESCALE = 2000000, /* at which an MP4 can say how long the longest clip lasts */
    ENCODER_BYTES_A_PIXEL = 64,
};
#define ENCODER_BYTES MIB(12)

struct encoding_job {
    struct decoder_pool *pool;
    struct video *video;
    struct encoded_clip clip; /* with its spec resolved */
    bool square;              /* its pixels are, whatever those of the video */
    double start, duration;   /* seconds; the start counts from the video's first frame */
    int64_t timescale;

    /* While it is being encoded: */
    int descriptor;
    int64_t charged;
    struct encoded_frames *frames;
    struct encoded_sound *sound; /* NULL without audio */
    struct encoder *encoder;
};

/* Frames that may come more than once can't keep their own times, so they are evenly spaced. */
static bool keeps_times(const struct choice *choice)
{
    return choice->kind != CHOICE_TIMED && choice->count <= choice->span.end - choice->span.first;
}

/* When the frame number `at` of the file starts, or for their count when the last one ends. */
static int64_t time_of(const struct encoding_job *job, int64_t at)
{
    const struct choice *choice = &job->clip.choice;
    if (keeps_times(choice)) {
        int64_t frame =
            at < choice->count ? choice_frame(choice, job->video, at) : job->clip.frames.end;
        int64_t ticks = video_played_time(job->video, frame) -
                        video_played_time(job->video, choice->span.first);
        return rescale(ticks, job->timescale, video_track(job->video)->timescale);
    }
    double seconds = job->duration * (double)at / (double)choice->count;
    if (choice->kind == CHOICE_TIMED && at < choice->count)
        seconds = (double)at * (double)choice->pace.nanoseconds / (double)choice->pace.frames / 1e9;
    return llround(seconds * (double)job->timescale);
}

static bool check_limits(const struct encoding_job *job, struct error *err)
{
    const struct picture_spec *spec = &job->clip.spec;
    int64_t frames = min64(MOST_FRAMES, MOST_PIXELS / spec->width / spec->height);
    if (job->duration > MOST_SECONDS)
        return error_set(err, EFBIG, "it lasts %.3f s, and @encode takes at most %d s",
                         job->duration, MOST_SECONDS);
    if (job->clip.choice.count > frames)
        return error_set(err, EFBIG,
                         "it has %lld frames, and at %dx%d @encode takes at most %lld; ask for "
                         "fewer, or for a smaller size",
                         (long long)job->clip.choice.count, spec->width, spec->height,
                         (long long)frames);
    return true;
}

static bool settle(struct encoding_job *job, struct error *err)
{
    struct encoded_clip *clip = &job->clip;
    const struct choice *choice = &clip->choice;
    assert(choice->kind != CHOICE_LISTED);
    clip->frames.end = max64(clip->frames.end, choice->span.end);
    if (choice->span.first < 0 || clip->frames.end > video_frame_count(job->video))
        return error_set(err, ENOENT, "the video has %lld frames",
                         (long long)video_frame_count(job->video));
    job->start = choice->kind == CHOICE_TIMED ? (double)choice->start / 1e9
                                              : video_seconds(job->video, choice->span.first);
    job->duration = video_seconds(job->video, clip->frames.end) - job->start;
    int64_t own = video_track(job->video)->timescale;
    job->timescale = keeps_times(choice) && own <= FINEST_TIMESCALE ? own : USUAL_TIMESCALE;

    job->square = clip->spec.width && clip->spec.height && clip->spec.fit == FIT_STRETCH;
    int width, height;
    video_size(job->video, &width, &height);
    if (!picture_resolve(&clip->spec, width, height, err))
        return false;
    return check_limits(job, err);
}

static bool start(struct request *req, struct encoding_job *job)
{
    const struct encoded_clip *clip = &job->clip;
    job->descriptor = memfd_create("gopfs-encoded", MFD_CLOEXEC);
    if (job->descriptor < 0)
        return error_errno(&req->error, errno);
    job->frames = encoded_frames_new(job->pool, job->video, &clip->choice, &clip->spec, job->square,
                                     &req->error);
    if (!job->frames)
        return false;
    if (video_audio(job->video).present) {
        job->sound = encoded_sound_new(req, job->video, job->start, clip->frames.end);
        if (!job->sound)
            return false;
    }
    struct encoder_setup setup = {
        .encoding = {.gop = GOP, .crf = DEFAULT_CRF},
        .time_base = {1, (int)job->timescale},
        .frame_rate = av_d2q((double)clip->choice.count / fmax(job->duration, 1e-3), UINT16_MAX),
        .descriptor = job->descriptor,
        .audio = job->sound ? encoded_sound_stream(job->sound) : NULL,
        .for_browsers = true};
    job->encoder = encoder_new(&setup, &req->error);
    return job->encoder != NULL;
}

/* Counts what has been written against the budget. */
static bool charge(struct encoding_job *job, struct error *err)
{
    struct stat status;
    if (fstat(job->descriptor, &status) != 0)
        return error_errno(err, errno);
    struct cache *cache = video_io(job->video)->cache;
    cache_charge(cache, status.st_size - job->charged);
    job->charged = status.st_size;
    if (job->charged > cache_limit(cache) / 2)
        return error_set(err, EFBIG,
                         "encoded, it would take more than half of memory=; raise that, or ask for "
                         "fewer frames or a smaller size");
    return true;
}

/* `times` is when the frame is shown. */
static bool put_frame(struct request *req, struct encoding_job *job, struct range times)
{
    const AVFrame *frame = encoded_frames_next(req, job->frames);
    if (!frame)
        return false;
    struct patience patience = request_patience(req);
    if (!encoder_put(req, job->encoder, frame, times.start, range_length(times)))
        return false;
    request_credit(req, patience, clock_now());
    if (job->sound) {
        double until = (double)times.end / (double)job->timescale;
        if (!encoded_sound_put(req, job->sound, job->encoder, until))
            return false;
    }
    if (!charge(job, &req->error))
        return false;
    return request_check(req);
}

static bool encode(struct request *req, struct encoding_job *job)
{
    if (!start(req, job))
        return false;
    struct range times = {0, 0};
    for (int64_t at = 0; at < job->clip.choice.count; at++) {
        times = (struct range){times.end, max64(time_of(job, at + 1), times.end + 1)};
        if (!put_frame(req, job, times))
            return false;
    }
    if (job->sound) {
        if (!encoded_sound_finish(req, job->sound, job->encoder))
            return false;
    }
    /* What is left waits for nothing, so only a cancellation may end it. */
    struct patience patience = request_patience(req);
    struct request untimed = request_child(req);
    untimed.deadline = NO_DEADLINE;
    if (!encoder_finish(&untimed, job->encoder)) {
        req->error = untimed.error;
        return false;
    }
    request_credit(req, patience, clock_now());
    return charge(job, &req->error);
}

struct encoded_file {
    struct cached cached;
    void *bytes;
    int64_t size;
};

static struct encoded_file *map_file(const struct encoding_job *job, struct error *err)
{
    struct encoded_file *file = allocate(1, sizeof *file, err);
    if (!file)
        return NULL;
    file->size = job->charged;
    file->cached.cost = sizeof *file + (size_t)file->size;
    file->bytes = mmap(NULL, (size_t)file->size, PROT_READ, MAP_SHARED, job->descriptor, 0);
    if (file->bytes != MAP_FAILED)
        return file;
    error_from_errno(err, errno);
    free(file);
    return NULL;
}

static void destroy_file(void *value)
{
    struct encoded_file *file = value;
    munmap(file->bytes, (size_t)file->size);
    free(file);
}

static void *load_file(struct request *req, void *context)
{
    struct encoding_job *job = context;
    struct cache *cache = video_io(job->video)->cache;
    int64_t pixels = (int64_t)job->clip.spec.width * job->clip.spec.height;
    struct cache_need need = {.bytes = ENCODER_BYTES + ENCODER_BYTES_A_PIXEL * pixels,
                              .remote = video_is_remote(job->video)};
    if (!cache_admit(req, cache, need))
        return NULL;
    struct encoded_file *file = NULL;
    if (encode(req, job))
        file = map_file(job, &req->error);
    encoder_free(job->encoder);
    encoded_sound_free(job->sound);
    encoded_frames_free(job->frames);
    if (job->descriptor >= 0)
        close(job->descriptor);
    cache_charge(cache, -job->charged);
    return file;
}

static bool identify(const struct encoding_job *job, struct digest *out, struct error *err)
{
    const struct choice *choice = &job->clip.choice;
    struct digest video = video_id(job->video);
    int64_t numbers[] = {job->clip.frames.end, choice->kind,        choice->count,
                         choice->span.first,   choice->span.end,    choice->step,
                         choice->start,        choice->pace.frames, choice->pace.nanoseconds,
                         choice->nearest,      job->square};
    struct buffer content = {0};
    buffer_put(&content, &video, sizeof video);
    buffer_put(&content, numbers, sizeof numbers);
    buffer_put(&content, &job->clip.spec, sizeof job->clip.spec);
    bool ok = digest_of(&content, out, err);
    buffer_free(&content);
    return ok;
}

static struct encoded_file *get_file(struct request *req, struct decoder_pool *pool,
                                     struct video *video, const struct encoded_clip *clip)
{
    static const struct cache_kind kind = {CACHE_OUTPUT, load_file, destroy_file};
    struct encoding_job job = {.pool = pool, .video = video, .clip = *clip, .descriptor = -1};
    if (!settle(&job, &req->error))
        return NULL;
    struct cache_key key = {.kind = &kind};
    if (!identify(&job, &key.id, &req->error))
        return NULL;
    return cache_get(req, video_io(video)->cache, &key, &job);
}

bool encoded_clip_size(struct request *req, struct decoder_pool *pool, struct video *video,
                       const struct encoded_clip *clip, int64_t *size)
{
    struct encoded_file *file = get_file(req, pool, video, clip);
    if (!file)
        return false;
    *size = file->size;
    cache_release(file);
    return true;
}

bool encoded_clip_read(struct request *req, struct decoder_pool *pool, struct video *video,
                       const struct encoded_clip *clip, struct range range, void *out)
{
    assert(range.start >= 0 && range.start <= range.end);
    struct encoded_file *file = get_file(req, pool, video, clip);
    if (!file)
        return false;
    bool inside = range.end <= file->size;
    if (inside)
        memcpy(out, (const uint8_t *)file->bytes + range.start, (size_t)range_length(range));
    cache_release(file);
    if (!inside)
        return error_set(&req->error, EIO, "the clip came out shorter than its stated size");
    return true;
}
