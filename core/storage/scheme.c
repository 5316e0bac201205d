#include "core/storage/scheme.h"

#include "core/net/hub_uri.h"
#include "core/net/s3.h"
#include "core/storage/file_source.h"
#include "core/storage/folder_hub.h"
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

static struct sink *refuse_hub_sink(struct request *req, struct io *io, const char *uri, bool force)
{
    (void)io;
    (void)force;
    error_format(&req->error, ENOTSUP,
                 "%s: cannot write to the Hub: name a local file or an s3:// URI", uri);
    return NULL;
}

/* The rest of such a URI may hold secrets in places that we don't know. */
static struct source *refuse_source(struct io *io, const char *uri, struct error *err)
{
    (void)io;
    error_format(err, EINVAL,
                 "%.*s is not supported: name a path, or a URI with file:, http:, https:, hf:, "
                 "s3:, s3a:, s3n:, oss: or gs:",
                 (int)url_split(uri).scheme.size, uri);
    return NULL;
}

static struct sink *refuse_sink(struct request *req, struct io *io, const char *uri, bool force)
{
    (void)force;
    refuse_source(io, uri, &req->error);
    return NULL;
}

static bool uri_is_local(const char *uri)
{
    return !url_split(uri).scheme.size || strncasecmp(uri, "file:", strlen("file:")) == 0;
}

static const struct scheme schemes[] = {
    {
        .matches = uri_is_local,
        .source_new = file_source_new,
        .place_open = place_open_local,
        .sink_new = file_sink_new,
        .remove = file_sink_remove,
    },
    {
        .matches = uri_is_http,
        .remote = true,
        .source_new = remote_source_new,
        .sink_new = refuse_http_sink,
    },
    {
        .matches = uri_is_s3,
        .remote = true,
        .source_new = remote_source_new,
        .place_open = place_open_s3,
        .sink_new = s3_sink_new,
        .remove = s3_sink_remove,
    },
    {
        .matches = uri_is_hub,
        .remote = true,
        .source_new = remote_source_new,
        .place_open = place_open_hub,
        .sink_new = refuse_hub_sink,
    },
    /* All others. */
    {.remote = true, .source_new = refuse_source, .sink_new = refuse_sink},
};

const struct scheme *scheme_of(const char *uri)
{
    const struct scheme *scheme = schemes;
    while (scheme->matches && !scheme->matches(uri))
        scheme++;
    return scheme;
}
