#include "fs/serve/file_reply.h"

#include "core/base/digest.h"
#include "core/base/text.h"
#include "fs/serve/content_type.h"
#include "fs/serve/header_values.h"

#include <inttypes.h>
#include <stdio.h>

static bool fill(struct exchange *exchange)
{
    size_t size = (size_t)min64(range_length(exchange->left), EXCHANGE_PIECE);
    uint8_t *out = buffer_extend(&exchange->piece, size);
    if (!out)
        return false;
    if (gopfs_read(exchange->client.request, exchange->node, out, size, exchange->left.start) < 0)
        return false;
    exchange->left.start += (int64_t)size;
    return true;
}

/* Sets the bytes to send, and returns the status. */
static unsigned choose_bytes(struct exchange *exchange, const struct gopfs_stat *file,
                             const char *etag)
{
    exchange->left = (struct range){0, file->size};
    const char *must_match = exchange_header(exchange, "If-Match");
    if (must_match && !header_has_etag(must_match, etag))
        return MHD_HTTP_PRECONDITION_FAILED;
    if (header_has_etag(exchange_header(exchange, "If-None-Match"), etag))
        return MHD_HTTP_NOT_MODIFIED;
    const char *range_of = exchange_header(exchange, "If-Range");
    if (range_of && !text_is(range_of, etag))
        return MHD_HTTP_OK;
    static const unsigned statuses[] = {
        [RANGE_WHOLE] = MHD_HTTP_OK,
        [RANGE_PART] = MHD_HTTP_PARTIAL_CONTENT,
        [RANGE_UNSATISFIABLE] = MHD_HTTP_RANGE_NOT_SATISFIABLE,
    };
    return statuses[header_range(exchange_header(exchange, "Range"), file->size, &exchange->left)];
}

static bool refuse_range(struct exchange *exchange, int64_t size)
{
    char range[32], text[80];
    snprintf(range, sizeof range, "bytes */%" PRId64, size);
    snprintf(text, sizeof text, "the range holds none of the file's %" PRId64 " bytes", size);
    const struct reply_header headers[] = {{"Content-Range", range}, {0}};
    return exchange_reply_text(exchange->connection, MHD_HTTP_RANGE_NOT_SATISFIABLE, text, headers);
}

bool file_reply(struct exchange *exchange, const char *vary)
{
    struct gopfs_stat file;
    gopfs_stat(exchange->node, &file);
    /* In one tree a path keeps its bytes, except where each lookup makes them anew. */
    char etag[48];
    snprintf(etag, sizeof etag, "\"%" PRIx64 "-%" PRIx64 "\"", file.inode,
             file.changes ? random_bits() : exchange->site->run);
    unsigned status = choose_bytes(exchange, &file, etag);
    if (status == MHD_HTTP_RANGE_NOT_SATISFIABLE)
        return refuse_range(exchange, file.size);
    if (status == MHD_HTTP_PRECONDITION_FAILED)
        return exchange_reply_text(exchange->connection, status, "the file has another ETag", NULL);

    struct range bytes = exchange->left;
    char range[80];
    snprintf(range, sizeof range, "bytes %" PRId64 "-%" PRId64 "/%" PRId64, bytes.start,
             bytes.end - 1, file.size);
    struct content_type type = content_type_of(file.name, file.page);
    const struct reply_header headers[] = {
        {"Content-Type", type.name},
        {"Content-Security-Policy", type.policy},
        {"Content-Range", status == MHD_HTTP_PARTIAL_CONTENT ? range : NULL},
        {"Accept-Ranges", "bytes"},
        {"ETag", etag},
        {"Cache-Control", file.changes ? "no-store" : "private, max-age=86400"},
        {"Vary", vary},
        {0},
    };
    bool sends_all = status != MHD_HTTP_NOT_MODIFIED && range_length(bytes) == file.size;
    if (sends_all && !exchange->is_head && file.size > EXCHANGE_PIECE)
        gopfs_prefetch(exchange->node);
    exchange->fill = fill;
    return exchange_reply_body(exchange, status, range_length(bytes), headers);
}
