#include "core/net/http_exchange.h"

#include "core/base/text.h"
#include "core/net/settings.h"
#include "core/net/sigv4.h"

#include <assert.h>
#include <unistd.h>

enum { LARGEST_ERROR_BODY = 64 * 1024 };

static const struct {
    CURLoption option;
    long value;
} fixed_options[] = {
    {CURLOPT_NOSIGNAL, 1},
    /* Else giving up on a request waits for its name lookup. */
    {CURLOPT_QUICK_EXIT, 1},
    /* A connection for each request: stores limit the rate of each, and a stall stays alone. */
    {CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1},
    {CURLOPT_TCP_KEEPALIVE, 1},
    {CURLOPT_SUPPRESS_CONNECT_HEADERS, 1},
    /* Just below the size at which malloc maps memory anew for each request. */
    {CURLOPT_BUFFERSIZE, 120L * 1024},
};

/* A request on its way into libcurl's terms. As with a buffer, a failure is checked at the end. */
struct http_setup {
    const struct http_hop *hop;
    CURL *easy;
    struct buffer headers; /* each followed by a zero byte */
    bool failed;
};

static void set_text(struct http_setup *setup, CURLoption option, const char *text)
{
    if (curl_easy_setopt(setup->easy, option, text) != CURLE_OK)
        setup->failed = true;
}

/* A libcurl that is carried along, as in the wheel, knows only where its builder kept certificates.
 */
static const char *distribution_bundle(void)
{
#ifdef GOPFS_CARRIES_CURL
    static const char *const files[] = {"/etc/pki/tls/certs/ca-bundle.crt",
                                        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (access(files[i], R_OK) == 0)
            return files[i];
    }
    return "/etc/ssl/certs/ca-certificates.crt";
#else
    return NULL;
#endif
}

static const char *ca_file_of(const struct http_hop *hop)
{
    const char *file = hop->io->options.ca_file;
    if (!file)
        file = hop->request->ca_bundle;
    if (!file)
        file = settings_variable("CURL_CA_BUNDLE");
    if (!file)
        file = settings_variable("SSL_CERT_FILE");
    if (!file)
        file = distribution_bundle();
    return file;
}

static void set_certificates(struct http_setup *setup)
{
    const char *file = ca_file_of(setup->hop);
    const char *directory = settings_variable("SSL_CERT_DIR");
    if (file) {
        set_text(setup, CURLOPT_CAINFO, file);
        set_text(setup, CURLOPT_PROXY_CAINFO, file);
        /* Without a directory, libcurl parses the file once for a channel, not for each
         * connection. Some TLS libraries know no directories at all. */
        if (curl_easy_setopt(setup->easy, CURLOPT_CAPATH, directory) == CURLE_OUT_OF_MEMORY)
            setup->failed = true;
    } else if (directory) {
        set_text(setup, CURLOPT_CAPATH, directory);
    } else if (!setup->hop->needs_bundle) {
        /* The system's bundle costs each connection much time and memory. Its directory holds the
         * same certificates, and is read as needed. */
        curl_easy_getinfo(setup->easy, CURLINFO_CAPATH, &directory);
        if (directory)
            set_text(setup, CURLOPT_CAINFO, NULL);
    }
}

static void set_method(struct http_setup *setup)
{
    const struct http_request *request = setup->hop->request;
    if (!request->method)
        return;
    if (text_is(request->method, "HEAD")) {
        curl_easy_setopt(setup->easy, CURLOPT_NOBODY, 1L);
        return;
    }
    if (!text_is(request->method, "DELETE")) {
        struct cursor body = request->body;
        curl_easy_setopt(setup->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.left);
        set_text(setup, CURLOPT_POSTFIELDS, body.left ? (const char *)body.data : "");
    }
    set_text(setup, CURLOPT_CUSTOMREQUEST, request->method);
}

