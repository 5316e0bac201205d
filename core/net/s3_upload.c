#include "core/net/s3_upload.h"

#include "core/base/text.h"
#include "core/net/s3_request.h"
#include "core/net/xml.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <libavutil/base64.h>
#include <libavutil/md5.h>
#include <stdio.h>
#include <stdlib.h>

#define MARK_HEADER "x-amz-meta-gopfs-write"
#define BYTES_HEADER "Content-Type: application/octet-stream"
#define LONGEST_ABORT SECONDS(10)
enum { MOST_COMMITS = 4, HEADER_SIZE = 80 };

/* Parts are equal for the first 10 GiB. At this share, 10,000 of them hold 8 TiB. */
int64_t s3_part_size(int64_t offset)
{
    return clamp64(offset / 1280, MIB(8), GIB(5));
}

static struct s3_request request_of(const struct s3_upload *upload, const char *method,
                                    const char *query)
{
    return (struct s3_request){
        .store = &upload->place.store,
        .bucket = upload->place.bucket,
        .key = upload->place.key,
        .query = query,
        .http.method = method,
    };
}

/* It keeps the deadline of `req`, but no cancellation reaches it. */
static struct request uncancellable(const struct request *req)
{
    struct request root = request_root();
    root.deadline = req->deadline;
    return root;
}

static bool fail_exists(struct error *err)
{
    return error_set(err, EEXIST, "the object exists (--force replaces it)");
}

static bool fail_not_exclusive(struct error *err)
{
    err->code = ENOTSUP;
    return error_wrap(err, "cannot commit, as this store cannot write on condition that a name is "
                           "free (only pack, merge and rewrite can do without, with --force)");
}

/* Aliyun OSS refuses If-None-Match. It has a header of its own, but ignores that in a bucket whose
 * versioning is enabled or suspended. */
static bool use_oss_condition(struct request *req, struct s3_upload *upload)
{
    struct s3_request request = request_of(upload, NULL, "versioning=");
    request.key = "";
    struct http_reply reply;
    bool answered = s3_call(req, upload->io, &request, &reply);
    bool refused = reply.status == 403;
    bool understood = strstr(buffer_text(&reply.body), "<VersioningConfiguration") != NULL;
    char status[32];
    bool has_status = xml_find(buffer_cursor(&reply.body), "Status", status, sizeof status);
    http_reply_free(&reply);
    if (!answered) {
        error_prefix(&req->error, "cannot tell whether the bucket has versioning");
        if (refused)
            return fail_not_exclusive(&req->error);
        return false;
    }
    if (!understood || has_status) {
        error_format(&req->error, ENOTSUP, "the OSS bucket %s versioning",
                     understood ? "has or had" : "may have");
        return fail_not_exclusive(&req->error);
    }
    upload->condition = "x-oss-forbid-overwrite: true";
    return true;
}

bool s3_upload_open(struct request *req, struct s3_upload *upload, struct io *io, const char *uri,
                    bool force)
{
    *upload = (struct s3_upload){.io = io, .force = force};
    upload->condition = force ? NULL : "If-None-Match: *";
    snprintf(upload->mark, sizeof upload->mark, "%016" PRIx64 "%016" PRIx64, random_bits(),
             random_bits());
    if (!s3_split(uri, &upload->place, &req->error))
        return false;
    if (!*text_base_name(upload->place.key))
        return error_set(&req->error, EISDIR, "names a bucket or a prefix, not an object");
    struct s3_request request = request_of(upload, "HEAD", NULL);
    struct http_reply reply;
    bool exists = s3_call(req, io, &request, &reply);
    int status = reply.status;
    bool is_oss = text_is(http_reply_header(&reply, "Server"), "AliyunOSS");
    http_reply_free(&reply);
    if (exists && !force)
        return fail_exists(&req->error);
    /* Who may write need not be allowed to read. */
    if (!exists && status != 404 && status != 403)
        return false;
    if (is_oss && !force)
        return use_oss_condition(req, upload);
    return true;
}

static bool abort_upload(const struct s3_upload *upload, struct error *err)
{
    struct request cleanup = request_root();
    request_renew(&cleanup, LONGEST_ABORT);
    struct s3_request request = request_of(upload, "DELETE", buffer_text(&upload->id));
    struct http_reply reply;
    bool ok = s3_call(&cleanup, upload->io, &request, &reply);
    int status = reply.status;
    http_reply_free(&reply);
    if (ok || status == 404)
        return true;
    *err = cleanup.error;
    return false;
}

