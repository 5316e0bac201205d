#include "core/video/sound_file.h"

#include "core/base/buffer.h"
#include "core/media/npy.h"

#include <libavutil/channel_layout.h>
#include <stdio.h>

enum { RIFF_HEAD = 8, WAVE_PCM = 1, WAVE_EXTENSIBLE = 0xfffe, WAVE_SPEAKERS = 18, BITS = 16 };

/* Python's `wave` reads only the plain header, so the usual layouts have that one. */
static bool needs_speakers(const struct audio_format *format)
{
    uint64_t speakers = format->speakers;
    return format->channels > 2 && speakers != 0 && speakers >> WAVE_SPEAKERS == 0 &&
           speakers != AV_CH_LAYOUT_5POINT1 && speakers != AV_CH_LAYOUT_5POINT1_BACK &&
           speakers != AV_CH_LAYOUT_7POINT1;
}

static void put_wav_format(const struct audio_format *format, struct buffer *out)
{
    static const char pcm_guid[] = "\1\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71";
    bool extensible = needs_speakers(format);
    uint64_t sample_size = (uint64_t)audio_sample_size(format);
    buffer_put_text(out, "fmt ");
    buffer_put_le(out, extensible ? 40 : 16, 4);
    buffer_put_le(out, extensible ? WAVE_EXTENSIBLE : WAVE_PCM, 2);
    buffer_put_le(out, (uint64_t)format->channels, 2);
    buffer_put_le(out, (uint64_t)format->rate, 4);
    buffer_put_le(out, (uint64_t)format->rate * sample_size, 4);
    buffer_put_le(out, sample_size, 2);
    buffer_put_le(out, BITS, 2);
    if (!extensible)
        return;
    buffer_put_le(out, 22, 2);
    buffer_put_le(out, BITS, 2);
    buffer_put_le(out, format->speakers, 4);
    buffer_put(out, pcm_guid, sizeof pcm_guid - 1);
}

static bool put_wav_header(const struct sound_shape *shape, struct buffer *out, struct error *err)
{
    int64_t data_size = shape->samples * audio_sample_size(&shape->format);
    buffer_put(out, "RIFF\0\0\0\0WAVE", 12);
    put_wav_format(&shape->format, out);
    buffer_put_text(out, "data");
    buffer_put_le(out, (uint64_t)data_size, 4);
    if (!buffer_check(out, err))
        return false;
    int64_t riff_size = (int64_t)out->size - RIFF_HEAD + data_size;
    if (riff_size > UINT32_MAX)
        return error_set(err, EFBIG,
                         "its sound has %lld bytes, and WAV holds 4 GiB; ask for fewer frames, a "
                         "lower @rate=, @mono or .audio.npy",
                         (long long)data_size);
    store_le(out->data + 4, (uint64_t)riff_size, 4);
    return true;
}

static bool put_npy_header(const struct sound_shape *shape, struct buffer *out, struct error *err)
{
    char sizes[48];
    snprintf(sizes, sizeof sizes, "%lld, %d", (long long)shape->samples, shape->format.channels);
    uint8_t *header = buffer_extend(out, NPY_HEADER_SIZE);
    if (!header)
        return error_memory(err);
    npy_write_header("<f4", sizes, header);
    return true;
}

static struct sound sound_of(const struct sound_file *file)
{
    return (struct sound){.frames = file->frames,
                          .type = file->format == SOUND_WAV ? SAMPLE_S16 : SAMPLE_FLOAT,
                          .rate = file->rate,
                          .mono = file->mono};
}

static bool put_header(struct request *req, struct video *video, const struct sound_file *file,
                       struct sound_shape *shape, struct buffer *out)
{
    struct sound sound = sound_of(file);
    if (!sound_shape(req, video, &sound, shape))
        return false;
    if (file->format == SOUND_WAV)
        return put_wav_header(shape, out, &req->error);
    return put_npy_header(shape, out, &req->error);
}

bool sound_file_size(struct request *req, struct video *video, const struct sound_file *file,
                     int64_t *size)
{
    struct sound_shape shape;
    struct buffer header = {0};
    bool ok = put_header(req, video, file, &shape, &header);
    if (ok)
        *size = (int64_t)header.size + shape.samples * audio_sample_size(&shape.format);
    buffer_free(&header);
    return ok;
}

bool sound_file_read(struct request *req, struct video *video, const struct sound_file *file,
                     struct range range, void *out)
{
    struct sound_shape shape;
    struct buffer header = {0};
    bool ok = put_header(req, video, file, &shape, &header);
    int64_t header_size = (int64_t)header.size;
    int64_t border = clamp64(header_size, range.start, range.end);
    if (ok && range.start < border)
        memcpy(out, header.data + range.start, (size_t)(border - range.start));
    buffer_free(&header);
    if (!ok || border == range.end)
        return ok;
    struct sound sound = sound_of(file);
    return sound_read(req, video, &sound,
                      (struct range){border - header_size, range.end - header_size},
                      (uint8_t *)out + (border - range.start));
}
