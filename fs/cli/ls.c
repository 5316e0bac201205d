#include "fs/cli/browse.h"

#include "core/base/text.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct printer {
    struct call *call;
    gopfs_node *directory;
    bool with_sizes, to_terminal;
    int64_t unreadable;
    bool failed;
    struct error failure;
};

/* A `size` of -1 is unknown. */
static bool print(struct printer *printer, const char *name, enum gopfs_type type, int64_t size)
{
    static const char letters[] = {[GOPFS_DIRECTORY] = 'd', [GOPFS_FILE] = '-', [GOPFS_LINK] = 'l'};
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
    return cli_write(line, (size_t)length, &printer->failure);
}

static int64_t size_of(struct printer *printer, const struct gopfs_entry *entry)
{
    if (entry->type == GOPFS_DIRECTORY || !printer->with_sizes)
        return 0;
    gopfs_request *request = printer->call->request;
    gopfs_node *node;
    if (entry->node)
        node = gopfs_retain(entry->node);
    else
        node = gopfs_lookup(request, printer->directory, entry->name, GOPFS_ONE_NAME);
    if (!node) {
        cli_fail_request(printer->call, request);
        printer->unreadable++;
        return -1;
    }
    struct gopfs_stat status;
    gopfs_stat(node, &status);
    gopfs_release(node);
    return status.size;
}

static int print_entry(void *context, const struct gopfs_entry *entry)
{
    struct printer *printer = context;
    int64_t size = size_of(printer, entry);
    printer->failed = !print(printer, entry->name, entry->type, size);
    return printer->failed;
}

static int print_node(struct call *call, gopfs_node *node)
{
    struct printer printer = {.call = call,
                              .directory = node,
                              .with_sizes = cli_flag(call, "long") != NULL,
                              .to_terminal = isatty(STDOUT_FILENO)};
    struct gopfs_stat status;
    gopfs_stat(node, &status);
    unsigned flags = printer.with_sizes ? GOPFS_WITH_NODES : 0;
    if (status.type != GOPFS_DIRECTORY)
        printer.failed = !print(&printer, status.name, status.type, status.size);
    else if (gopfs_list(call->request, node, 0, flags, print_entry, &printer) != 0)
        return cli_fail_request(call, call->request);

    if (printer.failed)
        return cli_fail(&printer.failure);
    if (!printer.unreadable)
        return EXIT_DONE;
    logger_error(NULL, "ls: entries without a size: %lld", (long long)printer.unreadable);
    return EXIT_FAILED;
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
