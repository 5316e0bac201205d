#include "core/storage/output.h"

#include "core/base/request.h"
#include "core/base/text.h"
#include "core/net/s3.h"
#include "core/net/s3_request.h"

#include <unistd.h>

#define LONGEST_REMOVAL SECONDS(10)

static bool remove_object(struct request *req, struct io *io, const char *uri)
{
    struct s3_uri place;
    if (!s3_split(uri, &place, &req->error))
        return false;
    if (!*text_base_name(place.key))
        return error_set(&req->error, EISDIR, "names a bucket or a prefix, not an object");
    struct s3_request request = {
        place.bucket, place.key, NULL, {.method = "DELETE", .outlasts_stop = true}};
    struct http_reply reply;
    int64_t outer = req->deadline;
    request_renew(req, LONGEST_REMOVAL);
    bool ok = s3_call(req, io, &request, &reply) || reply.status == 404;
    req->deadline = outer;
    http_reply_free(&reply);
    return ok;
}

bool output_remove(struct request *req, struct io *io, const char *uri)
{
    const char *path = uri;
    text_take(&path, "file://");
    bool ok = uri_is_s3(uri)
                  ? remove_object(req, io, uri)
                  : unlink(path) == 0 || errno == ENOENT || error_errno(&req->error, errno);
    return ok || error_wrap(&req->error, "%s", uri);
}
