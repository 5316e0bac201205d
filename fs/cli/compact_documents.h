/* The plans and results of `gopfs compact`: read from files, and told to people. */
#pragma once

#include "core/paimon/compact.h"

/* Appends each JSON object of a file, or of standard input for "-", to the array `documents`. */
bool compact_read_documents(const char *path, json_t *documents, struct error *err);
/* Writes one to standard output, and flushes that. */
bool compact_print_document(json_t *document, bool indented, struct error *err);

/* The sum of a number over a plan's tasks. */
int64_t compact_plan_total(const json_t *plan, const char *key);

void compact_print_plan(const json_t *plan);
void compact_print_outcome(const struct compact_outcome *outcome);
/* Says what the plan leaves to other programs, if anything. */
void compact_print_rest(const json_t *plan, FILE *out);
