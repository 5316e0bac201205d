/* A local file or an s3:// object that appears whole under its name, or not at all. For one thread
 * at a time, in the process that made it. After a failure, free it: that also ends what is still
 * being sent. Errors name the output. */
#pragma once

#include "core/io/source.h"

/* Without `force`, a name that exists is EEXIST, now and again at the commit. */
struct output *output_new(struct request *req, struct io *io, const char *uri, bool force);
/* Discards what was not committed, even after a cancellation. Takes NULL too. */
void output_free(struct output *output);

/* Tells `advance` of all further bytes, a few megabytes at a time, from any thread. */
void output_watch(struct output *output, void (*advance)(void *context, int64_t bytes),
                  void *context);

bool output_write(struct request *req, struct output *output, const void *data, size_t size);
/* Appends a region's bytes, in bounded memory. */
bool output_copy(struct request *req, struct output *output, const struct region *from);
int64_t output_size(const struct output *output);

/* Whether committing would replace `source`, which is open. */
bool output_replaces(const struct output *output, const struct source *source);
/* After any failure but EUNSURE, our bytes are not under the name and never will be. EEXIST means
 * that another writer's are. */
bool output_commit(struct request *req, struct output *output);

/* Removes a local file or an s3:// object. One that is not there counts as removed. As clean-up, it
 * outlasts a cancellation and has a deadline of its own. */
bool output_remove(struct request *req, struct io *io, const char *uri);
