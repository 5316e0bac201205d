#include "fs/tree/about.h"

#include "fs/tree/files.h"
#include "fs/tree/heat.h"
#include "fs/tree/members.h"
#include "fs/tree/tables.h"

#include <unistd.h>

/* Whatever its numbers, so that a size from one lookup is true of the next. */
enum { STATS_SIZE = 1024 };

static const char readme[] =
    "This is a gopfs mount. Each video is a directory, and reading one of its files fetches only\n"
    "the bytes behind it. clips/, frames/ and rows/ list as empty: open their files by name.\n"
    "\n"
    "In a video's directory:\n"
    "  video.mp4                  the stored bytes (.mov, .mkv, ... as fits)\n"
    "  meta.json                  codec, size, frames, duration; `error` if it can't be sliced\n"
    "  gops.jsonl                 one line a GOP\n"
    "  frames.json                each frame's pts, duration and key_frame\n"
    "  gops/42.mp4                the frames from keyframe 42 up to the next, without audio\n"
    "  clips/360-450.mp4          frames 360 to 449, with audio; 360-.mp4 runs to the end\n"
    "  clips/12s-15.5s.mp4        the frames that start in that time; also 12000ms-15500ms.mp4\n"
    "  clips/360-450.npy          those frames as a NumPy array (N, H, W, 3), uint8 RGB\n"
    "  frames/123.png .jpg .npy   one frame, upright\n"
    "  frames/12.5s.png           the frame on screen at that time; also 12500ms.png\n"
    "  frames/123@224x224.npy     stretched to that size; any decoded file takes @WxH\n"
    "  frames/123.rgb48.npy .png  RGB in 16 bits\n"
    "  frames/123.luma.npy .png   the stored luma or grey values, in 16 bits\n"
    "  frames/sheet.jpg           a contact sheet\n"
    "\n"
    "In a pack's directory:\n"
    "  000000/ ...                its videos\n"
    "  pack.json                  how many videos, rows and runs it holds\n"
    "  rows/77.png .jpg .npy      a symlink to the frame of row 77; takes @WxH, .rgb48, .luma\n"
    "  rows/77.json               the row's kind, video and frame\n"
    "\n"
    "In a blob file's directory:\n"
    "  blob.json                  how many rows, values, NULLs and placeholders it holds\n"
    "  000077.jpg                 the value of row 77; any extension opens it\n"
    "  000077/                    an array's or a map's elements; by name only, a video value\n"
    "\n"
    "In a Paimon table's directory, below latest/, snapshots/12/ or tags/NAME/:\n"
    "  snapshot.json              Paimon's file\n"
    "  COLUMN/rows/77.png .json   as above, by row id; in a blob column, rows/77 is the value\n"
    "  COLUMN/files/              the column's packs or blob files\n"
    "\n"
    "Frames, GOPs and rows count from 0, with any zero padding. A size comes before a precision:\n"
    "123@64x64.luma.npy. A name that is out of range doesn't exist. Any other failure has a line\n"
    "in the mount's log: syslog, the file of -o log=, or stderr with -f.\n"
    "\n"
    ".gopfs/stats.json counts requests, bytes, cache hits and memory.\n"
    ".gopfs/heat.jsonl counts the frames that were read, for `gopfs rewrite --hot`.\n";

static struct node *make_readme(struct request *req, struct node_slot slot)
{
    return text_node(slot, cursor_of(readme, strlen(readme)), &req->error);
}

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

static struct node *make_stats(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    struct node *node = NULL;
    if (write_stats(slot.context, &text, &req->error))
        node = changing_text_node(slot, cursor_of(text.data, text.size), &req->error);
    buffer_free(&text);
    return node;
}

static struct node *make_heat(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    struct node *node = NULL;
    if (heat_write(slot.context->heat, &text, &req->error))
        node = changing_text_node(slot, cursor_of(text.data, text.size), &req->error);
    buffer_free(&text);
    return node;
}

static struct node *make_latest(struct request *req, struct node_slot slot)
{
    struct buffer text = {0};
    struct node *node = NULL;
    if (tables_write_latest(slot.context->tables, &text, &req->error))
        node = changing_text_node(slot, buffer_cursor(&text), &req->error);
    buffer_free(&text);
    return node;
}

static const struct node_member members[] = {
    {"README.txt", .make = make_readme},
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
