/* The MP4 that a splice writes: video samples as they are given, among the source's audio. The
 * payload goes first, behind a hole, and the header then into the end of that hole. */
#pragma once

#include "core/container/mp4/header.h"
#include "core/video/open_video.h"

/* Set the first three members and zero the rest. */
struct splice_file {
    struct video *video;
    int descriptor;
    struct range ranks; /* of the source: the file has one sample for each */
    struct cut_movie movie;
    size_t capacities[2];
    int64_t hole, next_audio;
    struct buffer audio_bytes;
};

bool splice_file_begin(struct splice_file *file, struct error *err);
/* Adds the next sample in decode order, which is shown at the time of the source's `rank`. */
bool splice_file_add(struct request *req, struct splice_file *file, struct cursor bytes,
                     int64_t rank, int64_t description, bool sync);
/* Sets where in the descriptor's file the MP4 lies. */
bool splice_file_finish(struct request *req, struct splice_file *file, struct range *out);
void splice_file_free(struct splice_file *file);
