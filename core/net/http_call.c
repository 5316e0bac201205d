/* Redirects and retries: what follows each outcome of a request. */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/net/http_state.h"

#include <stdlib.h>

enum { MOST_REDIRECTS = 10 };
/* For a server that has never answered, which is likelier a wrong address than a passing fault. */
enum { TRIES_IF_UNREACHABLE = 2, TRIES_IF_BROKEN = 6 };

struct call {
    struct http_hop hop;
    struct url redirected;
    int redirects, failures;
    bool tried_bundle, in_doubt;
    struct error last_failure; /* its code is 0 if there was none */
};

static void aim(struct call *call, const struct url *url)
{
    call->hop.url = url;
    call->hop.server = http_server_of(call->hop.http, url);
}

static bool is_redirect(const struct http_request *request, const struct http_reply *reply)
{
    /* A bucket in another region needs another signature, which is the caller's to make. */
    if (!reply->location || request->audience == HTTP_METADATA ||
        (request->audience == HTTP_AWS && http_reply_header(reply, "x-amz-bucket-region")))
        return false;
    return !request->method && reply->status >= 301 && reply->status <= 308;
}

static bool follow(struct call *call, const char *location, struct error *err)
{
    if (++call->redirects > MOST_REDIRECTS)
        return error_set(err, EIO, "more than %d redirects", MOST_REDIRECTS);
    struct url next;
    if (!url_parse(location, &next, err)) {
        err->code = err->code == EINVAL ? EIO : err->code;
        return error_wrap(err, "cannot follow the redirect");
    }
    url_free(&call->redirected);
    call->redirected = next;
    aim(call, &call->redirected);
    return true;
}

static int64_t pause_of(const struct call *call, const struct http_reply *reply)
{
    int64_t timeout = call->hop.http->io->options.timeout, seconds;
    int64_t most = min64(MILLISECONDS(20) << min64(call->failures - 1, 6), timeout / 8 + 1);
    int64_t pause = most / 4 + (int64_t)(random_bits() % (uint64_t)(most - most / 4));
    const char *asked = http_reply_header(reply, "Retry-After");
    if (asked && text_to_number(asked, &seconds))
        pause += min64(SECONDS(min64(seconds, 3600)), timeout / 3);
    return pause;
}

/* Waits before another try, or leaves `err` as it is if there shall be none. */
static bool back_off(struct request *req, struct call *call, enum http_outcome outcome,
                     const struct http_reply *reply)
{
    struct io *io = call->hop.http->io;
    int tries = call->hop.request->tries;
    if (!tries && !call->hop.server->answered)
        tries = outcome == HTTP_UNREACHABLE ? TRIES_IF_UNREACHABLE : TRIES_IF_BROKEN;
    call->last_failure = req->error;
    if (++call->failures >= tries && tries)
        return false;
    /* The next step finds out if the request is over. */
    request_sleep(req, pause_of(call, reply));
    io->retries++;
    return true;
}

static bool refuse(const struct call *call, struct error *err)
{
    const struct http_hop *hop = &call->hop;
    if (!text_is(hop->url->origin, hop->request->url->origin))
        return error_wrap(err, "redirected to %s", url_authority(hop->url));
    if (err->code == EACCES && hop->request->audience == HTTP_WEB && hop->http->user_headers.size &&
        !http_is_trusted(hop->http, hop->url))
        return error_wrap(err, "sent without the token and headers (see GOPFS_AUTH_HOSTS)");
    return false;
}

enum step { STEP_DONE, STEP_AGAIN, STEP_FAILED };

static enum step step(struct request *req, struct call *call, struct http_reply *reply)
{
    const struct http_request *request = call->hop.request;
    struct http_range *slice = request->slice;
    int64_t filled = slice ? slice->filled : 0;
    http_reply_free(reply);
    enum http_outcome outcome = http_exchange(req, &call->hop, reply);
    call->in_doubt |= outcome == HTTP_BROKEN || outcome == HTTP_FAILED ||
                      (reply->status >= 500 && reply->status != 501);
    if (outcome == HTTP_UNTRUSTED && !call->tried_bundle) {
        call->tried_bundle = true;
        call->hop.http->needs_bundle = true;
        return STEP_AGAIN;
    }
    if (outcome == HTTP_FAILED || outcome == HTTP_UNTRUSTED)
        return STEP_FAILED;
    if (slice && http_range_is_full(slice))
        return STEP_DONE;
    if (slice && slice->filled > filled) {
        call->failures = 0;
        call->hop.http->io->retries += outcome != HTTP_ANSWERED;
        return STEP_AGAIN;
    }
    if (outcome == HTTP_ANSWERED) {
        if (is_redirect(request, reply))
            return follow(call, reply->location, &req->error) ? STEP_AGAIN : STEP_FAILED;
        if (http_reply_check(reply, &req->error)) {
            if (!slice)
                return STEP_DONE;
            error_set(&req->error, EIO, "the reply has no body");
        } else if (!http_reply_is_transient(reply)) {
            refuse(call, &req->error);
            return STEP_FAILED;
        }
    }
    return back_off(req, call, outcome, reply) ? STEP_AGAIN : STEP_FAILED;
}

static void explain_timeout(const struct call *call, struct error *err)
{
    if (call->last_failure.code)
        error_set(err, ETIMEDOUT, "timed out (option timeout=); the last failure: %s",
                  call->last_failure.text);
    else
        error_set(err, ETIMEDOUT, "timed out waiting for %s (option timeout=)",
                  url_authority(call->hop.url));
}

static bool call_server(struct request *req, struct http *http, const struct http_request *request,
                        struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    struct call call = {.hop = {.http = http, .request = request}};
    call.hop.channel = http_channel_take(http, &req->error);
    if (!call.hop.channel)
        return false;
    aim(&call, request->shortcut ? request->shortcut : request->url);

    int64_t outer = request_limit(req, http->io->options.timeout);
    enum step next = STEP_AGAIN;
    while (next == STEP_AGAIN)
        next = request_check(req) ? step(req, &call, reply) : STEP_FAILED;
    req->deadline = outer;
    if (next == STEP_FAILED && req->error.code == ETIMEDOUT)
        explain_timeout(&call, &req->error);

    http_channel_return(http, call.hop.channel);
    reply->in_doubt = call.in_doubt;
    free(reply->location);
    /* A login in the target would be lost, so such a redirect is followed anew each time. */
    reply->location = call.redirected.login ? NULL : call.redirected.text;
    if (reply->location)
        call.redirected.text = NULL;
    url_free(&call.redirected);
    return next == STEP_DONE;
}

bool http_call(struct request *req, struct http *http, const struct http_request *request,
               struct http_reply *reply)
{
    if (!request->outlasts_stop)
        return call_server(req, http, request, reply);
    struct request detached = request_root();
    detached.deadline = req->deadline;
    bool ok = call_server(&detached, http, request, reply);
    req->error = detached.error;
    return ok;
}
