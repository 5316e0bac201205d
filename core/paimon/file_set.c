/* The sorted files are read as a balanced tree: the middle of a stretch is its root, and `reach`
 * there is the furthest end of any file in the stretch. */
#include "core/paimon/file_set.h"

#include "core/base/text.h"

#include <assert.h>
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
    int64_t left = fill_reach(set, from, middle);
    int64_t right = fill_reach(set, middle + 1, to);
    set->reach[middle] = max64(max64(left, right), set->files[middle]->rows.end);
    return set->reach[middle];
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

struct file_set_search {
    const struct file_set *set;
    struct range rows;
    bool (*visit)(void *context, const struct table_file *file);
    void *context;
};

static bool visit_stretch(const struct file_set_search *search, size_t from, size_t to)
{
    size_t middle = from + (to - from) / 2;
    if (from == to || search->set->reach[middle] <= search->rows.start)
        return true;
    const struct table_file *file = search->set->files[middle];
    if (!visit_stretch(search, from, middle))
        return false;
    if (file->rows.start >= search->rows.end)
        return true;
    if (file->rows.end > search->rows.start) {
        if (!search->visit(search->context, file))
            return false;
    }
    return visit_stretch(search, middle + 1, to);
}

bool file_set_visit(const struct file_set *set, struct range rows,
                    bool (*visit)(void *context, const struct table_file *file), void *context)
{
    assert(set->count == 0 || set->reach);
    if (rows.start >= rows.end)
        return true;
    struct file_set_search search = {.set = set, .rows = rows, .visit = visit, .context = context};
    return visit_stretch(&search, 0, set->count);
}

static bool take_first(void *context, const struct table_file *file)
{
    *(const struct table_file **)context = file;
    return false;
}

const struct table_file *file_set_first_with(const struct file_set *set, int64_t row)
{
    const struct table_file *first = NULL;
    if (row < INT64_MAX)
        file_set_visit(set, (struct range){row, row + 1}, take_first, (void *)&first);
    return first;
}

const struct table_file *file_names_find(const struct file_names *names, const char *name)
{
    int64_t found;
    FIND_FIRST(found, 0, names->count, strcmp(names->files[at]->name, name) >= 0);
    if ((size_t)found == names->count || !text_is(names->files[found]->name, name))
        return NULL;
    return names->files[found];
}
