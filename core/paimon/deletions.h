/* Deleted rows: the index manifest says where each deletion vector is, and a vector is read when a
 * row of its range is first asked for. */
#pragma once

#include "core/paimon/state.h"

/* Fills `state->deletions` from the state's arena, once it has its files. */
bool deletions_load(struct request *req, struct table_state *state);
/* Thread-safe. */
bool deletions_contain(struct request *req, const struct table_state *state, int64_t row,
                       bool *deleted);
