/* A directory's entries, for programs: a JSON array of {"name", "type", "href"}. It is streamed, so
 * it may have any length. */
#pragma once

#include "fs/serve/exchange.h"

/* Replies with the exchange's node. */
bool listing_reply(struct exchange *exchange);
