/* What a scan has learned of a video, in the compact form that the cache directory keeps. It may be
 * complete, or a checkpoint. Only the build that wrote a record reads it.
 *
 * Its file starts with the spill: those bytes of packets that the video doesn't hold as they are,
 * such as DV's shuffled audio. Most videos have none. */
#pragma once

#include "core/container/scan/audio_times.h"
#include "core/container/scan/matcher.h"
#include "core/container/scan/payload_map.h"
#include "core/container/scan/resume.h"
#include "core/media/frame_times.h"
#include "core/media/packet_parts.h"

struct recorded_frame {
    struct frame_facts facts;
    struct packet_parts parts;
    int codec;    /* which of the video's descriptions */
    int64_t lead; /* by how much the demuxer's position of it precedes its recipe's */
};

static inline bool packet_parts_are_plain(const struct packet_parts *parts)
{
    return !parts->hidden_count && !parts->palette_size && !parts->alpha_size;
}

/* What a try at scanning tells the next, even if that starts from the beginning. */
struct scan_tries {
    bool was_cut;     /* there has been one */
    bool cannot_seek; /* the demuxer has not found its way back to a restart point */
    int64_t fetches;  /* how many blocks the last try got from the server */
    /* Of the last try, unless it got to a new restart point: */
    int64_t loads;
    bool stuck; /* it got no further than the one before, and could keep no blocks */
};

/* Plain data. */
struct record_summary {
    bool complete;
    struct stream_timing timing;
    struct stream_layout layouts[SCANNED_STREAMS];
    int64_t counts[SCANNED_STREAMS];
    int64_t spill_size, literal_size;
    int32_t matrix[9];
    bool has_matrix, strips_adts;

    /* For going on: */
    int64_t bases[SCANNED_STREAMS];
    struct stream_place next_places[SCANNED_STREAMS];
    struct recorded_frame last_frame;
    struct recorded_audio last_audio;
    struct checkpoint_marks marks;
    struct scan_tries tries;
};

struct stream_record {
    struct buffer facts, recipes;
    /* For each setting of its codec: the parameters, as stored_parameters.h has them, and the body
     * of a moov, which is empty if MP4 can't hold the stream. See record_take_description. */
    struct buffer descriptions;
};

/* All zeros is an empty one. A lack of memory shows in record_check. */
struct scan_record {
    struct record_summary summary;
    struct stream_record streams[SCANNED_STREAMS];
};

void record_free(struct scan_record *record);
bool record_check(const struct scan_record *record, struct error *err);
int64_t record_cost(const struct scan_record *record);

void record_add_frame(struct scan_record *record, const struct recorded_frame *frame);
void record_add_audio(struct scan_record *record, const struct recorded_audio *audio);
/* Each replaces the one before, or zeros, by the next from a stream's `facts`. */
void record_take_frame(struct cursor *facts, struct recorded_frame *frame);
void record_take_audio(struct cursor *facts, struct recorded_audio *audio);

void record_put_parts(struct buffer *out, const struct packet_parts *parts);
void record_take_parts(struct cursor *in, struct packet_parts *parts);

struct recorded_description {
    struct cursor parameters, moov;
};

void record_add_description(struct stream_record *stream, struct recorded_description description);
struct recorded_description record_take_description(struct cursor *descriptions);

/* For a record that contradicts itself. */
static inline bool record_fail_damaged(struct error *err)
{
    return error_set(err, EIO, "its table of packets is damaged");
}

/* Waits for the memory that it takes to make a track of such a record. */
bool record_admit(struct request *req, struct io *io, const struct record_summary *summary);

/* Appends it to its spill. */
bool record_write(const struct scan_record *record, int descriptor, struct error *err);
/* Free the record even if this fails. A damaged file is EIO. */
bool record_read(struct request *req, struct source *file, struct scan_record *out);
