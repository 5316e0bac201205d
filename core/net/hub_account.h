/* Where the Hugging Face Hub is, and the user's token for it, found as huggingface_hub finds them.
 * Immutable once loaded. */
#pragma once

#include "core/base/request.h"
#include "core/net/url.h"

struct hub_account {
    struct url endpoint; /* without a last slash */
    char *token;         /* from the environment; or NULL */
    char *token_file;    /* where to look otherwise; or NULL */
};

/* From the environment. */
struct hub_account *hub_account_load(struct error *err);
/* Takes NULL too. */
void hub_account_free(struct hub_account *account);

/* The present token, or an empty one: a login rewrites its file. The caller frees it. */
char *hub_account_token(struct request *req, const struct hub_account *account);
