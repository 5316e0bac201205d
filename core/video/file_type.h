/* The types of file that gopfs looks into: their extensions, how their bytes give them away, and
 * which end of each is read first. Errors don't name the source. */
#pragma once

#include "core/io/source.h"

enum file_type { TYPE_OTHER, TYPE_PACK, TYPE_VIDEO, TYPE_BLOB };

/* By extension, in any letter case. */
enum file_type file_type_of_name(const char *name);

/* The end of such a file that is needed first. */
enum source_edge file_type_edge(enum file_type type);

/* Opens the source, and tells its type. A truncated pack starts as a video does, so the name of a
 * pack or a blob file is binding. Under any other name the bytes can show one of those two; if they
 * don't, the name decides between TYPE_VIDEO and TYPE_OTHER. */
bool file_type_detect(struct request *req, struct source *source, enum file_type *type);

/* Opens the source, and tells whether libavformat finds a video in it, whatever its name. */
bool file_type_is_video(struct request *req, struct source *source, bool *is_video);

/* Opens the source, and tells whether its name or else its bytes say `type`, which is TYPE_PACK or
 * TYPE_BLOB. For a caller that knows no other type: it reads nothing to test for one. */
bool file_type_matches(struct request *req, struct source *source, enum file_type type,
                       bool *matches);
