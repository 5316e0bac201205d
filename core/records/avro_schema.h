/* The types that an Avro schema describes. Immutable once they are parsed. */
#pragma once

#include "core/base/arena.h"

/* How deep a type or a value may nest. */
enum { AVRO_DEEPEST = 32 };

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

/* The types of a schema's JSON text. They live in `arena`. */
const struct avro_type *avro_parse_schema(struct cursor text, struct arena *arena,
                                          struct error *err);

/* `type` if it is of that kind, else its branch of that kind, else NULL. */
const struct avro_type *avro_branch(const struct avro_type *type, enum avro_kind kind);
