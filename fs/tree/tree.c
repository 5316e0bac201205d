/* The root: what the user's SOURCE turns out to be. */
#include "fs/tree/node.h"

#include "core/decode/decoder_pool.h"
#include "core/pack/pack.h"
#include "core/storage/folder.h"
#include "core/storage/storage.h"
#include "fs/tree/blob.h"
#include "fs/tree/heat.h"
#include "fs/tree/names.h"
#include "fs/tree/table.h"

#include <stdlib.h>

static struct node *pack_root(struct request *req, struct slot slot, struct source *source)
{
    struct pack *pack = pack_open(req, source);
    cache_release(pack);
    return pack ? pack_node(slot, source, &req->error) : NULL;
}

static struct node *blob_root(struct request *req, struct slot slot, struct source *source)
{
    struct blob *blob = blob_open(req, source);
    cache_release(blob);
    return blob ? blob_node(slot, source, (struct blob_type){0}, &req->error) : NULL;
}

static struct node *video_root(struct request *req, struct slot slot, struct source *source)
{
    struct video_location place = {{source, 0, source->version.size}, {source}, -1};
    struct video *video = video_open(req, &place);
    cache_release(video);
    /* A sound video that can't be sliced still has its bytes and its `meta.json` to show. */
    return video || req->error.code == EREFUSED ? video_node(slot, &place, &req->error) : NULL;
}

static struct node *file_root(struct request *req, struct slot slot, struct source *source)
{
    if (source->version.size == 0) {
        error_format(&req->error, EDAMAGED, "the file is empty");
        return NULL;
    }
    /* A truncated pack starts as a video does, so the name of a pack or blob file is binding. That
     * of a remote video is too, to save a request. */
    enum file_type type = file_type_of_name(source->name);
    bool named = type != TYPE_OTHER && (type != TYPE_VIDEO || source->remote);
    if (!named && !file_type_detect(req, source, &type))
        return NULL;
    if (type == TYPE_BLOB)
        return blob_root(req, slot, source);
    return type == TYPE_PACK ? pack_root(req, slot, source) : video_root(req, slot, source);
}

static struct node *folder_root(struct request *req, struct slot slot, struct folder *folder)
{
    const struct table_view *view;
    if (!tables_find(req, slot.tree, folder, TABLE_LISTED, &view))
        return NULL;
    return view ? table_node(slot, folder, &req->error) : folder_node(slot, folder, &req->error);
}

/* The end of a source that is needed first, by its name without a URL's query. */
static enum source_edge edge_for(const char *uri)
{
    char ending[16] = "";
    size_t length = strstr(uri, "://") ? strcspn(uri, "?#") : strlen(uri);
    size_t kept = (size_t)min64((int64_t)length, sizeof ending - 1);
    memcpy(ending, uri + length - kept, kept);
    return file_type_of_name(ending) == TYPE_VIDEO ? SOURCE_HEAD : SOURCE_TAIL;
}

static struct node *open_root(struct request *req, struct tree *tree, const char *source,
                              const char *list, const char *mount_point)
{
    struct slot slot = {tree, NULL, ""};
    struct place place = {0};
    if (source ? !place_open(req, tree->io, source, edge_for(source), &place)
               : !(place.folder = folder_of_list(tree->io, list, &req->error)))
        return NULL;
    struct node *root = NULL;
    if (place.source && !(root = file_root(req, slot, place.source)))
        error_prefix(&req->error, "%s", place.source->name);
    if (place.folder && (!mount_point || folder_hide(place.folder, mount_point, &req->error)))
        root = folder_root(req, slot, place.folder);
    place_release(&place);
    return root;
}

struct tree *tree_open(struct request *req, struct io *io, const char *source, const char *list,
                       const char *mount_point)
{
    struct tree *tree = allocate(1, sizeof *tree, &req->error);
    if (!tree)
        return NULL;
    tree->io = io;
    tree->decoders = decoder_pool_new(io, &req->error);
    if (tree->decoders && (tree->heat = heat_new(&req->error)) &&
        (!source || (tree->tables = tables_new(&req->error))))
        tree->root = open_root(req, tree, source, list, mount_point);
    if (tree->root)
        return tree;
    tree_free(tree);
    return NULL;
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    node_release(tree->root);
    tables_free(tree->tables);
    heat_free(tree->heat);
    decoder_pool_free(tree->decoders);
    free(tree);
}

struct node *tree_root(const struct tree *tree)
{
    return tree->root;
}

const char *tree_name(const struct tree *tree)
{
    return tree->root->source ? tree->root->source->name : folder_name(tree->root->folder);
}
