#include "fs/cli/browse.h"

#include "core/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct printer {
    const struct call *call;
    struct node *directory;
    bool with_sizes, to_terminal;
    int64_t unreadable;
    struct error *err;
    bool failed;
};

/* A `size` of -1 is unknown. */
static bool print(struct printer *printer, const char *name, enum node_type type, int64_t size)
{
    static const char letters[] = {[NODE_DIRECTORY] = 'd', [NODE_FILE] = '-', [NODE_LINK] = 'l'};
    char escaped[4 * NAME_MAX + 8], line[sizeof escaped + 32];
    int length = 0;
    if (printer->to_terminal) {
        text_escape(name, escaped, sizeof escaped);
        name = escaped;
    }
    if (printer->with_sizes && size < 0)
        length = snprintf(line, sizeof line, "%c %12s %s\n", letters[type], "?", name);
    else if (printer->with_sizes)
        length =
            snprintf(line, sizeof line, "%c %12lld %s\n", letters[type], (long long)size, name);
    else
        length = snprintf(line, sizeof line, "%s\n", name);
    return cli_write(line, (size_t)length, printer->err);
}

static int64_t size_of(struct printer *printer, const struct entry *entry)
{
    if (entry->type == NODE_DIRECTORY || !printer->with_sizes)
        return 0;
    struct request lookup = request_child(printer->call->request), *req = &lookup;
    struct node *node =
        entry->node ? node_retain(entry->node) : node_lookup(req, printer->directory, entry->name);
    if (!node) {
        cli_fail(&req->error);
        printer->unreadable++;
        return -1;
    }
    int64_t size = node_status(node).size;
    node_release(node);
    return size;
}

static bool print_entry(void *context, const struct entry *entry)
{
    struct printer *printer = context;
    printer->failed = !print(printer, entry->name, entry->type, size_of(printer, entry));
    cli_renew_deadline(printer->call);
    return !printer->failed;
}

static bool print_node(struct request *req, const struct call *call, struct node *node)
{
    struct printer printer = {call, node, cli_flag(call, "long") != NULL, isatty(STDOUT_FILENO),
                              .err = &req->error};
    struct node_status status = node_status(node);
    if (status.type != NODE_DIRECTORY)
        return print(&printer, node_name(node), status.type, status.size);
    struct listing listing = {0, printer.with_sizes, print_entry, &printer};
    if (!node_list(req, node, &listing) || printer.failed)
        return false;
    return !printer.unreadable || error_set(&req->error, EIO, "ls: entries without a size: %lld",
                                            (long long)printer.unreadable);
}

static int run(struct call *call)
{
    return browse(call, call->argument_count ? call->arguments[0] : "", print_node);
}

const struct command ls_command = {
    .name = "ls",
    .usage = "SOURCE [PATH]",
    .summary = "List a directory of the tree, without a mount",
    .flags = (const struct flag[]){{"long", 'l', NULL, "put type and size before each name"}, {0}},
    .reads = true,
    .most = 1,
    .run = run,
};
