/* Directories on a plain HTTP server, which cannot list them. Their entries are the files that the
 * data itself names. Any other file is found by asking for it. */
#pragma once

#include "core/storage/folder.h"

/* Appends the paths of files below `top`, each followed by a zero byte, in any order and any number
 * of times. It may use folder_enter, and folder_find on the way to the marker, but not list. */
typedef bool folder_namer(struct request *req, void *context, struct folder *top,
                          struct buffer *paths);

/* The folder at an http(s) URL, whose login and query its files inherit. It opens the file at the
 * path `marker` below that, and fails if it can't. `marker` and `context` outlive the folder.
 * `namer` may be NULL. */
struct folder *folder_open_http(struct request *req, struct io *io, const char *uri,
                                const char *marker, folder_namer *namer, void *context);

/* Whether it is one of these, in which looking for a name that is missing is dear. */
bool folder_is_http(const struct folder *folder);
