#include "fs/tree/tree.h"

#include "core/base/text.h"
#include "core/decode/decoder_pool.h"
#include "core/io/disk_cache.h"
#include "core/lerobot/names.h"
#include "core/net/url.h"
#include "core/pack/pack.h"
#include "core/storage/folder_http.h"
#include "core/storage/pins.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"
#include "fs/tree/about.h"
#include "fs/tree/failures.h"
#include "fs/tree/folder.h"
#include "fs/tree/heat.h"
#include "fs/tree/html/page.h"
#include "fs/tree/table.h"
#include "fs/tree/table_check.h"
#include "fs/tree/tables.h"

#include <assert.h>
#include <stdlib.h>

#define ABOUT_NAME ".gopfs"

struct tree {
    struct node_context context;
    struct node *root;
};

static struct node *lookup_in_root(struct request *req, struct node *root, const char *name)
{
    if (text_is(name, ABOUT_NAME))
        return about_node(node_slot_in(root, name), &req->error);
    return root->ops->lookup(req, root, name);
}

static bool show_after_about(void *context, const struct node_entry *entry)
{
    const struct node_listing *listing = context;
    if (text_is(entry->name, ABOUT_NAME))
        return true;
    struct node_entry shifted = *entry;
    shifted.next++;
    return listing->visit(listing->context, &shifted);
}

/* `.gopfs` comes first, and shadows an entry of its name. */
static bool list_root(struct request *req, struct node *root, const struct node_listing *listing)
{
    if (listing->position == 0) {
        struct node_entry about = {.name = ABOUT_NAME, .type = NODE_DIRECTORY, .next = 1};
        if (!node_listing_show(listing, &about))
            return true;
    }
    struct node_listing rest = *listing;
    rest.position = max64(listing->position - 1, 0);
    rest.visit = show_after_about;
    rest.context = (void *)listing;
    return root->ops->list(req, root, &rest);
}

static const struct node_ops root_ops = {
    .type = NODE_DIRECTORY,
    .lookup = lookup_in_root,
    .list = list_root,
};

/* What is no pack and no blob file has to be a video. */
static bool find_root_type(struct request *req, struct source *source, enum file_type *type)
{
    if (source->version.size == 0)
        return error_set(&req->error, EDAMAGED, "the file is empty");
    /* The name of a remote video is binding, to save a request. */
    *type = file_type_of_name(source->name);
    if (source->remote && *type == TYPE_VIDEO)
        return true;
    if (!file_type_detect(req, source, type))
        return false;
    if (*type == TYPE_OTHER)
        *type = TYPE_VIDEO;
    return true;
}

/* What this loads stays in the cache if there is room. */
static bool check_opens(struct request *req, struct source *source, enum file_type type)
{
    void *opened;
    if (type == TYPE_PACK) {
        opened = pack_open(req, source);
    } else if (type == TYPE_BLOB) {
        opened = blob_open(req, source);
    } else {
        struct video_location location = {
            .bytes = {.source = source, .length = source->version.size},
            .index = {.source = source},
            .number = -1,
        };
        opened = video_open(req, &location);
    }
    if (opened) {
        cache_release(opened);
        return true;
    }
    /* A sound video that can't be cut still has its bytes and its `meta.json` to show. */
    return type == TYPE_VIDEO && req->error.code == EREFUSED;
}

static struct node *file_root(struct request *req, struct node_slot slot, struct source *source,
                              bool for_mount)
{
    enum file_type type;
    if (!find_root_type(req, source, &type))
        return NULL;
    /* If this fails, another tree gets further only from a checkpoint on disk. */
    struct io *io = source->io;
    int64_t fetched = io->bytes;
    io->finishes_scans = !for_mount && !(source->persistent && disk_cache_is_on(io->tables));
    bool opens = check_opens(req, source, type);
    io->finishes_scans = false;
    /* Nobody tries a mount again, so it leaves the rest of a slow video to its readers. */
    bool is_slow = !opens && req->error.code == ETIMEDOUT && io->bytes > fetched;
    if (is_slow && for_mount && type == TYPE_VIDEO) {
        log_warning(&io->log, "%s: %s", source->name, req->error.text);
        opens = true;
    }
    if (!opens)
        return NULL;
    return source_node(req, slot, source, type);
}

static struct node *folder_root(struct request *req, struct node_slot slot, struct folder *folder,
                                const char *mount_point)
{
    if (mount_point) {
        if (!folder_hide(folder, mount_point, &req->error))
            return NULL;
    }
    const struct table_view *view;
    /* A table then shows its own files, even if gopfs can't read it. */
    if (slot.context->io->options.videos_are_files) {
        if (!tables_find_or_warn(req, slot.context->tables, folder, TABLE_LISTED, &view))
            return NULL;
        return folder_node(slot, folder, &req->error);
    }
    if (!tables_find(req, slot.context->tables, folder, TABLE_LISTED, &view))
        return NULL;
    if (view)
        return table_node(slot, folder, &req->error);
    return folder_node(slot, folder, &req->error);
}

