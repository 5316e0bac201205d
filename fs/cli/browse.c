#include "fs/cli/browse.h"

#include "core/base/text.h"

#include <stdlib.h>

gopfs_tree *browse_open(struct call *call, const char *hidden)
{
    struct error err;
    gopfs_tree *tree = NULL;
    char *hide = text_format(&err, "hide=%s", hidden ? hidden : "");
    const char **options = allocate(call->option_count + 3, sizeof *options, &err);
    if (!hide || !options) {
        cli_fail(&err);
        goto done;
    }
    size_t count = 0;
    for (; count < call->option_count; count++)
        options[count] = call->option_texts[count];
    if (hidden)
        options[count++] = hide;
    if (call->list)
        options[count] = "list";

    const char *source = call->list ? call->list : call->source;
    tree = gopfs_open(call->request, source, options, logger_warn, &call->logger);
    if (!tree)
        cli_fail_request(call, call->request);
done:
    free(options);
    free(hide);
    return tree;
}

int browse(struct call *call, const char *path, int (*use)(struct call *call, gopfs_node *node))
{
    gopfs_tree *tree = browse_open(call, NULL);
    if (!tree)
        return EXIT_FAILED;
    int status;
    gopfs_node *node = gopfs_lookup(call->request, gopfs_root(tree), path, 0);
    if (node)
        status = use(call, node);
    else
        status = cli_fail_request(call, call->request);
    gopfs_release(node);
    gopfs_close(tree);
    return status;
}
