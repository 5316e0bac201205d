/* What the fuzzers share. Besides what the sanitizers see, each checks the promises of the headers
 * on whatever input is accepted. */
#pragma once

#include "core/base/buffer.h"
#include "core/io/source.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *file, int line, const char *what);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
/* For a call that must succeed, and fills `err` if it doesn't. */
#define REQUIRE_OK(call, err) ((call) ? (void)0 : fuzz_fail(__FILE__, __LINE__, (err)->text))

/* Passes `ok` on. A failure must blame the input, not the machine. */
static inline bool fuzz_accepted(bool ok, const struct error *err)
{
    REQUIRE_OK(ok || error_is_permanent(err) || err->code == EFBIG, err);
    return ok;
}

/* An open source with these bytes and a cache of its own. One at a time. */
struct source *fuzz_source(struct cursor bytes);
void fuzz_source_free(struct source *source);

/* Copies for the caller to free. Nothing follows the bytes, so ASan sees a read past them. */
uint8_t *fuzz_copy(struct cursor bytes);
char *fuzz_text(struct cursor bytes);
