/* Compaction of a table's `.video` and `.blob` files, in three steps that any scheduler can drive:
 * plan, run each task, commit. Tasks and results are JSON and are not trusted: each step checks
 * them against the table as it is then. */
#pragma once

#include "core/paimon/compact_commit.h"
#include "core/paimon/compact_history.h"
#include "core/paimon/compact_plan.h"
#include "core/paimon/compact_run.h"
#include "core/paimon/compact_view.h"
