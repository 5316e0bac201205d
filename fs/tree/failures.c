#include "fs/tree/failures.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_FAILURES = 256 };

struct failure {
    uint64_t hash; /* of all but the time */
    char *line;
};

struct failures {
    pthread_mutex_t lock;
    size_t count;
    struct failure latest[MOST_FAILURES]; /* the newest last */
};

struct failures *failures_new(struct error *err)
{
    return allocate(1, sizeof(struct failures), err);
}

void failures_free(struct failures *failures)
{
    if (!failures)
        return;
    for (size_t i = 0; i < failures->count; i++)
        free(failures->latest[i].line);
    free(failures);
}

static json_t *describe_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct tm utc = {0};
    gmtime_r(&now.tv_sec, &utc);
    char seconds[32];
    strftime(seconds, sizeof seconds, "%FT%T", &utc);
    return json_sprintf("%s.%03dZ", seconds, (int)(now.tv_nsec / MILLISECONDS(1)));
}

static char *make_line(const char *path, int code, const char *cause, struct error *err)
{
    json_t *object = json_object();
    json_put(&object, "time", describe_now());
    json_put(&object, "path", json_text(path));
    json_put(&object, "errno", json_integer(code));
    json_put(&object, "cause", json_text(cause));
    struct buffer text = {0};
    char *line = NULL;
    if (json_write(object, false, &text, err))
        line = buffer_take_text(&text, err);
    buffer_free(&text);
    return line;
}

/* Takes out its earlier self, or if there is no room the oldest. */
static void make_room(struct failures *failures, uint64_t hash)
{
    size_t at = 0;
    while (at < failures->count && failures->latest[at].hash != hash)
        at++;
    if (at == MOST_FAILURES)
        at = 0;
    if (at == failures->count)
        return;
    free(failures->latest[at].line);
    failures->count--;
    memmove(&failures->latest[at], &failures->latest[at + 1],
            (failures->count - at) * sizeof(struct failure));
}

void failures_note(const struct node *node, const char *below, int code, const char *cause)
{
    struct error only_memory;
    char *above = node_path(node, &only_memory);
    if (!above)
        return;
    char path[PATH_MAX];
    if (below && node_parent(node))
        snprintf(path, sizeof path, "%s/%s", above, below);
    else
        snprintf(path, sizeof path, "%s", below ? below : above);
    free(above);

    struct failure failure = {.hash = text_hash(cause, text_hash(path, (uint64_t)code))};
    struct failures *failures = node->context->failures;
    /* The time is taken under the lock, so that the lines are in its order. */
    mutex_lock(&failures->lock);
    failure.line = make_line(path, code, cause, &only_memory);
    if (failure.line) {
        make_room(failures, failure.hash);
        failures->latest[failures->count++] = failure;
    }
    mutex_unlock(&failures->lock);
}

bool failures_write(struct failures *failures, struct buffer *out, struct error *err)
{
    mutex_lock(&failures->lock);
    for (size_t i = 0; i < failures->count; i++)
        buffer_put_text(out, failures->latest[i].line);
    mutex_unlock(&failures->lock);
    return buffer_check(out, err);
}
