/* A stretch of PCM that decoded frames are converted into, each at its time. Samples come out as
 * ffmpeg gives them when it converts a whole stream that starts at time 0, wherever the frames
 * start. What no frame covers is left alone. For one thread at a time. */
#pragma once

#include "core/base/error.h"
#include "core/base/numbers.h"
#include "core/media/audio_format.h"

struct AVFrame;

/* `samples` count from time 0 at the format's rate, and `out` has room for them. */
struct audio_window *audio_window_new(const struct audio_format *format, struct range samples,
                                      uint8_t *out, struct error *err);
/* Takes NULL too. */
void audio_window_free(struct audio_window *window);

/* Takes `part` of a frame's samples. That part starts at `time`, which counts at the frame's rate
 * and is not negative. Frames may differ in their rate and channels. */
bool audio_window_put(struct audio_window *window, const struct AVFrame *frame, struct range part,
                      int64_t time, struct error *err);
/* Writes what the resampler holds back. */
bool audio_window_flush(struct audio_window *window, struct error *err);
