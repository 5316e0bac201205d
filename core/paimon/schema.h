/* A table's columns, partition keys and options. Thread-safe. */
#pragma once

#include "core/paimon/table_files.h"

enum column_kind { COLUMN_NORMAL, COLUMN_VIDEO, COLUMN_BLOB, COLUMN_ARRAY, COLUMN_MAP };

struct column {
    int64_t id; /* the field id */
    const char *name;
    enum column_kind kind; /* all but COLUMN_NORMAL are kept in dedicated files */
    const char *type;      /* as the schema spells it: "VARCHAR(10) NOT NULL", "ARRAY" */
    const json_t *field;   /* its description in the schema */
    const char *key_type;  /* of a map, likewise */
};

/* Immutable. Release it with cache_release. */
struct schema {
    struct cached cached;
    json_t *json;
    int64_t id;
    size_t column_count, partition_key_count;
    struct column *columns;
    const struct column **partition_keys;
};

/* A layout that we don't understand is EREFUSED, by name. */
struct schema *schema_open(struct request *req, struct table *table, int64_t id);
/* For what a data file was written with. That may precede the table's conversion to row tracking,
 * so the layout is not checked. */
struct schema *schema_open_of_file(struct request *req, struct table *table, int64_t id);
/* The newest as it is now, which may be newer than any snapshot's. */
struct schema *schema_latest(struct request *req, struct table *table);

/* These return NULL if there is none. */
const struct column *schema_column(const struct schema *schema, int64_t field_id);
const struct column *schema_column_named(const struct schema *schema, const char *name);
const char *schema_option(const struct schema *schema, const char *key);
/* An option that is "true" or "false", in any letter case. */
bool schema_switch(const struct schema *schema, const char *key, bool otherwise);
/* Whether a type is `name`, whatever follows that: "VARCHAR(10) NOT NULL" is "VARCHAR". */
bool type_is(const char *type, const char *name);
/* The spelling of the type that is this member of a field or of another type; else empty. */
const char *type_of(const json_t *json, const char *member);

struct type_digits {
    int64_t precision, scale;
};
/* What "DECIMAL(10, 2)" or "TIMESTAMP(3)" states, or else that precision and a scale of 0. */
struct type_digits type_digits_of(const char *type, int64_t precision);
/* Whether a timestamp is an instant. */
bool type_is_zoned(const char *type);
