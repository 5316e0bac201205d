#include "core/net/redirect.h"

#include "core/base/text.h"
#include "core/net/hub.h"

#include <stdlib.h>

/* What malloc adds to a redirect and the parts of its URL. */
enum { REDIRECT_COST = sizeof(struct redirect) + 128 };

struct redirect_load {
    const struct redirect_start *start;
    const char *target; /* if it is at hand */
    int hops;
};

bool redirect_call(struct request *req, const struct redirect_start *start,
                   const struct http_request *request, struct http_reply *reply)
{
    if (start->is_hub)
        return hub_call(req, start->io, request, reply);
    return http_call(req, start->io->http, request, reply);
}

static void destroy(void *value)
{
    struct redirect *redirect = value;
    url_free(&redirect->target);
    free(redirect);
}

static int64_t size_in(const struct http_reply *reply)
{
    const char *text = http_reply_header(reply, "X-Linked-Size");
    if (!text && reply->status == 200 && !http_reply_header(reply, "Content-Encoding"))
        text = http_reply_header(reply, "Content-Length");
    int64_t size;
    if (!text || !text_to_number(text, &size))
        return -1;
    return size;
}

/* A mirror, or the Hub for a renamed repository, sends readers on to another URL of a file. */
static bool is_end_of_way(const struct redirect_load *load, const struct redirect *redirect,
                          const struct http_reply *reply)
{
    if (load->hops)
        return redirect->hops >= load->hops;
    return http_reply_header(reply, "X-Linked-Etag") || !hub_is_file_url(redirect->target.text);
}

/* Only a Hub gets a HEAD: other servers may sign their redirects for the method too. */
static bool take_hop(struct request *req, const struct redirect_load *load,
                     struct redirect *redirect, bool *is_done)
{
    struct http_request request = {
        .method = load->hops ? NULL : "HEAD",
        .url = load->start->url,
        .shortcut = redirect->hops ? &redirect->target : NULL,
        .stops_at_redirect = true,
        .reply_limit = 1,
    };
    struct http_reply reply;
    bool ok = redirect_call(req, load->start, &request, &reply);
    *is_done = true;
    redirect->size = size_in(&reply);
    if (ok && reply.redirects) {
        redirect->hops++;
        ok = http_follow(reply.location, redirect->hops, &redirect->target, &req->error);
        *is_done = !ok || is_end_of_way(load, redirect, &reply);
    }
    http_reply_free(&reply);
    return ok;
}

static bool find_way(struct request *req, const struct redirect_load *load,
                     struct redirect *redirect)
{
    if (load->target) {
        redirect->hops = load->hops;
        return url_parse(load->target, &redirect->target, &req->error);
    }
    bool ok = true;
    for (bool is_done = false; !is_done;)
        ok = take_hop(req, load, redirect, &is_done);
    int code = req->error.code;
    if (ok || load->start->is_hub)
        return ok;
    if (code == ECANCELED || code == ETIMEDOUT || code == ENOMEM || code == ENOENT)
        return false;
    /* The server may have ceased to redirect, or dislike this way of asking. A read will tell. */
    url_free(&redirect->target);
    return true;
}

static void *load_redirect(struct request *req, void *context)
{
    struct redirect *redirect = allocate(1, sizeof *redirect, &req->error);
    if (!redirect)
        return NULL;
    redirect->size = -1;
    if (!find_way(req, context, redirect)) {
        destroy(redirect);
        return NULL;
    }
    const char *text = redirect->target.text;
    redirect->cached.cost = REDIRECT_COST + (text ? strlen(text) : 0);
    return redirect;
}

static bool key_of(const struct url *url, struct cache_key *key, struct error *err)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_redirect, destroy};
    *key = (struct cache_key){.kind = &kind};
    struct buffer name = {0};
    buffer_printf(&name, "%s %s", url->text, url->login ? url->login : "");
    bool ok = digest_of(&name, &key->id, err);
    buffer_free(&name);
    return ok;
}

static struct redirect *get(struct request *req, struct redirect_load load)
{
    struct cache_key key;
    if (!key_of(load.start->url, &key, &req->error))
        return NULL;
    return cache_get(req, load.start->io->cache, &key, &load);
}

struct redirect *redirect_recall(const struct redirect_start *start)
{
    struct cache_key key;
    struct error ignored;
    if (!key_of(start->url, &key, &ignored))
        return NULL;
    return cache_peek(start->io->cache, &key);
}

struct redirect *redirect_resolve(struct request *req, const struct redirect_start *start, int hops)
{
    return get(req, (struct redirect_load){.start = start, .hops = hops});
}

void redirect_remember(struct request *req, const struct redirect_start *start, const char *target,
                       int hops)
{
    struct request attempt = request_child(req);
    cache_release(get(&attempt, (struct redirect_load){start, target, hops}));
}
