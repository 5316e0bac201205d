/* Finds a table's files by their rows or by their names. These borrow the files, and threads may
 * share them once they are filled. */
#pragma once

#include "core/paimon/manifest.h"

/* Files in the order of their first row id, then of their name. All zeros is an empty set. */
struct file_set {
    size_t count;
    const struct table_file **files;
    int64_t *reach; /* for file_set_visit */
};

/* Compares two elements of a set's `files`, for qsort. */
int file_set_order(const void *left, const void *right);
/* Sorts the set's `files`, and fills `reach` from the arena. */
bool file_set_prepare(struct file_set *set, struct arena *arena, struct error *err);
/* Calls `visit`, in order, for each file of a prepared set that has any of `rows`, until it returns
 * false; then so does this. Logarithmic for each. */
bool file_set_visit(const struct file_set *set, struct range rows,
                    bool (*visit)(void *context, const struct table_file *file), void *context);
/* The first file of a prepared set that has the row, or NULL. */
const struct table_file *file_set_first_with(const struct file_set *set, int64_t row);

/* Files in the order of their names. */
struct file_names {
    size_t count;
    const struct table_file **files;
};

/* NULL if there is none of that name. */
const struct table_file *file_names_find(const struct file_names *names, const char *name);
