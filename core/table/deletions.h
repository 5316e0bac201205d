/* Deleted rows: the index manifest says where each deletion vector is, and a vector is read when a
 * row of its range is first asked for. */
#pragma once

#include "core/table/state.h"

/* Fills `state->deletions` from the state's arena, once it has its files. */
bool deletions_load(struct table_state *state, struct error *err);
/* Thread-safe. */
bool deletions_contain(const struct table_state *state, int64_t row, bool *deleted,
                       struct error *err);
