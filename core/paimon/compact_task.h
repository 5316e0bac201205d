/* A task of compaction as its steps share it: live files of one column that one file can replace.
 * Threads may share a task once it is read. */
#pragma once

#include "core/paimon/compact_view.h"

/* How many of a table's files are opened or written at once. */
enum { COMPACT_THREADS = 16 };
/* Room for the name of any file that compaction writes. */
enum { COMPACT_NAME_SIZE = 80 };

/* Its pointers borrow from a view. */
struct compact_task {
    struct table *table;
    const struct column *column;
    int64_t snapshot; /* that it was planned on */
    struct range rows;
    size_t count;
    const struct table_file **inputs; /* by first row id, then name */
};

/* Checks a task's JSON against the view. ESTALE if it has been overtaken, EINVAL if it was never
 * sound. Free it after a failure too. */
bool compact_task_read(const struct compact_view *view, const json_t *json,
                       struct compact_task *out, struct error *err);
void compact_task_free(struct compact_task *task);
json_t *compact_task_json(const struct compact_task *task);

/* Why these files, in which every overlap is complete, can't become one; or NULL. It reorders the
 * inputs while it runs. */
const char *compact_obstacle(const struct compact_view *view, const struct compact_task *task);
/* The normal file that holds the first of these rows, or NULL. */
const struct table_file *compact_anchor(const struct compact_view *view, struct range rows);
bool compact_same_bucket(const struct table_file *a, const struct table_file *b);
/* The position among the inputs that the file has, or would have. */
size_t compact_input_number(const struct compact_task *task, const struct table_file *file);
/* The input that the output lies beside, and whose entry is the model for the output's. */
const struct table_file *compact_model(const struct compact_task *task);

/* An output's name is a stem, which is a digest of its task's JSON, and a random part. So a file
 * shows which task it was written for, and two runs of one task share no file. */
bool compact_stem(const json_t *task, char stem[COMPACT_NAME_SIZE], struct error *err);
#define COMPACT_PREFIX "data-gopfs-"
enum { COMPACT_STEM_LENGTH = 43 };
/* The caller frees it. */
char *compact_output_uri(struct request *req, const struct compact_task *task, const char *name);
