/* A decoder's output depends on where it started: AAC and AC-3 draw noise from a generator, and a
 * resampler has a phase. So the sound is made in blocks that its name alone fixes, each by a new
 * decoder after a pre-roll. A block waits in the cache until all of its bytes have been served. */
#include "core/video/sound.h"

#include "core/container/audio.h"
#include "core/container/edit_list.h"
#include "core/media/dvd_pcm.h"
#include "core/media/libav.h"
#include "core/video/open_video.h"
#include "core/video/packets.h"
#include "core/video/sound_packets.h"
#include "core/video/times.h"

#include <stdlib.h>

enum {
    BLOCK_VALUES = 1 << 20, /* samples times channels, at the higher of the two rates */
    FIRST_PACKETS = 2,      /* that tell the format where the tables don't */
    SPARE_PACKETS = 2,      /* on either side, for codecs whose packets overlap */
    FILTER_REACH = 32,      /* of the resampler, in samples at the lower rate */
};

struct sound_codec {
    struct cached cached;
    AVCodecParameters *parameters;
    struct audio_traits traits;
};

static void destroy_codec(void *value)
{
    struct sound_codec *codec = value;
    avcodec_parameters_free(&codec->parameters);
    free(codec);
}

static struct audio_row row_of(const struct video *video, const struct sound_codec *codec,
                               const struct sound_packets *packets)
{
    return (struct audio_row){.codec = codec->parameters,
                              .timescale = audio_timescale(video->track),
                              .packets = packets->packets,
                              .count = packets->count,
                              .bytes = packets->bytes};
}

static bool find_traits(struct request *req, struct video *video, struct sound_codec *codec)
{
    struct range first = {0, min64(FIRST_PACKETS, audio_packet_count(video->track))};
    if (audio_is_described(codec->parameters))
        first.end = 0;
    struct sound_packets packets = {0};
    bool ok = sound_packets_list(video, first, false, &packets, &req->error);
    if (ok)
        ok = sound_packets_read(req, video, &packets);
    if (ok) {
        struct audio_row row = row_of(video, codec, &packets);
        ok = audio_traits_of(req, &row, &codec->traits);
    }
    sound_packets_free(&packets);
    return ok;
}

static void *load_codec(struct request *req, void *context)
{
    struct video *video = context;
    struct sound_codec *codec = allocate(1, sizeof *codec, &req->error);
    if (!codec)
        return NULL;
    codec->parameters = video->track->ops->audio_parameters(req, video->track);
    if (!codec->parameters)
        goto fail;
    if (!find_traits(req, video, codec))
        goto fail;
    codec->cached.cost =
        sizeof *codec + sizeof *codec->parameters + (size_t)codec->parameters->extradata_size;
    return codec;

fail:
    destroy_codec(codec);
    return NULL;
}

/* A sound with all settled. Samples are the audio's played times, at the format's rate. */
struct sound_job {
    struct video *video;
    struct sound_codec *codec;
    struct audio_format format;
    struct range samples;
    struct range block; /* the one at hand */
};

static bool check(const struct video *video, struct frames frames, struct error *err)
{
    int64_t count = video_frame_count(video);
    if (frames.first < 0 || frames.end > count || frames.first >= frames.end)
        return error_set(err, ENOENT, "the video has %lld frames", (long long)count);
    if (video->track->audio_problem)
        return error_set(err, EREFUSED, "its audio can't be read: %s", video->track->audio_problem);
    if (!video->track->has_audio)
        return error_set(err, ENOENT, "the video has no audio");
    return true;
}

static int64_t sample_at(const struct video *video, int64_t frame, int rate)
{
    return audio_time_of(video->track, video_played_time(video, frame), rate);
}

/* The caller releases the job's codec, also if this fails. */
static bool settle(struct request *req, struct video *video, const struct sound *sound,
                   struct sound_job *job)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_codec, destroy_codec};
    assert(sound->rate == 0 || (sound->rate >= LOWEST_RATE && sound->rate <= HIGHEST_RATE));
    *job = (struct sound_job){.video = video};
    if (!check(video, sound->frames, &req->error))
        return false;
    struct cache_key key = {.kind = &kind, .id = video->id};
    job->codec = cache_get(req, video_io(video)->cache, &key, video);
    if (!job->codec)
        return false;
    job->format = job->codec->traits.format;
    job->format.type = sound->type;
    if (sound->rate)
        job->format.rate = sound->rate;
    if (sound->mono || sound->stereo) {
        job->format.channels = sound->mono ? 1 : 2;
        job->format.speakers = sound->mono ? AV_CH_LAYOUT_MONO : AV_CH_LAYOUT_STEREO;
    }
    job->samples = (struct range){sample_at(video, sound->frames.first, job->format.rate),
                                  sample_at(video, sound->frames.end, job->format.rate)};
    if (range_length(job->samples) > INT64_MAX / 2 / audio_sample_size(&job->format))
        return error_set(&req->error, EFBIG, "its sound would be larger than a file can be");
    return true;
}

