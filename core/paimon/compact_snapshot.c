#include "core/paimon/compact_snapshot.h"

#include "core/base/text.h"
#include "core/paimon/binary_row.h"
#include "core/records/avro_writer.h"
#include "core/storage/output.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { ENTRY_ADD = 0, ENTRY_DELETE = 1, FILE_SOURCE_COMPACT = 1 };

/* What a manifest list says of a manifest. */
struct compact_summary {
    const struct table_file *first; /* of its entries */
    int64_t size, added, deleted, schema_id;
    struct range rows, levels;
};

/* An entry that deletes a file is the one that added it, with another kind, under the same Avro
 * schema. So a new manifest holds the entries of one partition, one bucket and one schema. */
struct compact_manifest {
    struct avro_writer writer;
    struct compact_summary summary;
};

/* The snapshot that is being made. */
struct compact_draft {
    const struct compact_view *view;
    const struct compact_change *changes;
    size_t change_count;
    char uuid[40]; /* also in the name of each of its files */

    struct compact_manifest *manifests;
    size_t manifest_count, manifest_capacity;
    json_t *manifest_numbers; /* by digest of partition, bucket and schema */
    bool manifests_sent;      /* any of them may be in the table */

    /* The lists have no names until they may be in the table. */
    char base[COMPACT_NAME_SIZE], delta[COMPACT_NAME_SIZE];
    int64_t base_size, delta_size;
};

static int64_t milliseconds_since_1970(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A field of a record that compaction adds. */
struct compact_number {
    const char *name;
    int64_t value;
    bool optional; /* not every release has it */
};

static bool set_numbers(struct avro_value *record, const struct compact_number *numbers,
                        size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (numbers[i].optional && !avro_get(record, numbers[i].name))
            continue;
        if (!avro_set_number(record, numbers[i].name, numbers[i].value, err))
            return false;
    }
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
    if (!statistics) {
        error_format(err, EDAMAGED, "it has no field %s", name);
        return NULL;
    }
    if (!avro_set_bytes(statistics, "_MIN_VALUES", row, arena, err))
        return NULL;
    if (!avro_set_bytes(statistics, "_MAX_VALUES", row, arena, err))
        return NULL;
    return avro_set_array(statistics, "_NULL_COUNTS", fields, arena, err);
}

/* What another file's entry says in a field that we don't know need not be true of ours. */
static bool clear_nullable(struct avro_value *file, struct error *err)
{
    for (size_t i = 0; i < file->type->count; i++) {
        const struct avro_field *field = &file->type->fields[i];
        bool is_ours = text_is(field->name, "_VALUE_STATS") || text_is(field->name, "_KEY_STATS");
        if (is_ours || !avro_branch(field->type, AVRO_NULL))
            continue;
        if (!avro_set_null(file, field->name, err))
            return false;
    }
    return true;
}

static bool set_column(struct avro_value *file, const char *column, struct arena *arena,
                       struct error *err)
{
    struct avro_value *columns = avro_set_array(file, "_WRITE_COLS", 1, arena, err);
    if (!columns)
        return false;
    return avro_become_bytes(columns->items, columns->type->fields[0].type,
                             cursor_of(column, strlen(column)), arena, err);
}

static bool set_file_name(struct avro_value *file, const struct compact_change *change,
                          struct arena *arena, struct error *err)
{
    if (!set_text(file, "_FILE_NAME", change->name, arena, err))
        return false;
    const char *beside = compact_model(&change->task)->external_path;
    if (!beside)
        return true;
    int length = (int)(text_base_name(beside) - beside);
    char *path = text_format(err, "%.*s%s", length, beside, change->name);
    if (!path)
        return false;
    bool ok = set_text(file, "_EXTERNAL_PATH", path, arena, err);
    free(path);
    return ok;
}

