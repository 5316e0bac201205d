/* The headers of a request to `gopfs serve`. */
#include "fs/serve/header_values.c" /* NOLINT(bugprone-suspicious-include): not in the library */
#include "tests/fuzz/fuzz.h"

static void try_range(const char *text, int64_t size)
{
    struct range bytes;
    enum range_answer answer = header_range(text, size, &bytes);
    if (answer == RANGE_WHOLE)
        REQUIRE(bytes.start == 0 && bytes.end == size);
    if (answer == RANGE_PART)
        REQUIRE(0 <= bytes.start && bytes.start < bytes.end && bytes.end <= size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(cursor_of(data, size));
    try_range(text, 0);
    try_range(text, 1000);
    try_range(text, INT64_MAX);
    header_has_etag(text, "\"a\"");
    header_wants_json(text);
    free(text);
    return 0;
}
