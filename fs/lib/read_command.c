#include "fs/lib/read_command.h"

#include <stdlib.h>

bool read_command_target(const struct run *run, struct read_target *out, struct error *err)
{
    *out = (struct read_target){0};
    if (!run_get_text(run, "source", &out->source, err))
        return false;
    if (!run_get_text(run, "list", &out->list, err))
        return false;
    if (!out->source == !out->list)
        return error_set(err, EUSAGE, "give either source or list");
    return true;
}

json_t *read_command_path(const struct node *node)
{
    struct error only_memory;
    char *path = node_path(node, &only_memory);
    if (!path)
        return NULL;
    json_t *text = json_bytes(path);
    free(path);
    return text;
}

bool read_command_emit_failure(struct request *req, struct run *run, const struct node *node,
                               const struct error *failure)
{
    if (request_is_cancelled(req))
        return request_check(req);
    json_t *event = json_object();
    if (node)
        json_put(&event, "path", read_command_path(node));
    json_put(&event, "message", json_bytes(failure->text));
    return run_emit(run, "failure", event, &req->error);
}
