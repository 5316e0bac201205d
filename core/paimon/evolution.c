#include "core/paimon/evolution.h"

#include "core/base/text.h"

/* `rank` orders the integers. */
static const struct atomic_type {
    const char *name;
    enum parquet_kind kind;
    int rank, precision;
} atomic_types[] = {
    {"BOOLEAN", PARQUET_BOOLEAN},
    {"TINYINT", PARQUET_SIGNED, 1, 3},
    {"SMALLINT", PARQUET_SIGNED, 2, 5},
    {"INT", PARQUET_SIGNED, 3, 10},
    {"INTEGER", PARQUET_SIGNED, 3, 10},
    {"BIGINT", PARQUET_SIGNED, 4, 19},
    {"FLOAT", PARQUET_REAL},
    {"DOUBLE", PARQUET_REAL},
    {"DECIMAL", PARQUET_DECIMAL, .precision = 10},
    {"NUMERIC", PARQUET_DECIMAL, .precision = 10},
    {"STRING", PARQUET_STRING},
    {"VARCHAR", PARQUET_STRING},
    {"CHAR", PARQUET_STRING},
    {"BYTES", PARQUET_BYTES},
    {"VARBINARY", PARQUET_BYTES},
    {"BINARY", PARQUET_BYTES},
    {"BLOB", PARQUET_BYTES},
    {"DATE", PARQUET_DATE},
    {"TIME", PARQUET_TIME},
    {"TIMESTAMP", PARQUET_TIMESTAMP, .precision = 6},
    {"TIMESTAMP_LTZ", PARQUET_TIMESTAMP, .precision = 6},
};

enum { MOST_DIGITS = 38 };

struct evolution {
    struct arena *arena;
    struct error *err;
};

static const struct atomic_type *atomic_type_of(const char *type)
{
    for (size_t i = 0; i < COUNT_OF(atomic_types); i++)
        if (type_is(type, atomic_types[i].name))
            return &atomic_types[i];
    return NULL;
}

static bool fail_change(const char *then, const char *now, struct error *err)
{
    return error_set(err, EREFUSED, "a change of type from %s to %s is not supported", then, now);
}

static bool fail_layout(const char *type, struct error *err)
{
    return error_set(err, EREFUSED, "this way to store %s is not supported", type);
}

/* False for a change that we don't follow. */
static bool cast_leaf(struct parquet_field *leaf, const char *then, const char *now)
{
    const struct atomic_type *from = atomic_type_of(then), *to = atomic_type_of(now);
    if (!to)
        return false;
    struct type_digits before = type_digits_of(then, from->precision);
    struct type_digits after = type_digits_of(now, to->precision);
    bool is_integer = from->kind == PARQUET_SIGNED;
    switch (to->kind) {
    case PARQUET_SIGNED:
        return is_integer && from->rank <= to->rank;
    case PARQUET_REAL:
        leaf->cast = type_is(now, "FLOAT") ? CAST_FLOAT : CAST_DOUBLE;
        return is_integer || from->kind == PARQUET_REAL;
    case PARQUET_DECIMAL:
        leaf->cast = CAST_TEXT;
        leaf->zeros = (int)clamp64(after.scale - before.scale, 0, MOST_DIGITS);
        return (is_integer || from->kind == PARQUET_DECIMAL) && before.scale <= after.scale &&
               before.precision - before.scale <= after.precision - after.scale;
    case PARQUET_STRING:
        leaf->cast = CAST_TEXT;
        return is_integer || from->kind == PARQUET_STRING || from->kind == PARQUET_BOOLEAN ||
               from->kind == PARQUET_DATE;
    case PARQUET_TIMESTAMP:
        leaf->utc = type_is_zoned(now);
        return from->kind == to->kind && before.precision <= after.precision &&
               type_is_zoned(then) == leaf->utc;
    default:
        return from->kind == to->kind;
    }
}

static bool evolve_leaf(struct parquet_field *leaf, const char *then, const char *now,
                        struct error *err)
{
    const struct atomic_type *from = atomic_type_of(then);
    if (!from)
        return error_set(err, EREFUSED, "its type, %s, is not supported", then);
    if (from->kind == PARQUET_STRING && leaf->kind == PARQUET_BYTES)
        leaf->kind = PARQUET_STRING;
    if (from->kind != leaf->kind)
        return fail_layout(then, err);
    if (!cast_leaf(leaf, then, now))
        return fail_change(then, now, err);
    return true;
}