/* Call it once all other headers are there. */
static void set_signer(struct http_setup *setup, const struct http_signer *signer)
{
    const struct http_request *request = setup->hop->request;
    struct sigv4_request what = {
        .signer = signer,
        .method = request->method ? request->method : "GET",
        .url = setup->hop->url,
        .body = request->body,
        .time = time(NULL),
    };
    if (!sigv4_sign(&what, &setup->headers))
        setup->failed = true;
}

/* All that may be secret is set here, and only for the origin that the request names. */
static void set_credentials(struct http_setup *setup)
{
    const struct http_hop *hop = setup->hop;
    const struct http_request *request = hop->request;
    if (!text_is(hop->url->origin, request->url->origin)) {
        set_text(setup, CURLOPT_USERPWD, hop->url->login);
        return;
    }
    for (const char *const *line = request->headers; line && *line; line++)
        buffer_put(&setup->headers, *line, strlen(*line) + 1);
    if (hop->user_headers.left)
        buffer_put(&setup->headers, hop->user_headers.data, hop->user_headers.left);
    if (request->signer)
        set_signer(setup, request->signer);
    else
        set_text(setup, CURLOPT_USERPWD, request->url->login);
}

static bool set_headers(const struct http_setup *setup, struct curl_slist **list)
{
    if (setup->failed || setup->headers.failed)
        return false;
    const char *first = buffer_text(&setup->headers);
    for (const char *line = first; line < first + setup->headers.size; line += strlen(line) + 1) {
        struct curl_slist *longer = curl_slist_append(*list, line);
        if (!longer)
            return false;
        *list = longer;
    }
    return curl_easy_setopt(setup->easy, CURLOPT_HTTPHEADER, *list) == CURLE_OK;
}

/* Sets all options but the callbacks. The caller frees `*headers`, also after a failure. */
static bool prepare(const struct http_hop *hop, CURL *easy, struct curl_slist **headers,
                    struct error *err)
{
    const struct http_request *request = hop->request;
    curl_easy_reset(easy);
    for (size_t i = 0; i < COUNT_OF(fixed_options); i++)
        curl_easy_setopt(easy, fixed_options[i].option, fixed_options[i].value);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, (long)(request->audience == HTTP_AWS));

    struct http_setup setup = {.hop = hop, .easy = easy};
    set_text(&setup, CURLOPT_URL, hop->url->text);
    set_text(&setup, CURLOPT_USERAGENT, "gopfs/" GOPFS_VERSION);
    if (request->audience == HTTP_METADATA)
        set_text(&setup, CURLOPT_PROXY, "");
    if (request->range)
        http_range_ask(request->range, &setup.headers);
    set_certificates(&setup);
    set_method(&setup);
    set_credentials(&setup);
    bool ok = set_headers(&setup, headers);
    buffer_free(&setup.headers);
    if (!ok)
        return error_memory(err);
    return true;
}

struct http_attempt {
    const struct http_hop *hop;
    struct http_attempt *rival;
    int index;  /* of its handle in the channel */
    CURL *easy; /* NULL unless it runs */
    struct curl_slist *headers;
    struct http_reply reply;
    int64_t heard_at, longest_wait;
    int64_t moved, moved_at; /* bytes of both bodies */
    bool has_head, has_body, is_hedge, is_newer;
    bool beaten;  /* the rival has brought bytes since it started */
    bool refused; /* the reply is of no use, for the reason below */
    struct error refusal;
    char detail[CURL_ERROR_SIZE];
};

static void note_progress(struct http_attempt *attempt)
{
    int64_t now = clock_now();
    attempt->longest_wait = max64(attempt->longest_wait, now - attempt->heard_at);
    attempt->heard_at = now;
}

static size_t on_header(char *line, size_t unit, size_t size, void *context)
{
    (void)unit;
    struct http_attempt *attempt = context;
    note_progress(attempt);
    attempt->hop->server->answered = true;
    if (attempt->reply.status >= 200 && size <= 2)
        attempt->has_head = true;
    attempt->refused = !http_reply_add_line(&attempt->reply, line, size, &attempt->refusal);
    return attempt->refused ? 0 : size;
}

