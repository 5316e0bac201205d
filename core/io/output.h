/* A file that appears whole under its name, or not at all. For one thread at a time.
 * Errors name the output. */
#pragma once

#include "core/io/source.h"

/* Without `force`, a name that exists is EEXIST, now and again at the commit. */
struct output *output_new(struct io *io, const char *uri, bool force, struct error *err);
/* Discards what was not committed. Takes NULL too. */
void output_free(struct output *output);

bool output_write(struct output *output, const void *data, size_t size, struct error *err);
/* Appends a region's bytes, in bounded memory. */
bool output_copy(struct output *output, const struct region *from, struct error *err);
int64_t output_size(const struct output *output);

/* Whether committing would replace `source`, which is open. */
bool output_replaces(const struct output *output, const struct source *source);
bool output_commit(struct output *output, struct error *err);
