#include "fs/lib/run.h"

#include <stdlib.h>

static const json_t *member_of(const struct run *run, const char *key)
{
    const json_t *value = json_object_get(run->command, key);
    return json_is_null(value) ? NULL : value;
}

bool run_get_text(const struct run *run, const char *key, const char **out, struct error *err)
{
    const json_t *value = member_of(run, key);
    if (!value)
        return true;
    if (!json_is_string(value))
        return error_set(err, EUSAGE, "%s must be a string", key);
    *out = json_string_value(value);
    return true;
}

bool run_get_number(const struct run *run, const char *key, int64_t *out, struct error *err)
{
    const json_t *value = member_of(run, key);
    if (!value)
        return true;
    if (!json_is_integer(value))
        return error_set(err, EUSAGE, "%s must be an integer", key);
    *out = json_integer_value(value);
    return true;
}

bool run_get_switch(const struct run *run, const char *key, bool *out, struct error *err)
{
    const json_t *value = member_of(run, key);
    if (!value)
        return true;
    if (!json_is_boolean(value))
        return error_set(err, EUSAGE, "%s must be true or false", key);
    *out = json_is_true(value);
    return true;
}

bool run_get_array(const struct run *run, const char *key, json_type type, const json_t **out,
                   struct error *err)
{
    const json_t *value = member_of(run, key);
    if (!value)
        return true;
    if (!json_is_array(value))
        return error_set(err, EUSAGE, "%s must be an array", key);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_typeof(json_array_get(value, i)) != type)
            return error_set(err, EUSAGE, "item %zu of %s is of the wrong type", i, key);
    *out = value;
    return true;
}

bool run_emit_text(struct run *run, const char *event, struct error *err)
{
    /* Not mutex_lock: the caller's function may take its time, or fork. */
    pthread_mutex_lock(&run->lock);
    if (run->on_event && !run->ended)
        run->ended = run->on_event(run->context, event) != 0;
    bool ended = run->ended;
    pthread_mutex_unlock(&run->lock);
    if (!ended)
        return true;
    request_cancel(run->request);
    return error_set(err, ECANCELED, "the caller has ended the command");
}

bool run_emit(struct run *run, const char *name, json_t *event, struct error *err)
{
    json_put(&event, "event", json_string(name));
    char *text = json_encode_message(event, err);
    if (!text)
        return false;
    bool ok = run_emit_text(run, text, err);
    free(text);
    return ok;
}
