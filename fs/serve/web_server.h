/* The tree over HTTP, on libmicrohttpd: read-only, and only below a secret that is new each time.
 * Each connection has a thread. */
#pragma once

#include "fs/serve/serving.h"

/* Serves until SIGINT, SIGTERM or SIGHUP, which it leaves blocked. Call it on the main thread. */
bool web_server_run(const struct serving *serving, struct error *err);