static bool take_body(struct http_attempt *attempt, const char *data, size_t size,
                      struct error *err)
{
    const struct http_request *request = attempt->hop->request;
    bool first = !attempt->has_body;
    attempt->has_body = true;
    attempt->rival->beaten = true;
    if (request->range) {
        if (first) {
            if (!http_range_begin(request->range, &attempt->reply, err))
                return false;
        }
        return http_range_write(request->range, data, size, err);
    }
    size_t limit = request->reply_limit ? request->reply_limit : (size_t)MIB(1);
    if (attempt->reply.body.size + size > limit)
        return error_set(err, EIO, "the reply is longer than %zu bytes", limit);
    buffer_put(&attempt->reply.body, data, size);
    return buffer_check(&attempt->reply.body, err);
}

static size_t on_body(char *data, size_t unit, size_t size, void *context)
{
    (void)unit;
    struct http_attempt *attempt = context;
    attempt->hop->io->bytes += (int64_t)size;
    if (attempt->beaten)
        return 0;
    note_progress(attempt);
    if (!http_reply_is_success(&attempt->reply)) {
        struct buffer *body = &attempt->reply.body;
        buffer_put(body, data, size);
        return body->failed || body->size > LARGEST_ERROR_BODY ? 0 : size;
    }
    attempt->refused = !take_body(attempt, data, size, &attempt->refusal);
    return attempt->refused ? 0 : size;
}

static void end_transfer(struct http_attempt *attempt)
{
    if (attempt->easy)
        curl_multi_remove_handle(attempt->hop->channel->multi, attempt->easy);
    attempt->easy = NULL;
    curl_slist_free_all(attempt->headers);
    attempt->headers = NULL;
    http_reply_free(&attempt->reply);
}

static void stop_attempt(struct http_attempt *attempt)
{
    end_transfer(attempt);
    if (attempt->is_hedge)
        http_channel_end_hedge(attempt->hop->channel);
    attempt->is_hedge = false;
}

static void reset_progress(struct http_attempt *attempt)
{
    attempt->heard_at = attempt->moved_at = clock_now();
    attempt->longest_wait = attempt->moved = 0;
    attempt->has_head = attempt->has_body = attempt->beaten = attempt->refused = false;
}

static bool start_attempt(struct http_attempt *attempt, struct error *err)
{
    assert(!attempt->easy);
    const struct http_hop *hop = attempt->hop;
    if (!hop->channel->easy[attempt->index])
        hop->channel->easy[attempt->index] = curl_easy_init();
    CURL *easy = hop->channel->easy[attempt->index];
    if (!easy)
        return error_memory(err);
    if (!prepare(hop, easy, &attempt->headers, err))
        return false;
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, attempt);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, attempt);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, attempt->detail);
    /* What silenced one kept connection, such as a router that forgot it, has silenced the rest. */
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)attempt->is_hedge);
    if (curl_multi_add_handle(hop->channel->multi, easy) != CURLM_OK)
        return error_memory(err);
    attempt->easy = easy;
    reset_progress(attempt);
    hop->io->requests++;
    return true;
}

static void explain_no_connection(const struct http_attempt *attempt, struct error *err)
{
    long code = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_OS_ERRNO, &code);
    if (!code)
        return;
    error_from_errno(err, (int)code);
    err->code = EIO;
    error_prefix(err, "cannot connect to %s", url_authority(attempt->hop->url));
}

