/* Strings: parsing what people type, and keeping names as text wherever they go. */
#pragma once

#include "core/base/buffer.h"

/* These return a string that the caller frees, or NULL. */
char *text_format(struct error *err, const char *format, ...) PRINTF_LIKE(2);
char *text_copy(const char *text, struct error *err);

bool text_is(const char *a, const char *b);
bool text_ends_with_nocase(const char *text, const char *suffix);
/* Moves `*text` past `prefix` if that is how it starts. */
bool text_take(const char **text, const char *prefix);
/* Moves `*text` past decimal digits. No sign, no space, no overflow. */
bool text_take_number(const char **text, int64_t *number);
bool text_to_number(const char *text, int64_t *number);
/* "4096", "512M", "1.5GiB": every unit is a power of 1024. */
bool text_to_size(const char *text, int64_t *bytes);
/* "30", "1.5s", "500ms", "2m". */
bool text_to_duration(const char *text, int64_t *nanoseconds);
/* Cuts white space off both ends, in place. */
char *text_trim(char *text);

/* "12.3 MB" */
struct size_text {
    char text[16];
};
struct size_text text_of_size(int64_t bytes);

uint64_t text_hash(const char *text, uint64_t seed);

/* Copies what fits, with control characters as \xNN. */
void text_escape(const char *text, char *out, size_t size);
/* Appends all of it, likewise. */
void text_put_escaped(struct buffer *out, const char *text);

/* Percent-encodes, in upper case, all but letters, digits, "-._~" and the characters of `keep`. */
void text_put_encoded(struct buffer *out, const char *text, size_t size, const char *keep);
/* Undoes percent-encoding in place. %00 stays as it is. */
void text_decode(char *text);

/* The bytes of the valid UTF-8 character at the start of `text`, or 0. */
size_t text_character_size(const char *text);

/* Whether a directory can hold an entry of this name. */
bool text_is_file_name(const char *name);
/* What follows the last slash. */
const char *text_base_name(const char *path);
