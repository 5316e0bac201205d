#include "fs/serve/listing_reply.h"

#include "core/base/json.h"
#include "core/base/text.h"

/* Only `href` keeps the bytes of a name that is no UTF-8. */
static json_t *describe_entry(const struct gopfs_entry *entry)
{
    static const char *const types[] = {
        [GOPFS_DIRECTORY] = "directory", [GOPFS_FILE] = "file", [GOPFS_LINK] = "link"};
    struct buffer href = {0};
    text_put_encoded(&href, entry->name, strlen(entry->name), "");
    if (entry->type == GOPFS_DIRECTORY)
        buffer_put_text(&href, "/");
    json_t *object = json_object();
    json_put(&object, "name", json_text(entry->name));
    json_put(&object, "type", json_string(types[entry->type]));
    json_put(&object, "href", href.failed ? NULL : json_string(buffer_text(&href)));
    buffer_free(&href);
    return object;
}

static bool is_full(const struct buffer *piece)
{
    return piece->failed || piece->size >= EXCHANGE_PIECE;
}

static int put_entry(void *context, const struct gopfs_entry *entry)
{
    struct exchange *exchange = context;
    struct error err;
    if (exchange->left.start > 0)
        buffer_put_text(&exchange->piece, ",");
    if (!json_write(describe_entry(entry), false, &exchange->piece, &err))
        exchange->piece.failed = true;
    exchange->left.start = entry->next;
    return is_full(&exchange->piece);
}

static bool fill(struct exchange *exchange)
{
    struct range *left = &exchange->left;
    if (range_length(*left) == 0)
        return true;
    if (left->start == 0)
        buffer_put_text(&exchange->piece, "[");
    gopfs_request *request = exchange->client.request;
    if (gopfs_list(request, exchange->node, left->start, 0, put_entry, exchange) != 0)
        return false;
    if (!is_full(&exchange->piece)) {
        buffer_put_text(&exchange->piece, "]\n");
        left->end = left->start;
    }
    return !exchange->piece.failed;
}

bool listing_reply(struct exchange *exchange)
{
    static const struct reply_header headers[] = {
        {"Content-Type", "application/json"},
        {"Cache-Control", "no-store"},
        {"Vary", "Accept"},
        {0},
    };
    exchange->fill = fill;
    exchange->left = (struct range){0, INT64_MAX};
    return exchange_reply_body(exchange, MHD_HTTP_OK, -1, headers);
}
