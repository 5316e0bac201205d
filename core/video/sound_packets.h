/* Some of a video's audio packets, in memory. Of a remote video, those that lie near each other
 * come in one request, and the requests run at once. For one thread at a time. */
#pragma once

#include "core/base/buffer.h"
#include "core/media/audio_decoder.h"

struct piece;
struct video;

/* All zeros is none. */
struct sound_packets {
    struct audio_packet *packets;
    struct piece *pieces; /* one for each */
    size_t count, capacity, piece_capacity;
    int64_t size;
    uint8_t *bytes;
};

/* From the tables alone. With `plain`, packets that are single samples are joined. */
bool sound_packets_list(const struct video *video, struct range numbers, bool plain,
                        struct sound_packets *out, struct error *err);
/* Takes `size` bytes of memory for `bytes`, and fills them. */
bool sound_packets_read(struct request *req, struct video *video, struct sound_packets *packets);
void sound_packets_free(struct sound_packets *packets);
