#include "core/net/settings.h"

#include "core/base/lines.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

#include <stdlib.h>
#include <strings.h>

const char *settings_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool settings_flag(const char *name)
{
    const char *value = settings_variable(name);
    return value && strcasecmp(value, "true") == 0;
}

static bool read_lines(struct request *req, struct line_reader *reader, struct buffer *out)
{
    for (;;) {
        char *line;
        if (!line_reader_next(req, reader, &line))
            return error_wrap(&req->error, "line %lld", (long long)line_reader_number(reader));
        if (!line)
            return buffer_check(out, &req->error);
        if ((int64_t)out->size > MIB(4))
            return error_set(&req->error, EINVAL, "larger than 4 MiB");
        buffer_printf(out, "%s\n", line);
    }
}

static bool read_file(struct request *req, const char *path, struct buffer *out)
{
    struct line_reader *reader = line_reader_open(path, &req->error);
    if (!reader)
        return false;
    bool ok = read_lines(req, reader, out);
    line_reader_close(reader);
    return ok;
}

char *settings_read(struct request *req, const char *path)
{
    struct buffer content = {0};
    char *text = NULL;
    if (read_file(req, path, &content)) {
        const char *start = buffer_text(&content);
        text_take(&start, "\xef\xbb\xbf");
        text = text_copy(start, &req->error);
    }
    buffer_free(&content);
    if (!text)
        error_prefix(&req->error, "%s", path);
    return text;
}

bool settings_fits_header(const char *text)
{
    for (; *text; text++)
        if (((uint8_t)*text < ' ' && *text != '\t') || *text == 0x7f)
            return false;
    return true;
}
