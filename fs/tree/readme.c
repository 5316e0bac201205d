#include "fs/tree/readme.h"

#include "fs/tree/examples.h"

#include <stdlib.h>

/* What the examples leave of it is padding, so that the size is known before they are. */
enum { EXAMPLES_ROOM = 1536 };

static const char opening[] =
    "This is a gopfs tree. Each video is a directory, and reading one of its files fetches only\n"
    "the bytes behind it. clips/, frames/ and rows/ list as empty: open their files by name.\n"
    "If that fails, the last line of .gopfs/errors.jsonl says why.\n"
    "\n"
    "These work here, from the top of the tree:\n";

static const char guide[] =
    "\n"
    "In a video's directory. N, A and B are frames, or times such as 12.5s or 12500ms:\n"
    "  video.EXT                the stored bytes\n"
    "  meta.json                codec, size, frames, duration; `error` if it can't be sliced\n"
    "  gops.jsonl, frames.json  one line a GOP; each frame's pts, duration and key_frame\n"
    "  gops/K.mp4               the frames from keyframe K up to the next, without audio\n"
    "  clips/A-B.mp4            from A up to B, with audio; without B, to the end\n"
    "  clips/A-B@encode.mp4     encoded anew, so exact in any player and browser\n"
    "  clips/A-B.y4m            uncompressed, and exact in any player\n"
    "  clips/A-B.npy .jpg       a NumPy array (frames, H, W, 3) of uint8 RGB; a contact sheet\n"
    "  clips/A-B@step=K.npy     every Kth; @count=K spreads K, @fps=K takes K a second\n"
    "  clips/A-B.wav .audio.npy the sound, as 16-bit PCM or float32; takes @rate=HZ, @mono\n"
    "  frames/N.png .jpg .npy   one frame, upright; @nearest takes the nearest to a time\n"
    "  frames/N,N,N.npy         those frames, in that order; N,.npy is a list of one\n"
    "gops/ and clips/ have .mkv or .mov where MP4 can't hold the video: see meta.json's "
    "extension.\n"
    "NAME.d/ is the directory of any video NAME, also of one that stays a file, such as a GIF.\n"
    "\n"
    "Any decoded file takes, in any order before its extension:\n"
    "  @WxH                     stretched to that size; @Wx and @xH keep the shape\n"
    "  @fit=cover, @fit=pad     cut or padded to that size instead\n"
    "  @crop=WxH+LEFT+TOP       that rectangle, before any scaling\n"
    "  .rgb48, .luma            last, for .npy and .png: RGB or the stored luma, in 16 bits\n"
    "\n"
    "In a pack's directory, beside its videos and pack.json:\n"
    "  rows/R.png .jpg .npy     the frame of row R; R.json tells which that is\n"
    "  rows/R,R,R.npy, A-B.npy  a batch of rows, from any of its videos\n"
    "  rows/A-B.mp4 .wav        the clip, if the rows are frames of one video\n"
    "In a blob file's directory, beside blob.json:\n"
    "  R.EXT, R/                row R's value, by any extension; its elements, or its video\n"
    "In a Paimon table's directory, below latest/, snapshots/ID/ or tags/NAME/:\n"
    "  rows/R.json, A-B.jsonl   the columns in Parquet, by row id\n"
    "  COLUMN/rows/             as in a pack; in a blob column, R is the value\n"
    "  COLUMN/files/            the column's packs or blob files\n"
    "In a LeRobot dataset's directory:\n"
    "  episodes/E/              episode.json, data.jsonl, and a video's directory for each camera\n"
    "  rows/R.json, A-B.jsonl   rows by their index\n"
    "  rows/CAMERA/             their frames, as in a pack\n"
    "\n"
    "All count from 0, with any zero padding. Every directory has an index.html, by name only.\n"
    ".gopfs/stats.json counts requests, bytes, cache hits and memory.\n"
    ".gopfs/heat.jsonl counts the frames that were read, for `gopfs rewrite --hot`.\n";

enum { README_SIZE = sizeof opening - 1 + EXAMPLES_ROOM + sizeof guide - 1 };

struct readme_data {
    _Atomic(char *) text; /* NULL until it is read */
};

static char *make_text(struct request *req, struct node *root)
{
    struct buffer text = {0};
    buffer_put_text(&text, opening);
    examples_write(req, root, EXAMPLES_ROOM, &text);
    if (request_is_cancelled(req)) {
        buffer_free(&text);
        request_check(req);
        return NULL;
    }
    /* The padding goes before the last newline. */
    buffer_put(&text, guide, strlen(guide) - 1);
    buffer_printf(&text, "%*s", README_SIZE - (int)text.size, "\n");
    return buffer_take_text(&text, &req->error);
}

static bool read_readme(struct request *req, struct node *node, struct range range, void *out)
{
    struct readme_data *data = node_data(node);
    if (!data->text) {
        char *text = make_text(req, node_parent(node_parent(node)));
        if (!text)
            return false;
        char *none = NULL;
        if (!atomic_compare_exchange_strong(&data->text, &none, text))
            free(text);
    }
    memcpy(out, data->text + range.start, (size_t)range_length(range));
    return true;
}

static void free_readme(struct node *node)
{
    struct readme_data *data = node_data(node);
    free(data->text);
}

struct node *readme_node(struct request *req, struct node_slot slot)
{
    static const struct node_ops ops = {
        .type = NODE_FILE, .changes = true, .read = read_readme, .free = free_readme};
    struct readme_data data = {NULL};
    struct node_parts parts = {
        .ops = &ops, .size = README_SIZE, .data = &data, .data_size = sizeof data};
    return node_new(slot, &parts, &req->error);
}
