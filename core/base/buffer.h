/* A growing array of bytes; all zeros is an empty one. When memory runs out, `failed` is set and
 * later writes do nothing, so a writer checks once, at the end. A zero byte follows the content. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/error.h"

struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

void buffer_free(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
bool buffer_check(const struct buffer *buffer, struct error *err);

/* For buffer_extend. */
bool buffer_make_room(struct buffer *buffer, size_t size);

/* Appends `size` bytes for the caller to fill, or returns NULL. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    if (buffer->failed || size >= buffer->capacity - buffer->size) {
        if (!buffer_make_room(buffer, size))
            return NULL;
    }
    uint8_t *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = 0;
    return added;
}

/* Gives back the memory that the content doesn't need. */
void buffer_shrink(struct buffer *buffer);

void buffer_put(struct buffer *buffer, const void *data, size_t size);
void buffer_put_text(struct buffer *buffer, const char *text);
void buffer_put_zeros(struct buffer *buffer, size_t size);
void buffer_put_le(struct buffer *buffer, uint64_t value, unsigned size);
void buffer_put_zigzag(struct buffer *buffer, int64_t value);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* Overwrites bytes that were written before. */
void buffer_patch_be(struct buffer *buffer, size_t at, uint64_t value, unsigned size);

/* Hands the content over as a string, which the caller frees, and empties the buffer. */
char *buffer_take_text(struct buffer *buffer, struct error *err);

static inline struct cursor buffer_cursor(const struct buffer *buffer)
{
    return cursor_of(buffer->data, buffer->size);
}

static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? (const char *)buffer->data : "";
}

static inline void store_le(uint8_t *to, uint64_t value, unsigned size)
{
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    value = __builtin_bswap64(value);
#endif
    memcpy(to, &value, size);
}

static inline void store_be(uint8_t *to, uint64_t value, unsigned size)
{
    store_le(to, __builtin_bswap64(value << (64 - 8 * size)), size);
}

/* Inline, as the header of each cut takes hundreds. */
static inline void buffer_put_be(struct buffer *buffer, uint64_t value, unsigned size)
{
    uint8_t *to = buffer_extend(buffer, size);
    if (to)
        store_be(to, value, size);
}
