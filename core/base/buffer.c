#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 1000 };

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    if (buffer->data)
        buffer->data[0] = 0;
}

bool buffer_check(const struct buffer *buffer, struct error *err)
{
    if (buffer->failed)
        return error_memory(err);
    return true;
}

static bool resize(struct buffer *buffer, size_t capacity)
{
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_make_room(struct buffer *buffer, size_t size)
{
    buffer->failed |= size > SIZE_MAX / 4;
    if (buffer->failed)
        return false;
    size_t needed = buffer->size + size + 1;
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY;
    buffer->failed = !resize(buffer, needed > doubled ? needed : doubled);
    return !buffer->failed;
}

void buffer_shrink(struct buffer *buffer)
{
    if (buffer->data)
        resize(buffer, buffer->size + 1);
}

void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *to = buffer_extend(buffer, size);
    if (to && size)
        memcpy(to, data, size);
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
    buffer_put(buffer, text, strlen(text));
}

void buffer_put_zeros(struct buffer *buffer, size_t size)
{
    uint8_t *to = buffer_extend(buffer, size);
    if (to)
        memset(to, 0, size);
}

void buffer_put_le(struct buffer *buffer, uint64_t value, unsigned size)
{
    uint8_t *to = buffer_extend(buffer, size);
    if (to)
        store_le(to, value, size);
}

void buffer_put_zigzag(struct buffer *buffer, int64_t value)
{
    uint64_t rest = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    for (; rest >= 0x80; rest >>= 7)
        buffer_put_be(buffer, rest | 0x80, 1);
    buffer_put_be(buffer, rest, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    char small[256];
    int length = vsnprintf(small, sizeof small, format, args);
    buffer->failed |= length < 0;
    uint8_t *to = buffer_extend(buffer, (size_t)length);
    if (to && (size_t)length < sizeof small)
        memcpy(to, small, (size_t)length);
    else if (to)
        vsnprintf((char *)to, (size_t)length + 1, format, again);
    va_end(again);
    va_end(args);
}

void buffer_patch_be(struct buffer *buffer, size_t at, uint64_t value, unsigned size)
{
    if (!buffer->failed && at + size <= buffer->size)
        store_be(buffer->data + at, value, size);
}

char *buffer_take_text(struct buffer *buffer, struct error *err)
{
    char *text = buffer->failed ? NULL : strdup(buffer_text(buffer));
    if (!text)
        error_memory(err);
    buffer_free(buffer);
    return text;
}
