/* Avro container files, read by the schema that each carries. A record is a tree of values that
 * keeps every field, known or not, so it can be changed by name and written again under the same
 * schema. Nothing here is thread-safe, except for looking at values. */
#pragma once

#include "core/base/arena.h"
#include "core/base/buffer.h"

/* Limits of one record. */
enum { AVRO_DEEPEST = 32, AVRO_MOST_VALUES = 1 << 22 };

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_FIXED,
    AVRO_ENUM,
    AVRO_RECORD,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

struct avro_field {
    const char *name; /* only in a record */
    const struct avro_type *type;
};

/* A logical type is the type that stores it. */
struct avro_type {
    enum avro_kind kind;
    /* A record's fields, a union's branches, or the one type of an array's or a map's items.
     * Without `fields`: an enum's symbols, or the bytes of a fixed, a float or a double. */
    size_t count;
    const struct avro_field *fields;
};

struct avro_value {
    /* Never a union: it is the `type` of the branch taken, the same pointer. */
    const struct avro_type *type;
    size_t count; /* of `bytes` or `items` */
    union {
        int64_t number;    /* boolean, int, long, enum */
        const char *bytes; /* bytes, string, fixed; float and double as stored. Then a zero byte */
        /* A record's fields in order, an array's items, or a map's keys and values in turn. */
        struct avro_value *items;
    };
};

/* The types of a schema's JSON text. They live in `arena`. */
const struct avro_type *avro_parse_schema(struct cursor text, struct arena *arena,
                                          struct error *err);

struct avro_file {
    const char *schema; /* as stored */
    const char *codec;  /* "null", "deflate", "snappy" or "zstandard" */
    const struct avro_type *type;
    /* The reader's own: */
    struct arena arena;
    struct cursor rest, block, sync;
    struct buffer inflated;
    int64_t records_left, allowance;
};

/* Reads the header. `bytes` must outlive the last avro_next. Close it after a failure too. */
bool avro_open(struct avro_file *file, struct cursor bytes, struct error *err);
/* Sets `*record` to NULL at the end. Values live in `arena`, and their types in `file`. */
bool avro_next(struct avro_file *file, struct arena *arena, struct avro_value **record,
               struct error *err);
void avro_close(struct avro_file *file);

/* A record's field, or NULL if it has none of that name or is no record. These take NULL too. */
struct avro_value *avro_get(const struct avro_value *record, const char *name);
/* An int or a long, or `otherwise`. */
int64_t avro_get_number(const struct avro_value *record, const char *name, int64_t otherwise);
/* A string without zero bytes, or NULL. */
const char *avro_get_text(const struct avro_value *record, const char *name);
const char *avro_text(const struct avro_value *value);
/* Bytes, or a failed cursor. */
struct cursor avro_get_bytes(const struct avro_value *record, const char *name);
/* An array, or NULL. */
struct avro_value *avro_get_array(const struct avro_value *record, const char *name);

/* `type` if it is of that kind, else its branch of that kind, else NULL. */
const struct avro_type *avro_branch(const struct avro_type *type, enum avro_kind kind);
/* The emptiest value of a type: null where it may be, else 0, "", no items, a record of such. */
bool avro_blank(const struct avro_type *type, struct arena *arena, struct avro_value *out,
                struct error *err);

/* These change a field, and fail if the record has none that can hold the value. They copy. */
bool avro_set_null(struct avro_value *record, const char *name, struct error *err);
bool avro_set_number(struct avro_value *record, const char *name, int64_t number,
                     struct error *err);
/* For a field of bytes or a string. */
bool avro_set_bytes(struct avro_value *record, const char *name, struct cursor bytes,
                    struct arena *arena, struct error *err);
/* Makes the field an array of `count` blank items, and returns it. Items are changed with
 * avro_become_number and avro_become_bytes, given `array->type->fields[0].type`. */
struct avro_value *avro_set_array(struct avro_value *record, const char *name, size_t count,
                                  struct arena *arena, struct error *err);

/* Makes `value` one of the `declared` type, which may be a union. */
bool avro_become_number(struct avro_value *value, const struct avro_type *declared, int64_t number,
                        struct error *err);
bool avro_become_bytes(struct avro_value *value, const struct avro_type *declared,
                       struct cursor bytes, struct arena *arena, struct error *err);
