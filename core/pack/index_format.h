/* The layout of keyframe indexes and the rules for their content, for readers and the writer. */
#pragma once

#include "core/pack/keyframes.h"

#define INDEX_MAGIC INT64_C(0x564944454F4B4649)

enum index_codec { INDEX_CODEC_NONE, INDEX_CODEC_DELTA_ZLIB };

enum {
    INDEX_RANGE_SIZE = 16,
    INDEX_ENTRY_SIZE = 24,
    INDEX_RECORD_SIZE = 68,
    INDEX_RECORD_CHECKED = 64, /* the bytes that a record's own checksum covers */
    INDEX_LARGEST_PAGE = KEYFRAMES_PER_PAGE * INDEX_ENTRY_SIZE + 64,
    INDEX_MOST_RANGES = 65536,
    INDEX_V1_MOST_ENTRIES = 65536,
};

/* A page, as the directory describes it. */
struct index_record {
    int64_t offset;
    uint32_t length, crc;
    struct keyframe first, last;
};

struct keyframe index_take_entry(struct cursor *in);
void index_put_entries(struct buffer *out, const struct keyframe *entries, int64_t count);
uint32_t index_crc(struct cursor bytes);

/* These fail with EDAMAGED. `previous` is NULL for the entries that start an index. */
bool index_check_entries(const struct keyframe *previous, const struct keyframe *entries,
                         int64_t count, int64_t video_length, struct error *err);
bool index_check_ranges(const struct range *ranges, size_t count, int64_t video_length,
                        struct error *err);

/* Each decodes all of `in` to exactly `count` entries. */
bool index_decode_rows(struct cursor in, struct keyframe *out, int64_t count, struct error *err);
bool index_decode_page(struct cursor in, enum index_codec codec, const struct index_record *record,
                       struct keyframe *out, int64_t count, struct error *err);
