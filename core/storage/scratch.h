/* A temporary file that is written once and then read as a source. It has no name, so it goes with
 * the process however that ends. For one thread at a time. */
#pragma once

#include "core/io/source.h"

/* It lies beside `output`, since /tmp is often memory; for a remote one, in $TMPDIR or /var/tmp. */
struct scratch *scratch_new(const char *output, struct error *err);
/* Takes NULL too. */
void scratch_free(struct scratch *scratch);

/* For reading and writing. */
int scratch_descriptor(const struct scratch *scratch);
/* Ends the writing, once. The region is valid until the scratch is freed. */
bool scratch_read(struct request *req, struct scratch *scratch, struct io *io, struct region *out);
/* Says where the file lies, if the error is one of space. Returns false. */
bool scratch_explain_error(const struct scratch *scratch, struct error *err);
