#include "fs/tree/about.h"

#include "core/decode/decoder_pool.h"
#include "core/net/hub.h"
#include "fs/tree/failures.h"
#include "fs/tree/files.h"
#include "fs/tree/heat.h"
#include "fs/tree/members.h"
#include "fs/tree/readme.h"
#include "fs/tree/tables.h"

#include <unistd.h>

/* Whatever its numbers, so that a size from one lookup is true of the next. */
enum { STATS_SIZE = 1024 };

static json_t *describe_stats(struct node_context *context)
{
    struct io *io = context->io;
    struct cache_stats cache = cache_stats(io->cache);
    const struct {
        const char *name;
        int64_t value;
    } counters[] = {
        {"requests", io->requests},
        {"bytes", io->bytes},
        {"retries", io->retries},
        {"cache_hits", cache.hits},
        {"cache_misses", cache.misses},
        {"disk_hits", io->disk_hits},
        {"pictures", decoder_pool_pictures(context->decoders)},
        {"memory", cache.used},
        {"memory_limit", cache.limit},
        {"memory_budget", io->options.memory},
        {"nodes", context->nodes},
        {"node_memory", context->node_bytes},
        {"pid", getpid()},
    };
    json_t *stats = json_object();
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        json_put(&stats, counters[i].name, json_integer(counters[i].value));
    return stats;
}

static bool write_stats(struct node_context *context, struct buffer *out, struct error *err)
{
    if (!json_write(describe_stats(context), true, out, err))
        return false;
    /* The padding goes before the last newline. */
    out->size--;
    buffer_printf(out, "%*s", STATS_SIZE - (int)out->size, "\n");
    return buffer_check(out, err);
}

/* Frees `text`. */
static struct node *report_node(struct node_slot slot, bool is_written, struct buffer *text,
                                struct error *err)
{
    struct node *node = is_written ? changing_text_node(slot, buffer_cursor(text), err) : NULL;
    buffer_free(text);
    return node;
}

static struct node *make_stats(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    bool ok = write_stats(slot.context, &text, &req->error);
    return report_node(slot, ok, &text, &req->error);
}

static struct node *make_heat(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    bool ok = heat_write(slot.context->heat, &text, &req->error);
    return report_node(slot, ok, &text, &req->error);
}

static struct node *make_errors(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    bool ok = failures_write(slot.context->failures, &text, &req->error);
    return report_node(slot, ok, &text, &req->error);
}

static struct node *make_latest(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    bool ok = tables_write_latest(slot.context->tables, &text, &req->error);
    if (ok)
        ok = hub_write_commits(slot.context->io->hub, &text, &req->error);
    return report_node(slot, ok, &text, &req->error);
}

static const struct node_member members[] = {
    {"README.txt", .make = readme_node},
    {"errors.jsonl", .make = make_errors},
    {"heat.jsonl", .make = make_heat},
    {"stats.json", .make = make_stats},
    {"latest.json", .make = make_latest, .by_name = true},
    {0},
};

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    return members_lookup(req, members, directory, name);
}

static bool list(struct request *req, struct node *directory, const struct node_listing *listing)
{
    (void)req;
    (void)directory;
    members_list(members, 0, listing);
    return true;
}

struct node *about_node(struct node_slot slot, struct error *err)
{
    static const struct node_ops ops = {.type = NODE_DIRECTORY, .lookup = lookup, .list = list};
    return node_new(slot, &(struct node_parts){.ops = &ops}, err);
}