static bool set_file_numbers(struct avro_value *file, const struct compact_change *change,
                             int64_t schema_id, struct error *err)
{
    const struct compact_task *task = &change->task;
    /* A sequence number above the snapshot's id would hide later updates. */
    int64_t lowest = task->snapshot;
    int64_t highest = 0;
    for (size_t i = 0; i < task->count; i++) {
        lowest = min64(lowest, task->inputs[i]->min_sequence);
        highest = max64(highest, min64(task->inputs[i]->max_sequence, task->snapshot));
    }
    const struct compact_number numbers[] = {
        {"_FILE_SIZE", change->size},
        {"_ROW_COUNT", range_length(task->rows)},
        {"_FIRST_ROW_ID", task->rows.start},
        {"_MIN_SEQUENCE_NUMBER", lowest},
        {"_MAX_SEQUENCE_NUMBER", highest},
        {"_SCHEMA_ID", schema_id},
        {"_LEVEL", compact_model(task)->level, .optional = true},
        {"_FILE_SOURCE", FILE_SOURCE_COMPACT},
        {"_CREATION_TIME", milliseconds_since_1970(), .optional = true},
        {"_DELETE_ROW_COUNT", 0, .optional = true},
    };
    return set_numbers(file, numbers, COUNT_OF(numbers), err);
}

static bool clear_statistics(struct avro_value *file, struct arena *arena, struct error *err)
{
    static const uint8_t empty_row[12] = {0};
    if (!avro_set_array(file, "_VALUE_STATS_COLS", 0, arena, err))
        return false;
    struct cursor row = cursor_of(empty_row, sizeof empty_row);
    return set_statistics(file, "_VALUE_STATS", row, 0, arena, err) != NULL;
}

/* Turns the manifest entry of the change's model into the one that adds the change's file. */
static bool make_addition(const struct compact_view *view, const struct compact_change *change,
                          struct avro_value *entry, struct arena *arena, struct error *err)
{
    struct avro_value *file = avro_get(entry, "_FILE");
    if (!avro_set_number(entry, "_KIND", ENTRY_ADD, err))
        return false;
    if (!clear_nullable(file, err))
        return false;
    if (!set_file_numbers(file, change, view->schema->id, err))
        return false;
    if (!set_column(file, change->task.column->name, arena, err))
        return false;
    if (!set_file_name(file, change, arena, err))
        return false;
    if (!avro_set_array(file, "_EXTRA_FILES", 0, arena, err))
        return false;
    return clear_statistics(file, arena, err);
}

static bool set_partition(const struct compact_view *view, const struct compact_summary *summary,
                          struct avro_value *entry, struct arena *arena, struct error *err)
{
    size_t keys = view->schema->partition_key_count;
    struct cursor partition = summary->first->partition;
    struct binary_row row;
    if (keys > 0) {
        if (!binary_row_open(partition, keys, &row, err))
            return false;
    }
    struct avro_value *nulls =
        set_statistics(entry, "_PARTITION_STATS", partition, keys, arena, err);
    if (!nulls)
        return false;
    for (size_t i = 0; i < keys; i++) {
        int64_t count = binary_row_is_null(&row, i) ? summary->added + summary->deleted : 0;
        if (!avro_become_number(&nulls->items[i], nulls->type->fields[0].type, count, err))
            return false;
    }
    return true;
}

/* Fills a blank record of a manifest list. */
static bool describe_manifest(const struct compact_view *view, const char *name,
                              const struct compact_summary *summary, struct avro_value *entry,
                              struct arena *arena, struct error *err)
{
    const struct compact_number numbers[] = {
        {"_VERSION", 2, .optional = true},
        {"_FILE_SIZE", summary->size},
        {"_NUM_ADDED_FILES", summary->added},
        {"_NUM_DELETED_FILES", summary->deleted},
        {"_SCHEMA_ID", summary->schema_id},
        {"_MIN_BUCKET", summary->first->bucket, .optional = true},
        {"_MAX_BUCKET", summary->first->bucket, .optional = true},
        {"_MIN_LEVEL", summary->levels.start, .optional = true},
        {"_MAX_LEVEL", summary->levels.end - 1, .optional = true},
        {"_MIN_ROW_ID", summary->rows.start, .optional = true},
        {"_MAX_ROW_ID", summary->rows.end - 1, .optional = true},
    };
    if (!set_text(entry, "_FILE_NAME", name, arena, err))
        return false;
    if (!set_numbers(entry, numbers, COUNT_OF(numbers), err))
        return false;
    return set_partition(view, summary, entry, arena, err);
}

