#include "core/net/http.h"

#include "core/base/text.h"
#include "core/net/http_exchange.h"
#include "core/net/http_user.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_SERVERS = 256, MOST_REDIRECTS = 10, MOST_SECONDS_TO_WAIT = 3600 };
/* For a server that has never answered, which is likelier a wrong address than a passing fault. */
enum { TRIES_IF_UNREACHABLE = 2, TRIES_IF_BROKEN = 6 };

struct http_origin {
    SLIST_ENTRY(http_origin) link;
    struct http_server server;
    char name[];
};

struct http {
    struct io *io;
    struct http_user user;
    struct http_channel_pool *channels;
    atomic_bool needs_bundle;
    struct http_server other_servers; /* stands for all that have no room below */

    pthread_mutex_t lock; /* for the rest */
    SLIST_HEAD(, http_origin) origins;
    int origin_count;
};

struct http *http_new(struct request *req, struct io *io)
{
    struct http *http = allocate(1, sizeof *http, &req->error);
    if (!http)
        return NULL;
    http->io = io;
    if (!http_user_load(req, &http->user, io->options.header_file))
        goto fail;
    http->channels = http_channel_pool_new(&req->error);
    if (!http->channels)
        goto fail;
    return http;
fail:
    http_free(http);
    return NULL;
}

void http_free(struct http *http)
{
    if (!http)
        return;
    http_channel_pool_free(http->channels);
    while (!SLIST_EMPTY(&http->origins)) {
        struct http_origin *origin = SLIST_FIRST(&http->origins);
        SLIST_REMOVE_HEAD(&http->origins, link);
        free(origin);
    }
    http_user_free(&http->user);
    free(http);
}

void http_trust(struct http *http, const char *uri)
{
    http_user_trust(&http->user, uri);
}

/* The caller holds the lock. The result lives as long as `http`. */
static struct http_server *find_or_add_server(struct http *http, const char *name)
{
    for (struct http_origin *at = SLIST_FIRST(&http->origins); at; at = SLIST_NEXT(at, link))
        if (text_is(at->name, name))
            return &at->server;
    if (http->origin_count == MOST_SERVERS)
        return &http->other_servers;
    size_t size = strlen(name) + 1;
    struct http_origin *origin = calloc(1, sizeof *origin + size);
    if (!origin)
        return &http->other_servers;
    memcpy(origin->name, name, size);
    SLIST_INSERT_HEAD(&http->origins, origin, link);
    http->origin_count++;
    return &origin->server;
}

struct http_call {
    struct http *http;
    struct http_hop hop;
    struct url redirected;
    int redirects, failures;
    bool tried_bundle, in_doubt, is_over_quota;
    struct error last_failure; /* its code is 0 if there was none */
};

enum http_step { STEP_DONE, STEP_AGAIN, STEP_FAILED };

static bool has_user_headers(const struct http_call *call)
{
    return call->hop.request->audience == HTTP_WEB && call->http->user.headers.size > 0;
}

static void set_url(struct http_call *call, const struct url *url)
{
    struct http *http = call->http;
    call->hop.url = url;
    call->hop.user_headers = (struct cursor){0};
    if (has_user_headers(call) && http_user_trusts(&http->user, url))
        call->hop.user_headers = buffer_cursor(&http->user.headers);
    mutex_lock(&http->lock);
    call->hop.server = find_or_add_server(http, url->origin);
    mutex_unlock(&http->lock);
}

static bool is_redirect(const struct http_request *request, const struct http_reply *reply)
{
    if (!reply->location || request->audience == HTTP_METADATA)
        return false;
    if (request->method && !request->stops_at_redirect)
        return false;
    /* A bucket in another region needs another signature, which is the caller's to make. */
    if (request->audience == HTTP_AWS && http_reply_header(reply, "x-amz-bucket-region"))
        return false;
    return reply->status >= 301 && reply->status <= 308;
}

