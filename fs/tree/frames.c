/* `frames/`, and every other file that takes decoding. */
#include "fs/tree/node.h"

#include "core/decode/images.h"
#include "fs/tree/heat.h"
#include "fs/tree/names.h"

static bool read_image(struct request *req, struct node *node, struct range range, void *out)
{
    struct video *video = video_of(req, node);
    const struct image *image = node_data(node);
    bool ok = video && image_read(req, node->tree->decoders, video, image, range, out);
    if (ok && image->kind != IMAGE_SHEET)
        heat_note(req, node, range, image->frames);
    cache_release(video);
    return ok;
}

struct node *image_node(struct request *req, struct slot slot, struct video *video,
                        const struct image *image)
{
    static const struct node_ops kind = {NODE_FILE, .read = read_image};
    struct node_parts parts = {&kind, .data = image, sizeof *image};
    if (image_size(req, slot.tree->decoders, video, image, &parts.size))
        return node_new(slot, &parts, &req->error);
    source_failed(&req->error);
    return NULL;
}

static bool image_of(const struct video *video, const struct frame_name *name, struct image *image,
                     struct error *err)
{
    int64_t frame = name->at.value, count = video_frame_count(video);
    if (name->at.is_time && !video_frame_at(video, name->at.value, &frame, err))
        return false;
    if (frame >= count)
        return error_set(err, ENOENT, "out of range: the video has %lld frames", (long long)count);
    *image =
        (struct image){name->is_sheet ? IMAGE_SHEET : IMAGE_FRAME, {frame, frame + 1}, name->spec};
    return true;
}

static struct node *lookup(struct request *req, struct node *directory, const char *name)
{
    struct frame_name parsed;
    if (!name_to_frame(name, &parsed))
        return node_absent(&req->error);
    struct video *video = video_of(req, directory);
    struct node *node = NULL;
    struct image image;
    if (video && image_of(video, &parsed, &image, &req->error))
        node = image_node(req, slot_in(directory, name), video, &image);
    cache_release(video);
    return node;
}

const struct node_ops frames_directory = {NODE_DIRECTORY, .lookup = lookup};
