/* What values and elements of blob files are called. */
#pragma once

#include "core/pack/blob.h"

/* As many of a value's first bytes as tell its format. */
enum { VALUE_HEAD_SIZE = 256 };

struct value_format {
    char extension[8]; /* with its dot; ".bin" if nothing fits */
    bool is_video;
};
struct value_format value_format_of(struct cursor head);

/* The names of a map's elements, without their extension. Each is unique, and leaves room for an
 * extension in a file name. Immutable; release it with cache_release. */
struct key_names *key_names_open(struct request *req, const struct blob *blob, int64_t row,
                                 const struct blob_list *map, enum blob_key type);
const char *key_names_get(const struct key_names *names, int64_t element);
/* Takes any percent-encoding of a name. Fails with ENOENT. */
bool key_names_find(const struct key_names *names, const char *name, size_t size, int64_t *element,
                    struct error *err);
