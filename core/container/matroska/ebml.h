/* Writes EBML, of which Matroska is made. */
#pragma once

#include "core/base/buffer.h"

enum ebml_id {
    ID_EBML = 0x1a45dfa3,
    ID_DOC_TYPE = 0x4282,
    ID_DOC_TYPE_VERSION = 0x4287,
    ID_DOC_TYPE_READ_VERSION = 0x4285,
    ID_SEGMENT = 0x18538067,
    ID_SEEK_HEAD = 0x114d9b74,
    ID_SEEK = 0x4dbb,
    ID_SEEK_ID = 0x53ab,
    ID_SEEK_POSITION = 0x53ac,
    ID_INFO = 0x1549a966,
    ID_TIMESTAMP_SCALE = 0x2ad7b1,
    ID_DURATION = 0x4489,
    ID_MUXING_APP = 0x4d80,
    ID_WRITING_APP = 0x5741,
    ID_TRACKS = 0x1654ae6b,
    ID_TRACK_ENTRY = 0xae,
    ID_TRACK_NUMBER = 0xd7,
    ID_TRACK_UID = 0x73c5,
    ID_TRACK_TYPE = 0x83,
    ID_LANGUAGE = 0x22b59c,
    ID_DEFAULT_DURATION = 0x23e383,
    ID_MAX_BLOCK_ADDITION_ID = 0x55ee,
    ID_CODEC_ID = 0x86,
    ID_CODEC_PRIVATE = 0x63a2,
    ID_VIDEO = 0xe0,
    ID_UNCOMPRESSED_FOURCC = 0x2eb524,
    ID_PROJECTION = 0x7670,
    ID_PROJECTION_TYPE = 0x7671,
    ID_POSE_YAW = 0x7673,
    ID_POSE_ROLL = 0x7675,
    ID_AUDIO = 0xe1,
    ID_SAMPLING_FREQUENCY = 0xb5,
    ID_CHANNELS = 0x9f,
    ID_BIT_DEPTH = 0x6264,
    ID_CLUSTER = 0x1f43b675,
    ID_TIMESTAMP = 0xe7,
    ID_SIMPLE_BLOCK = 0xa3,
    ID_BLOCK_GROUP = 0xa0,
    ID_BLOCK = 0xa1,
    ID_REFERENCE_BLOCK = 0xfb,
    ID_BLOCK_ADDITIONS = 0x75a1,
    ID_BLOCK_MORE = 0xa6,
    ID_BLOCK_ADDITIONAL = 0xa5,
    ID_CUES = 0x1c53bb6b,
    ID_CUE_POINT = 0xbb,
    ID_CUE_TIME = 0xb3,
    ID_CUE_TRACK_POSITIONS = 0xb7,
    ID_CUE_TRACK = 0xf7,
    ID_CUE_CLUSTER_POSITION = 0xf1,
};

/* All that stands before a body of `size` bytes. */
void ebml_put_head(struct buffer *out, enum ebml_id id, int64_t size);
/* The size of such an element. */
int64_t ebml_size(enum ebml_id id, int64_t size);

void ebml_put_bytes(struct buffer *out, enum ebml_id id, struct cursor bytes);
void ebml_put_text(struct buffer *out, enum ebml_id id, const char *text);
void ebml_put_float(struct buffer *out, enum ebml_id id, double value);
void ebml_put_number(struct buffer *out, enum ebml_id id, int64_t value);
/* With 8 bytes, whatever its value. */
void ebml_put_wide(struct buffer *out, enum ebml_id id, int64_t value);

/* Starts an element whose size is not known yet, and returns where in `out` its body starts. */
size_t ebml_begin(struct buffer *out, enum ebml_id id);
/* For one whose body is all in `out`. */
void ebml_end(struct buffer *out, size_t body);
void ebml_set_size(struct buffer *out, size_t body, int64_t size);

/* Starts a Matroska file, as ebml_begin does its segment. */
size_t ebml_begin_segment(struct buffer *out);
