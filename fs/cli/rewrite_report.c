#include "fs/cli/rewrite_job.h"

#include "core/base/text.h"

#include <inttypes.h>

enum { MOST_RANGES_SHOWN = 4 };

static json_t *known(int64_t value)
{
    return value < 0 ? json_null() : json_integer(value);
}

static json_t *describe(const struct change *change)
{
    const struct rewritten *result = &change->result;
    json_t *line = json_object(), *ranges = json_array();
    for (size_t i = 0; i < result->patches.count; i++) {
        const struct frames *patch = &result->patches.items[i];
        json_push(&ranges, json_pack("[II]", (json_int_t)patch->first, (json_int_t)patch->end));
    }
    json_put(&line, "video", json_integer(change->video));
    json_put(&line, "frames", json_integer(result->frames));
    json_put(&line, "encoded", ranges);
    json_put(&line, "bytes_before", json_integer(result->before.bytes));
    json_put(&line, "bytes_after", json_integer(result->after.bytes));
    json_put(&line, "frame_bytes_before", known(result->before.frame_bytes));
    json_put(&line, "frame_bytes_after", known(result->after.frame_bytes));
    return line;
}

static void put_change(const struct change *change, struct buffer *out)
{
    const struct rewritten *result = &change->result;
    const struct patches *patches = &result->patches;
    int64_t encoded = 0, before = result->before.frame_bytes;
    for (size_t i = 0; i < patches->count; i++)
        encoded += patches->items[i].end - patches->items[i].first;
    buffer_printf(out, "video %" PRId64 ": re-encoded %" PRId64 " of %" PRId64 " frames",
                  change->video, encoded, result->frames);
    if (encoded && encoded < result->frames) {
        for (size_t i = 0; i < patches->count && i < MOST_RANGES_SHOWN; i++)
            buffer_printf(out, "%s%" PRId64 "-%" PRId64, i ? ", " : " (", patches->items[i].first,
                          patches->items[i].end);
        buffer_put_text(out, patches->count > MOST_RANGES_SHOWN ? ", ...)" : ")");
    }
    buffer_printf(out, "; size %s -> %s; bytes for a random frame %s -> %s\n",
                  text_of_size(result->before.bytes).text, text_of_size(result->after.bytes).text,
                  before < 0 ? "unknown" : text_of_size(before).text,
                  text_of_size(result->after.frame_bytes).text);
}

bool rewrite_report(const struct call *call, const struct source *input, int64_t size,
                    const struct change *changes, size_t count, struct buffer *text,
                    struct error *err)
{
    bool json = cli_flag(call, "json") != NULL, ok = true;
    for (size_t i = 0; ok && i < count; i++)
        if (json)
            ok = json_write(describe(&changes[i]), false, text, err);
        else
            put_change(&changes[i], text);
    if (!json)
        buffer_printf(text, "pack: size %s -> %s\n", text_of_size(input->version.size).text,
                      text_of_size(size).text);
    return ok && buffer_check(text, err);
}
