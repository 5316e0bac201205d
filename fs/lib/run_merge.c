#include "core/write/merge.h"
#include "fs/lib/writing.h"

#include <stdlib.h>

static bool emit_input(void *run, const struct merged_input *input, struct error *err)
{
    json_t *event = json_object();
    json_put(&event, "input", json_bytes(input->name));
    json_put(&event, "first_row", json_integer(input->first_row));
    json_put(&event, "rows", json_integer(input->rows));
    json_put(&event, "first_video", writing_number_if(input->is_pack, input->first_video));
    json_put(&event, "videos", writing_number_if(input->is_pack, input->videos));
    json_put(&event, "dropped", writing_number_if(input->is_pack, input->dropped));
    return run_emit(run, "input", event, err);
}

static bool merge(struct request *req, struct run *run)
{
    struct merge_request how = {
        .io = run->io, .progress = run->progress, .report = emit_input, .context = run};
    if (!writing_get_output(run, &how.output, &how.force, &req->error))
        return false;
    const json_t *all_strings;
    if (!run_get_array(run, "inputs", JSON_STRING, &all_strings, &req->error))
        return false;
    const char **inputs = writing_get_inputs(run, &how.input_count, &req->error);
    if (!inputs)
        return false;
    how.inputs = inputs;
    bool ok = merge_files(req, &how);
    free((void *)inputs);
    return ok;
}

static const char *const members[] = {"inputs", "output", "force", NULL};

const struct run_command run_merge = {.name = "merge", .members = members, .run = merge};