bool http_follow(const char *location, int count, struct url *url, struct error *err)
{
    if (count > MOST_REDIRECTS)
        return error_set(err, EIO, "more than %d redirects", MOST_REDIRECTS);
    struct url next;
    if (!url_parse(location, &next, err)) {
        if (err->code == EINVAL)
            err->code = EIO;
        return error_wrap(err, "cannot follow the redirect");
    }
    url_free(url);
    *url = next;
    return true;
}

static enum http_step follow_redirect(struct http_call *call, const char *location,
                                      struct error *err)
{
    call->redirects++;
    if (call->hop.request->stops_at_redirect)
        return STEP_DONE;
    if (!http_follow(location, call->redirects, &call->redirected, err))
        return STEP_FAILED;
    set_url(call, &call->redirected);
    return STEP_AGAIN;
}

static void note_quota(const struct http_call *call, const struct http_reply *reply)
{
    int64_t seconds = min64(http_reply_quota_wait(reply), MOST_SECONDS_TO_WAIT);
    struct http_server *server = call->hop.server;
    if (seconds && server != &call->http->other_servers)
        server->renews_at[call->hop.request->quota] = clock_now() + SECONDS(seconds);
}

static bool wait_for_quota(struct request *req, struct http_call *call)
{
    int64_t renews_at = call->hop.server->renews_at[call->hop.request->quota];
    int64_t wait = renews_at - clock_now();
    if (wait <= 0)
        return true;
    const char *server = url_authority(call->hop.url);
    if (renews_at < req->deadline) {
        log_warning(&call->http->io->log, "%s: waiting for its rate limit to renew", server);
        return request_sleep(req, wait);
    }
    call->is_over_quota = true;
    return error_set(&req->error, ETIMEDOUT,
                     "too many requests: the rate limit of %s renews in %lld s, which is past the "
                     "deadline (option timeout=)",
                     server, (long long)divide_up(wait, SECONDS(1)));
}

static int64_t pause_of(const struct http_call *call, const struct http_reply *reply)
{
    int64_t timeout = call->http->io->options.timeout;
    int64_t most = min64(MILLISECONDS(20) << min64(call->failures - 1, 6), timeout / 8 + 1);
    int64_t pause = most / 4 + (int64_t)(random_bits() % (uint64_t)(most - most / 4));
    const char *asked = http_reply_header(reply, "Retry-After");
    int64_t seconds;
    if (asked && text_to_number(asked, &seconds))
        pause += min64(SECONDS(min64(seconds, MOST_SECONDS_TO_WAIT)), timeout / 3);
    return pause;
}

/* Waits before another try, or leaves the error as it is if there shall be none. */
static enum http_step back_off(struct request *req, struct http_call *call,
                               enum http_outcome outcome, const struct http_reply *reply)
{
    int tries = call->hop.request->tries;
    if (!tries && !call->hop.server->answered)
        tries = outcome == HTTP_UNREACHABLE ? TRIES_IF_UNREACHABLE : TRIES_IF_BROKEN;
    call->last_failure = req->error;
    call->failures++;
    if (tries && call->failures >= tries)
        return STEP_FAILED;
    bool slept = request_sleep(req, pause_of(call, reply));
    call->http->io->retries++;
    return slept ? STEP_AGAIN : STEP_FAILED;
}

static void explain_refusal(const struct http_call *call, struct error *err)
{
    const struct http_hop *hop = &call->hop;
    if (!text_is(hop->url->origin, hop->request->url->origin))
        error_prefix(err, "redirected to %s", url_authority(hop->url));
    else if (err->code == EACCES && has_user_headers(call) && !hop->user_headers.left)
        error_prefix(err, "sent without the token and headers (see GOPFS_AUTH_HOSTS)");
}

