/* The sorted files are read as a balanced tree: the middle of a stretch is its root, and `reach`
 * there is the furthest end of any file in the stretch. */
#include "core/paimon/state.h"

#include <stdlib.h>

int file_set_order(const void *left, const void *right)
{
    const struct table_file *a = *(const struct table_file *const *)left;
    const struct table_file *b = *(const struct table_file *const *)right;
    int order = compare64(a->rows.start, b->rows.start);
    return order ? order : strcmp(a->name, b->name);
}

static int64_t fill_reach(struct file_set *set, size_t from, size_t to)
{
    if (from == to)
        return 0;
    size_t middle = from + (to - from) / 2;
    int64_t below = max64(fill_reach(set, from, middle), fill_reach(set, middle + 1, to));
    return set->reach[middle] = max64(below, set->files[middle]->rows.end);
}

bool file_set_prepare(struct file_set *set, struct arena *arena, struct error *err)
{
    set->reach = arena_allocate(arena, set->count, sizeof *set->reach, err);
    if (!set->reach)
        return false;
    if (set->count)
        qsort(set->files, set->count, sizeof(struct table_file *), file_set_order);
    fill_reach(set, 0, set->count);
    return true;
}

struct search {
    const struct file_set *set;
    struct range rows;
    bool (*visit)(void *context, const struct table_file *file);
    void *context;
};

static bool visit_stretch(const struct search *search, size_t from, size_t to)
{
    size_t middle = from + (to - from) / 2;
    if (from == to || search->set->reach[middle] <= search->rows.start)
        return true;
    const struct table_file *file = search->set->files[middle];
    if (!visit_stretch(search, from, middle))
        return false;
    if (file->rows.start >= search->rows.end)
        return true;
    return (file->rows.end <= search->rows.start || search->visit(search->context, file)) &&
           visit_stretch(search, middle + 1, to);
}

bool file_set_visit(const struct file_set *set, struct range rows,
                    bool (*visit)(void *context, const struct table_file *file), void *context)
{
    return rows.start >= rows.end ||
           visit_stretch(&(struct search){set, rows, visit, context}, 0, set->count);
}