static bool make_key(const struct table_file *file, const char *schema, char key[COMPACT_NAME_SIZE],
                     struct error *err)
{
    struct buffer content = {0};
    buffer_printf(&content, "%" PRId64 " %zu %s", file->bucket, file->partition.left, schema);
    buffer_put(&content, file->partition.data, file->partition.left);
    struct digest digest;
    bool ok = digest_of(&content, &digest, err);
    if (ok)
        snprintf(key, COMPACT_NAME_SIZE, "%" PRIx64 " %" PRIx64, digest.words[0], digest.words[1]);
    buffer_free(&content);
    return ok;
}

/* The new manifest for an entry that was read from `from`. */
static struct compact_manifest *manifest_for(struct compact_draft *draft,
                                             const struct table_file *file,
                                             const struct avro_file *from, struct error *err)
{
    char key[COMPACT_NAME_SIZE];
    if (!make_key(file, from->schema, key, err))
        return NULL;
    int64_t number = json_get_number(draft->manifest_numbers, key, -1);
    if (number >= 0)
        return &draft->manifests[number];
    json_put(&draft->manifest_numbers, key, json_integer((int64_t)draft->manifest_count));
    if (!draft->manifest_numbers) {
        (void)error_memory(err);
        return NULL;
    }
    if (!array_reserve(&draft->manifests, &draft->manifest_capacity, draft->manifest_count,
                       sizeof *draft->manifests, err))
        return NULL;
    struct compact_manifest *manifest = &draft->manifests[draft->manifest_count++];
    manifest->summary = (struct compact_summary){
        .first = file,
        .rows = file->rows,
        .levels = {file->level, file->level + 1},
    };
    if (!avro_writer_open(&manifest->writer, from->schema, from->codec, err))
        return NULL;
    return manifest;
}

static bool put_deletion(struct compact_manifest *manifest, const struct table_file *file,
                         struct avro_value *entry, struct error *err)
{
    struct compact_summary *summary = &manifest->summary;
    summary->deleted++;
    summary->schema_id = max64(summary->schema_id, file->schema_id);
    summary->rows = range_cover(summary->rows, file->rows);
    summary->levels = range_cover(summary->levels, (struct range){file->level, file->level + 1});
    if (!avro_set_number(entry, "_KIND", ENTRY_DELETE, err))
        return false;
    return avro_writer_add(&manifest->writer, entry, err);
}

static bool put_addition(struct compact_manifest *manifest, const struct compact_view *view,
                         const struct compact_change *change, struct avro_value *entry,
                         struct arena *arena, struct error *err)
{
    struct compact_summary *summary = &manifest->summary;
    summary->added++;
    summary->schema_id = max64(summary->schema_id, view->schema->id);
    summary->rows = range_cover(summary->rows, change->task.rows);
    if (!make_addition(view, change, entry, arena, err))
        return false;
    return avro_writer_add(&manifest->writer, entry, err);
}

/* An input that the snapshot deletes. */
struct compact_removal {
    const struct table_file *file;
    const struct compact_change *model_for; /* or NULL */
};

/* `records` are those of the manifest that added the file. */
static bool add_entries(struct compact_draft *draft, const struct compact_removal *removal,
                        struct manifest_records *records, struct error *err)
{
    const struct table_file *file = removal->file;
    struct avro_value *entry =
        (size_t)file->entry < records->count ? &records->items[file->entry] : NULL;
    if (!text_is(avro_get_text(avro_get(entry, "_FILE"), "_FILE_NAME"), file->name))
        return error_set(err, ESTALE, "it has changed");
    struct compact_manifest *manifest = manifest_for(draft, file, &records->file, err);
    if (!manifest)
        return false;
    if (!put_deletion(manifest, file, entry, err))
        return false;
    if (!removal->model_for)
        return true;
    return put_addition(manifest, draft->view, removal->model_for, entry, &records->arena, err);
}

