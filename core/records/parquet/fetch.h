/* Reads the bytes of chunks. Of a remote file, a miss fetches the small chunks that are wanted
 * along with it, in few requests that run at once. One thread at a time. */
#pragma once

#include "core/records/parquet/footer.h"

/* Set the first four members. It borrows what they point to. */
struct chunk_fetcher {
    struct source *source;
    const struct parquet_footer *footer;
    bool *chosen;          /* for each leaf */
    struct range expected; /* rows */

    struct range *plan; /* a request each, in the file's order */
    size_t count, capacity;
};

/* Reads a range inside a chunk, which lies inside the file. If the chunk is too large to come
 * whole, a miss fetches no less than `ahead` bytes of it. */
bool chunk_fetch(struct request *req, struct chunk_fetcher *fetcher, int64_t group, size_t leaf,
                 const struct piece *piece, int64_t ahead);
void chunk_fetcher_free(struct chunk_fetcher *fetcher);
