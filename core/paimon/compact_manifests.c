/* An entry that deletes a file is the one that added it, with another kind, under the same Avro
 * schema. So a new manifest holds the entries of one partition and one schema. */
#include "core/paimon/compact_snapshot.h"

#include "core/base/text.h"
#include "core/records/avro_writer.h"
#include "core/storage/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct new_manifest {
    struct avro_writer writer;
    struct compact_summary summary;
};

struct removal {
    const struct table_file *file;
    const struct compact_change *model_for; /* or NULL */
};

struct builder {
    struct compact_manifests *files;
    struct table *table;
    struct new_manifest *manifests;
    size_t count, capacity;
    json_t *numbers; /* of the manifests, by digest of partition and schema */
};

static const char *name_of(const struct compact_manifests *files, int64_t number,
                           char name[COMPACT_NAME_SIZE])
{
    snprintf(name, COMPACT_NAME_SIZE, "manifest-%s-%" PRId64, files->id, number);
    return name;
}

static bool find_key(const struct table_file *file, const char *schema, char key[COMPACT_NAME_SIZE],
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

static struct new_manifest *manifest_for(struct builder *builder, const struct table_file *file,
                                         const struct avro_file *from, struct error *err)
{
    char key[COMPACT_NAME_SIZE];
    if (!find_key(file, from->schema, key, err))
        return NULL;
    int64_t number = json_get_number(builder->numbers, key, -1);
    if (number >= 0)
        return &builder->manifests[number];
    json_put(&builder->numbers, key, json_integer((int64_t)builder->count));
    if (!(builder->numbers || error_memory(err)) ||
        !array_reserve(&builder->manifests, &builder->capacity, builder->count,
                       sizeof *builder->manifests, err))
        return NULL;
    struct new_manifest *manifest = &builder->manifests[builder->count++];
    manifest->summary = (struct compact_summary){file, .rows = file->rows,
                                                 .levels = {file->level, file->level + 1}};
    return avro_writer_open(&manifest->writer, from->schema, from->codec, err) ? manifest : NULL;
}

static bool add_entries(struct builder *builder, const struct removal *removal,
                        struct records *records, struct error *err)
{
    const struct table_file *file = removal->file;
    const struct compact_view *view = builder->files->view;
    struct avro_value *entry =
        (size_t)file->entry < records->count ? &records->items[file->entry] : NULL;
    if (!text_is(avro_get_text(avro_get(entry, "_FILE"), "_FILE_NAME"), file->name))
        return error_set(err, ESTALE, "it has changed");
    struct new_manifest *manifest = manifest_for(builder, file, &records->file, err);
    if (!manifest || !avro_set_number(entry, "_KIND", 1, err) ||
        !avro_writer_add(&manifest->writer, entry, err))
        return false;
    struct compact_summary *summary = &manifest->summary;
    summary->deleted++;
    summary->schema_id = max64(summary->schema_id, file->schema_id);
    summary->rows = range_cover(summary->rows, file->rows);
    summary->levels = range_cover(summary->levels, (struct range){file->level, file->level + 1});
    if (!removal->model_for)
        return true;
    summary->added++;
    summary->schema_id = max64(summary->schema_id, view->schema->id);
    summary->rows = range_cover(summary->rows, removal->model_for->task.rows);
    return compact_entry_add(view, removal->model_for, entry, &records->arena, err) &&
           avro_writer_add(&manifest->writer, entry, err);
}

static int by_manifest(const void *left, const void *right)
{
    const struct table_file *a = ((const struct removal *)left)->file;
    const struct table_file *b = ((const struct removal *)right)->file;
    int order = strcmp(a->manifest, b->manifest);
    return order ? order : compare64(a->entry, b->entry);
}

static bool add_removals(struct request *req, struct builder *builder,
                         const struct removal *removals, size_t count)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count;) {
        const char *name = removals[i].file->manifest;
        struct records records = {0};
        ok = records_read(req, builder->table, name, &records);
        for (; ok && i < count && text_is(removals[i].file->manifest, name); i++)
            ok = add_entries(builder, &removals[i], &records, &req->error) ||
                 error_wrap(&req->error, "%s/manifest/%s", builder->table->root, name);
        records_free(&records);
    }
    return ok;
}

static bool add_changes(struct request *req, struct builder *builder,
                        const struct compact_change *changes, size_t count)
{
    size_t total = 0, filled = 0;
    for (size_t i = 0; i < count; i++)
        total += changes[i].task.count;
    struct removal *removals = allocate(total, sizeof *removals, &req->error);
    if (!removals)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct compact_task *task = &changes[i].task;
        const struct table_file *model = compact_model(task);
        for (size_t j = 0; j < task->count; j++)
            removals[filled++] =
                (struct removal){task->inputs[j], task->inputs[j] == model ? &changes[i] : NULL};
    }
    qsort(removals, total, sizeof *removals, by_manifest);
    bool ok = add_removals(req, builder, removals, total);
    free(removals);
    return ok;
}