bool sound_shape(struct request *req, struct video *video, const struct sound *sound,
                 struct sound_shape *out)
{
    struct sound_job job;
    bool ok = settle(req, video, sound, &job);
    if (ok)
        *out = (struct sound_shape){.format = job.format,
                                    .samples = range_length(job.samples),
                                    .lossless = job.codec->traits.format.type};
    cache_release(job.codec);
    return ok;
}

/* What a block has of one edit. */
struct sound_part {
    struct range audible; /* the edit's, in the audio's timescale */
    struct range samples; /* counted from the edit's start */
    uint8_t *out;
};

/* The packets that sound during the part, widened by `before` and `after` nanoseconds. */
static struct range packets_around(const struct sound_job *job, const struct sound_part *part,
                                   int64_t before, int64_t after)
{
    const struct track *track = job->video->track;
    int64_t timescale = audio_timescale(track);
    int64_t start = rescale(part->samples.start, timescale, job->format.rate) -
                    rescale(before, timescale, SECONDS(1));
    int64_t end = rescale(part->samples.end, timescale, job->format.rate) +
                  rescale(after, timescale, SECONDS(1));
    return (struct range){audio_packet_at(track, part->audible.start + start),
                          audio_packet_at(track, part->audible.start + end - 1) + 1};
}

/* The last packet up to that one which starts with a whole block. */
static int64_t dvd_start(const struct sound_job *job, int64_t packet)
{
    int64_t block = dvd_pcm_block_of(job->codec->parameters).size;
    int64_t start = 0;
    for (int64_t number = 0, bytes = 0; number < packet; number++) {
        bytes += audio_packet_size(job->video->track, number) - DVD_PCM_HEADER;
        if (bytes % block == 0)
            start = number + 1;
    }
    return start;
}

static struct range packets_to_decode(const struct sound_job *job, const struct sound_part *part)
{
    const struct audio_traits *traits = &job->codec->traits;
    int64_t lower_rate = min64(job->format.rate, traits->format.rate);
    int64_t margin = AUDIO_JITTER + SECONDS(FILTER_REACH) / lower_rate;
    struct range packets = packets_around(job, part, traits->preroll + margin, margin);
    if (job->codec->parameters->codec_id == AV_CODEC_ID_PCM_DVD)
        packets.start = dvd_start(job, packets.start);
    int64_t spare = traits->preroll ? SPARE_PACKETS : 0;
    return (struct range){max64(packets.start - spare, 0),
                          min64(packets.end + spare, audio_packet_count(job->video->track))};
}

static bool decode(struct request *req, const struct sound_job *job, const struct sound_part *part,
                   const struct sound_packets *packets)
{
    struct audio_row row = row_of(job->video, job->codec, packets);
    row.audible = part->audible;
    row.needed = packets_around(job, part, 0, 0);
    /* A recording that was stopped ends in the middle of a packet. */
    row.needed.end = min64(row.needed.end, audio_packet_count(job->video->track) - 1);
    struct audio_window *window =
        audio_window_new(&job->format, part->samples, part->out, &req->error);
    if (!window)
        return false;
    bool ok = audio_decode(req, &row, window);
    audio_window_free(window);
    return ok;
}

static bool fill_part(struct request *req, const struct sound_job *job,
                      const struct sound_part *part)
{
    struct sound_packets packets = {0};
    bool ok = sound_packets_list(job->video, packets_to_decode(job, part), job->codec->traits.plain,
                                 &packets, &req->error);
    if (ok)
        ok = sound_packets_read(req, job->video, &packets);
    if (ok)
        ok = decode(req, job, part, &packets);
    sound_packets_free(&packets);
    return ok;
}