/* For files that one manifest added. */
static bool add_removals(struct request *req, struct compact_draft *draft,
                         const struct compact_removal *removals, size_t count)
{
    struct table *table = draft->view->table;
    const char *name = removals[0].file->manifest;
    struct manifest_records records;
    bool ok = manifest_records_read(req, table, name, &records);
    for (size_t i = 0; ok && i < count; i++) {
        ok = add_entries(draft, &removals[i], &records, &req->error);
        if (!ok)
            error_prefix(&req->error, "%s/manifest/%s", table->root, name);
    }
    manifest_records_free(&records);
    return ok;
}

static int by_manifest(const void *left, const void *right)
{
    const struct table_file *a = ((const struct compact_removal *)left)->file;
    const struct table_file *b = ((const struct compact_removal *)right)->file;
    int order = strcmp(a->manifest, b->manifest);
    return order ? order : compare64(a->entry, b->entry);
}

/* Every input, in the order of their entries. The caller frees the array. */
static struct compact_removal *list_removals(const struct compact_draft *draft, size_t *count,
                                             struct error *err)
{
    *count = 0;
    for (size_t i = 0; i < draft->change_count; i++)
        *count += draft->changes[i].task.count;
    struct compact_removal *removals = allocate(*count, sizeof *removals, err);
    if (!removals)
        return NULL;
    size_t filled = 0;
    for (size_t i = 0; i < draft->change_count; i++) {
        const struct compact_change *change = &draft->changes[i];
        const struct table_file *model = compact_model(&change->task);
        for (size_t j = 0; j < change->task.count; j++) {
            const struct table_file *input = change->task.inputs[j];
            removals[filled++] = (struct compact_removal){input, input == model ? change : NULL};
        }
    }
    qsort(removals, *count, sizeof *removals, by_manifest);
    return removals;
}

static bool fill_manifests(struct request *req, struct compact_draft *draft)
{
    size_t count;
    struct compact_removal *removals = list_removals(draft, &count, &req->error);
    if (!removals)
        return false;
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        while (end < count && text_is(removals[end].file->manifest, removals[first].file->manifest))
            end++;
        ok = add_removals(req, draft, &removals[first], end - first);
    }
    free(removals);
    return ok;
}

/* Writes a small file of the table, whole or not at all. */
static bool write_file(struct request *req, const struct table *table, const char *directory,
                       const char *name, struct cursor content, bool replace)
{
    char *uri = text_format(&req->error, "%s/%s/%s", table->root, directory, name);
    if (!uri)
        return false;
    struct output *output = output_new(req, table->io, uri, replace);
    bool ok = false;
    if (!output)
        goto done;
    if (!output_write(req, output, content.data, content.left))
        goto done;
    ok = output_commit(req, output);
done:
    output_free(output);
    free(uri);
    return ok;
}

static bool write_avro(struct request *req, const struct table *table, struct avro_writer *writer,
                       const char *name, int64_t *size)
{
    if (!avro_writer_finish(writer, &req->error))
        return false;
    *size = (int64_t)writer->out.size;
    return write_file(req, table, "manifest", name, buffer_cursor(&writer->out), false);
}

static void name_manifest(const struct compact_draft *draft, size_t number,
                          char name[COMPACT_NAME_SIZE])
{
    snprintf(name, COMPACT_NAME_SIZE, "manifest-%s-%zu", draft->uuid, number);
}

static bool write_manifest(struct request *req, void *context, int64_t item)
{
    const struct compact_draft *draft = context;
    struct compact_manifest *manifest = &draft->manifests[item];
    char name[COMPACT_NAME_SIZE];
    name_manifest(draft, (size_t)item, name);
    return write_avro(req, draft->view->table, &manifest->writer, name, &manifest->summary.size);
}

