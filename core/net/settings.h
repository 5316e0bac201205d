/* Settings that come from the environment and from small text files. */
#pragma once

#include "core/base/request.h"

/* An environment variable, or NULL if it is unset or empty. */
const char *settings_variable(const char *name);
/* Whether a variable is "true", in any letter case. */
bool settings_flag(const char *name);

/* A file of up to 4 MiB, as UTF-8 with LF and no byte order mark. The caller frees it. It may
 * be a pipe. Errors name it. */
char *settings_read(struct request *req, const char *path);

/* Whether `text` can stand in an HTTP header: it has no control character but tabs. */
bool settings_fits_header(const char *text);
