/* The index of a `.blob` file, which holds one value a row, and those of its arrays and maps.
 * Immutable, and shared through the cache by the source's identity. Errors don't name the file. */
#pragma once

#include "core/io/read.h"

#include <assert.h>

enum blob_kind { BLOB_VALUE, BLOB_NULL, BLOB_PLACEHOLDER };
enum blob_shape { BLOB_UNKNOWN, BLOB_SCALAR, BLOB_ARRAY, BLOB_MAP };
enum blob_key { BLOB_KEY_BYTES, BLOB_KEY_INTEGER, BLOB_KEY_BOOLEAN, BLOB_KEY_DATE };

/* A column's type. All zeros means that no schema gave one. */
struct blob_type {
    enum blob_shape shape;
    enum blob_key key; /* of a map */
};

/* For a key type as a schema spells it, such as "BIGINT NOT NULL". */
enum blob_key blob_key_of(const char *type);

/* Stretches that lie back to back. One that is no BLOB_VALUE is empty. */
struct blob_spans {
    int64_t *offsets; /* in the file; one more than there are stretches */
    uint8_t *kinds;   /* enum blob_kind */
};

static inline struct range blob_span(const struct blob_spans *spans, int64_t at)
{
    return (struct range){spans->offsets[at], spans->offsets[at + 1]};
}

struct blob {
    struct cached cached;
    struct source *source;
    int64_t row_count, null_count, placeholder_count;
    struct blob_spans entries;
};

/* Opens the source too. Release the result with cache_release. */
struct blob *blob_open(struct request *req, struct source *source);
/* Whether an open source starts and ends as a blob file does, whatever its name. */
bool blob_detect(struct request *req, struct source *source, bool *is_blob);

/* The row is in range. */
static inline enum blob_kind blob_kind_of(const struct blob *blob, int64_t row)
{
    assert(row >= 0 && row < blob->row_count);
    return (enum blob_kind)blob->entries.kinds[row];
}

/* The data of a row in range, without its entry's frame. It borrows the blob's source. Its length
 * is negative unless the row is a BLOB_VALUE. */
struct region blob_value(const struct blob *blob, int64_t row);

/* Tells by the first value's magic. BLOB_UNKNOWN if no row has a value. */
bool blob_find_shape(struct request *req, const struct blob *blob, enum blob_shape *shape);

/* How to fetch bytes of the file, with no need to hold its index. Offsets are the file's. */
struct blob_plan {
    struct range unit; /* as in a read_hint, like `next` */
    int64_t next;
    int64_t limit; /* reads and readahead end here */
};

/* For a BLOB_VALUE row: the unit is its entry, and readahead goes on into the following rows. */
struct blob_plan blob_plan_of(const struct blob *blob, int64_t row);
/* Reads without checking; blob_check.h has the read that checks. */
bool blob_read(struct request *req, struct source *source, const struct blob_plan *plan,
               struct piece wanted);

/* One row's array or map. */
struct blob_list {
    struct cached cached;
    int64_t count;
    struct blob_spans values;
    struct blob_spans keys; /* of a map, as is `key_bytes` */
    uint8_t *key_bytes;
};

/* For a BLOB_VALUE row, and BLOB_ARRAY or BLOB_MAP. Release the result with cache_release. */
struct blob_list *blob_list_open(struct request *req, const struct blob *blob, int64_t row,
                                 enum blob_shape shape);
/* For a map, and an element in range. The bytes last as long as the list. */
struct cursor blob_list_key(const struct blob_list *list, int64_t element);

/* Reads a few bytes of a row's entry. Those near its ends, and all of a small one, come in one
 * request. `range` is the file's, and lies inside the entry. */
bool blob_peek(struct request *req, const struct blob *blob, int64_t row, struct range range,
               void *out);
enum { BLOB_SMALL_ENTRY = 65536 };
