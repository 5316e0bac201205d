/* For the commands of gopfs_run. A command reads its members of the JSON, calls an engine below,
 * and tells of the results in events. Both are promises to users: keep them few and plain, and
 * describe them in docs/library.md. */
#pragma once

#include "core/base/json.h"
#include "core/base/progress.h"
#include "core/io/io.h"
#include "fs/lib/gopfs.h"

struct run {
    struct io *io; /* with the command's `options`; its warnings become events */
    /* Its strings are bytes, which need not be UTF-8. */
    const json_t *command;
    /* Makes events of what it is told. Its `start` is NULL unless `progress` is true. */
    struct progress progress;

    /* For run_emit: */
    struct request *request;
    gopfs_event_fn *on_event;
    void *context;
    pthread_mutex_t lock;
    bool ended;
};

struct run_command {
    const char *name;
    const char *const *members; /* besides command, options and progress; ends with NULL */
    /* The request has no deadline. A wrong member is EUSAGE. */
    bool (*run)(struct request *req, struct run *run);
};

extern const struct run_command run_inspect, run_keyframes, run_verify, run_pack, run_merge,
    run_rewrite, run_compact;

/* Sends an object, with `name` as its member `event`, and takes it over. It may be NULL for want of
 * memory. Make names with json_bytes. Fails with ECANCELED if the caller wants no more.
 * Thread-safe. */
bool run_emit(struct run *run, const char *name, json_t *event, struct error *err);
/* The same for an event that is text already. */
bool run_emit_text(struct run *run, const char *event, struct error *err);

/* These leave `*out` as it is if the member is missing or null. Another type is EUSAGE. */
bool run_get_text(const struct run *run, const char *key, const char **out, struct error *err);
bool run_get_number(const struct run *run, const char *key, int64_t *out, struct error *err);
bool run_get_switch(const struct run *run, const char *key, bool *out, struct error *err);
/* An array whose items are all of that type. */
bool run_get_array(const struct run *run, const char *key, json_type type, const json_t **out,
                   struct error *err);
