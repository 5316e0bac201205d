#include "core/io/io.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

bool io_check_memory(const struct io *io, const char *what, int64_t bytes, struct error *err)
{
    if (bytes <= max64(cache_limit(io->cache), MIB(64)))
        return true;
    return error_set(err, EFBIG, "%s needs %s; raise the option memory=", what,
                     text_of_size(bytes).text);
}