static bool write_manifests(struct request *req, struct compact_draft *draft)
{
    struct parallel_loop loop = {
        .count = (int64_t)draft->manifest_count,
        .threads = COMPACT_THREADS,
        .context = draft,
        .work = write_manifest,
    };
    draft->manifests_sent = true;
    return parallel_run(req, &loop);
}

static bool list_manifest(const struct compact_draft *draft, size_t number,
                          struct avro_writer *list, struct arena *arena, struct error *err)
{
    const struct avro_type *type = avro_branch(list->type, AVRO_RECORD);
    if (!type)
        return error_set(err, EDAMAGED, "its schema is no record");
    struct avro_value entry;
    if (!avro_blank(type, arena, &entry, err))
        return false;
    char name[COMPACT_NAME_SIZE];
    name_manifest(draft, number, name);
    if (!describe_manifest(draft->view, name, &draft->manifests[number].summary, &entry, arena,
                           err))
        return false;
    return avro_writer_add(list, &entry, err);
}

struct compact_lists {
    struct manifest_records old[2]; /* the last snapshot's base and delta */
    struct avro_writer base, delta;
};

static bool fill_base(struct compact_lists *lists, const char *schema, struct error *err)
{
    if (!avro_writer_open(&lists->base, schema, lists->old[1].file.codec, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(lists->old); i++)
        for (size_t j = 0; j < lists->old[i].count; j++)
            if (!avro_writer_add(&lists->base, &lists->old[i].items[j], err))
                return false;
    return true;
}

static bool fill_delta(const struct compact_draft *draft, struct compact_lists *lists,
                       const char *schema, struct error *err)
{
    if (!avro_writer_open(&lists->delta, schema, lists->old[1].file.codec, err))
        return false;
    struct arena arena = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < draft->manifest_count; i++)
        ok = list_manifest(draft, i, &lists->delta, &arena, err);
    arena_free(&arena);
    return ok;
}

/* The last snapshot's two lists, which different releases may have written, become the base. */
static bool fill_lists(const struct compact_draft *draft, struct compact_lists *lists,
                       struct error *err)
{
    char *schema = avro_join_schemas(lists->old[0].file.schema, lists->old[1].file.schema, err);
    if (!schema)
        return false;
    bool ok = fill_base(lists, schema, err);
    if (ok)
        ok = fill_delta(draft, lists, schema, err);
    free(schema);
    return ok;
}

static bool make_lists(struct request *req, const struct compact_draft *draft,
                       struct compact_lists *lists)
{
    struct table *table = draft->view->table;
    const struct snapshot *last = draft->view->state->snapshot;
    if (!manifest_records_read(req, table, last->base_manifest_list, &lists->old[0]))
        return false;
    if (!manifest_records_read(req, table, last->delta_manifest_list, &lists->old[1]))
        return false;
    if (!fill_lists(draft, lists, &req->error))
        return error_wrap(&req->error, "%s: its manifest lists", last->source->name);
    return true;
}

static bool write_lists(struct request *req, struct compact_draft *draft)
{
    const struct table *table = draft->view->table;
    struct compact_lists lists = {0};
    bool ok = false;
    if (!make_lists(req, draft, &lists))
        goto done;
    snprintf(draft->base, sizeof draft->base, "manifest-list-%s-0", draft->uuid);
    snprintf(draft->delta, sizeof draft->delta, "manifest-list-%s-1", draft->uuid);
    if (!write_avro(req, table, &lists.base, draft->base, &draft->base_size))
        goto done;
    ok = write_avro(req, table, &lists.delta, draft->delta, &draft->delta_size);
done:
    manifest_records_free(&lists.old[0]);
    manifest_records_free(&lists.old[1]);
    avro_writer_free(&lists.base);
    avro_writer_free(&lists.delta);
    return ok;
}

