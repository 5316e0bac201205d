/* A contact sheet: a sample's frames in a grid, in reading order. Its spec has the size of the
 * whole sheet, and the crop and fit of each picture. Thread-safe. */
#pragma once

#include "core/decode/sample_file.h"
#include "core/video/choice.h"

enum { SHEET_KEYFRAMES = 16, SHEET_MOST_PICTURES = 1024 };

/* Up to SHEET_KEYFRAMES, evenly spread. */
bool sheet_keyframes(struct request *req, const struct video *video, int64_t out[SHEET_KEYFRAMES],
                     int64_t *count);

/* Turns the size of one picture in `spec` into that of the sheet. With `shrink`, each gets at most
 * 320 pixels a side. ENOENT if the sheet passes a limit. */
bool sheet_arrange(struct picture_spec *spec, int64_t pictures, bool shrink, struct error *err);

struct sheet_labels {
    bool shown;                /* each picture's frame and time */
    const struct choice *rows; /* if not NULL, its row before those */
};

/* Appends the file. */
bool sheet_put(struct request *req, struct decoder_pool *pool, const struct sample_file *file,
               struct sheet_labels labels, struct buffer *out);
