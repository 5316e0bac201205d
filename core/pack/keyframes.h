/* Keyframe lookups, whatever holds the keyframes: a stored index or a scan. Thread-safe. */
#pragma once

#include "core/io/source.h"

struct keyframe {
    int64_t frame, pts, position;
};

struct keyframes;

struct keyframes_provider {
    /* The arguments are in range. */
    bool (*get)(struct request *req, const struct keyframes *index, int64_t gop,
                struct keyframe *out);
    bool (*before)(struct request *req, const struct keyframes *index, int64_t frame, int64_t *gop);
    void (*free)(struct keyframes *index);
    /* Optional: many at once. Unlike `get`, it must load and check whatever holds them. */
    bool (*read)(struct request *req, const struct keyframes *index, int64_t gop, int64_t count,
                 struct keyframe *out);
};

/* The first member of every provider's own structure. */
struct keyframes {
    const struct keyframes_provider *provider;
    int64_t count;           /* at least 1 */
    size_t heap;             /* bytes that it holds, apart from pages in the cache */
    int version;             /* of a stored index; 0 for a scan */
    const char *compression; /* of a stored index: "zlib", "delta-zlib" or "none" */
    /* All that a demuxer needs besides packets, counted from the start of the video. */
    const struct range *metadata;
    size_t metadata_count;
};

/* Each loads at most one page. A `gop` that is out of range is ENOENT. */
bool keyframes_get(struct request *req, const struct keyframes *index, int64_t gop,
                   struct keyframe *out);
/* Finds the last keyframe at or before `frame`. */
bool keyframes_before(struct request *req, const struct keyframes *index, int64_t frame,
                      int64_t *gop);
/* Gets the `count` keyframes from `gop` on. */
bool keyframes_read(struct request *req, const struct keyframes *index, int64_t gop, int64_t count,
                    struct keyframe *out);

/* Shows all keyframes to `visit`, in order, KEYFRAMES_PER_PAGE at a time. */
enum { KEYFRAMES_PER_PAGE = 4096 };
struct keyframe_span {
    int64_t gop, count;
    const struct keyframe *entries;
};
typedef bool keyframes_visitor(struct request *req, void *context,
                               const struct keyframe_span *span);
bool keyframes_visit(struct request *req, const struct keyframes *index, keyframes_visitor *visit,
                     void *context);
/* Loads every page, and so checks all of the index. */
bool keyframes_check(struct request *req, const struct keyframes *index);
/* Takes NULL too. */
void keyframes_free(struct keyframes *index);

/* Keyframes that are in memory. Takes over both arrays, even if it fails; `metadata` may be NULL.
 * Only their frames need be in order. */
struct keyframes *keyframes_of_array(struct keyframe *entries, int64_t count,
                                     struct range *metadata, size_t metadata_count,
                                     struct error *err);
