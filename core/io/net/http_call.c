/* Redirects and retries: what follows each outcome of a request. */
#include "core/base/deadline.h"
#include "core/base/text.h"
#include "core/io/net/http_state.h"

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

int64_t http_limit_deadline(int64_t duration)
{
    int64_t outer = deadline_get();
    deadline_set(min64(outer, clock_now() + duration));
    return outer;
}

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
static bool back_off(struct call *call, enum http_outcome outcome, const struct http_reply *reply,
                     struct error *err)
{
    struct io *io = call->hop.http->io;
    int tries = call->hop.request->tries;
    if (!tries && !call->hop.server->answered)
        tries = outcome == HTTP_UNREACHABLE ? TRIES_IF_UNREACHABLE : TRIES_IF_BROKEN;
    call->last_failure = *err;
    if (++call->failures >= tries && tries)
        return false;
    int64_t until = min64(clock_now() + pause_of(call, reply), deadline_get());
    bool outlasts = call->hop.request->outlasts_stop;
    for (int64_t left; (outlasts || !io->stopping) && (left = until - clock_now()) > 0;)
        clock_sleep(min64(left, MILLISECONDS(HTTP_POLL_MS)));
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

static enum step step(struct call *call, struct http_reply *reply, struct error *err)
{
    const struct http_request *request = call->hop.request;
    struct http_slice *slice = request->slice;
    int64_t filled = slice ? slice->filled : 0;
    http_reply_free(reply);
    enum http_outcome outcome = http_exchange(&call->hop, reply, err);
    call->in_doubt |= outcome == HTTP_BROKEN || outcome == HTTP_FAILED ||
                      (reply->status >= 500 && reply->status != 501);
    if (outcome == HTTP_UNTRUSTED && !call->tried_bundle) {
        call->tried_bundle = true;
        call->hop.http->needs_bundle = true;
        return STEP_AGAIN;
    }
    if (outcome == HTTP_FAILED || outcome == HTTP_UNTRUSTED)
        return STEP_FAILED;
    if (slice && http_slice_is_full(slice))
        return STEP_DONE;
    if (slice && slice->filled > filled) {
        call->failures = 0;
        call->hop.http->io->retries += outcome != HTTP_ANSWERED;
        return STEP_AGAIN;
    }
    if (outcome == HTTP_ANSWERED) {
        if (is_redirect(request, reply))
            return follow(call, reply->location, err) ? STEP_AGAIN : STEP_FAILED;
        if (http_reply_check(reply, err)) {
            if (!slice)
                return STEP_DONE;
            error_set(err, EIO, "the reply has no body");
        } else if (!http_reply_is_transient(reply)) {
            refuse(call, err);
            return STEP_FAILED;
        }
    }
    return back_off(call, outcome, reply, err) ? STEP_AGAIN : STEP_FAILED;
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

bool http_call(struct http *http, const struct http_request *request, struct http_reply *reply,
               struct error *err)
{
    *reply = (struct http_reply){0};
    struct call call = {.hop = {.http = http, .request = request}};
    call.hop.channel = http_channel_take(http, err);
    if (!call.hop.channel)
        return false;
    aim(&call, request->shortcut ? request->shortcut : request->url);

    int64_t outer = http_limit_deadline(http->io->options.timeout);
    enum step next = STEP_AGAIN;
    while (next == STEP_AGAIN)
        next = http_hop_check(&call.hop, err) ? step(&call, reply, err) : STEP_FAILED;
    deadline_set(outer);
    if (next == STEP_FAILED && err->code == ETIMEDOUT)
        explain_timeout(&call, err);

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
