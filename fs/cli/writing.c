#include "fs/cli/writing.h"

#include "core/base/text.h"

#include <assert.h>

static void put_flag(json_t **members, const struct flag *flag, const char *value)
{
    char key[32] = "";
    assert(strlen(flag->name) < sizeof key);
    for (size_t i = 0; flag->name[i]; i++)
        key[i] = (char)(flag->name[i] == '-' ? '_' : flag->name[i]);
    json_put(members, key, flag->value ? json_bytes(value) : json_true());
}

json_t *writing_members(const struct call *call)
{
    json_t *members = json_object();
    for (const struct flag *flag = call->command->flags; flag->name; flag++) {
        const char *value = cli_flag(call, flag->name);
        if (value && !text_is(flag->name, "json"))
            put_flag(&members, flag, value);
    }
    return members;
}

int writing_run(struct call *call, json_t *members, event_handler *handle)
{
    struct writing_report report = {.call = call};
    int status = events_run(call, members, handle, &report);
    if (status == EXIT_DONE) {
        struct error err;
        if (!cli_write_now(&report.lines, &err))
            status = cli_fail(&err);
    }
    buffer_free(&report.lines);
    return status;
}

json_t *writing_pick(const json_t *event, const char *const *keys)
{
    json_t *line = json_object();
    for (; *keys; keys++) {
        json_t *value = json_object_get(event, *keys);
        if (json_is_string(value))
            json_put(&line, *keys, json_text(json_string_value(value)));
        else
            json_put(&line, *keys, json_incref(value));
    }
    return line;
}