static bool store(struct request *req, const struct builder *builder, struct avro_writer *writer,
                  const char *name, int64_t *size)
{
    if (!avro_writer_finish(writer, &req->error))
        return false;
    *size = (int64_t)writer->out.size;
    return compact_write_file(req, builder->table, "manifest", name, buffer_cursor(&writer->out),
                              false);
}

static bool store_manifest(struct request *req, void *context, int64_t item)
{
    const struct builder *builder = context;
    struct new_manifest *manifest = &builder->manifests[item];
    char name[COMPACT_NAME_SIZE];
    return store(req, builder, &manifest->writer, name_of(builder->files, item, name),
                 &manifest->summary.size);
}

static bool list_old(struct avro_writer *list, const struct records *old, struct error *err)
{
    for (size_t i = 0; i < old->count; i++)
        if (!avro_writer_add(list, &old->items[i], err))
            return false;
    return true;
}

static bool list_new(const struct builder *builder, struct avro_writer *list, struct error *err)
{
    const struct avro_type *type = avro_branch(list->type, AVRO_RECORD);
    struct arena arena = {0};
    bool ok = type || error_set(err, EDAMAGED, "its schema is no record");
    for (size_t i = 0; ok && i < builder->count; i++) {
        char name[COMPACT_NAME_SIZE];
        struct avro_value entry;
        ok = avro_blank(type, &arena, &entry, err) &&
             compact_entry_list(builder->files->view, name_of(builder->files, (int64_t)i, name),
                                &builder->manifests[i].summary, &entry, &arena, err) &&
             avro_writer_add(list, &entry, err);
    }
    arena_free(&arena);
    return ok;
}

/* The last snapshot's two lists, which different releases may have written, become the base. */
static bool fill_lists(const struct builder *builder, const struct records old[2],
                       struct avro_writer lists[2], struct error *err)
{
    char *schema = avro_join_schemas(old[0].file.schema, old[1].file.schema, err);
    bool ok = schema && avro_writer_open(&lists[0], schema, old[1].file.codec, err) &&
              list_old(&lists[0], &old[0], err) && list_old(&lists[0], &old[1], err) &&
              avro_writer_open(&lists[1], schema, old[1].file.codec, err) &&
              list_new(builder, &lists[1], err);
    free(schema);
    return ok;
}

static bool store_lists(struct request *req, const struct builder *builder)
{
    struct compact_manifests *files = builder->files;
    const struct snapshot *last = files->view->state->snapshot;
    snprintf(files->base, sizeof files->base, "manifest-list-%s-0", files->id);
    snprintf(files->delta, sizeof files->delta, "manifest-list-%s-1", files->id);
    struct records old[2] = {0};
    struct avro_writer lists[2] = {0};
    bool ok = records_read(req, builder->table, last->base_manifest_list, &old[0]) &&
              records_read(req, builder->table, last->delta_manifest_list, &old[1]) &&
              (fill_lists(builder, old, lists, &req->error) ||
               error_wrap(&req->error, "%s: its manifest lists", last->source->name)) &&
              store(req, builder, &lists[0], files->base, &files->base_size) &&
              store(req, builder, &lists[1], files->delta, &files->delta_size);
    for (size_t i = 0; i < 2; i++) {
        records_free(&old[i]);
        avro_writer_free(&lists[i]);
    }
    return ok;
}

bool compact_manifests_write(struct request *req, struct compact_manifests *manifests,
                             const struct compact_change *changes, size_t count)
{
    struct builder builder = {manifests, manifests->view->table, .numbers = json_object()};
    bool ok = add_changes(req, &builder, changes, count);
    if (ok) {
        manifests->manifest_count = (int64_t)builder.count;
        struct parallel_loop loop = {manifests->manifest_count, COMPACT_OPENERS, &builder,
                                     store_manifest};
        ok = parallel_run(req, &loop) && store_lists(req, &builder);
    }
    for (size_t i = 0; i < builder.count; i++)
        avro_writer_free(&builder.manifests[i].writer);
    free(builder.manifests);
    json_decref(builder.numbers);
    return ok;
}

static bool remove_file(struct request *req, const struct table *table, const char *name)
{
    char *uri = text_format(&req->error, "%s/manifest/%s", table->root, name);
    bool ok = uri && output_remove(req, table->io, uri);
    free(uri);
    return ok;
}

void compact_manifests_remove(const struct compact_manifests *manifests)
{
    const struct table *table = manifests->view->table;
    struct request cleanup = request_root();
    char name[COMPACT_NAME_SIZE];
    bool ok = !*manifests->base || (remove_file(&cleanup, table, manifests->base) &&
                                    remove_file(&cleanup, table, manifests->delta));
    for (int64_t i = 0; ok && i < manifests->manifest_count; i++)
        ok = remove_file(&cleanup, table, name_of(manifests, i, name));
    if (!ok)
        log_warning(&table->io->log, "unused manifests stay behind: %s", cleanup.error.text);
}
