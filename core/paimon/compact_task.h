/* A task of compaction as its steps share it: live files of one column that one file can replace.
 */
#pragma once

#include "core/pack/blob.h"
#include "core/pack/pack.h"
#include "core/paimon/compact.h"
#include "core/paimon/rows.h"

/* Paimon refuses a pack beyond these. */
#define PAIMON_LARGEST_INDEX MIB(16)
#define PAIMON_MOST_INDEX_BYTES MIB(64)

enum { COMPACT_OPENERS = 16, COMPACT_NAME_SIZE = 80 };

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

/* Why these files, in which every overlap is complete, can't become one; or NULL. */
const char *compact_obstacle(const struct compact_view *view, const struct compact_task *task);
/* The normal file that holds the first of these rows, or NULL. */
const struct table_file *compact_anchor(const struct compact_view *view, struct range rows);
bool compact_same_bucket(const struct table_file *a, const struct table_file *b);
/* The position of one of the inputs. */
size_t compact_input_number(const struct compact_task *task, const struct table_file *file);
/* The input that the output lies beside, and whose entry is the model for the output's. */
const struct table_file *compact_model(const struct compact_task *task);

/* An output's name is a stem, which is a digest of its task's JSON, and a random part. So a file
 * shows which task it was written for, and two runs of one task share no file. */
bool compact_stem(const json_t *task, char stem[COMPACT_NAME_SIZE], struct error *err);
enum { COMPACT_STEM_LENGTH = 43 };
/* The caller frees it. */
char *compact_output_uri(struct request *req, const struct compact_task *task, const char *name);

/* One of the two is set. */
struct compact_file {
    struct pack *pack;
    struct blob *blob;
};

bool compact_file_open(struct request *req, struct source *source, enum file_kind kind,
                       struct compact_file *out);
void compact_file_close(struct compact_file *file);

/* Calls `visit` for the task's rows in order. `from` is the open input of a value, and else NULL.
 */
struct compact_visitor {
    bool (*visit)(struct request *req, void *context, const struct row_span *span,
                  const struct compact_file *from);
    void *context;
};
bool compact_walk(struct request *req, const struct compact_task *task,
                  struct compact_visitor visitor);

/* What the output will hold, by the inputs' footers. */
struct compact_size {
    int64_t bytes; /* without its own footer */
    int64_t index_bytes, largest_index;
};

bool compact_measure(struct request *req, const struct compact_task *task,
                     struct compact_size *out);
/* Whether Paimon reads a pack of that size. */
bool compact_size_fits(struct compact_size size);
/* Compares the footer of a written file with the inputs', row by row. */
bool compact_check_output(struct request *req, const struct compact_task *task, const char *name,
                          int64_t size);