/* For an answer that brought no byte of a range. */
static enum http_step after_answer(struct request *req, struct http_call *call,
                                   const struct http_reply *reply)
{
    if (is_redirect(call->hop.request, reply))
        return follow_redirect(call, reply->location, &req->error);
    if (http_reply_check(reply, &req->error)) {
        if (!call->hop.request->range)
            return STEP_DONE;
        error_format(&req->error, EIO, "the reply has no body");
    } else if (!http_reply_is_transient(reply)) {
        explain_refusal(call, &req->error);
        return STEP_FAILED;
    }
    return back_off(req, call, HTTP_ANSWERED, reply);
}

static bool leaves_doubt(enum http_outcome outcome, const struct http_reply *reply)
{
    return outcome == HTTP_BROKEN || outcome == HTTP_FAILED ||
           (reply->status >= 500 && reply->status != 501);
}

static enum http_step try_once(struct request *req, struct http_call *call,
                               struct http_reply *reply)
{
    if (!request_check(req))
        return STEP_FAILED;
    if (!wait_for_quota(req, call))
        return STEP_FAILED;
    const struct http_range *range = call->hop.request->range;
    int64_t filled = range ? range->filled : 0;
    http_reply_free(reply);
    call->hop.needs_bundle = call->http->needs_bundle;
    enum http_outcome outcome = http_exchange(req, &call->hop, reply);
    note_quota(call, reply);
    if (leaves_doubt(outcome, reply))
        call->in_doubt = true;
    if (outcome == HTTP_UNTRUSTED && !call->tried_bundle) {
        call->tried_bundle = true;
        call->http->needs_bundle = true;
        return STEP_AGAIN;
    }
    if (outcome == HTTP_FAILED || outcome == HTTP_UNTRUSTED)
        return STEP_FAILED;
    if (range && http_range_is_full(range))
        return STEP_DONE;
    if (range && range->filled > filled) {
        call->failures = 0;
        if (outcome != HTTP_ANSWERED)
            call->http->io->retries++;
        return STEP_AGAIN;
    }
    if (outcome == HTTP_ANSWERED)
        return after_answer(req, call, reply);
    return back_off(req, call, outcome, reply);
}

static void explain_timeout(const struct http_call *call, struct error *err)
{
    if (call->last_failure.code)
        error_format(err, ETIMEDOUT, "timed out (option timeout=); the last failure: %s",
                     call->last_failure.text);
    else
        error_format(err, ETIMEDOUT, "timed out waiting for %s (option timeout=)",
                     url_authority(call->hop.url));
}

static void end_call(struct http_call *call, struct http_reply *reply)
{
    http_channel_return(call->hop.channel);
    reply->in_doubt = call->in_doubt;
    reply->redirects = call->redirects;
    if (call->hop.request->stops_at_redirect)
        return;
    free(reply->location);
    reply->location = NULL;
    /* A login in the target would be lost, so such a redirect is followed anew each time. */
    if (!call->redirected.login) {
        reply->location = call->redirected.text;
        call->redirected.text = NULL;
    }
    url_free(&call->redirected);
}

bool http_call(struct request *req, struct http *http, const struct http_request *request,
               struct http_reply *reply)
{
    assert(request->method ? !request->range : request->body.left == 0);
    *reply = (struct http_reply){0};
    struct http_call call = {.http = http, .hop = {.io = http->io, .request = request}};
    call.hop.channel = http_channel_take(http->channels, &req->error);
    if (!call.hop.channel)
        return false;
    set_url(&call, request->shortcut ? request->shortcut : request->url);

    int64_t outer = request_limit(req, http->io->options.timeout);
    enum http_step next = STEP_AGAIN;
    while (next == STEP_AGAIN)
        next = try_once(req, &call, reply);
    req->deadline = outer;
    if (next == STEP_FAILED && req->error.code == ETIMEDOUT && !call.is_over_quota)
        explain_timeout(&call, &req->error);
    end_call(&call, reply);
    return next == STEP_DONE;
}
