/* The fields of a Parquet file, as a tree of what they mean: the groups that only wrap the items of
 * a list or a map are gone. Immutable; no I/O. */
#pragma once

#include "core/base/arena.h"

enum parquet_kind {
    PARQUET_STRUCT,
    PARQUET_LIST, /* its one member is the item */
    PARQUET_MAP,  /* its two members are the key and the value */
    /* The kinds of leaves, which store values: */
    PARQUET_BOOLEAN,
    PARQUET_SIGNED,
    PARQUET_UNSIGNED,
    PARQUET_REAL,
    PARQUET_STRING,
    PARQUET_BYTES,
    PARQUET_DECIMAL,
    PARQUET_DATE,
    PARQUET_TIME,
    PARQUET_TIMESTAMP,
};

/* The format's physical types, by its numbers. */
enum parquet_storage {
    STORED_BOOLEAN,
    STORED_INT32,
    STORED_INT64,
    STORED_INT96,
    STORED_FLOAT,
    STORED_DOUBLE,
    STORED_BYTE_ARRAY,
    STORED_FIXED_BYTES,
};

struct parquet_field {
    const char *name;
    enum parquet_kind kind;
    const char *refused; /* the name of its type, if we don't read that */
    size_t member_count;
    struct parquet_field *members;

    /* A caller may read through a changed copy of a field, to see it as a later schema does. In a
     * struct, the members may then be in any order; one without a name is left out, and a new one,
     * which is all zeros but for its name, is null. Of a leaf, these may change: */
    enum {
        CAST_NONE,
        CAST_FLOAT,  /* of an integer or a real */
        CAST_DOUBLE, /* likewise */
        CAST_TEXT,   /* its JSON as a string, with `zeros` more decimals */
    } cast;
    int zeros;
    bool utc; /* of a timestamp */

    /* The rest is for the files of this directory. */
    const char *column;            /* the name of the column that it is part of */
    size_t first_leaf, leaf_count; /* leaves are numbered as a row group's chunks are */
    int definition;                /* the level from which it isn't null */
    int repetition;                /* the lists and maps around it */
    enum parquet_storage storage;
    size_t width; /* of a stored value; 0 for a byte array */
    int scale;    /* decimal digits after the point, also of a time's seconds */
};

/* NULL if the field is no struct, or has no such member. */
const struct parquet_field *parquet_member(const struct parquet_field *field, const char *name);

struct parquet_schema {
    struct parquet_field root;
    const struct parquet_field **leaves;
};

/* Reads a footer's `count` schema elements. The result lives in `arena`. */
bool parquet_schema_read(struct cursor *in, size_t count, struct arena *arena,
                         struct parquet_schema *out, struct error *err);
