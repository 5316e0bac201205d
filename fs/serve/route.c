#include "fs/serve/route.h"

#include "core/base/text.h"
#include "fs/serve/file_reply.h"
#include "fs/serve/header_values.h"
#include "fs/serve/listing_reply.h"

#include <stdlib.h>

/* Clients resolve dots themselves, and the tree would do it in another way after a symlink. */
static bool has_dots(const char *path)
{
    for (const char *at = strstr(path, "/.."); at; at = strstr(at + 1, "/..")) {
        if (!at[3] || at[3] == '/')
            return true;
    }
    return false;
}

/* The location is relative, so that it holds behind a tunnel or a proxy too. */
static bool redirect(struct exchange *exchange, const char *target)
{
    const char *name = text_base_name(*target ? target : exchange->site->prefix);
    struct buffer location = {0};
    text_put_encoded(&location, name, strlen(name), "%");
    buffer_put_text(&location, "/");
    const struct reply_header headers[] = {{"Location", buffer_text(&location)}, {0}};
    bool ok = false;
    if (!location.failed)
        ok = exchange_reply_text(exchange->connection, MHD_HTTP_MOVED_PERMANENTLY,
                                 "a directory's URL ends with a slash", headers);
    buffer_free(&location);
    return ok;
}

/* Ours has a % in front for each of the source's own entries in its way. */
static bool reply_with_page(struct exchange *exchange)
{
    static const char names[] = "%%%%%%%%index.html";
    for (size_t at = strspn(names, "%");; at--) {
        gopfs_node *node = gopfs_lookup(exchange->client.request, exchange->node, names + at, 0);
        if (!node)
            return exchange_reply_failure(exchange);
        struct gopfs_stat found;
        gopfs_stat(node, &found);
        if (found.page) {
            gopfs_release(exchange->node);
            exchange->node = node;
            return file_reply(exchange, "Accept");
        }
        gopfs_release(node);
        if (at == 0)
            return listing_reply(exchange);
    }
}

static bool reply_with_path(struct exchange *exchange, const char *target, const char *path)
{
    if (has_dots(path) || strstr(target, "%00"))
        return exchange_reply_text(exchange->connection, MHD_HTTP_BAD_REQUEST,
                                   "a path can hold neither .. nor a zero byte", NULL);
    gopfs_node *root = gopfs_root(exchange->site->serving->tree);
    exchange->node = gopfs_lookup(exchange->client.request, root, *path ? path + 1 : path, 0);
    if (!exchange->node)
        return exchange_reply_failure(exchange);
    struct gopfs_stat found;
    gopfs_stat(exchange->node, &found);
    if (found.type != GOPFS_DIRECTORY)
        return file_reply(exchange, NULL);
    if (!text_ends_with_nocase(target, "/"))
        return redirect(exchange, target);
    if (header_wants_json(exchange_header(exchange, "Accept")))
        return listing_reply(exchange);
    return reply_with_page(exchange);
}

bool route_reply(struct exchange *exchange, const char *target)
{
    char *path = strdup(target);
    if (!path)
        return false;
    text_decode(path);
    bool ok = reply_with_path(exchange, target, path);
    free(path);
    return ok;
}
