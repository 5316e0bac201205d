#include "core/pack/keyframes.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

static bool check_gops(const struct keyframes *index, int64_t gop, int64_t count, struct error *err)
{
    if (gop < 0 || count < 0 || gop > index->count - count)
        return error_set(err, ENOENT, "no GOP %" PRId64 ": the video has %" PRId64, gop,
                         index->count);
    return true;
}

bool keyframes_get(struct request *req, const struct keyframes *index, int64_t gop,
                   struct keyframe *out)
{
    if (!check_gops(index, gop, 1, &req->error))
        return false;
    return index->provider->get(req, index, gop, out);
}

bool keyframes_before(struct request *req, const struct keyframes *index, int64_t frame,
                      int64_t *gop)
{
    if (frame < 0)
        return error_set(&req->error, ENOENT, "no frame %" PRId64, frame);
    return index->provider->before(req, index, frame, gop);
}

bool keyframes_read(struct request *req, const struct keyframes *index, int64_t gop, int64_t count,
                    struct keyframe *out)
{
    if (!check_gops(index, gop, count, &req->error))
        return false;
    if (index->provider->read)
        return index->provider->read(req, index, gop, count, out);
    for (int64_t i = 0; i < count; i++)
        if (!index->provider->get(req, index, gop + i, &out[i]))
            return false;
    return true;
}

static bool visit_spans(struct request *req, const struct keyframes *index,
                        keyframes_visitor *visit, void *context, struct keyframe *entries)
{
    for (int64_t gop = 0; gop < index->count; gop += KEYFRAMES_PER_PAGE) {
        if (gop > 0) {
            if (!request_check(req))
                return false;
        }
        struct keyframe_span span = {gop, min64(index->count - gop, KEYFRAMES_PER_PAGE), entries};
        if (!keyframes_read(req, index, gop, span.count, entries))
            return false;
        if (!visit)
            continue;
        if (!visit(req, context, &span))
            return false;
    }
    return true;
}

bool keyframes_visit(struct request *req, const struct keyframes *index, keyframes_visitor *visit,
                     void *context)
{
    struct keyframe *entries =
        allocate((size_t)min64(index->count, KEYFRAMES_PER_PAGE), sizeof *entries, &req->error);
    if (!entries)
        return false;
    bool ok = visit_spans(req, index, visit, context, entries);
    free(entries);
    return ok;
}

bool keyframes_check(struct request *req, const struct keyframes *index)
{
    return keyframes_visit(req, index, NULL, NULL);
}

void keyframes_free(struct keyframes *index)
{
    if (index)
        index->provider->free(index);
}

struct keyframe_array {
    struct keyframes base;
    struct keyframe *entries;
    struct range *metadata;
};

static bool array_read(struct request *req, const struct keyframes *index, int64_t gop,
                       int64_t count, struct keyframe *out)
{
    (void)req;
    memcpy(out, ((const struct keyframe_array *)index)->entries + gop, (size_t)count * sizeof *out);
    return true;
}

static bool array_get(struct request *req, const struct keyframes *index, int64_t gop,
                      struct keyframe *out)
{
    return array_read(req, index, gop, 1, out);
}

static bool array_before(struct request *req, const struct keyframes *index, int64_t frame,
                         int64_t *gop)
{
    const struct keyframe *entries = ((const struct keyframe_array *)index)->entries;
    int64_t after;
    FIND_FIRST(after, 0, index->count, entries[at].frame > frame);
    *gop = after - 1;
    if (*gop < 0)
        return error_set(&req->error, ENOENT, "no keyframe before frame %" PRId64, frame);
    return true;
}

static void array_free(struct keyframes *index)
{
    struct keyframe_array *array = (struct keyframe_array *)index;
    free(array->entries);
    free(array->metadata);
    free(array);
}

struct keyframes *keyframes_of_array(struct keyframe *entries, int64_t count,
                                     struct range *metadata, size_t metadata_count,
                                     struct error *err)
{
    static const struct keyframes_provider provider = {
        .get = array_get, .before = array_before, .free = array_free, .read = array_read};
    assert(metadata || metadata_count == 0);
    struct keyframe_array *array = allocate(1, sizeof *array, err);
    if (!array) {
        free(entries);
        free(metadata);
        return NULL;
    }
    array->entries = entries;
    array->metadata = metadata;
    array->base = (struct keyframes){
        .provider = &provider,
        .count = count,
        .heap = sizeof *array + (size_t)count * sizeof *entries + metadata_count * sizeof *metadata,
        .metadata = metadata,
        .metadata_count = metadata_count,
    };
    return &array->base;
}
