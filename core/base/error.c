#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_PREFIX = 400 };

void error_format(struct error *err, int code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->code = code;
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
}

void error_prefix(struct error *err, const char *format, ...)
{
    /* A long path is cut short, so that it cannot push out the cause. */
    char prefix[LONGEST_PREFIX];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);

    size_t length = strlen(prefix);
    if (strncmp(err->text, prefix, length) == 0 && err->text[length] == ':')
        return;
    size_t kept = strnlen(err->text, sizeof err->text - length - 3);
    memmove(err->text + length + 2, err->text, kept);
    memcpy(err->text, prefix, length);
    err->text[length] = ':';
    err->text[length + 1] = ' ';
    err->text[length + 2 + kept] = '\0';
}

void error_from_errno(struct error *err, int code)
{
    char text[128];
    error_format(err, code, "%s", strerror_r(code, text, sizeof text));
}

void *allocate(size_t count, size_t size, struct error *err)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        error_memory(err);
    return memory;
}

bool array_reserve(void *items, size_t *capacity, size_t count, size_t size, struct error *err)
{
    if (count < *capacity)
        return true;
    void *array;
    memcpy(&array, items, sizeof array);
    size_t wanted = count < 4 ? 8 : count * 2;
    array = reallocarray(array, wanted, size);
    if (!array)
        return error_memory(err);
    memcpy(items, &array, sizeof array);
    *capacity = wanted;
    return true;
}
