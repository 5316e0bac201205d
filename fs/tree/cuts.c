/* `gops/` and `clips/`: stretches of a video as files of their own. */
#include "fs/tree/node.h"

#include "core/decode/images.h"
#include "fs/tree/heat.h"
#include "fs/tree/names.h"

enum { GOP_DIGITS = 6 };

static bool read_cut(struct request *req, struct node *node, struct range range, void *out)
{
    struct video *video = video_of(req, node);
    const struct cut *cut = node_data(node);
    bool ok = video && cut_read(req, video, cut, range, out);
    if (ok)
        heat_note(req, node, range, cut->frames);
    cache_release(video);
    return ok;
}

static struct node *cut_node(struct request *req, struct slot slot, const struct video *video,
                             const struct cut *cut)
{
    static const struct node_ops kind = {NODE_FILE, .read = read_cut};
    struct node_parts parts = {&kind, .data = cut, sizeof *cut};
    return cut_size(req, video, cut, &parts.size) ? node_new(slot, &parts, &req->error) : NULL;
}

static struct node *gop_node(struct request *req, struct slot slot, const struct video *video,
                             int64_t gop)
{
    struct cut cut = {.audio = false};
    return video_gop(req, video, gop, &cut.frames) ? cut_node(req, slot, video, &cut) : NULL;
}

static struct node *lookup_gop(struct request *req, struct node *directory, const char *name)
{
    int64_t gop;
    if (!name_to_number(name, ".mp4", &gop))
        return node_absent(&req->error);
    struct video *video = video_of(req, directory);
    struct node *node = video ? gop_node(req, slot_in(directory, name), video, gop) : NULL;
    cache_release(video);
    return node;
}

static bool list_gops(struct request *req, struct node *directory,
                      const struct node_listing *listing)
{
    struct video_location place;
    struct gop_list *gops = place_of(req, directory, &place) ? gop_list_open(req, &place) : NULL;
    if (!gops)
        return source_failed(&req->error);
    int64_t count = gops->keyframes->count;
    cache_release(gops);

    int width = (int)max64(GOP_DIGITS, decimal_width(count - 1));
    struct video *video = listing->with_nodes ? video_peek(&place) : NULL;
    bool more = true;
    for (int64_t gop = listing->position; more && gop < count; gop++) {
        struct numbered_name name = name_of_number(gop, width, ".mp4");
        struct node_entry entry = {name.text, NODE_FILE, gop + 1};
        /* A GOP that is at fault is listed all the same, and its lookup tells the cause. */
        if (video)
            entry.node = gop_node(req, slot_in(directory, name.text), video, gop);
        more = listing_show(listing, &entry);
    }
    cache_release(video);
    return true;
}

const struct node_ops gops_directory = {NODE_DIRECTORY, .lookup = lookup_gop, .list = list_gops};

static bool clip_frames(const struct video *video, const struct clip_name *clip, struct frames *out,
                        struct error *err)
{
    if (clip->is_time)
        return video_frames_between(video, clip->from, clip->to, out, err);
    int64_t count = video_frame_count(video);
    *out = (struct frames){clip->from, clip->to < 0 ? count : clip->to};
    return (out->first < count && out->end <= count) ||
           error_set(err, ENOENT, "out of range: the video has %lld frames", (long long)count);
}

static struct node *lookup_clip(struct request *req, struct node *directory, const char *name)
{
    struct clip_name clip;
    if (!name_to_clip(name, &clip))
        return node_absent(&req->error);
    struct slot slot = slot_in(directory, name);
    struct video *video = video_of(req, directory);
    struct node *node = NULL;
    struct frames frames;
    if (video && clip_frames(video, &clip, &frames, &req->error))
        node = clip.is_array
                   ? image_node(req, slot, video, &(struct image){IMAGE_ARRAY, frames, clip.spec})
                   : cut_node(req, slot, video, &(struct cut){frames, .audio = true});
    cache_release(video);
    return node;
}

const struct node_ops clips_directory = {NODE_DIRECTORY, .lookup = lookup_clip};
