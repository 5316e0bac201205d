/* Reads of the stored bytes of a video, pack or blob file, for a program that finds its own way in
 * them. Such a program seeks to a keyframe and reads on in small steps. So of a remote MP4, also
 * one in a pack, a read fetches the rest of its GOP; of anything else, little more than it asks
 * for. Only a reader who goes on in order gets readahead. It never scans a video. Thread-safe. */
#pragma once

#include "core/video/file_type.h"

/* The source is open, and `range` lies in it. What the bytes hold can't make it fail. */
bool stored_read(struct request *req, struct source *source, enum file_type type,
                 struct range range, void *out);