bool s3_upload_close(struct request *req, struct s3_upload *upload)
{
    bool ok = true;
    if (upload->id.size)
        ok = abort_upload(upload, &req->error);
    buffer_free(&upload->id);
    buffer_free(&upload->list);
    return ok;
}

/* A server that needs time sends white space first, where XML allows none. */
static bool find_in_body(const struct http_reply *reply, const char *name, char *out, size_t size)
{
    size_t blank = strspn(buffer_text(&reply->body), " \t\r\n");
    return xml_find(cursor_at(buffer_cursor(&reply->body), blank), name, out, size);
}

/* S3 may have sent status 200 before it fails, and then says so in the body. */
static bool checked_call(struct request *req, const struct s3_upload *upload,
                         const struct s3_request *request, struct http_reply *reply)
{
    if (!s3_call(req, upload->io, request, reply))
        return false;
    if (!find_in_body(reply, "Code", reply->code, sizeof reply->code))
        return true;
    for (char *at = reply->code; *at; at++)
        if (!isalnum((uint8_t)*at))
            *at = '.';
    reply->in_doubt = true;
    return error_set(&req->error, EIO, "server error (HTTP %d %s)", reply->status, reply->code);
}

static const char *mark_header(const struct s3_upload *upload, char line[HEADER_SIZE])
{
    snprintf(line, HEADER_SIZE, MARK_HEADER ": %s", upload->mark);
    return line;
}

/* A bucket with Object Lock takes no bytes without it. */
static const char *checksum_header(struct cursor bytes, char line[HEADER_SIZE])
{
    uint8_t sum[16];
    char text[AV_BASE64_SIZE(sizeof sum)];
    av_md5_sum(sum, bytes.left ? bytes.data : (const uint8_t *)"", bytes.left);
    av_base64_encode(text, sizeof text, sum, sizeof sum);
    snprintf(line, HEADER_SIZE, "Content-MD5: %s", text);
    return line;
}

static bool read_upload_id(struct s3_upload *upload, const struct http_reply *reply,
                           struct error *err)
{
    char id[2048];
    if (!find_in_body(reply, "UploadId", id, sizeof id))
        return error_set(err, EIO, "the reply names no upload");
    buffer_put_text(&upload->id, "uploadId=");
    text_put_encoded(&upload->id, id, strlen(id), "");
    buffer_put_text(&upload->list, "<CompleteMultipartUpload>");
    return buffer_check(&upload->id, err);
}

bool s3_upload_begin(struct request *req, struct s3_upload *upload)
{
    assert(upload->id.size == 0);
    char line[HEADER_SIZE];
    struct s3_request request = request_of(upload, "POST", "uploads=");
    request.http.headers = (const char *const[]){BYTES_HEADER, mark_header(upload, line), NULL};
    /* Only the reply has what it takes to abort the upload. */
    struct request root = uncancellable(req);
    struct http_reply reply;
    bool ok = checked_call(&root, upload, &request, &reply);
    if (ok)
        ok = read_upload_id(upload, &reply, &req->error);
    else
        req->error = root.error;
    http_reply_free(&reply);
    return ok;
}

static bool read_part_tag(const struct http_reply *reply, char tag[S3_TAG_SIZE], struct error *err)
{
    const char *given = http_reply_header(reply, "ETag");
    if (!given || strlen(given) >= S3_TAG_SIZE)
        return error_set(err, EIO, "the reply has no usable ETag");
    memcpy(tag, given, strlen(given) + 1);
    return true;
}

bool s3_upload_send(struct request *req, const struct s3_upload *upload, int number,
                    struct cursor bytes, char tag[S3_TAG_SIZE])
{
    assert(upload->id.size > 0 && number >= 1 && number <= S3_MOST_PARTS);
    char *query = text_format(&req->error, "partNumber=%d&%s", number, buffer_text(&upload->id));
    if (!query)
        return false;
    struct s3_request request = request_of(upload, "PUT", query);
    char line[HEADER_SIZE];
    request.http.headers = (const char *const[]){BYTES_HEADER, checksum_header(bytes, line), NULL};
    request.http.body = bytes;
    request.http.lasts_while_moving = true;
    struct http_reply reply;
    bool ok = checked_call(req, upload, &request, &reply);
    if (ok)
        ok = read_part_tag(&reply, tag, &req->error);
    http_reply_free(&reply);
    free(query);
    if (!ok)
        return error_wrap(&req->error, "part %d", number);
    return true;
}

