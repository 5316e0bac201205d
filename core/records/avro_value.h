/* An Avro record is a tree of values that keeps every field, known or not, so it can be changed by
 * name and written again under the same schema. Threads may share values that nobody changes. */
#pragma once

#include "core/records/avro_schema.h"

/* In one record. */
enum { AVRO_MOST_VALUES = 1 << 22 };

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
