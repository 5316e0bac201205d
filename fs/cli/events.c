#include "fs/cli/events.h"

#include "core/base/clock.h"
#include "core/base/text.h"
#include "fs/cli/progress_line.h"

#include <math.h>
#include <stdlib.h>

#define PROGRESS_INTERVAL MILLISECONDS(200)

/* Where a command is, among several sources. */
struct source_round {
    int count, done;
    int64_t started_at, drawn_at;
    double bytes_before, bytes; /* of the earlier sources, and of this one */
};

struct event_reader {
    struct call *call;
    event_handler *handle;
    const struct event_shortcut *shortcut; /* or NULL */
    void *context;
    const char *source; /* or NULL */
    struct source_round round;
    struct progress_line progress;
    bool failed;
    struct error failure;
};

static double real_of(const json_t *event, const char *key)
{
    return json_number_value(json_object_get(event, key));
}

static bool has_several(const struct event_reader *reader)
{
    return reader->round.count > 1;
}

/* `state` is that of the current source. */
static void draw_progress(struct event_reader *reader, struct progress_state state)
{
    struct source_round *round = &reader->round;
    if (has_several(reader)) {
        int64_t now = clock_now();
        round->bytes = state.bytes;
        if (now - round->drawn_at < PROGRESS_INTERVAL)
            return;
        round->drawn_at = now;
        double share = state.total > 0 ? fmin(state.done / state.total, 1) : 0;
        state = (struct progress_state){.total = round->count,
                                        .done = round->done + share,
                                        .bytes = round->bytes_before + round->bytes,
                                        .seconds = (double)(now - round->started_at) / 1e9,
                                        .unit = "sources"};
    }
    progress_line_draw(&reader->progress, reader->call->command->name, &state);
}

/* A URL's user, password and query may be secret. */
static void put_source_name(struct buffer *out, const char *source)
{
    const char *host = strstr(source, "://");
    if (!host) {
        buffer_put_text(out, source);
        return;
    }
    host += strlen("://");
    buffer_put(out, source, (size_t)(host - source));
    bool is_http = strncasecmp(source, "http", strlen("http")) == 0;
    const char *at = memrchr(host, '@', strcspn(host, "/?#"));
    if (at)
        host = at + 1;
    buffer_put(out, host, strcspn(host, is_http ? "?#" : ""));
}

static bool add_source_to_path(const char *source, json_t *event, struct error *err)
{
    const char *path = json_get_text(event, "path");
    if (!path)
        return true;
    struct buffer whole = {0};
    put_source_name(&whole, source);
    if (!text_is(path, "."))
        buffer_printf(&whole, "%s%s", text_ends_with_nocase(source, "/") ? "" : "/", path);
    json_t *value = whole.failed ? NULL : json_bytes(buffer_text(&whole));
    buffer_free(&whole);
    if (json_object_set_new(event, "path", value) != 0)
        return error_memory(err);
    return true;
}

static bool dispatch(struct event_reader *reader, json_t *event, struct error *err)
{
    const char *name = json_get_text(event, "event");
    if (text_is(name, "progress")) {
        struct progress_state state = {.total = real_of(event, "total"),
                                       .done = real_of(event, "done"),
                                       .bytes = real_of(event, "bytes"),
                                       .seconds = real_of(event, "seconds"),
                                       .unit = json_get_text(event, "unit")};
        draw_progress(reader, state);
        return true;
    }
    progress_line_erase(&reader->progress);
    if (has_several(reader)) {
        if (!add_source_to_path(reader->source, event, err))
            return false;
    }
    if (text_is(name, "warning"))
        logger_warn(&reader->call->logger, json_get_text(event, "message"));
    else if (text_is(name, "notice"))
        logger_error(&reader->call->logger, "%s", json_get_text(event, "message"));
    else
        return reader->handle(reader->context, name, event, err);
    return true;
}

static bool read_event(struct event_reader *reader, const char *text, struct error *err)
{
    const struct event_shortcut *shortcut = reader->shortcut;
    size_t length = shortcut ? strlen(shortcut->prefix) : 0;
    if (shortcut && strncmp(text, shortcut->prefix, length) == 0)
        return shortcut->handle(reader->context, text + length, err);
    json_t *event = json_decode_message(text, err);
    if (!event)
        return false;
    bool ok = dispatch(reader, event, err);
    json_decref(event);
    return ok;
}

static int on_event(void *context, const char *text)
{
    struct event_reader *reader = context;
    reader->failed = !read_event(reader, text, &reader->failure);
    return reader->failed;
}

static char *encode_command(const struct event_reader *reader, json_t *members, struct error *err)
{
    const struct call *call = reader->call;
    json_t *command = json_deep_copy(members);
    json_t *options = json_array();
    for (size_t i = 0; i < call->option_count; i++)
        json_push(&options, json_bytes(call->option_texts[i]));
    json_put(&command, "command", json_string(call->command->name));
    json_put(&command, "options", options);
    json_put(&command, "progress", json_boolean(progress_line_is_wanted()));
    if (reader->source)
        json_put(&command, "source", json_bytes(reader->source));
    if (call->list)
        json_put(&command, "list", json_bytes(call->list));
    return json_encode_message(command, err);
}

static int report_source_failure(struct event_reader *reader)
{
    struct call *call = reader->call;
    const struct gopfs_error *error = gopfs_error(call->request);
    if (!has_several(reader) || error->kind == GOPFS_BAD_USAGE)
        return cli_fail_request(call, call->request);
    json_t *event = json_pack("{ss ss}", "event", "failure", "path", ".");
    json_put(&event, "message", json_bytes(error->message));
    bool ok = event ? dispatch(reader, event, &reader->failure) : error_memory(&reader->failure);
    json_decref(event);
    return ok ? EXIT_DONE : cli_fail(&reader->failure);
}

static int run_once(struct event_reader *reader, json_t *members)
{
    struct call *call = reader->call;
    char *command = encode_command(reader, members, &reader->failure);
    if (!command)
        return cli_fail(&reader->failure);
    if (has_several(reader) && progress_line_is_wanted())
        draw_progress(reader, (struct progress_state){0});
    int result = gopfs_run(call->request, command, on_event, reader);
    free(command);
    if (result == 0 && !reader->failed)
        return EXIT_DONE;
    progress_line_erase(&reader->progress);
    if (!reader->failed)
        return report_source_failure(reader);
    if (result != 0 || reader->failure.code != ENOMEM)
        return cli_fail(&reader->failure);
    /* A warning that found no memory must not fail a command whose output is in place. */
    logger_warn(&call->logger, "a message is missing: out of memory");
    return EXIT_DONE;
}

int events_run_with_shortcut(struct call *call, json_t *members, event_handler *handle,
                             const struct event_shortcut *shortcut, void *context)
{
    struct event_reader reader = {
        .call = call, .handle = handle, .shortcut = shortcut, .context = context};
    struct source_round *round = &reader.round;
    round->count = call->command->reads_several ? 1 + call->argument_count : 1;
    round->started_at = clock_now();
    int status = EXIT_DONE;
    for (; round->done < round->count && status == EXIT_DONE; round->done++) {
        reader.source = round->done ? call->arguments[round->done - 1] : call->source;
        status = run_once(&reader, members);
        round->bytes_before += round->bytes;
        round->bytes = 0;
    }
    progress_line_erase(&reader.progress);
    json_decref(members);
    return status;
}

int events_run(struct call *call, json_t *members, event_handler *handle, void *context)
{
    return events_run_with_shortcut(call, members, handle, NULL, context);
}