static bool fill_edit(struct request *req, const struct sound_job *job, struct edit edit,
                      uint8_t *block)
{
    const struct track *track = job->video->track;
    int64_t timescale = audio_timescale(track);
    struct range audible = {edit.media.start, min64(edit.media.end, audio_duration(track))};
    struct range played = {rescale(audible.start + edit.shift, job->format.rate, timescale),
                           rescale(audible.end + edit.shift, job->format.rate, timescale)};
    struct range heard = range_overlap(played, job->block);
    if (heard.start >= heard.end)
        return true;
    struct sound_part part = {.audible = audible,
                              .samples = {heard.start - played.start, heard.end - played.start}};
    part.out = block + (heard.start - job->block.start) * audio_sample_size(&job->format);
    return fill_part(req, job, &part);
}

static bool fill_block(struct request *req, const struct sound_job *job, uint8_t *block)
{
    const struct track *track = job->video->track;
    int64_t timescale = audio_timescale(track);
    int64_t end = rescale(job->block.end, timescale, job->format.rate);
    for (int64_t time = rescale(job->block.start, timescale, job->format.rate) - 1; time <= end;) {
        struct edit edit = edit_list_audio_from(track, time, timescale);
        if (edit.media.end + edit.shift <= time)
            break;
        if (!fill_edit(req, job, edit, block))
            return false;
        time = edit.media.end + edit.shift;
    }
    return true;
}

struct sound_block {
    struct cached cached;
    _Atomic int64_t served;
    uint8_t bytes[];
};

static void *load_block(struct request *req, void *context)
{
    const struct sound_job *job = context;
    int64_t size = range_length(job->block) * audio_sample_size(&job->format);
    /* Its packets take about as much again, at most. */
    struct cache_need need = {.bytes = 2 * size, .remote = video_is_remote(job->video)};
    if (!cache_admit(req, video_io(job->video)->cache, need))
        return NULL;
    struct sound_block *block = allocate(1, sizeof *block + (size_t)size, &req->error);
    if (!block)
        return NULL;
    if (!fill_block(req, job, block->bytes)) {
        free(block);
        return NULL;
    }
    block->cached.cost = sizeof *block + (size_t)size;
    return block;
}

/* `part` counts from the block's first byte. */
static bool read_block(struct request *req, struct sound_job *job, struct range part, uint8_t *out)
{
    static const struct cache_kind kind = {CACHE_OUTPUT, load_block, free};
    const struct audio_format *format = &job->format;
    struct cache_key key = {.kind = &kind,
                            .id = job->video->id,
                            .numbers = {job->block.start, job->block.end, format->rate,
                                        format->channels << 8 | format->type}};
    struct sound_block *block = cache_get(req, video_io(job->video)->cache, &key, job);
    if (!block)
        return false;
    int64_t length = range_length(part);
    memcpy(out, block->bytes + part.start, (size_t)length);
    int64_t served = atomic_fetch_add(&block->served, length) + length;
    if (served >= range_length(job->block) * audio_sample_size(format))
        cache_forget(block);
    cache_release(block);
    return true;
}

static int64_t block_samples(const struct sound_job *job)
{
    const struct audio_format *own = &job->codec->traits.format;
    int64_t rate = job->format.rate;
    return max64(BLOCK_VALUES / own->channels * rate / max64(rate, own->rate), 1);
}

static bool read_blocks(struct request *req, struct sound_job *job, struct range range,
                        uint8_t *out)
{
    int64_t samples = block_samples(job);
    int64_t size = samples * audio_sample_size(&job->format);
    assert(range.end <= range_length(job->samples) * audio_sample_size(&job->format));
    for (int64_t at = range.start; at < range.end;) {
        int64_t number = at / size;
        job->block.start = job->samples.start + number * samples;
        job->block.end = min64(job->block.start + samples, job->samples.end);
        struct range part = {at - number * size, min64(range.end - number * size, size)};
        struct patience patience = request_patience(req);
        if (!read_block(req, job, part, out + (at - range.start)))
            return false;
        request_credit(req, patience, clock_now());
        at += range_length(part);
    }
    return true;
}

bool sound_read(struct request *req, struct video *video, const struct sound *sound,
                struct range range, void *out)
{
    assert(range.start >= 0 && range.start <= range.end);
    struct sound_job job;
    bool ok = settle(req, video, sound, &job);
    if (ok)
        ok = read_blocks(req, &job, range, out);
    cache_release(job.codec);
    return ok;
}
