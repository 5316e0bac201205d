/* hf://datasets/OWNER/NAME[@REVISION][/PATH], as huggingface_hub reads it. No I/O. */
#pragma once

#include "core/net/url.h"

enum { HUB_NAME_SIZE = 256 };

struct hub_uri {
    char repository[HUB_NAME_SIZE]; /* OWNER/NAME, which needs no escapes */
    char revision[HUB_NAME_SIZE];   /* decoded; "main" if there is none */
    const char *path;               /* literal; points into the URI, and may be empty */
};

/* Whether `uri` starts with hf://, in any letter case. */
bool uri_is_hub(const char *uri);
/* Errors quote nothing of the URI. */
bool hub_split(const char *uri, struct hub_uri *out, struct error *err);

/* Whether `text` is a commit's whole hash. */
bool hub_is_commit(const char *text);
/* Whether an http(s) URL has the form of a file's on a Hub: .../OWNER/NAME/resolve/REVISION/PATH.
 */
bool hub_is_file_url(const char *url);
