/* A file's bytes, with ranges and ETags. */
#pragma once

#include "fs/serve/exchange.h"

/* Replies with the exchange's node. `vary` is the value of a Vary header, or NULL. */
bool file_reply(struct exchange *exchange, const char *vary);
