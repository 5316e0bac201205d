/* The sound of some frames as a file. It fails as sound.h does. Thread-safe. */
#pragma once

#include "core/video/sound.h"

enum sound_file_format {
    SOUND_WAV, /* 16-bit PCM. Above 4 GiB it is EFBIG */
    SOUND_NPY, /* float32, (samples, channels) */
};

struct sound_file {
    enum sound_file_format format;
    struct frames frames;
    int rate; /* as in struct sound */
    bool mono;
};

bool sound_file_size(struct request *req, struct video *video, const struct sound_file *file,
                     int64_t *size);
/* `range` lies inside that size. */
bool sound_file_read(struct request *req, struct video *video, const struct sound_file *file,
                     struct range range, void *out);