/* libcurl's own sentence is used for TLS alone: others may quote a proxy's password. */
static enum http_outcome explain(const struct http_attempt *attempt, CURLcode code,
                                 struct error *err)
{
    const char *server = url_authority(attempt->hop->url);
    long proxy = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_HTTP_CONNECTCODE, &proxy);
    if (proxy >= 300) {
        error_format(err, proxy < 500 ? EACCES : EIO, "the proxy refuses %s (HTTP %ld)", server,
                     proxy);
        return proxy < 500 ? HTTP_FAILED : HTTP_UNREACHABLE;
    }
    const char *detail = attempt->detail[0] ? attempt->detail : curl_easy_strerror(code);
    error_format(err, EIO, "%s: %s", server, curl_easy_strerror(code));
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        error_memory(err);
        return HTTP_FAILED;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        error_format(err, EIO, "%s does not speak HTTP, or the URL or the proxy is invalid",
                     server);
        return attempt->hop->server->answered ? HTTP_BROKEN : HTTP_FAILED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        error_format(err, EACCES, "%s: %s (option ca_file= names the certificates to trust)",
                     server, detail);
        return HTTP_UNTRUSTED;
    case CURLE_SSL_CONNECT_ERROR:
        error_format(err, EIO, "%s: TLS handshake failed: %s", server, detail);
        return HTTP_BROKEN;
    case CURLE_COULDNT_CONNECT:
        explain_no_connection(attempt, err);
        return HTTP_UNREACHABLE;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return HTTP_UNREACHABLE;
    default:
        return HTTP_BROKEN;
    }
}

static enum http_outcome conclude(struct http_attempt *attempt, CURLcode code, struct error *err)
{
    struct http_reply *reply = &attempt->reply;
    bool success = http_reply_is_success(reply);
    /* libcurl takes a connection that closes amid the headers for a whole reply. */
    if (code == CURLE_OK && !attempt->has_head)
        code = CURLE_PARTIAL_FILE;
    if (code == CURLE_OK && success && !attempt->has_body)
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
    if (!location)
        return HTTP_ANSWERED;
    reply->location = text_copy(location, err);
    return reply->location ? HTTP_ANSWERED : HTTP_FAILED;
}

/* Quick to rise and slow to fall, so that it follows the slower of the usual requests. */
static void learn_wait(struct http_server *server, int64_t wait)
{
    int64_t usual = server->usual_wait;
    server->usual_wait = usual ? usual + (wait - usual) / (wait > usual ? 2 : 16) : wait + 1;
}

static int64_t first_hedge_delay(const struct http_hop *hop)
{
    int64_t timeout = hop->io->options.timeout;
    int64_t usual = hop->server->usual_wait;
    if (!usual)
        return min64(SECONDS(5), timeout / 3);
    return max64(min64(SECONDS(1), timeout / 8), 3 * usual);
}

struct http_exchange {
    const struct http_hop *hop;
    struct http_attempt attempts[2];
    int64_t hedge_delay; /* the silence after which another attempt starts */
    bool hedge_denied;   /* at the last look, too many others were under way */
    enum http_outcome outcome;
    struct http_reply *reply;
};

/* Returns whether the end of this attempt settles the exchange. */
static bool end_attempt(struct http_exchange *exchange, struct http_attempt *attempt, CURLcode code,
                        struct error *err)
{
    enum http_outcome outcome = conclude(attempt, code, err);
    bool answered = outcome == HTTP_ANSWERED && !http_reply_is_transient(&attempt->reply);
    if (answered)
        learn_wait(exchange->hop->server, attempt->longest_wait);
    bool rival_runs = attempt->rival->easy && !attempt->rival->beaten;
    if (rival_runs && !answered && outcome != HTTP_FAILED) {
        stop_attempt(attempt);
        return false;
    }
    exchange->outcome = outcome;
    *exchange->reply = attempt->reply;
    attempt->reply = (struct http_reply){0};
    return true;
}

/* Returns whether the exchange is settled. */
static bool collect_attempts(struct http_exchange *exchange, struct error *err)
{
    struct http_attempt *attempts = exchange->attempts;
    for (int i = 0; i < 2; i++)
        if (attempts[i].beaten)
            stop_attempt(&attempts[i]);
    for (;;) {
        int left;
        CURLMsg *message = curl_multi_info_read(exchange->hop->channel->multi, &left);
        if (!message)
            return false;
        struct http_attempt *attempt = &attempts[message->easy_handle == attempts[1].easy];
        if (end_attempt(exchange, attempt, message->data.result, err))
            return true;
    }
}

