/* The packets of a scanned video as one file: those of both streams back to back, in the order in
 * which they are stored. It is a source, which puts together what is read from the stored bytes by
 * the packets' recipes. Immutable once finished, and thread-safe. */
#pragma once

#include "core/container/scan/recipe.h"
#include "core/io/read.h"

enum scanned_stream { SCANNED_VIDEO, SCANNED_AUDIO, SCANNED_STREAMS };

struct payload_parts {
    struct region video;
    struct region spill; /* without a source if there is none */
    struct stream_layout layouts[SCANNED_STREAMS];
    struct buffer *recipes[SCANNED_STREAMS]; /* the map takes them over */
};

struct mapped_packet {
    enum scanned_stream stream;
    int64_t offset, size; /* in the map */
    int64_t stored_at;
};

typedef bool packet_visit(void *context, const struct mapped_packet *packet, struct error *err);

/* Shows each packet to `visit`, in order. The result holds on to the regions' sources. */
struct source *payload_map_new(const struct payload_parts *parts, packet_visit *visit,
                               void *context, struct error *err);

/* As track_stored_range. */
struct range payload_map_stored_range(const struct source *map, struct range range);

/* As region_read, but `hint` is for the stored bytes. */
bool payload_map_read(struct request *req, const struct source *map, const struct read_hint *hint,
                      const struct piece *pieces, size_t count);
