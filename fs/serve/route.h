/* From a URL's path to a reply. A file gives its bytes. A directory gives its page, or its listing
 * to a client that accepts JSON; without a slash at its end it redirects. */
#pragma once

#include "fs/serve/exchange.h"

/* `target` is what follows the secret, still percent-encoded. */
bool route_reply(struct exchange *exchange, const char *target);
