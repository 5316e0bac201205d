/* What a video's sample descriptions mean, as libavformat reads them. */
/* RETIRED: use video_codec_parameters of packets.h */
#pragma once

#include "core/media/demux.h"
#include "core/video/open_video.h"

/* Streams with the parameters of one description, and with `audio` of the audio. It has no packets
 * to read. */
struct demux *codec_describe(struct request *req, const struct video *video, int64_t description,
                             bool audio);

/* Sets the video's codec, size and orientation, from the description of its first frame. */
bool codec_identify(struct request *req, struct video *video);
