/* Keeps credentials fresh. Their times are the wall clock's, which goes on while a machine sleeps.
 */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/net/aws/credentials.h"

#include <stdlib.h>

enum { RENEW_AHEAD_SECONDS = 300, RETRY_SECONDS = 10 };

struct credential_cache {
    struct io *io;
    pthread_mutex_t lock;
    struct condition renewed;
    struct aws_credentials current; /* none while its key is empty */
    int64_t renew_at;
    int64_t doubt_at; /* by clock_now: refusals before it are ignored */
    bool renewing, refused;
};

struct credential_cache *credential_cache_new(struct io *io, struct error *err)
{
    struct credential_cache *keeper = allocate(1, sizeof *keeper, err);
    if (keeper) {
        keeper->io = io;
        pthread_mutex_init(&keeper->lock, NULL);
    }
    return keeper;
}

void credential_cache_free(struct credential_cache *keeper)
{
    if (!keeper)
        return;
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

static bool is_usable(const struct credential_cache *keeper)
{
    const struct aws_credentials *current = &keeper->current;
    return current->key[0] && !keeper->refused &&
           (!current->expiry || time(NULL) < current->expiry);
}

/* Called with the lock, which it lets go meanwhile. `found` is scratch space. */
static bool renew(struct request *req, struct credential_cache *keeper,
                  struct aws_credentials *found)
{
    struct io *io = keeper->io;
    bool early = is_usable(keeper);
    keeper->renewing = true;
    mutex_unlock(&keeper->lock);
    /* An early renewal must leave its caller time for the request that it came with. */
    int64_t outer = request_limit(req, (req->deadline - clock_now()) / (early ? 3 : 1));
    bool ok = aws_credentials_find(req, io, found);
    req->deadline = outer;
    if (!ok && early)
        log_warning(&io->log, "cannot renew the AWS credentials yet: %s", req->error.text);
    mutex_lock(&keeper->lock);

    int64_t now = time(NULL);
    keeper->renew_at = now + RETRY_SECONDS;
    if (ok) {
        keeper->current = *found;
        keeper->refused = false;
        keeper->renew_at = found->expiry - min64(RENEW_AHEAD_SECONDS, (found->expiry - now) / 2);
    }
    keeper->renewing = false;
    condition_broadcast(&keeper->renewed);
    return ok || is_usable(keeper);
}

bool credential_cache_get(struct request *req, struct credential_cache *keeper,
                          struct aws_credentials *out)
{
    bool ok = true;
    mutex_lock(&keeper->lock);
    while (ok && keeper->renewing && !is_usable(keeper))
        ok = request_wait(req, &keeper->renewed, &keeper->lock);
    bool due = !is_usable(keeper) || (keeper->current.expiry && time(NULL) >= keeper->renew_at);
    if (ok && due && !keeper->renewing)
        ok = renew(req, keeper, out);
    if (ok)
        *out = keeper->current;
    mutex_unlock(&keeper->lock);
    return ok;
}

void credential_cache_reject(struct credential_cache *keeper, const struct aws_credentials *refused)
{
    mutex_lock(&keeper->lock);
    /* Credentials that are simply wrong must not cost a search for each request. */
    if (text_is(keeper->current.key, refused->key) &&
        text_is(keeper->current.token, refused->token) && clock_now() >= keeper->doubt_at) {
        keeper->refused = true;
        keeper->doubt_at = clock_now() + SECONDS(1);
    }
    mutex_unlock(&keeper->lock);
}
