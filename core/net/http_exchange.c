/* One request on the wire. When a GET falls silent for unusually long, a second attempt races it,
 * and the first to bring a byte of the body puts the other out: only one ever writes. */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/net/http_state.h"

enum { LARGEST_ERROR_BODY = 64 * 1024 };
/* When very many requests are late at once, more of them would only add to the load. */
enum { MOST_HEDGES = 32 };

struct attempt {
    const struct http_hop *hop;
    struct attempt *rival;
    CURL *easy; /* NULL unless it runs */
    struct curl_slist *headers;
    struct http_reply reply;
    int64_t started_at, heard_at, longest_wait;
    int64_t moved, moved_at; /* bytes of both bodies */
    bool has_head, begun, beaten, refused, is_hedge;
    struct error refusal;
    char detail[CURL_ERROR_SIZE];
};

static void note_progress(struct attempt *attempt)
{
    int64_t now = clock_now();
    attempt->longest_wait = max64(attempt->longest_wait, now - attempt->heard_at);
    attempt->heard_at = now;
}

static size_t on_header(char *line, size_t unit, size_t size, void *context)
{
    (void)unit;
    struct attempt *attempt = context;
    note_progress(attempt);
    attempt->hop->server->answered = true;
    attempt->has_head |= attempt->reply.status >= 200 && size <= 2;
    attempt->refused = !http_reply_add_line(&attempt->reply, line, size, &attempt->refusal);
    return attempt->refused ? 0 : size;
}

static bool take_body(struct attempt *attempt, const char *data, size_t size, struct error *err)
{
    const struct http_request *request = attempt->hop->request;
    bool first = !attempt->begun;
    attempt->begun = attempt->rival->beaten = true;
    if (request->slice)
        return (!first || http_range_begin(request->slice, &attempt->reply, err)) &&
               http_range_write(request->slice, data, size, err);
    size_t limit = request->reply_limit ? request->reply_limit : (size_t)MIB(1);
    if (attempt->reply.body.size + size > limit)
        return error_set(err, EIO, "the reply is longer than %zu bytes", limit);
    buffer_put(&attempt->reply.body, data, size);
    return buffer_check(&attempt->reply.body, err);
}

static size_t on_body(char *data, size_t unit, size_t size, void *context)
{
    (void)unit;
    struct attempt *attempt = context;
    attempt->hop->http->io->bytes += (int64_t)size;
    if (attempt->beaten)
        return 0;
    note_progress(attempt);
    if (!http_reply_is_success(&attempt->reply)) {
        buffer_put(&attempt->reply.body, data, size);
        return attempt->reply.body.failed || attempt->reply.body.size > LARGEST_ERROR_BODY ? 0
                                                                                           : size;
    }
    attempt->refused = !take_body(attempt, data, size, &attempt->refusal);
    return attempt->refused ? 0 : size;
}

static void stop(struct attempt *attempt)
{
    if (attempt->easy)
        curl_multi_remove_handle(attempt->hop->channel->multi, attempt->easy);
    curl_slist_free_all(attempt->headers);
    http_reply_free(&attempt->reply);
    if (attempt->is_hedge)
        attempt->hop->http->hedges--;
    attempt->is_hedge = false;
    attempt->easy = NULL;
    attempt->headers = NULL;
}

static bool start(struct attempt *attempt, struct error *err)
{
    const struct http_hop *hop = attempt->hop;
    stop(attempt);
    CURL **slot = &hop->channel->easy[attempt > attempt->rival];
    if (!*slot && !(*slot = curl_easy_init()))
        return error_memory(err);
    CURL *easy = *slot;
    if (!http_prepare(hop, easy, &attempt->headers, err))
        return false;
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, attempt);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, attempt);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, attempt->detail);
    /* What silenced one kept connection, such as a router that forgot it, has silenced the rest. */
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)(attempt->rival->easy != NULL));
    if (curl_multi_add_handle(hop->channel->multi, easy) != CURLM_OK)
        return error_memory(err);
    attempt->easy = easy;
    attempt->is_hedge = attempt->rival->easy != NULL;
    if (attempt->is_hedge)
        hop->http->hedges++;
    attempt->started_at = attempt->heard_at = attempt->moved_at = clock_now();
    attempt->longest_wait = attempt->moved = 0;
    attempt->has_head = attempt->begun = attempt->beaten = attempt->refused = false;
    hop->http->io->requests++;
    return true;
}

/* libcurl's own sentence is used for TLS alone: others may quote a proxy's password. */
static enum http_outcome explain(const struct attempt *attempt, CURLcode code, struct error *err)
{
    long system = 0, proxy = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_OS_ERRNO, &system);
    curl_easy_getinfo(attempt->easy, CURLINFO_HTTP_CONNECTCODE, &proxy);
    const char *server = url_authority(attempt->hop->url);
    const char *detail = attempt->detail[0] ? attempt->detail : curl_easy_strerror(code);
    if (proxy >= 300) {
        error_set(err, proxy < 500 ? EACCES : EIO, "the proxy refuses %s (HTTP %ld)", server,
                  proxy);
        return proxy < 500 ? HTTP_FAILED : HTTP_UNREACHABLE;
    }
    error_set(err, EIO, "%s: %s", server, curl_easy_strerror(code));
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        error_memory(err);
        return HTTP_FAILED;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        error_set(err, EIO, "%s does not speak HTTP, or the URL or the proxy is invalid", server);
        return attempt->hop->server->answered ? HTTP_BROKEN : HTTP_FAILED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        error_set(err, EACCES, "%s: %s (option ca_file= names the certificates to trust)", server,
                  detail);
        return HTTP_UNTRUSTED;
    case CURLE_SSL_CONNECT_ERROR:
        error_set(err, EIO, "%s: TLS handshake failed: %s", server, detail);
        return HTTP_BROKEN;
    case CURLE_COULDNT_CONNECT:
        if (system) {
            error_errno(err, (int)system);
            err->code = EIO;
            error_wrap(err, "cannot connect to %s", server);
        }
        return HTTP_UNREACHABLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return HTTP_UNREACHABLE;
    default:
        return HTTP_BROKEN;
    }
}

