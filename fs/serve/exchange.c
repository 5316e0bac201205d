#include "fs/serve/exchange.h"

#include <stdio.h>

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static bool add_headers(struct MHD_Response *response, const struct reply_header *headers)
{
    for (; headers && headers->name; headers++) {
        if (!headers->value)
            continue;
        if (MHD_add_response_header(response, headers->name, headers->value) != MHD_YES)
            return false;
    }
    return true;
}

/* Takes over `response`, which may be NULL for want of memory. */
static bool send_response(struct MHD_Connection *connection, unsigned status,
                          struct MHD_Response *response, const struct reply_header *headers)
{
    static const struct reply_header always[] = {
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {0},
    };
    if (!response)
        return false;
    bool ok = add_headers(response, always);
    if (ok)
        ok = add_headers(response, headers);
    if (ok)
        ok = MHD_queue_response(connection, status, response) == MHD_YES;
    MHD_destroy_response(response);
    return ok;
}

bool exchange_reply_text(struct MHD_Connection *connection, unsigned status, const char *text,
                         const struct reply_header *headers)
{
    static const struct reply_header plain[] = {
        {"Content-Type", "text/plain; charset=utf-8"},
        {"Cache-Control", "no-store"},
        {0},
    };
    char line[sizeof(struct error)];
    snprintf(line, sizeof line, "%s\n", text);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(line), line, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return false;
    if (!add_headers(response, plain)) {
        MHD_destroy_response(response);
        return false;
    }
    return send_response(connection, status, response, headers);
}

static const struct gopfs_error *failure_of(const struct exchange *exchange)
{
    static const struct gopfs_error no_memory = {.code = ENOMEM, .message = "out of memory"};
    return exchange->piece.failed ? &no_memory : gopfs_error(exchange->client.request);
}

/* As in a mount, neither a client that leaves nor one that probes for a name is worth a line. */
static void log_failure(const struct exchange *exchange)
{
    const struct gopfs_error *error = failure_of(exchange);
    if (error->code == ECANCELED || error->code == ENOTDIR)
        return;
    if (error->kind == GOPFS_NO_SUCH_NAME && !error->misnamed)
        return;
    const struct serving *serving = exchange->site->serving;
    serving->failed(serving->context, error->message);
}

static unsigned status_for(int code)
{
    switch (code) {
    case ENOENT:
    case ENOTDIR:
    case ELOOP:
        return MHD_HTTP_NOT_FOUND;
    case EACCES:
        return MHD_HTTP_FORBIDDEN;
    case ESTALE:
        return MHD_HTTP_CONFLICT;
    case ENOMEM:
    case ECANCELED:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case ETIMEDOUT:
        return MHD_HTTP_GATEWAY_TIMEOUT;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

bool exchange_reply_failure(struct exchange *exchange)
{
    const struct gopfs_error *error = failure_of(exchange);
    log_failure(exchange);
    return exchange_reply_text(exchange->connection, status_for(error->code), error->message, NULL);
}

static bool fill_again(struct exchange *exchange)
{
    buffer_clear(&exchange->piece);
    exchange->sent = 0;
    hangups_watch(&exchange->site->hangups, &exchange->client);
    bool ok = exchange->fill(exchange);
    hangups_unwatch(&exchange->site->hangups, &exchange->client);
    return ok;
}

static ssize_t read_body(void *context, uint64_t position, char *out, size_t size)
{
    (void)position;
    struct exchange *exchange = context;
    if (exchange->sent == exchange->piece.size) {
        if (!fill_again(exchange)) {
            log_failure(exchange);
            return MHD_CONTENT_READER_END_WITH_ERROR;
        }
    }
    size_t count = (size_t)min64((int64_t)size, (int64_t)(exchange->piece.size - exchange->sent));
    if (count == 0)
        return MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(out, exchange->piece.data + exchange->sent, count);
    exchange->sent += count;
    return (ssize_t)count;
}

bool exchange_reply_body(struct exchange *exchange, unsigned status, int64_t size,
                         const struct reply_header *headers)
{
    enum { BLOCK = 64 << 10 };
    if (!exchange->is_head && status != MHD_HTTP_NOT_MODIFIED) {
        if (!exchange->fill(exchange))
            return exchange_reply_failure(exchange);
    }
    uint64_t length = size < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)size;
    struct MHD_Response *response =
        MHD_create_response_from_callback(length, BLOCK, read_body, exchange, NULL);
    return send_response(exchange->connection, status, response, headers);
}
