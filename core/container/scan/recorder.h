/* Adds the packets that a scan meets to its record: their facts, their recipes, and the
 * descriptions of their streams. After a failure to read, the record is as it was. For one thread
 * at a time. */
#pragma once

#include "core/container/scan/record.h"

struct recorder {
    struct scan_record *record;
    struct demux *demux;
    AVStream *audio; /* may be NULL */
    int spill;       /* a descriptor, at the spill's end */
    struct matcher matchers[SCANNED_STREAMS];
};

/* The first four members are set. The demuxer reads through `window`. */
void recorder_begin(struct recorder *recorder, struct scan_window *window);
void recorder_free(struct recorder *recorder);

/* `position` is the demuxer's for this packet, or else for the latest of its stream that had one.
 */
bool recorder_add_frame(struct request *req, struct recorder *recorder, const struct framed *frame,
                        int64_t position);
bool recorder_add_audio(struct request *req, struct recorder *recorder, const AVPacket *packet,
                        int64_t position, int64_t frames_before);

/* The recipe of a packet that an index says is all of `stored`. The caller then adds its facts. */
bool recorder_add_listed(struct request *req, struct recorder *recorder, enum scanned_stream which,
                         struct range stored);