/* By its name without a URL's query. */
static enum file_type type_of_uri(const char *uri)
{
    char ending[16] = "";
    size_t length = uri_is_http(uri) ? strcspn(uri, "?#") : strlen(uri);
    size_t kept = (size_t)min64((int64_t)length, sizeof ending - 1);
    memcpy(ending, uri + length - kept, kept);
    return file_type_of_name(ending);
}

/* The end of a source that is needed first. Under an unknown name that is the tail, where
 * file_type_detect starts. */
static enum source_edge edge_for(const char *uri)
{
    enum file_type type = type_of_uri(uri);
    return type == TYPE_OTHER ? SOURCE_TAIL : file_type_edge(type);
}

static bool open_place(struct request *req, struct io *io, const char *source, const char *list,
                       struct place *place)
{
    if (source)
        return place_open(req, io, source, edge_for(source), place);
    *place = (struct place){.folder = folder_open_list(req, io, list)};
    return place->folder != NULL;
}

static struct node *open_root(struct request *req, struct node_context *context, const char *source,
                              const char *list, const char *mount_point)
{
    struct place place = {0};
    if (!open_place(req, context->io, source, list, &place))
        return NULL;
    struct node_slot slot = {.context = context, .name = ""};
    struct node *root;
    if (place.folder) {
        root = folder_root(req, slot, place.folder, mount_point);
    } else {
        root = file_root(req, slot, place.source, mount_point != NULL);
        if (!root)
            error_prefix(&req->error, "%s", place.source->name);
    }
    place_release(&place);
    return root;
}

/* A URL that has failed as a file may be the root of a dataset. If it is not, the request's error
 * stays. */
static struct node *web_root(struct request *req, struct node_context *context, const char *url)
{
    int code = req->error.code;
    if (!uri_is_http(url) || type_of_uri(url) != TYPE_OTHER || code == EINVAL || code == ENOMEM ||
        code == ETIMEDOUT || code == ECANCELED)
        return NULL;
    struct request attempt = request_child(req);
    struct folder *folder = folder_open_http(&attempt, context->io, url, "meta/info.json",
                                             dataset_name_files, context->pins);
    if (!folder)
        return NULL;
    struct node_slot slot = {.context = context, .name = ""};
    struct node *root = folder_root(req, slot, folder, NULL);
    folder_release(folder);
    return root;
}

struct tree *tree_open(struct request *req, struct io *io, const char *source, const char *list,
                       const char *mount_point)
{
    assert(source || list);
    struct tree *tree = allocate(1, sizeof *tree, &req->error);
    if (!tree)
        return NULL;
    struct node_context *context = &tree->context;
    context->io = io;
    context->root_ops = &root_ops;
    context->lookup_missing = page_lookup;
    context->decoders = decoder_pool_new(io, &req->error);
    if (!context->decoders)
        goto fail;
    context->heat = heat_new(&req->error);
    if (!context->heat)
        goto fail;
    context->failures = failures_new(&req->error);
    if (!context->failures)
        goto fail;
    context->pins = pins_new(io, &req->error);
    if (!context->pins)
        goto fail;
    if (source) {
        context->tables = tables_new(io, &req->error);
        if (!context->tables)
            goto fail;
    }
    tree->root = open_root(req, context, source, list, mount_point);
    if (!tree->root && source)
        tree->root = web_root(req, context, source);
    if (!tree->root)
        goto fail;
    return tree;

fail:
    tree_free(tree);
    return NULL;
}

void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    node_release(tree->root);
    tables_free(tree->context.tables);
    pins_free(tree->context.pins);
    failures_free(tree->context.failures);
    heat_free(tree->context.heat);
    decoder_pool_free(tree->context.decoders);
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

bool tree_set_latest(struct tree *tree, const char *text, struct error *err)
{
    return tables_set_latest(tree->context.tables, text, err);
}

bool tree_verify_tables(struct request *req, struct tree *tree,
                        void (*fail)(void *context, const struct error *failure), void *context)
{
    const struct table_view *view = tables_newest(tree->context.tables);
    for (; view; view = view->older) {
        struct request check = request_child(req);
        if (table_check(&check, view))
            continue;
        if (!request_check(req))
            return false;
        if (fail)
            fail(context, &check.error);
    }
    return true;
}
