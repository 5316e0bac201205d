#include "fs/cli/pack_job.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <inttypes.h>

static const char *const treatments[] = {
    [COPIED] = "copied", [REMUXED] = "remuxed", [ENCODED] = "encoded"};

static void put_text(const struct job *job, const struct input *input, int64_t video,
                     struct buffer *line)
{
    text_put_escaped(line, input->name);
    buffer_put_text(line, ": ");
    if (job->options.target_size) {
        text_put_escaped(line, job->pack_name);
        buffer_put_text(line, ", ");
    }
    buffer_printf(line, "video %" PRId64, video);
    if (!job->options.reindex)
        buffer_printf(line, ", rows %" PRId64 " to %" PRId64, input->first_row,
                      input->first_row + input->frames - 1);
    if (job->options.format != INDEX_NONE && input->obstacle)
        buffer_printf(line, ", no index (%s)", input->obstacle);
    else if (job->options.format != INDEX_NONE)
        buffer_printf(line, ", %" PRId64 " keyframe%s", input->keyframes,
                      input->keyframes > 1 ? "s" : "");
    if (input->treatment != COPIED)
        buffer_printf(line, ", %s", treatments[input->treatment]);
    buffer_put_text(line, "\n");
}

static json_t *number_if(bool known, int64_t number)
{
    return known ? json_integer(number) : json_null();
}

static json_t *describe(const struct job *job, const struct input *input, int64_t video)
{
    bool wants_index = job->options.format != INDEX_NONE;
    json_t *object = json_object();
    json_put(&object, "input", json_text(input->kind == INPUT_RAW ? "-" : input->name));
    json_put(&object, "pack", json_text(job->pack_name));
    json_put(&object, "video", json_integer(video));
    json_put(&object, "first_row", number_if(!job->options.reindex, input->first_row));
    json_put(&object, "rows", number_if(!job->options.reindex, input->frames));
    json_put(&object, "bytes", json_integer(input->payload.length));
    json_put(&object, "stored", json_text(treatments[input->treatment]));
    json_put(&object, "keyframes", number_if(wants_index && !input->obstacle, input->keyframes));
    json_put(&object, "no_index",
             wants_index && input->obstacle ? json_text(input->obstacle) : json_null());
    return object;
}

bool pack_report(const struct job *job, struct buffer *lines, struct error *err)
{
    for (int64_t video = 0; video < job->writer.video_count; video++) {
        const struct input *input = &job->inputs[job->first_input + (size_t)video];
        if (!job->options.json)
            put_text(job, input, video, lines);
        else if (!json_write(describe(job, input, video), false, lines, err))
            return false;
    }
    return buffer_check(lines, err);
}
