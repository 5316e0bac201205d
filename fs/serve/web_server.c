#include "fs/serve/web_server.h"

#include "core/base/clock.h"
#include "core/base/digest.h"
#include "core/base/text.h"
#include "fs/serve/route.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

enum {
    MOST_CONNECTIONS = 512,
    IDLE_SECONDS = 30,
    /* For a request's line and headers. Other programs on localhost leave their cookies there. */
    CONNECTION_MEMORY = 64 << 10,
};

static bool make_secret(struct site *site, struct error *err)
{
    uint64_t words[2];
    if (getrandom(words, sizeof words, 0) != sizeof words) {
        error_from_errno(err, errno);
        return error_wrap(err, "making a secret");
    }
    snprintf(site->prefix, sizeof site->prefix, "/%016" PRIx64 "%016" PRIx64, words[0], words[1]);
    return true;
}

/* What follows the secret, or NULL. Its time tells nothing of how much of a guess was right. */
static const char *skip_secret(const struct site *site, const char *url)
{
    const size_t length = sizeof site->prefix - 1;
    if (strnlen(url, length) < length)
        return NULL;
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= (uint8_t)(url[i] ^ site->prefix[i]);
    if (difference || (url[length] && url[length] != '/'))
        return NULL;
    return url + length;
}

/* Sets `*out`, unless the request is refused. */
static bool admit(struct site *site, struct MHD_Connection *connection, const char *url,
                  const char *method, void **out)
{
    if (!skip_secret(site, url))
        return exchange_reply_text(connection, MHD_HTTP_FORBIDDEN,
                                   "use the URL that gopfs serve printed, with its secret", NULL);
    bool is_head = text_is(method, "HEAD");
    if (!is_head && !text_is(method, "GET")) {
        static const struct reply_header headers[] = {{"Allow", "GET, HEAD"}, {0}};
        return exchange_reply_text(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "the tree is read-only",
                                   headers);
    }
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange)
        return false;
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    *exchange = (struct exchange){.site = site,
                                  .connection = connection,
                                  .is_head = is_head,
                                  .client = {socket, gopfs_request_new(site->lifetime)}};
    *out = exchange;
    /* A player that is paused reads nothing, for any length of time. */
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    return exchange->client.request != NULL;
}

/* It is called for the headers, for each part of a body, and at the end. Only a reply at the end
 * keeps the connection open. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **state)
{
    (void)version;
    (void)body;
    struct site *site = context;
    struct exchange *exchange = *state;
    if (!exchange)
        return admit(site, connection, url, method, state) ? MHD_YES : MHD_NO;
    if (*body_size) {
        *body_size = 0;
        return MHD_YES;
    }
    hangups_watch(&site->hangups, &exchange->client);
    bool ok = route_reply(exchange, skip_secret(site, url));
    hangups_unwatch(&site->hangups, &exchange->client);
    return ok ? MHD_YES : MHD_NO;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode how)
{
    (void)context;
    (void)how;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, (unsigned)IDLE_SECONDS);
    gopfs_release(exchange->node);
    gopfs_request_free(exchange->client.request);
    buffer_free(&exchange->piece);
    free(exchange);
    *state = NULL;
}

/* libmicrohttpd would end the path at a %00. */
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context;
    (void)connection;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct site *site)
{
    const struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, site->serving->listener->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, NULL},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, site, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_END);
}

static void block_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);
    /* Under nohup it is ignored, and must stay so. */
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN)
        sigaddset(signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
}

static bool announce(const struct site *site, struct error *err)
{
    const struct serving *serving = site->serving;
    char url[sizeof serving->listener->host + sizeof site->prefix + 32];
    snprintf(url, sizeof url, "http://%s:%d%s/", serving->listener->host, serving->listener->port,
             site->prefix);
    return serving->ready(serving->context, url, err);
}

static bool run_site(struct site *site, struct error *err)
{
    sigset_t signals;
    block_signals(&signals);
    struct MHD_Daemon *daemon = start_daemon(site);
    if (!daemon)
        return error_set(err, ENOMEM, "cannot start the HTTP server: out of memory or threads");
    bool ok = announce(site, err);
    const struct timespec pause = clock_timespec(MILLISECONDS(100));
    while (ok && sigtimedwait(&signals, NULL, &pause) < 0)
        hangups_check(&site->hangups);
    gopfs_cancel(site->lifetime);
    /* This leaves the socket to its owner. */
    MHD_quiesce_daemon(daemon);
    MHD_stop_daemon(daemon);
    return ok;
}

bool web_server_run(const struct serving *serving, struct error *err)
{
    struct site site = {.serving = serving, .run = random_bits()};
    if (!make_secret(&site, err))
        return false;
    site.lifetime = gopfs_request_new(NULL);
    if (!site.lifetime)
        return error_memory(err);
    bool ok = run_site(&site, err);
    gopfs_request_free(site.lifetime);
    return ok;
}
