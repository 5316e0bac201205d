#include "fs/cli/events.h"

#include "core/base/text.h"
#include "fs/cli/progress_line.h"

#include <stdlib.h>

struct event_reader {
    struct call *call;
    event_handler *handle;
    const struct event_shortcut *shortcut; /* or NULL */
    void *context;
    struct progress_line progress;
    bool failed;
    struct error failure;
};

static double real_of(const json_t *event, const char *key)
{
    return json_number_value(json_object_get(event, key));
}

static bool dispatch(struct event_reader *reader, const json_t *event, struct error *err)
{
    const char *name = json_get_text(event, "event");
    if (text_is(name, "progress")) {
        struct progress_state state = {.total = real_of(event, "total"),
                                       .done = real_of(event, "done"),
                                       .bytes = real_of(event, "bytes"),
                                       .seconds = real_of(event, "seconds"),
                                       .unit = json_get_text(event, "unit")};
        progress_line_draw(&reader->progress, reader->call->command->name, &state);
        return true;
    }
    progress_line_erase(&reader->progress);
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

static char *encode_command(const struct call *call, json_t *command, struct error *err)
{
    json_t *options = json_array();
    for (size_t i = 0; i < call->option_count; i++)
        json_push(&options, json_bytes(call->option_texts[i]));
    json_put(&command, "command", json_string(call->command->name));
    json_put(&command, "options", options);
    json_put(&command, "progress", json_boolean(progress_line_is_wanted()));
    if (call->source)
        json_put(&command, "source", json_bytes(call->source));
    if (call->list)
        json_put(&command, "list", json_bytes(call->list));
    return json_encode_message(command, err);
}

int events_run_with_shortcut(struct call *call, json_t *members, event_handler *handle,
                             const struct event_shortcut *shortcut, void *context)
{
    struct event_reader reader = {
        .call = call, .handle = handle, .shortcut = shortcut, .context = context};
    char *command = encode_command(call, members, &reader.failure);
    if (!command)
        return cli_fail(&reader.failure);
    int result = gopfs_run(call->request, command, on_event, &reader);
    free(command);
    progress_line_erase(&reader.progress);
    /* A warning that found no memory must not fail a command whose output is in place. */
    if (result == 0 && reader.failed && reader.failure.code == ENOMEM)
        logger_warn(&call->logger, "a message is missing: out of memory");
    else if (reader.failed)
        return cli_fail(&reader.failure);
    if (result != 0)
        return cli_fail_request(call, call->request);
    return EXIT_DONE;
}

int events_run(struct call *call, json_t *members, event_handler *handle, void *context)
{
    return events_run_with_shortcut(call, members, handle, NULL, context);
}
