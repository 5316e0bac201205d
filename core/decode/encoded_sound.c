#include "core/decode/encoded_sound.h"

#include "core/media/audio_encoder.h"
#include "core/video/sound.h"
#include "core/video/times.h"

#include <math.h>
#include <stdlib.h>

enum { USUAL_RATE = 48000, MOST_AAC_CHANNELS = 6 };

struct encoded_sound {
    struct video *video;
    struct sound sound;
    struct sound_shape shape;
    int64_t first, next; /* of its samples */
    struct audio_encoder *encoder;
    int16_t samples[AAC_FRAME * MOST_AAC_CHANNELS];
};

static bool set_up(struct request *req, struct encoded_sound *sound, double start, int64_t end)
{
    int64_t first;
    FIND_FIRST(first, 1, end, video_seconds(sound->video, at) > start);
    sound->sound = (struct sound){.frames = {first - 1, end}, .type = SAMPLE_S16};
    if (!sound_shape(req, sound->video, &sound->sound, &sound->shape))
        return false;
    const struct audio_format *format = &sound->shape.format;
    sound->sound.rate = audio_encoder_takes_rate(format->rate) ? 0 : USUAL_RATE;
    sound->sound.stereo = !audio_encoder_takes_channels(format);
    if (!sound_shape(req, sound->video, &sound->sound, &sound->shape))
        return false;
    double into = start - video_seconds(sound->video, first - 1);
    sound->first = clamp64(llround(into * format->rate), 0, sound->shape.samples);
    sound->next = sound->first;
    sound->encoder = audio_encoder_new(format, &req->error);
    return sound->encoder != NULL;
}

struct encoded_sound *encoded_sound_new(struct request *req, struct video *video, double start,
                                        int64_t end)
{
    struct encoded_sound *sound = allocate(1, sizeof *sound, &req->error);
    if (!sound)
        return NULL;
    sound->video = video;
    if (set_up(req, sound, start, end))
        return sound;
    encoded_sound_free(sound);
    return NULL;
}

void encoded_sound_free(struct encoded_sound *sound)
{
    if (!sound)
        return;
    audio_encoder_free(sound->encoder);
    free(sound);
}

const AVStream *encoded_sound_stream(const struct encoded_sound *sound)
{
    return audio_encoder_stream(sound->encoder);
}

static bool put_until(struct request *req, struct encoded_sound *sound, struct encoder *file,
                      int64_t end)
{
    int64_t size = audio_sample_size(&sound->shape.format);
    while (sound->next < min64(end, sound->shape.samples)) {
        int64_t count = min64(AAC_FRAME, sound->shape.samples - sound->next);
        struct range bytes = {sound->next * size, (sound->next + count) * size};
        if (!sound_read(req, sound->video, &sound->sound, bytes, sound->samples))
            return false;
        struct patience patience = request_patience(req);
        if (!audio_encoder_put(sound->encoder, file, sound->samples, (int)count, &req->error))
            return false;
        request_credit(req, patience, clock_now());
        if (!request_check(req))
            return false;
        sound->next += count;
    }
    return true;
}

bool encoded_sound_put(struct request *req, struct encoded_sound *sound, struct encoder *file,
                       double seconds)
{
    return put_until(req, sound, file, sound->first + llround(seconds * sound->shape.format.rate));
}

bool encoded_sound_finish(struct request *req, struct encoded_sound *sound, struct encoder *file)
{
    if (!put_until(req, sound, file, INT64_MAX))
        return false;
    return audio_encoder_finish(sound->encoder, file, &req->error);
}
