#include "core/base/file_uri.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const char *after_scheme(const char *uri)
{
    static const struct {
        const char *start;
        size_t kept; /* of its end */
    } forms[] = {{"file://localhost/", 1}, {"file://", 0}, {"file:/", 1}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t size = strlen(forms[i].start);
        if (strncasecmp(uri, forms[i].start, size) == 0)
            return uri + size - forms[i].kept;
    }
    return uri;
}

char *file_uri_path(const char *uri, struct error *err)
{
    const char *literal = after_scheme(uri);
    char *path = text_copy(literal, err);
    if (!path || literal == uri || !strchr(path, '%'))
        return path;
    if (access(literal, F_OK) == 0)
        return path;
    text_decode(path);
    if (access(path, F_OK) != 0)
        memcpy(path, literal, strlen(literal) + 1);
    return path;
}
