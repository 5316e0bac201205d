#include "fs/cli/browse.h"

#include <stdlib.h>

#define PIECE MIB(1)

static bool write_file(struct request *req, const struct call *call, struct node *node)
{
    int64_t size = node_status(node).size;
    void *piece = allocate(1, (size_t)min64(size, PIECE), &req->error);
    struct range range = {0, 0};
    bool ok = piece != NULL;
    /* At least one read, which is what a directory fails. */
    for (bool more = ok; more; more = ok && range.end < size) {
        range = (struct range){range.end, min64(range.end + PIECE, size)};
        cli_renew_deadline(call);
        ok = node_read(req, node, range, piece) &&
             cli_write(piece, (size_t)range_length(range), &req->error);
    }
    free(piece);
    return ok;
}

static int run(struct call *call)
{
    return browse(call, call->arguments[0], write_file);
}

const struct command cat_command = {
    .name = "cat",
    .usage = "SOURCE PATH",
    .summary = "Write one file of the tree to standard output, without a mount",
    .details = "For example: gopfs cat demo.video 000000/frames/12.5s.png > frame.png\n",
    .reads = true,
    .least = 1,
    .most = 1,
    .run = run,
};
