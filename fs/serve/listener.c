#include "fs/serve/listener.h"

#include "core/base/text.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

static bool split_address(const char *address, char host[NI_MAXHOST], const char **port)
{
    const char *colon = strrchr(address, ':');
    size_t length = colon ? (size_t)(colon - address) : 0;
    *port = colon ? colon + 1 : address;
    int64_t number;
    if (!text_to_number(*port, &number))
        return false;
    if (number > UINT16_MAX || length >= NI_MAXHOST)
        return false;
    if (length == 0)
        snprintf(host, NI_MAXHOST, "127.0.0.1");
    else if (length > 2 && address[0] == '[' && address[length - 1] == ']')
        snprintf(host, NI_MAXHOST, "%.*s", (int)length - 2, address + 1);
    else if (strcspn(address, ":[]/") == length)
        snprintf(host, NI_MAXHOST, "%.*s", (int)length, address);
    else
        return false;
    return true;
}

static bool listen_at(int listening, const struct addrinfo *place)
{
    const int on = 1;
    setsockopt(listening, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    /* Connections inherit it. It ends those of a client that vanishes while it is paused. */
    setsockopt(listening, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    if (bind(listening, place->ai_addr, place->ai_addrlen) != 0)
        return false;
    return listen(listening, SOMAXCONN) == 0;
}

/* Takes the first of a name's addresses that this machine has. If that one is busy, the next won't
 * do: clients of the name would reach the other program, and tell it the secret. */
static int open_socket(const struct addrinfo *places, struct error *err)
{
    for (const struct addrinfo *place = places; place; place = place->ai_next) {
        int listening = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (listening >= 0) {
            if (listen_at(listening, place))
                return listening;
        }
        error_from_errno(err, errno);
        if (listening >= 0)
            close(listening);
        if (err->code == EADDRINUSE)
            break;
    }
    return -1;
}

static void describe_socket(struct listener *listener)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } bound = {.v6 = {0}};
    socklen_t size = sizeof bound;
    getsockname(listener->socket, &bound.any, &size);
    if (bound.any.sa_family == AF_INET6) {
        listener->port = ntohs(bound.v6.sin6_port);
        listener->is_loopback = IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
    } else {
        listener->port = ntohs(bound.v4.sin_port);
        listener->is_loopback = ntohl(bound.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    }
}

bool listener_open(struct listener *listener, const char *address, struct error *err)
{
    char host[NI_MAXHOST];
    const char *port;
    if (!split_address(address, host, &port))
        return error_set(err, EUSAGE,
                         "--listen takes HOST:PORT, such as 127.0.0.1:8080 or [::1]:8080");

    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *places;
    int status = getaddrinfo(host, port, &wanted, &places);
    if (status != 0)
        return error_set(err, EIO, "cannot listen on %s: %s", address, gai_strerror(status));
    listener->socket = open_socket(places, err);
    freeaddrinfo(places);
    if (listener->socket < 0)
        return error_wrap(err, "cannot listen on %s", address);
    snprintf(listener->host, sizeof listener->host, strchr(host, ':') ? "[%s]" : "%s", host);
    describe_socket(listener);
    return true;
}
