#include "core/net/settings.h"

#include "core/base/lines.h"
#include "core/base/numbers.h"
#include "core/base/text.h"

#include <stdio.h>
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

static bool read_all(FILE *file, struct buffer *out, struct error *err)
{
    struct lines lines = {.file = file};
    char *line;
    bool ok;
    while ((ok = lines_next(&lines, &line, err)) && line && (int64_t)out->size <= MIB(4))
        buffer_printf(out, "%s\n", line);
    buffer_free(&lines.text);
    if (!ok)
        return error_wrap(err, "line %lld", (long long)lines.number);
    return line ? error_set(err, EINVAL, "larger than 4 MiB") : buffer_check(out, err);
}

char *settings_read(const char *path, struct error *err)
{
    struct buffer content = {0};
    FILE *file = fopen(path, "re");
    bool ok = file ? read_all(file, &content, err) : error_errno(err, errno);
    if (file)
        fclose(file);
    const char *start = buffer_text(&content);
    text_take(&start, "\xef\xbb\xbf");
    char *text = ok ? text_copy(start, err) : NULL;
    buffer_free(&content);
    if (!text)
        error_wrap(err, "%s", path);
    return text;
}

bool settings_fits_header(const char *text)
{
    for (; *text; text++)
        if (((uint8_t)*text < ' ' && *text != '\t') || *text == 0x7f)
            return false;
    return true;
}
