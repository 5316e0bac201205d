/* What gopfs adds to jansson. */
#pragma once

#include "core/base/buffer.h"

#include <jansson.h>

/* A JSON string of any bytes: those that are no UTF-8 become U+FFFD. */
json_t *json_text(const char *text);

/* The same, but it keeps those bytes. Only json_encode_message can write it. */
json_t *json_bytes(const char *text);

/* Sets a member, taking over `value`. If that fails, `*object` is freed and becomes NULL, so a
 * builder checks once, at the end. */
void json_put(json_t **object, const char *key, json_t *value);
/* The same for the end of an array. */
void json_push(json_t **array, json_t *value);

/* Appends `value`, on one line or indented, and a newline. Takes over `value`, which may be NULL
 * for want of memory. */
bool json_write(json_t *value, bool indented, struct buffer *out, struct error *err);

/* Parses an object. The error quotes nothing of the text, which may hold secrets. */
json_t *json_read(struct cursor text, struct error *err);

/* The commands and events of gopfs_run, whose strings may be any file's name. In their text, a byte
 * that is no UTF-8 stands as U+0000 and two hexadecimal digits. The first takes over `value` as
 * json_write does, and the caller frees the text. */
char *json_encode_message(json_t *value, struct error *err);
json_t *json_decode_message(const char *text, struct error *err);

/* A member that is a string, or NULL. */
const char *json_get_text(const json_t *object, const char *key);
/* A member that is an integer, or `otherwise`. */
int64_t json_get_number(const json_t *object, const char *key, int64_t otherwise);
