/* Local paths that are written as URIs. Thread-safe. */
#pragma once

#include "core/base/error.h"

/* The path in file:/PATH, file:///PATH or file://localhost/PATH; any other text as it is. Hadoop
 * writes such a path literally and others escape it, so escapes are decoded only where that finds a
 * file and the literal path doesn't. The caller frees it. */
char *file_uri_path(const char *uri, struct error *err);
