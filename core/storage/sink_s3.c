/* Cuts an output into parts, of which some are on their way while the next one fills. */
#include "core/storage/sink.h"

#include "core/base/text.h"
#include "core/net/s3_upload.h"

#include <stdlib.h>

enum { MOST_SENDERS = 8 };

struct part {
    const struct s3_upload *upload;
    int number;
    uint8_t *bytes;
    size_t size, capacity;
    pthread_t thread;
    bool has_thread, ok;
    char tag[S3_TAG_SIZE];
    struct request request;
};

struct s3_sink {
    struct sink sink;
    struct s3_upload upload;
    struct part parts[MOST_SENDERS + 1]; /* a ring */
    int started, ended;                  /* the part after `started` others is being filled */
    int64_t offset;                      /* of that part */
    char name[];
};

static struct part *part_after(struct s3_sink *s3, int count)
{
    return &s3->parts[count % (MOST_SENDERS + 1)];
}

static void *send_part(void *argument)
{
    struct part *part = argument;
    part->ok = s3_upload_send(&part->request, part->upload, part->number,
                              cursor_of(part->bytes, part->size), part->tag);
    free(part->bytes);
    part->bytes = NULL;
    return NULL;
}

static void cancel_part(void *part)
{
    request_cancel(&((struct part *)part)->request);
}

static void cancel_parts(struct s3_sink *s3)
{
    for (int i = s3->ended; i < s3->started; i++)
        cancel_part(part_after(s3, i));
}

/* Waits until at most `most` parts are on their way. */
static bool await_parts(struct request *req, struct s3_sink *s3, int64_t most)
{
    while (s3->started - s3->ended > most) {
        struct part *part = part_after(s3, s3->ended++);
        struct request_watch watch;
        request_watch_begin(req, &watch, cancel_part, part);
        if (request_is_cancelled(req))
            cancel_part(part);
        if (part->has_thread)
            pthread_join(part->thread, NULL);
        request_watch_end(&watch);
        if (!part->ok) {
            req->error = part->request.error;
            return false;
        }
        s3_upload_list(&s3->upload, part->number, part->tag);
        *part = (struct part){0};
    }
    return true;
}

static bool start_part(struct request *req, struct s3_sink *s3)
{
    struct part *part = part_after(s3, s3->started);
    if (s3->started == S3_MOST_PARTS)
        return error_set(&req->error, EFBIG, "too large for an object");
    int64_t senders =
        clamp64(s3->upload.io->options.memory / 4 / (int64_t)part->capacity, 1, MOST_SENDERS);
    if (!await_parts(req, s3, senders - 1) || !request_check(req) ||
        (s3->started == 0 && !s3_upload_begin(req, &s3->upload)))
        return false;
    s3->offset += (int64_t)part->size;
    part->request = request_root();
    part->upload = &s3->upload;
    part->number = ++s3->started;
    part->has_thread = thread_start(&part->thread, send_part, part);
    if (!part->has_thread)
        send_part(part);
    return true;
}

static bool write_object(struct request *req, struct sink *sink, const void *data, size_t size)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    for (struct cursor in = cursor_of(data, size); in.left;) {
        struct part *part = part_after(s3, s3->started);
        if (!part->bytes) {
            part->capacity = (size_t)s3_part_size(s3->offset);
            if (!(part->bytes = allocate(1, part->capacity, &req->error)))
                return false;
        }
        size_t room = part->capacity - part->size;
        if (room == 0 && !start_part(req, s3))
            return false;
        if (room > 0) {
            struct cursor piece = cursor_take(&in, room < in.left ? room : in.left);
            memcpy(part->bytes + part->size, piece.data, piece.left);
            part->size += piece.left;
        }
    }
    return true;
}

static bool replaces_object(const struct sink *sink, const struct source *source)
{
    return uri_is_s3(source->uri) && text_is(strchr(source->uri, ':'), strchr(sink->name, ':'));
}

static bool commit_object(struct request *req, struct sink *sink)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    if (s3->started == 0)
        return s3_upload_whole(req, &s3->upload, cursor_of(s3->parts->bytes, s3->parts->size));
    return start_part(req, s3) && await_parts(req, s3, 0) && request_check(req) &&
           s3_upload_complete(req, &s3->upload);
}

static void free_object(struct sink *sink)
{
    struct s3_sink *s3 = (struct s3_sink *)sink;
    struct request cleanup = request_root();
    cancel_parts(s3);
    while (s3->ended < s3->started)
        await_parts(&cleanup, s3, 0);
    free(part_after(s3, s3->started)->bytes);
    if (!s3_upload_close(&cleanup, &s3->upload))
        log_warning(&s3->upload.io->log, "%s: its unfinished upload could not be aborted: %s",
                    sink->name, cleanup.error.text);
    free(s3);
}

struct sink *sink_of_s3(struct request *req, struct io *io, const char *uri, bool force)
{
    static const struct sink_kind kind = {write_object, replaces_object, commit_object,
                                          free_object};
    size_t size = strlen(uri) + 1;
    struct s3_sink *s3 = allocate(1, sizeof *s3 + size, &req->error);
    if (s3) {
        s3->sink = (struct sink){&kind, memcpy(s3->name, uri, size), -1};
        if (s3_upload_open(req, &s3->upload, io, s3->name, force))
            return &s3->sink;
        free_object(&s3->sink);
    }
    error_prefix(&req->error, "%s", uri);
    return NULL;
}
