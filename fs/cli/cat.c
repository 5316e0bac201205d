#include "core/base/numbers.h"
#include "fs/cli/browse.h"

#include <stdlib.h>

#define PIECE MIB(1)

static int copy_out(struct call *call, gopfs_node *node, int64_t size, void *piece)
{
    int64_t offset = 0;
    /* At least one read, which is what a directory fails. */
    do {
        int64_t got = gopfs_read(call->request, node, piece, PIECE, offset);
        if (got < 0)
            return cli_fail_request(call, call->request);
        struct error err;
        if (!cli_write(piece, (size_t)got, &err))
            return cli_fail(&err);
        offset += got;
    } while (offset < size);
    return EXIT_DONE;
}

static int write_file(struct call *call, gopfs_node *node)
{
    struct gopfs_stat file;
    gopfs_stat(node, &file);
    struct error err;
    void *piece = allocate(1, (size_t)min64(file.size, PIECE), &err);
    if (!piece)
        return cli_fail(&err);
    int status = copy_out(call, node, file.size, piece);
    free(piece);
    return status;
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
