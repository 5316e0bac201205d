/* Turns a scan's complete record into the sample tables of an MP4 whose media is a payload map, and
 * into what such tables have no place for. No I/O. */
#pragma once

#include "core/container/scan/record.h"
#include "core/container/track.h"

struct scan_tables {
    struct track *mp4;
    struct track_clock clock;
    int64_t *sync_positions;
    /* For each frame, where its parts start in `parts`; NULL if all frames are plain. */
    uint32_t *parts_at;
    struct buffer parts;
    bool has_alpha, foreign_codec, foreign_audio;
    size_t heap; /* beside that of `mp4` */
};

/* Takes the record's recipes. `file` is the record's. Free the tables even if this fails. */
bool scan_tables_make(struct scan_record *record, const struct region *video, struct source *file,
                      struct scan_tables *out, struct error *err);
void scan_tables_free(struct scan_tables *tables);

struct packet_parts scan_tables_parts(const struct scan_tables *tables, int64_t packet);