void s3_upload_list(struct s3_upload *upload, int number, const char *tag)
{
    buffer_printf(&upload->list, "<Part><PartNumber>%d</PartNumber><ETag>", number);
    for (; *tag; tag++) {
        if (strchr("<>&", *tag))
            buffer_printf(&upload->list, "&#%d;", *tag);
        else
            buffer_put(&upload->list, tag, 1);
    }
    buffer_put_text(&upload->list, "</ETag></Part>");
}

/* A commit that was carried out but not answered makes its own repetition fail, so only the
 * object can tell what happened. The error is that of the last try. */
static bool settle_doubt(struct request *req, const struct s3_upload *upload)
{
    struct s3_request request = request_of(upload, "HEAD", NULL);
    struct http_reply reply;
    struct request ignored = request_child(req);
    bool exists = s3_call(&ignored, upload->io, &request, &reply);
    bool ours = exists && text_is(http_reply_header(&reply, MARK_HEADER), upload->mark);
    http_reply_free(&reply);
    if (ours)
        return true;
    if (exists && !upload->force)
        return fail_exists(&req->error);
    req->error.code = EUNSURE;
    return error_wrap(&req->error, "it may or may not have been written");
}

static bool is_worth_repeating(const struct http_reply *reply)
{
    return text_is(reply->code, "ConditionalRequestConflict") ||
           (http_reply_is_success(reply) &&
            (text_is(reply->code, "InternalError") || text_is(reply->code, "SlowDown")));
}

static bool commit_once(struct request *req, const struct s3_upload *upload,
                        const struct s3_request *request, struct http_reply *reply)
{
    char tag[S3_TAG_SIZE];
    if (!checked_call(req, upload, request, reply))
        return false;
    if (!request->query || find_in_body(reply, "ETag", tag, sizeof tag))
        return true;
    reply->in_doubt = true;
    return error_set(&req->error, EIO, "the reply does not confirm the upload");
}

static bool explain_refusal(const struct s3_upload *upload, int status, bool taken,
                            struct error *err)
{
    if (status == 501 && !upload->force)
        return fail_not_exclusive(err);
    if (status == 412 || taken)
        return fail_exists(err);
    return false;
}

static bool commit_with_retries(struct request *req, const struct s3_upload *upload,
                                const struct s3_request *request)
{
    bool again = true, in_doubt = false, taken = false;
    int status = 0;
    for (int tries = 0; again && tries < MOST_COMMITS; tries++) {
        /* The next try finds out if the deadline has passed. */
        request_sleep(req, MILLISECONDS(100) * tries * tries);
        struct http_reply reply;
        bool ok = commit_once(req, upload, request, &reply);
        again = is_worth_repeating(&reply);
        in_doubt |= reply.in_doubt;
        status = reply.status;
        taken = text_is(reply.code, "FileAlreadyExists");
        http_reply_free(&reply);
        if (ok)
            return true;
    }
    if (in_doubt)
        return settle_doubt(req, upload);
    return explain_refusal(upload, status, taken, &req->error);
}

/* Once it is sent, a commit is seen through, so that its outcome is known. */
static bool commit(struct request *req, const struct s3_upload *upload, struct s3_request request,
                   struct cursor body, const char *header)
{
    const char *type = request.query ? "Content-Type: application/xml" : BYTES_HEADER;
    char line[HEADER_SIZE];
    const char *headers[5] = {type, header};
    size_t count = 2;
    if (!request.query)
        headers[count++] = checksum_header(body, line);
    headers[count] = upload->condition;
    request.http.headers = headers;
    request.http.body = body;
    request.http.lasts_while_moving = true;
    struct request root = uncancellable(req);
    if (commit_with_retries(&root, upload, &request))
        return true;
    req->error = root.error;
    return false;
}

bool s3_upload_complete(struct request *req, struct s3_upload *upload)
{
    assert(upload->id.size > 0);
    buffer_put_text(&upload->list, "</CompleteMultipartUpload>");
    if (!buffer_check(&upload->list, &req->error))
        return false;
    struct s3_request request = request_of(upload, "POST", buffer_text(&upload->id));
    if (!commit(req, upload, request, buffer_cursor(&upload->list), "Accept: */*"))
        return false;
    buffer_free(&upload->id);
    return true;
}

bool s3_upload_whole(struct request *req, struct s3_upload *upload, struct cursor bytes)
{
    assert(upload->id.size == 0);
    char line[HEADER_SIZE];
    return commit(req, upload, request_of(upload, "PUT", NULL), bytes, mark_header(upload, line));
}