static bool write_manifest_files(struct request *req, struct compact_draft *draft)
{
    if (!fill_manifests(req, draft))
        return false;
    if (!write_manifests(req, draft))
        return false;
    return write_lists(req, draft);
}

/* It has a request of its own, since it also follows a cancellation. */
static bool remove_manifest_file(const struct table *table, const char *name)
{
    struct request cleanup = compact_cleanup_request(table);
    char *uri = text_format(&cleanup.error, "%s/manifest/%s", table->root, name);
    bool ok = false;
    if (uri)
        ok = output_remove(&cleanup, table->io, uri);
    free(uri);
    if (!ok)
        log_warning(&table->io->log, "unused manifests stay behind: %s", cleanup.error.text);
    return ok;
}

/* Stops at the first failure, so that a server that is down is waited for only once. */
static void remove_manifest_files(const struct compact_draft *draft)
{
    const struct table *table = draft->view->table;
    if (*draft->base) {
        if (!remove_manifest_file(table, draft->base))
            return;
        if (!remove_manifest_file(table, draft->delta))
            return;
    }
    for (size_t i = 0; draft->manifests_sent && i < draft->manifest_count; i++) {
        char name[COMPACT_NAME_SIZE];
        name_manifest(draft, i, name);
        if (!remove_manifest_file(table, name))
            return;
    }
}

/* Version 4, which is random but for six bits. */
static void make_uuid(char *out, size_t size)
{
    uint64_t high = random_bits();
    uint64_t low = random_bits();
    snprintf(out, size, "%08x-%04x-4%03x-%04x-%012" PRIx64, (unsigned)(high >> 32),
             (unsigned)(high >> 16 & 0xffff), (unsigned)(high & 0xfff),
             (unsigned)(low >> 50 | 0x8000), low & UINT64_C(0xffffffffffff));
}

static int64_t rows_gained(const struct compact_change *changes, size_t count)
{
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        rows += range_length(changes[i].task.rows);
        for (size_t j = 0; j < changes[i].task.count; j++)
            rows -= range_length(changes[i].task.inputs[j]->rows);
    }
    return rows;
}

/* A copy of the last snapshot, so that what we don't know is carried forward. */
static json_t *next_snapshot(const struct compact_draft *draft)
{
    static const char *const of_one_commit[] = {"changelogManifestList",
                                                "changelogManifestListSize",
                                                "changelogRecordCount",
                                                "properties",
                                                "operation",
                                                "totalFileSize",
                                                "totalDataFiles"};
    const struct compact_view *view = draft->view;
    const struct snapshot *last = view->state->snapshot;
    json_t *json = json_deep_copy(last->json);
    for (size_t i = 0; i < COUNT_OF(of_one_commit); i++)
        json_object_del(json, of_one_commit[i]);
    if (view->schema->id != last->schema_id)
        json_object_del(json, "statistics");
    json_put(&json, "id", json_integer(last->id + 1));
    json_put(&json, "uuid", json_string(draft->uuid));
    json_put(&json, "schemaId", json_integer(view->schema->id));
    json_put(&json, "baseManifestList", json_string(draft->base));
    json_put(&json, "baseManifestListSize", json_integer(draft->base_size));
    json_put(&json, "deltaManifestList", json_string(draft->delta));
    json_put(&json, "deltaManifestListSize", json_integer(draft->delta_size));
    json_put(&json, "commitUser", json_sprintf("gopfs-%s", draft->uuid));
    json_put(&json, "commitIdentifier", json_integer(INT64_MAX));
    json_put(&json, "commitKind", json_string("COMPACT"));
    json_put(&json, "writerVersion", json_string("gopfs-" GOPFS_VERSION));
    /* Time travel searches by time, which therefore must not go back with this machine's clock. */
    int64_t time = max64(milliseconds_since_1970(), json_get_number(last->json, "timeMillis", 0));
    json_put(&json, "timeMillis", json_integer(time));
    int64_t gained = rows_gained(draft->changes, draft->change_count);
    json_put(&json, "deltaRecordCount", json_integer(gained));
    int64_t total = json_get_number(last->json, "totalRecordCount", -1);
    if (total >= 0)
        json_put(&json, "totalRecordCount", json_integer(total + gained));
    return json;
}

