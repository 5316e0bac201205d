/* A file's frames as a player gets them: libavformat and libavcodec from start to end, with none of
 * our own reading of its tables. For one thread at a time. */
#pragma once

#include "core/media/demux.h"

/* Takes over `demux`, which may be NULL after a failure that has filled `err`. */
struct playback *playback_new(struct demux *demux, struct error *err);
/* Takes NULL too. */
void playback_free(struct playback *playback);

/* Lends the next frame until the next call, or sets NULL at the end. A frame in which the decoder
 * met damage is EDAMAGED; one that it could not decode at all is missing. */
bool playback_next(struct request *req, struct playback *playback, const AVFrame **frame);

/* `b` may have an alpha plane besides, which a Matroska file that gave `a` did not announce. */
bool frames_have_same_pixels(const AVFrame *a, const AVFrame *b);
