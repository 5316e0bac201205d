/* gopfs_run: finds the command, and gives it an io whose warnings and progress become events. */
#include "core/base/text.h"
#include "core/storage/storage.h"
#include "fs/lib/call.h"
#include "fs/lib/run.h"

#define PROGRESS_INTERVAL MILLISECONDS(200)

static const struct run_command *const commands[] = {
    &run_inspect, &run_keyframes, &run_verify, &run_pack, &run_merge, &run_rewrite, &run_compact,
};

struct progress_events {
    struct run *run;
    pthread_mutex_t lock;
    double total, done, bytes;
    const char *unit;
    int64_t started_at, sent_at;
};

/* Neither progress nor a warning is worth failing for. */
static void emit_if_possible(struct run *run, const char *name, json_t *event)
{
    struct error ignored;
    run_emit(run, name, event, &ignored);
}

static void emit_message(struct run *run, const char *name, const char *message)
{
    json_t *event = json_object();
    json_put(&event, "message", json_bytes(message));
    emit_if_possible(run, name, event);
}

static void emit_warning(void *run, const char *message)
{
    emit_message(run, "warning", message);
}

static void emit_notice(void *run, const char *message)
{
    emit_message(run, "notice", message);
}

static void add_progress(void *context, double done, double bytes)
{
    struct progress_events *events = context;
    int64_t now = clock_now();
    json_t *event = NULL;
    mutex_lock(&events->lock);
    events->done += done;
    events->bytes += bytes;
    if (now - events->sent_at >= PROGRESS_INTERVAL) {
        events->sent_at = now;
        event = json_pack("{sf sf sf sf ss}", "done", events->done, "total", events->total, "bytes",
                          events->bytes, "seconds", (double)(now - events->started_at) / 1e9,
                          "unit", events->unit ? events->unit : "bytes");
    }
    mutex_unlock(&events->lock);
    if (event)
        emit_if_possible(events->run, "progress", event);
}

static void start_progress(void *context, double total, const char *unit)
{
    struct progress_events *events = context;
    *events = (struct progress_events){
        .run = events->run, .total = total, .unit = unit, .started_at = clock_now()};
}

static const struct run_command *find_command(const struct run *run, struct error *err)
{
    const char *name = json_get_text(run->command, "command");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_is(commands[i]->name, name))
            return commands[i];
    error_format(err, EUSAGE, "%s: no such command", name ? name : "null");
    return NULL;
}

static bool is_among(const char *const *names, const char *name)
{
    while (*names && !text_is(*names, name))
        names++;
    return *names != NULL;
}

static bool check_members(const struct run_command *command, json_t *given, struct error *err)
{
    static const char *const shared[] = {"command", "options", "progress", NULL};
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at)) {
        const char *key = json_object_iter_key(at);
        if (!is_among(shared, key) && !is_among(command->members, key))
            return error_set(err, EUSAGE, "%s has no member '%s'", command->name, key);
    }
    return true;
}

static bool read_options(const struct run *run, struct options *out, struct error *err)
{
    const json_t *given = NULL;
    if (!run_get_array(run, "options", JSON_STRING, &given, err))
        return false;
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!options_set(out, json_string_value(json_array_get(given, i)), err))
            return false;
    return true;
}

static bool run_with_io(struct request *req, const struct run_command *command, struct run *run)
{
    struct options options = options_default();
    bool ok = false;
    if (read_options(run, &options, &req->error))
        run->io = io_new(req, &options);
    if (run->io) {
        run->io->log.target = (struct log_target){emit_warning, run, emit_notice};
        run->io->finishes_scans = true;
        ok = command->run(req, run);
    }
    io_free(run->io);
    options_free(&options);
    return ok;
}

static bool run_parsed(struct request *req, json_t *given, gopfs_event_fn *on_event, void *context)
{
    struct run run = {.command = given, .request = req, .on_event = on_event, .context = context};
    const struct run_command *command = find_command(&run, &req->error);
    if (!command)
        return false;
    if (!check_members(command, given, &req->error))
        return false;
    bool with_progress = false;
    if (!run_get_switch(&run, "progress", &with_progress, &req->error))
        return false;
    struct progress_events events = {.run = &run};
    if (with_progress)
        run.progress = (struct progress){start_progress, add_progress, &events};
    return run_with_io(req, command, &run);
}

int gopfs_run(gopfs_request *request, const char *command, gopfs_event_fn *on_event, void *context)
{
    struct request req = call_begin(request);
    json_t *given = json_decode_message(command, &req.error);
    bool ok = false;
    if (given)
        ok = run_parsed(&req, given, on_event, context);
    else if (req.error.code == EDAMAGED)
        req.error.code = EUSAGE;
    json_decref(given);
    if (!ok)
        call_fail(request, &req.error);
    return ok ? 0 : -1;
}
