#include "core/storage/sink_s3.h"

#include "core/base/text.h"
#include "core/net/s3_request.h"
#include "core/net/s3_upload.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_SENDERS = 8 };

struct s3_sink_part {
    struct s3_sink *sink;
    int number;
    uint8_t *bytes;
    size_t size, capacity;
    struct request request;
    pthread_t thread;
    bool has_thread;
    bool done; /* under the sink's lock; then the rest is the writer's again */
    bool ok;
    char tag[S3_TAG_SIZE];
};

struct s3_sink {
    struct sink sink;
    struct s3_upload upload;
    /* The parent of the parts' requests, since a part outlasts the write that starts it. A write or
     * commit that fails cancels it, and so does freeing. */
    struct request sending;
    pthread_mutex_t lock;
    struct condition part_done;
    struct s3_sink_part parts[MOST_SENDERS + 1]; /* a ring */
    int started, ended; /* the part after `started` others is being filled */
    int64_t offset;     /* of that part */
    char name[];
};

static struct s3_sink_part *part_after(struct s3_sink *s3, int count)
{
    return &s3->parts[count % (MOST_SENDERS + 1)];
}

static void *send_part(void *argument)
{
    struct s3_sink_part *part = argument;
    struct s3_sink *s3 = part->sink;
    part->ok = s3_upload_send(&part->request, &s3->upload, part->number,
                              cursor_of(part->bytes, part->size), part->tag);
    free(part->bytes);
    part->bytes = NULL;
    mutex_lock(&s3->lock);
    part->done = true;
    condition_broadcast(&s3->part_done);
    mutex_unlock(&s3->lock);
    return NULL;
}

static bool await_done(struct request *req, struct s3_sink *s3, const struct s3_sink_part *part)
{
    bool ok = true;
    mutex_lock(&s3->lock);
    while (ok && !part->done)
        ok = request_wait(req, &s3->part_done, &s3->lock);
    mutex_unlock(&s3->lock);
    return ok;
}

/* The oldest part that was started is done, or has been cancelled. */
static void join_oldest(struct s3_sink *s3)
{
    assert(s3->ended < s3->started);
    const struct s3_sink_part *part = part_after(s3, s3->ended);
    if (part->has_thread)
        pthread_join(part->thread, NULL);
    s3->ended++;
}

/* Waits until at most `most` parts are on their way. */
static bool await_parts(struct request *req, struct s3_sink *s3, int64_t most)
{
    while (s3->started - s3->ended > most) {
        struct s3_sink_part *part = part_after(s3, s3->ended);
        if (!await_done(req, s3, part))
            return false;
        join_oldest(s3);
        if (!part->ok) {
            req->error = part->request.error;
            return false;
        }
        s3_upload_list(&s3->upload, part->number, part->tag);
        *part = (struct s3_sink_part){0};
    }
    return request_check(req);
}

static bool start_part(struct request *req, struct s3_sink *s3)
{
    struct s3_sink_part *part = part_after(s3, s3->started);
    assert(part->capacity > 0);
    if (s3->started == S3_MOST_PARTS)
        return error_set(&req->error, EFBIG, "too large for an object");
    int64_t memory = s3->upload.io->options.memory / 4;
    int64_t senders = clamp64(memory / (int64_t)part->capacity, 1, MOST_SENDERS);
    if (!await_parts(req, s3, senders - 1))
        return false;
    if (s3->started == 0) {
        if (!s3_upload_begin(req, &s3->upload))
            return false;
    }
    s3->offset += (int64_t)part->size;
    s3->started++;
    part->sink = s3;
    part->number = s3->started;
    part->request = request_child(&s3->sending);
    part->has_thread = thread_start(&part->thread, send_part, part);
    if (!part->has_thread) {
        part->request = request_child(req);
        send_part(part);
    }
    return true;
}