/* Gives the field members of its own: `room` new ones, and then copies of those that it had. */
static bool copy_members(struct evolution *evolution, struct parquet_field *field, size_t room)
{
    size_t count = field->member_count;
    struct parquet_field *members =
        arena_allocate(evolution->arena, room + count, sizeof *members, evolution->err);
    if (!members)
        return false;
    memcpy(members + room, field->members, count * sizeof *members);
    field->members = members;
    field->member_count += room;
    return true;
}

static const json_t *field_with_id(const json_t *fields, int64_t id)
{
    for (size_t i = 0; i < json_array_size(fields); i++)
        if (json_get_number(json_array_get(fields, i), "id", -1) == id)
            return json_array_get(fields, i);
    return NULL;
}

/* `then` and `now` describe the field by their member `key`. */
static bool evolve(struct evolution *evolution, struct parquet_field *field, const json_t *then,
                   const json_t *now, const char *key);

/* NOLINTBEGIN(misc-no-recursion): no deeper than the file's fields */

/* The members that remain go first, in their new order. The dropped ones lose their names. */
static bool evolve_row(struct evolution *evolution, struct parquet_field *field, const json_t *then,
                       const json_t *now)
{
    struct parquet_field stored = *field;
    size_t count = json_array_size(now);
    if (!copy_members(evolution, field, count))
        return false;
    stored.members = field->members + count;
    for (size_t i = 0; i < count; i++) {
        struct parquet_field *member = &field->members[i];
        const json_t *wanted = json_array_get(now, i);
        const json_t *written = field_with_id(then, json_get_number(wanted, "id", -2));
        const char *name = json_get_text(wanted, "name");
        const char *old_name = written ? json_get_text(written, "name") : NULL;
        const struct parquet_field *found = old_name ? parquet_member(&stored, old_name) : NULL;
        if (!name || (written && (!found || found->leaf_count == 0)))
            return fail_layout("ROW", evolution->err);
        if (found) {
            *member = *found;
            stored.members[found - stored.members].leaf_count = 0;
            if (!evolve(evolution, member, written, wanted, "type"))
                return false;
        }
        member->name = name;
    }
    for (size_t i = 0; i < stored.member_count; i++) {
        stored.members[i].name = NULL;
        if (stored.members[i].leaf_count)
            field->members[count++] = stored.members[i];
    }
    field->member_count = count;
    return true;
}

static bool evolve(struct evolution *evolution, struct parquet_field *field, const json_t *then,
                   const json_t *now, const char *key)
{
    static const struct {
        const char *name;
        enum parquet_kind kind;
        const char *parts[2];
    } nested_types[] = {
        {"ARRAY", PARQUET_LIST, {"element"}},
        {"VECTOR", PARQUET_LIST, {"element"}},
        {"MAP", PARQUET_MAP, {"key", "value"}},
        {"MULTISET", PARQUET_MAP, {"element"}},
        {"ROW", PARQUET_STRUCT},
        {"VARIANT", PARQUET_STRUCT},
    };
    const char *from = type_of(then, key), *to = type_of(now, key);
    size_t at = 0;
    while (at < COUNT_OF(nested_types) && !type_is(from, nested_types[at].name))
        at++;
    if (at == COUNT_OF(nested_types))
        return evolve_leaf(field, from, to, evolution->err);
    if (!type_is(to, nested_types[at].name))
        return fail_change(from, to, evolution->err);
    /* A variant that is shredded has a third member. */
    if (field->kind != nested_types[at].kind ||
        (type_is(from, "VARIANT") && field->member_count != 2))
        return fail_layout(from, evolution->err);
    then = json_object_get(then, key);
    now = json_object_get(now, key);
    if (type_is(from, "ROW"))
        return evolve_row(evolution, field, json_object_get(then, "fields"),
                          json_object_get(now, "fields"));
    if (!copy_members(evolution, field, 0))
        return false;
    for (size_t i = 0; i < 2 && nested_types[at].parts[i]; i++)
        if (!evolve(evolution, &field->members[i], then, now, nested_types[at].parts[i]))
            return false;
    return true;
}

/* NOLINTEND(misc-no-recursion) */

bool evolve_column(struct parquet_field *field, const struct column *then, const struct column *now,
                   struct arena *arena, struct error *err)
{
    /* Reading it will say why. */
    if (field->refused)
        return true;
    return evolve(&(struct evolution){arena, err}, field, then->field, now->field, "type");
}
