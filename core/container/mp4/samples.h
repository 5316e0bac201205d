/* A track's sample tables, left as they are stored, with a checkpoint every few entries. Time and
 * memory follow the size of the tables, never the counts that they claim. Immutable once parsed; it
 * borrows the bytes of the moov. Samples count from 0 in decode order. */
#pragma once

#include "core/container/track.h"

/* Muxers write a small step back in time as a duration just below 2^32. */
#define LONGEST_DURATION (UINT32_MAX - 480000)

/* Where an entry of a run table starts. */
struct checkpoint {
    int64_t sample, time;
};

/* A table whose entries each stand for a run of samples: stts, ctts or stsc. */
struct run_table {
    struct cursor entries;
    int64_t count;
    struct checkpoint *checkpoints;
};

struct samples {
    int64_t count, duration;
    struct run_table durations, shifts, chunk_runs;
    struct cursor sizes, chunks, syncs;
    int64_t chunk_count;
    int64_t sync_count; /* at least 1 */
    bool all_sync;
    uint32_t common_size; /* or 0, and each has `size_bits` in `sizes` */
    unsigned size_bits, chunk_bytes;
    int64_t *size_sums;
    size_t heap;
};

/* `unit_size` stands in for a common size of 1, which QuickTime's PCM states whatever it is.
 * Free the tables even if this fails. */
bool samples_parse(struct cursor stbl, int description_count, uint32_t unit_size,
                   struct samples *out, struct error *err);
void samples_free(struct samples *samples);

/* The samples asked for must exist. A packet's `codec` is its sample description, from 0. */
void samples_get(const struct samples *samples, int64_t first, int64_t count, struct packet *out);
void samples_get_pts(const struct samples *samples, int64_t first, int64_t count, int64_t *out);
struct packet samples_at(const struct samples *samples, int64_t sample);
int64_t samples_size(const struct samples *samples, int64_t sample);
/* How many samples from this one on lie back to back and differ in nothing, as those of PCM do. */
int64_t samples_alike(const struct samples *samples, int64_t sample);

/* Whether the tables are so short that they show one rate, and no reordering, at a glance. */
bool samples_have_steady_rate(const struct samples *samples);

/* The first sample that is decoded at `time` or later; `count` if there is none. */
int64_t samples_from_time(const struct samples *samples, int64_t time);

/* Sync samples have numbers of their own, from 0. */
int64_t samples_sync(const struct samples *samples, int64_t sync);
/* The number of the last sync sample at or before `sample`, or -1. */
int64_t samples_sync_before(const struct samples *samples, int64_t sample);