/* A free name is not enough: others may have made that snapshot and expired it since, or rolled
 * the table back. Either takes the one before it away. */
static bool check_last(struct request *req, const struct compact_view *view)
{
    const struct snapshot *last = view->state->snapshot;
    struct snapshot *now = snapshot_open(req, view->table, last->id);
    if (!now && req->error.code != ENOENT)
        return false;
    bool same = now && json_equal(now->json, last->json);
    cache_release(now);
    if (!same)
        return error_set(&req->error, EEXIST, "%s: another writer committed first",
                         view->table->root);
    return true;
}

/* A link() over NFS or a PUT can fail and yet have been carried out, so the file has to tell, even
 * after a cancellation. `failure` becomes EEXIST if the file is another writer's, and EUNSURE
 * unless it is certain that ours will never be there. */
static bool was_created(const struct compact_draft *draft, int64_t id, struct error *failure)
{
    struct request cleanup = compact_cleanup_request(draft->view->table);
    struct snapshot *found = snapshot_open(&cleanup, draft->view->table, id);
    if (!found) {
        if (cleanup.error.code != ENOENT || failure->code == EEXIST)
            failure->code = EUNSURE;
        return false;
    }
    bool ours = text_is(json_get_text(found->json, "uuid"), draft->uuid);
    cache_release(found);
    if (!ours)
        failure->code = EEXIST;
    return ours;
}

static bool create_snapshot(struct request *req, const struct compact_draft *draft, int64_t id,
                            struct cursor text)
{
    if (!request_check(req))
        return false;
    if (!check_last(req, draft->view))
        return false;
    char name[COMPACT_NAME_SIZE];
    snprintf(name, sizeof name, "snapshot-%" PRId64, id);
    if (write_file(req, draft->view->table, "snapshot", name, text, false))
        return true;
    return was_created(draft, id, &req->error);
}

/* The commit has taken effect by now, so a cancellation doesn't stop its last step. */
static void write_hint(const struct table *table, int64_t id)
{
    struct request cleanup = compact_cleanup_request(table);
    char number[32];
    snprintf(number, sizeof number, "%" PRId64, id);
    if (!write_file(&cleanup, table, "snapshot", "LATEST", cursor_of(number, strlen(number)), true))
        log_warning(&table->io->log, "the hint is out of date: %s", cleanup.error.text);
}

static bool write_draft(struct request *req, struct compact_draft *draft)
{
    if (!write_manifest_files(req, draft)) {
        /* A manifest in doubt leaves none about the snapshot. */
        if (req->error.code == EUNSURE)
            req->error.code = EIO;
        return false;
    }
    int64_t id = draft->view->state->snapshot->id + 1;
    struct buffer text = {0};
    bool ok = json_write(next_snapshot(draft), true, &text, &req->error);
    if (ok)
        ok = create_snapshot(req, draft, id, buffer_cursor(&text));
    buffer_free(&text);
    if (ok)
        write_hint(draft->view->table, id);
    return ok;
}

bool compact_publish(struct request *req, const struct compact_view *view,
                     const struct compact_change *changes, size_t count)
{
    assert(view->state && count > 0);
    struct compact_draft draft = {
        .view = view,
        .changes = changes,
        .change_count = count,
        .manifest_numbers = json_object(),
    };
    make_uuid(draft.uuid, sizeof draft.uuid);
    bool ok = write_draft(req, &draft);
    if (!ok && req->error.code != EUNSURE)
        remove_manifest_files(&draft);
    for (size_t i = 0; i < draft.manifest_count; i++)
        avro_writer_free(&draft.manifests[i].writer);
    free(draft.manifests);
    json_decref(draft.manifest_numbers);
    return ok;
}
