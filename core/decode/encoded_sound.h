/* The sound of an encoded clip, which goes into its file in step with the frames. A rate that not
 * every browser plays becomes 48 kHz, and such channels become stereo. For one thread at a time. */
#pragma once

#include "core/media/encoder.h"

struct video;

/* From `start`, in seconds from the video's first frame, to the start of the frame `end`. */
struct encoded_sound *encoded_sound_new(struct request *req, struct video *video, double start,
                                        int64_t end);
/* Takes NULL too. */
void encoded_sound_free(struct encoded_sound *sound);

/* For the `audio` of the encoder's setup. */
const AVStream *encoded_sound_stream(const struct encoded_sound *sound);

/* Encodes on until the file has about so many seconds. */
bool encoded_sound_put(struct request *req, struct encoded_sound *sound, struct encoder *file,
                       double seconds);
/* Encodes the rest. */
bool encoded_sound_finish(struct request *req, struct encoded_sound *sound, struct encoder *file);
