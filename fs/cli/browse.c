#include "fs/cli/browse.h"

int browse(struct call *call, const char *path,
           bool (*use)(const struct call *call, struct node *node, struct error *err))
{
    struct error err;
    cli_renew_deadline(call);
    struct tree *tree = tree_open(call->io, call->source, call->list, NULL, &err);
    cli_renew_deadline(call);
    struct node *node = tree ? tree_resolve(tree, path, &err) : NULL;
    cli_renew_deadline(call);
    bool ok = node && use(call, node, &err);
    node_release(node);
    tree_free(tree);
    return ok ? EXIT_DONE : cli_fail(&err);
}
