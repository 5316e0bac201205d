#include "fs/cli/browse.h"

int browse(struct call *call, const char *path,
           bool (*use)(struct request *req, const struct call *call, struct node *node))
{
    struct request *req = call->request;
    cli_renew_deadline(call);
    struct tree *tree = tree_open(req, call->io, call->source, call->list, NULL);
    cli_renew_deadline(call);
    struct node *node = tree ? tree_resolve(req, tree, path) : NULL;
    cli_renew_deadline(call);
    bool ok = node && use(req, call, node);
    node_release(node);
    tree_free(tree);
    return ok ? EXIT_DONE : cli_fail(&req->error);
}
