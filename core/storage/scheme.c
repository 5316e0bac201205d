#include "core/storage/scheme.h"

#include "core/net/url.h"
#include "core/storage/file_source.h"
#include "core/storage/folder_local.h"
#include "core/storage/folder_s3.h"
#include "core/storage/remote_source.h"
#include "core/storage/sink_file.h"
#include "core/storage/sink_s3.h"

#include <stdlib.h>
#include <strings.h>

static struct sink *refuse_http_sink(struct request *req, struct io *io, const char *uri,
                                     bool force)
{
    (void)io;
    (void)force;
    char *name = url_public_name(uri, &req->error);
    if (name)
        error_format(&req->error, ENOTSUP,
                     "%s: cannot write over HTTP: name a local file or an s3:// URI", name);
    free(name);
    return NULL;
}

static const struct scheme schemes[] = {
    {
        .prefix = "http://",
        .remote = true,
        .source_new = remote_source_new,
        .sink_new = refuse_http_sink,
    },
    {
        .prefix = "https://",
        .remote = true,
        .source_new = remote_source_new,
        .sink_new = refuse_http_sink,
    },
    {
        .prefix = "s3://",
        .remote = true,
        .source_new = remote_source_new,
        .place_open = place_open_s3,
        .sink_new = s3_sink_new,
        .remove = s3_sink_remove,
    },
    /* Last, since it matches everything. */
    {
        .prefix = "",
        .source_new = file_source_new,
        .place_open = place_open_local,
        .sink_new = file_sink_new,
        .remove = file_sink_remove,
    },
};

const struct scheme *scheme_of(const char *uri)
{
    const struct scheme *scheme = schemes;
    while (strncasecmp(uri, scheme->prefix, strlen(scheme->prefix)) != 0)
        scheme++;
    return scheme;
}
