#include "fs/tree/about.h"

#include "core/decode/decoder_pool.h"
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
    "  clips/360-450@encode.mp4   encoded anew, so exact in any player and browser\n"
    "  clips/360-450.y4m          uncompressed, and exact in any player\n"
    "  clips/360-450.npy          a NumPy array (N, H, W, 3), uint8 RGB\n"
    "  clips/0-64@step=4.npy      every fourth; @count=16 spreads 16, @fps=2 takes two a second\n"
    "  clips/0-@count=16.jpg      a contact sheet, labelled with frames and times\n"
    "  clips/0-90.wav .audio.npy  the sound, as 16-bit PCM or float32; takes @rate=16000, @mono\n"
    "  frames/123.png .jpg .npy   one frame, upright\n"
    "  frames/12.5s.png           the frame on screen at that time, or with @nearest the nearest\n"
    "  frames/3,17,2.5s.npy       those frames, in that order; 3,.npy is a list of one\n"
    "  frames/sheet.jpg           a contact sheet of keyframes\n"
    "gops/ and clips/ have .mkv or .mov where MP4 can't hold the video: see meta.json's extension.\n"
    "NAME.d/ is the directory of any video NAME, also of a .gif or .h264, which stays a file.\n"
    "\n"
    "Any decoded file takes, in any order before its extension:\n"
    "  @224x224                   stretched to that size; @256x and @x256 keep the shape\n"
    "  @fit=cover, @fit=pad       cut or padded to that size instead\n"
    "  @crop=320x240+16+8         that rectangle (size, left, top), before any scaling\n"
    "  .rgb48, .luma              last, for .npy and .png: RGB or the stored luma, in 16 bits\n"
    "\n"
    "In a pack's directory:\n"
    "  000000/ ...                its videos\n"
    "  pack.json                  how many videos, rows and runs it holds\n"
    "  rows/5,900,31@224x224.npy  a batch of rows, from any of its videos; also rows/100-164.npy\n"
    "  rows/100-164.mp4 .wav      a symlink to the clip, if the rows are frames of one video\n"
    "  rows/77.png .jpg .npy      a symlink to the frame of row 77\n"
    "  rows/77.json               the row's kind, video and frame\n"
    "\n"
    "In a blob file's directory:\n"
    "  blob.json                  how many rows, values, NULLs and placeholders it holds\n"
    "  000077.jpg                 the value of row 77; any extension opens it\n"
    "  000077/                    an array's or a map's elements; by name only, a video value\n"
    "\n"
    "In a Paimon table's directory, below latest/, snapshots/12/ or tags/NAME/:\n"
    "  snapshot.json              Paimon's file\n"
    "  COLUMN/rows/               as above, by row id; in a blob column, rows/77 is the value\n"
    "  COLUMN/files/              the column's packs or blob files\n"
    "\n"
    "Frames, GOPs and rows count from 0, with any zero padding. A name that is malformed or out of\n"
    "range doesn't exist. The mount's log says what is wrong with it, and has a line for any other\n"
    "failure: it is syslog, the file of -o log=, or stderr with -f.\n"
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
