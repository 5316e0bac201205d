#include "tests/fuzz/fuzz.h"

#include "core/storage/storage.h"

#include <libavutil/log.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
    abort();
}

struct source *fuzz_source(struct cursor bytes)
{
    static int file = -1;
    if (file < 0) {
        file = memfd_create("input", MFD_CLOEXEC);
        av_log_set_level(AV_LOG_QUIET);
    }
    REQUIRE(pwrite(file, bytes.data, bytes.left, 0) == (ssize_t)bytes.left);
    REQUIRE(ftruncate(file, (off_t)bytes.left) == 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    struct options options = options_default();
    options.memory = MIB(64);
    options.cache_dir = "";
    options.scan_limit = 0; /* libavformat's parsers have fuzzers of their own */
    struct request attempt = {.deadline = NO_DEADLINE};
    struct io *io = io_new(&attempt, &options);
    REQUIRE_OK(io, &attempt.error);
    struct source *source = source_new(io, path, NULL, &attempt.error);
    REQUIRE_OK(source, &attempt.error);
    REQUIRE_OK(source_open(&attempt, source, SOURCE_TAIL), &attempt.error);
    return source;
}

void fuzz_source_free(struct source *source)
{
    struct io *io = source->io;
    source_release(source);
    io_free(io);
}

static void *copy_with_zeros(struct cursor bytes, size_t zeros)
{
    struct error err;
    void *copy = allocate(bytes.left + zeros, 1, &err);
    REQUIRE_OK(copy, &err);
    return bytes.left ? memcpy(copy, bytes.data, bytes.left) : copy;
}

uint8_t *fuzz_copy(struct cursor bytes)
{
    return copy_with_zeros(bytes, 0);
}

char *fuzz_text(struct cursor bytes)
{
    return copy_with_zeros(bytes, 1);
}