/* A full part starts only when another byte comes, so an object of one part takes one request. */
static bool fill_parts(struct request *req, struct s3_sink *s3, struct cursor in)
{
    while (in.left) {
        struct s3_sink_part *part = part_after(s3, s3->started);
        if (!part->bytes) {
            part->capacity = (size_t)s3_part_size(s3->offset);
            part->bytes = allocate(1, part->capacity, &req->error);
            if (!part->bytes)
                return false;
        }
        size_t room = part->capacity - part->size;
        if (room == 0) {
            if (!start_part(req, s3))
                return false;
            continue;
        }
        struct cursor piece = cursor_take(&in, room < in.left ? room : in.left);
        memcpy(part->bytes + part->size, piece.data, piece.left);
        part->size += piece.left;
    }
    return true;
}

static bool write_object(struct request *req, struct sink *sink, const void *data, size_t size)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    bool ok = fill_parts(req, s3, cursor_of(data, size));
    if (!ok)
        request_cancel(&s3->sending);
    return ok;
}

static bool replaces_object(const struct sink *sink, const struct source *source)
{
    struct s3_uri read, written;
    struct error ignored;
    if (!s3_split(source->uri, &read, &ignored))
        return false;
    if (!s3_split(sink->name, &written, &ignored))
        return false;
    return text_is(read.bucket, written.bucket) && text_is(read.key, written.key);
}

static bool commit_parts(struct request *req, struct s3_sink *s3)
{
    if (!start_part(req, s3))
        return false;
    if (!await_parts(req, s3, 0))
        return false;
    return s3_upload_complete(req, &s3->upload);
}

static bool commit_object(struct request *req, struct sink *sink)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if (s3->started == 0)
        return s3_upload_whole(req, &s3->upload, cursor_of(s3->parts->bytes, s3->parts->size));
    bool ok = commit_parts(req, s3);
    if (!ok)
        request_cancel(&s3->sending);
    return ok;
}

static void free_object(struct sink *sink)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    request_cancel(&s3->sending);
    while (s3->ended < s3->started)
        join_oldest(s3);
    free(part_after(s3, s3->started)->bytes);
    struct request cleanup = request_root();
    if (!s3_upload_close(&cleanup, &s3->upload))
        log_warning(&s3->upload.io->log, "%s: its unfinished upload could not be aborted: %s",
                    sink->name, cleanup.error.text);
    free(s3);
}

static const struct sink_ops object_ops = {
    .write = write_object,
    .replaces = replaces_object,
    .commit = commit_object,
    .free = free_object,
};

struct sink *s3_sink_new(struct request *req, struct io *io, const char *uri, bool force)
{
    /* This error names nothing, since Hadoop's users may put keys before the bucket. */
    struct s3_uri parts;
    if (!s3_split(uri, &parts, &req->error))
        return NULL;
    size_t size = strlen(uri) + 1;
    struct s3_sink *s3 = allocate(1, sizeof *s3 + size, &req->error);
    if (!s3)
        goto fail;
    memcpy(s3->name, uri, size);
    s3->sink = (struct sink){&object_ops, s3->name, -1};
    s3->sending = request_root();
    if (s3_upload_open(req, &s3->upload, io, s3->name, force))
        return &s3->sink;
    free_object(&s3->sink);
fail:
    error_prefix(&req->error, "%s", uri);
    return NULL;
}

bool s3_sink_remove(struct request *req, struct io *io, const char *uri)
{
    struct s3_uri place;
    if (!s3_split(uri, &place, &req->error))
        return false;
    if (!*text_base_name(place.key))
        return error_set(&req->error, EISDIR, "names a bucket or a prefix, not an object");
    struct s3_request request = {
        .store = &place.store, .bucket = place.bucket, .key = place.key, .http.method = "DELETE"};
    struct http_reply reply;
    bool removed = s3_call(req, io, &request, &reply);
    bool missing = reply.status == 404;
    http_reply_free(&reply);
    return removed || missing;
}
