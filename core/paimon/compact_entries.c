/* The fields of the records that compaction adds to manifests and manifest lists. */
#include "core/paimon/compact_snapshot.h"

#include "core/base/text.h"
#include "core/paimon/binary_row.h"

#include <stdlib.h>

enum { FILE_SOURCE_COMPACT = 1 };

struct number {
    const char *name;
    int64_t value;
    bool optional; /* not every release has it */
};

static bool set_numbers(struct avro_value *record, const struct number *numbers, size_t count,
                        struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if ((!numbers[i].optional || avro_get(record, numbers[i].name)) &&
            !avro_set_number(record, numbers[i].name, numbers[i].value, err))
            return false;
    return true;
}

static bool set_text(struct avro_value *record, const char *name, const char *text,
                     struct arena *arena, struct error *err)
{
    return avro_set_bytes(record, name, cursor_of(text, strlen(text)), arena, err);
}

/* Statistics in which `row` is both the least and the greatest. Returns their counts of nulls. */
static struct avro_value *set_statistics(struct avro_value *record, const char *name,
                                         struct cursor row, size_t fields, struct arena *arena,
                                         struct error *err)
{
    struct avro_value *statistics = avro_get(record, name);
    bool ok = (statistics || error_set(err, EDAMAGED, "it has no field %s", name)) &&
              avro_set_bytes(statistics, "_MIN_VALUES", row, arena, err) &&
              avro_set_bytes(statistics, "_MAX_VALUES", row, arena, err);
    return ok ? avro_set_array(statistics, "_NULL_COUNTS", fields, arena, err) : NULL;
}

/* What another file's entry says in a field that we don't know need not be true of ours. */
static bool clear_nullable(struct avro_value *file, struct error *err)
{
    for (size_t i = 0; i < file->type->count; i++) {
        const struct avro_field *field = &file->type->fields[i];
        bool is_ours = text_is(field->name, "_VALUE_STATS") || text_is(field->name, "_KEY_STATS");
        if (!is_ours && avro_branch(field->type, AVRO_NULL) &&
            !avro_set_null(file, field->name, err))
            return false;
    }
    return true;
}

static bool set_names(struct avro_value *file, const struct compact_change *change,
                      struct arena *arena, struct error *err)
{
    const char *column = change->task.column->name;
    struct avro_value *columns = avro_set_array(file, "_WRITE_COLS", 1, arena, err);
    if (!columns ||
        !avro_become_bytes(columns->items, columns->type->fields[0].type,
                           cursor_of(column, strlen(column)), arena, err) ||
        !set_text(file, "_FILE_NAME", change->name, arena, err))
        return false;
    const char *beside = compact_model(&change->task)->external_path;
    if (!beside)
        return true;
    char *path =
        text_format(err, "%.*s%s", (int)(text_base_name(beside) - beside), beside, change->name);
    bool ok = path && set_text(file, "_EXTERNAL_PATH", path, arena, err);
    free(path);
    return ok;
}

bool compact_entry_add(const struct compact_view *view, const struct compact_change *change,
                       struct avro_value *entry, struct arena *arena, struct error *err)
{
    static const uint8_t empty_row[12] = {0};
    const struct compact_task *task = &change->task;
    /* A sequence number above the snapshot's id would hide later updates. */
    int64_t lowest = task->snapshot, highest = 0;
    for (size_t i = 0; i < task->count; i++) {
        lowest = min64(lowest, task->inputs[i]->min_sequence);
        highest = max64(highest, min64(task->inputs[i]->max_sequence, task->snapshot));
    }
    const struct number numbers[] = {
        {"_FILE_SIZE", change->size},
        {"_ROW_COUNT", range_length(task->rows)},
        {"_FIRST_ROW_ID", task->rows.start},
        {"_MIN_SEQUENCE_NUMBER", lowest},
        {"_MAX_SEQUENCE_NUMBER", highest},
        {"_SCHEMA_ID", view->schema->id},
        {"_LEVEL", compact_model(task)->level, true},
        {"_FILE_SOURCE", FILE_SOURCE_COMPACT},
        {"_CREATION_TIME", compact_milliseconds(), true},
        {"_DELETE_ROW_COUNT", 0, true},
    };
    struct avro_value *file = avro_get(entry, "_FILE");
    return avro_set_number(entry, "_KIND", 0, err) && clear_nullable(file, err) &&
           set_numbers(file, numbers, COUNT_OF(numbers), err) &&
           set_names(file, change, arena, err) &&
           avro_set_array(file, "_EXTRA_FILES", 0, arena, err) &&
           avro_set_array(file, "_VALUE_STATS_COLS", 0, arena, err) &&
           set_statistics(file, "_VALUE_STATS", cursor_of(empty_row, sizeof empty_row), 0, arena,
                          err);
}

static bool set_partition(const struct compact_view *view, const struct compact_summary *summary,
                          struct avro_value *entry, struct arena *arena, struct error *err)
{
    size_t keys = view->schema->partition_key_count;
    struct cursor partition = summary->first->partition;
    struct binary_row row;
    if (keys && !binary_row_open(partition, keys, &row, err))
        return false;
    struct avro_value *nulls =
        set_statistics(entry, "_PARTITION_STATS", partition, keys, arena, err);
    for (size_t i = 0; nulls && i < keys; i++) {
        int64_t count = binary_row_is_null(&row, i) ? summary->added + summary->deleted : 0;
        if (!avro_become_number(&nulls->items[i], nulls->type->fields[0].type, count, err))
            return false;
    }
    return nulls != NULL;
}

bool compact_entry_list(const struct compact_view *view, const char *name,
                        const struct compact_summary *summary, struct avro_value *entry,
                        struct arena *arena, struct error *err)
{
    const struct number numbers[] = {
        {"_VERSION", 2, true},
        {"_FILE_SIZE", summary->size},
        {"_NUM_ADDED_FILES", summary->added},
        {"_NUM_DELETED_FILES", summary->deleted},
        {"_SCHEMA_ID", summary->schema_id},
        {"_MIN_BUCKET", summary->first->bucket, true},
        {"_MAX_BUCKET", summary->first->bucket, true},
        {"_MIN_LEVEL", summary->levels.start, true},
        {"_MAX_LEVEL", summary->levels.end - 1, true},
        {"_MIN_ROW_ID", summary->rows.start, true},
        {"_MAX_ROW_ID", summary->rows.end - 1, true},
    };
    return set_text(entry, "_FILE_NAME", name, arena, err) &&
           set_numbers(entry, numbers, COUNT_OF(numbers), err) &&
           set_partition(view, summary, entry, arena, err);
}
