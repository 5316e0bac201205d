/* What the footers of a task's inputs tell: where each row comes from, the output's size, and
 * whether a written file has the right rows. Thread-safe. */
#pragma once

#include "core/paimon/compact_task.h"
#include "core/paimon/rows.h"

/* Calls `visit` for the task's rows in order. `from` is the footer of the input that has a
 * value, and else NULL. */
struct compact_visitor {
    bool (*visit)(struct request *req, void *context, const struct row_span *span,
                  const struct dedicated_footer *from);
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
