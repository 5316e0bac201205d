/* Keeps credentials fresh. Their times are the wall clock's, which goes on while a machine sleeps.
 */
#include "core/base/deadline.h"
#include "core/base/text.h"
#include "core/io/net/aws_credentials.h"

#include <stdlib.h>

enum { RENEW_AHEAD_SECONDS = 300, RETRY_SECONDS = 10 };

struct aws_keeper {
    struct io *io;
    pthread_mutex_t lock;
    pthread_cond_t renewed;
    struct aws_credentials current; /* none while its key is empty */
    int64_t renew_at;
    int64_t doubt_at; /* by clock_now: refusals before it are ignored */
    bool renewing, refused;
};

struct aws_keeper *aws_keeper_new(struct io *io, struct error *err)
{
    struct aws_keeper *keeper = allocate(1, sizeof *keeper, err);
    if (keeper) {
        keeper->io = io;
        pthread_mutex_init(&keeper->lock, NULL);
        pthread_cond_init(&keeper->renewed, NULL);
    }
    return keeper;
}

void aws_keeper_free(struct aws_keeper *keeper)
{
    if (!keeper)
        return;
    pthread_mutex_destroy(&keeper->lock);
    pthread_cond_destroy(&keeper->renewed);
    free(keeper);
}

static bool is_usable(const struct aws_keeper *keeper)
{
    const struct aws_credentials *current = &keeper->current;
    return current->key[0] && !keeper->refused &&
           (!current->expiry || time(NULL) < current->expiry);
}

/* Called with the lock, which it lets go meanwhile. `found` is scratch space. */
static bool renew(struct aws_keeper *keeper, struct aws_credentials *found, struct error *err)
{
    struct io *io = keeper->io;
    bool early = is_usable(keeper);
    keeper->renewing = true;
    pthread_mutex_unlock(&keeper->lock);
    /* An early renewal must leave its caller time for the request that it came with. */
    int64_t outer = http_limit_deadline((deadline_get() - clock_now()) / (early ? 3 : 1));
    bool ok = aws_credentials_find(io, found, err);
    deadline_set(outer);
    if (!ok && early)
        log_warning(&io->log, "cannot renew the AWS credentials yet: %s", err->text);
    pthread_mutex_lock(&keeper->lock);

    int64_t now = time(NULL);
    keeper->renew_at = now + RETRY_SECONDS;
    if (ok) {
        keeper->current = *found;
        keeper->refused = false;
        keeper->renew_at = found->expiry - min64(RENEW_AHEAD_SECONDS, (found->expiry - now) / 2);
    }
    keeper->renewing = false;
    pthread_cond_broadcast(&keeper->renewed);
    return ok || is_usable(keeper);
}

bool aws_keeper_get(struct aws_keeper *keeper, struct aws_credentials *out, struct error *err)
{
    bool ok = true;
    pthread_mutex_lock(&keeper->lock);
    while (keeper->renewing && !is_usable(keeper) && (ok = io_check(keeper->io, err)))
        wait_until(&keeper->renewed, &keeper->lock, clock_now() + MILLISECONDS(HTTP_POLL_MS));
    bool due = !is_usable(keeper) || (keeper->current.expiry && time(NULL) >= keeper->renew_at);
    if (ok && due && !keeper->renewing)
        ok = renew(keeper, out, err);
    if (ok)
        *out = keeper->current;
    pthread_mutex_unlock(&keeper->lock);
    return ok;
}

void aws_keeper_reject(struct aws_keeper *keeper, const struct aws_credentials *refused)
{
    pthread_mutex_lock(&keeper->lock);
    /* Credentials that are simply wrong must not cost a search for each request. */
    if (text_is(keeper->current.key, refused->key) &&
        text_is(keeper->current.token, refused->token) && clock_now() >= keeper->doubt_at) {
        keeper->refused = true;
        keeper->doubt_at = clock_now() + SECONDS(1);
    }
    pthread_mutex_unlock(&keeper->lock);
}