static int64_t hedge_time(const struct http_exchange *exchange)
{
    const struct http_request *request = exchange->hop->request;
    if (request->method && !request->stops_at_redirect)
        return NO_DEADLINE;
    const struct http_attempt *attempts = exchange->attempts;
    return max64(attempts[0].heard_at, attempts[1].heard_at) + exchange->hedge_delay;
}

/* Of two attempts the older stays, since the server may only have become slow. */
static struct http_attempt *make_room_for_hedge(struct http_exchange *exchange)
{
    struct http_attempt *attempts = exchange->attempts;
    if (attempts[0].easy && attempts[1].easy) {
        struct http_attempt *newer = &attempts[attempts[1].is_newer];
        assert(newer->is_hedge);
        end_transfer(newer);
        return newer;
    }
    if (!http_channel_begin_hedge(exchange->hop->channel))
        return NULL;
    struct http_attempt *spare = attempts[0].easy ? &attempts[1] : &attempts[0];
    spare->is_hedge = true;
    spare->is_newer = true;
    spare->rival->is_newer = false;
    return spare;
}

static bool hedge_if_due(struct http_exchange *exchange, struct error *err)
{
    exchange->hedge_denied = false;
    if (clock_now() < hedge_time(exchange))
        return true;
    const struct http_range *range = exchange->hop->request->range;
    if (range && http_range_is_full(range)) {
        exchange->outcome = HTTP_BROKEN;
        return error_set(err, EIO, "the reply does not end");
    }
    struct http_attempt *attempt = make_room_for_hedge(exchange);
    if (!attempt) {
        exchange->hedge_denied = true;
        return true;
    }
    exchange->hedge_delay += exchange->hedge_delay / 2;
    exchange->hop->io->retries++;
    return start_attempt(attempt, err);
}

static void extend_deadline(struct request *req, struct http_attempt *attempt)
{
    curl_off_t sent = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    int64_t moved = sent + (int64_t)attempt->reply.body.size;
    if (moved <= attempt->moved)
        return;
    int64_t now = clock_now();
    req->deadline += now - attempt->moved_at;
    attempt->moved = moved;
    attempt->moved_at = now;
}

/* Moves what bytes it can, and waits for more. Returns whether to go on. */
static bool advance(struct request *req, struct http_exchange *exchange)
{
    const struct http_hop *hop = exchange->hop;
    int running;
    if (curl_multi_perform(hop->channel->multi, &running) != CURLM_OK)
        return error_memory(&req->error);
    if (collect_attempts(exchange, &req->error))
        return false;
    if (hop->request->lasts_while_moving)
        extend_deadline(req, &exchange->attempts[0]);
    if (!request_check(req))
        return false;
    if (!hedge_if_due(exchange, &req->error))
        return false;
    int64_t until = exchange->hedge_denied ? NO_DEADLINE : hedge_time(exchange);
    return http_channel_wait(hop->channel, min64(until, req->deadline), &req->error);
}

enum http_outcome http_exchange(struct request *req, const struct http_hop *hop,
                                struct http_reply *reply)
{
    assert(reply->status == 0 && req->deadline != NO_DEADLINE);
    struct http_exchange exchange = {
        .hop = hop,
        .attempts = {{.hop = hop, .rival = &exchange.attempts[1], .index = 0},
                     {.hop = hop, .rival = &exchange.attempts[0], .index = 1}},
        .hedge_delay = first_hedge_delay(hop),
        .outcome = HTTP_FAILED,
        .reply = reply,
    };
    struct request_watch watch;
    request_watch_begin(req, &watch, http_channel_wake, hop->channel);
    bool going = start_attempt(&exchange.attempts[0], &req->error);
    while (going)
        going = advance(req, &exchange);
    request_watch_end(&watch);
    stop_attempt(&exchange.attempts[0]);
    stop_attempt(&exchange.attempts[1]);
    return exchange.outcome;
}
