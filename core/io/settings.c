#include "core/io/settings.h"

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
    char block[4096];
    for (size_t size = sizeof block; size == sizeof block;) {
        size = fread(block, 1, sizeof block, file);
        if (ferror(file))
            return error_errno(err, errno);
        if (memchr(block, 0, size))
            return error_set(err, EINVAL, "not UTF-8 text");
        if ((int64_t)(out->size + size) > MIB(4))
            return error_set(err, EINVAL, "larger than 4 MiB");
        buffer_put(out, block, size);
    }
    return buffer_check(out, err);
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

char *settings_take_line(char **text)
{
    char *line = *text, *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    return line;
}

bool settings_fits_header(const char *text)
{
    for (; *text; text++)
        if (((uint8_t)*text < ' ' && *text != '\t') || *text == 0x7f)
            return false;
    return true;
}
