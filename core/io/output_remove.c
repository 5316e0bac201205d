#include "core/io/output.h"

#include "core/base/deadline.h"
#include "core/base/text.h"
#include "core/io/net/s3.h"
#include "core/io/net/s3_request.h"

#include <unistd.h>

#define LONGEST_REMOVAL SECONDS(10)

static bool remove_object(struct io *io, const char *uri, struct error *err)
{
    struct s3_uri place;
    if (!s3_split(uri, &place, err))
        return false;
    if (!*text_base_name(place.key))
        return error_set(err, EISDIR, "names a bucket or a prefix, not an object");
    struct s3_request request = {
        place.bucket, place.key, NULL, {.method = "DELETE", .outlasts_stop = true}};
    struct http_reply reply;
    int64_t outer = deadline_get();
    deadline_set(clock_now() + LONGEST_REMOVAL);
    bool ok = s3_call(io, &request, &reply, err) || reply.status == 404;
    deadline_set(outer);
    http_reply_free(&reply);
    return ok;
}

bool output_remove(struct io *io, const char *uri, struct error *err)
{
    const char *path = uri;
    text_take(&path, "file://");
    bool ok = uri_is_s3(uri) ? remove_object(io, uri, err)
                             : unlink(path) == 0 || errno == ENOENT || error_errno(err, errno);
    return ok || error_wrap(err, "%s", uri);
}