static enum http_outcome conclude(struct attempt *attempt, CURLcode code, struct error *err)
{
    struct http_reply *reply = &attempt->reply;
    bool success = http_reply_is_success(reply);
    /* libcurl takes a connection that closes amid the headers for a whole reply. */
    if (code == CURLE_OK && !attempt->has_head)
        code = CURLE_PARTIAL_FILE;
    if (code == CURLE_OK && success && !attempt->begun)
        attempt->refused = !take_body(attempt, "", 0, &attempt->refusal);
    if (attempt->refused) {
        *err = attempt->refusal;
        return HTTP_FAILED;
    }
    if (code != CURLE_OK && (success || code != CURLE_WRITE_ERROR))
        return explain(attempt, code, err);
    http_reply_find_code(reply);
    const char *location = NULL;
    curl_easy_getinfo(attempt->easy, CURLINFO_REDIRECT_URL, &location);
    return !location || (reply->location = text_copy(location, err)) ? HTTP_ANSWERED : HTTP_FAILED;
}

/* Quick to rise and slow to fall, so that it follows the slower of the usual requests. */
static void learn_wait(struct http_server *server, int64_t wait)
{
    int64_t usual = server->usual_wait;
    server->usual_wait = usual ? usual + (wait - usual) / (wait > usual ? 2 : 16) : wait + 1;
}

static int64_t patience_of(const struct http_hop *hop)
{
    int64_t timeout = hop->http->io->options.timeout, usual = hop->server->usual_wait;
    if (!usual)
        return min64(SECONDS(5), timeout / 3);
    return max64(min64(SECONDS(1), timeout / 8), 3 * usual);
}

/* Whether an attempt has ended in a way that settles the exchange. */
static bool settle(struct attempt attempts[2], enum http_outcome *outcome, struct http_reply *reply,
                   struct error *err)
{
    for (int i = 0; i < 2; i++)
        if (attempts[i].beaten)
            stop(&attempts[i]);
    int left;
    for (CURLMsg *message;
         (message = curl_multi_info_read(attempts->hop->channel->multi, &left));) {
        struct attempt *attempt = &attempts[message->easy_handle == attempts[1].easy];
        *outcome = conclude(attempt, message->data.result, err);
        bool answered = *outcome == HTTP_ANSWERED && !http_reply_is_transient(&attempt->reply);
        if (answered)
            learn_wait(attempt->hop->server, attempt->longest_wait);
        if (answered || *outcome == HTTP_FAILED || !attempt->rival->easy ||
            attempt->rival->beaten) {
            *reply = attempt->reply;
            attempt->reply = (struct http_reply){0};
            return true;
        }
        stop(attempt);
    }
    return false;
}

/* The older attempt stays, since the server may only have become slow. */
static bool hedge(struct attempt attempts[2], int64_t *patience, struct error *err)
{
    int64_t silence = clock_now() - max64(attempts[0].heard_at, attempts[1].heard_at);
    const struct http_request *request = attempts->hop->request;
    if (request->method || silence < *patience)
        return true;
    if (request->slice && http_range_is_full(request->slice))
        return error_set(err, EALREADY, "the reply does not end");
    bool both = attempts[0].easy && attempts[1].easy;
    int spare = both ? attempts[1].started_at > attempts[0].started_at : !attempts[1].easy;
    if (!both && attempts->hop->http->hedges >= MOST_HEDGES)
        return true;
    *patience += *patience / 2;
    attempts->hop->http->io->retries++;
    return start(&attempts[spare], err);
}

static void extend_deadline(struct request *req, struct attempt *attempt)
{
    curl_off_t sent = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    int64_t moved = sent + (int64_t)attempt->reply.body.size, now = clock_now();
    if (moved <= attempt->moved)
        return;
    req->deadline = req->deadline + (now - attempt->moved_at);
    attempt->moved = moved;
    attempt->moved_at = now;
}

enum http_outcome http_exchange(struct request *req, const struct http_hop *hop,
                                struct http_reply *reply)
{
    struct attempt attempts[2] = {{hop, &attempts[1]}, {hop, &attempts[0]}};
    CURLM *multi = hop->channel->multi;
    int64_t patience = patience_of(hop);
    enum http_outcome outcome = HTTP_FAILED;
    bool ok = start(&attempts[0], &req->error);
    while (ok) {
        int running;
        ok = curl_multi_perform(multi, &running) == CURLM_OK || error_memory(&req->error);
        if (ok && settle(attempts, &outcome, reply, &req->error))
            break;
        if (hop->request->lasts_while_moving)
            extend_deadline(req, &attempts[0]);
        int64_t left = divide_up(max64(req->deadline - clock_now(), 0), MILLISECONDS(1));
        ok = ok && request_check(req) && hedge(attempts, &patience, &req->error) &&
             (curl_multi_poll(multi, NULL, 0, (int)min64(left, HTTP_POLL_MS), NULL) == CURLM_OK ||
              error_set(&req->error, EIO, "cannot wait for the network"));
    }
    stop(&attempts[0]);
    stop(&attempts[1]);
    return ok ? outcome : req->error.code == EALREADY ? HTTP_BROKEN : HTTP_FAILED;
}
