/* The socket that `gopfs serve` listens on. */
#pragma once

#include "core/base/error.h"

#include <netdb.h>

struct listener {
    int socket;
    char host[NI_MAXHOST + 2]; /* as in a URL: an IPv6 address has brackets */
    int port;
    bool is_loopback;
};

/* `address` is HOST:PORT, [IPV6]:PORT, or a port alone, which is one of 127.0.0.1. Port 0 is a free
 * one. Anything else is EUSAGE. The caller closes the socket. */
bool listener_open(struct listener *listener, const char *address, struct error *err);
