#include "fs/tree/html/summary.h"

#include "core/base/text.h"
#include "core/video/video.h"
#include "fs/tree/html/links.h"
#include "fs/tree/tables.h"
#include "fs/tree/video.h"
#include "fs/tree/walk.h"

enum { LARGEST_ABOUT = 4 << 20 };
/* The search for a cover ends after so many of either. */
enum { COVER_DIRECTORIES = 12, COVER_ENTRIES = 900 };

static json_t *read_file(struct request *req, struct node *file)
{
    if (file->ops->type != NODE_FILE) {
        error_from_errno(&req->error, ENOENT);
        return NULL;
    }
    if (file->size > LARGEST_ABOUT)
        return json_object();
    struct buffer text = {0};
    json_t *object = NULL;
    if (!buffer_extend(&text, (size_t)file->size))
        error_memory(&req->error);
    else if (node_read(req, file, (struct range){0, file->size}, text.data))
        object = json_read(buffer_cursor(&text), &req->error);
    buffer_free(&text);
    return object;
}

static bool put_about(struct request *req, struct node *directory, const char *kind,
                      const char *path, json_t **object)
{
    struct node *file = node_resolve(req, directory, path);
    if (!file)
        return false;
    json_t *about = read_file(req, file);
    node_release(file);
    if (!about)
        return false;
    json_put(object, "kind", json_string(kind));
    json_put(object, "about", about);
    return true;
}

/* Many videos start in black. */
static bool put_poster(struct request *req, struct node *directory, json_t **object)
{
    struct video_location location;
    if (!node_video(req, directory, &location))
        return false;
    struct video *video = video_open(req, &location);
    if (!video)
        return false;
    struct frames gop;
    bool ok = video_gop(req, video, video_gop_count(video) / 3, &gop);
    cache_release(video);
    if (ok)
        json_put(object, "poster", json_integer(gop.first));
    return ok;
}

static bool put_video(struct request *req, struct node *directory, json_t **object)
{
    if (!put_about(req, directory, "video", "meta.json", object))
        return false;
    if (json_object_get(json_object_get(*object, "about"), "error"))
        return true;
    return put_poster(req, directory, object);
}

/* Sets `*found` unless the directory, which has a source, is none of these. */
static bool put_container(struct request *req, struct node *directory, json_t **object, bool *found)
{
    static const struct {
        const char *kind, *file;
    } containers[] = {{"snapshot", "snapshot.json"}, {"pack", "pack.json"}, {"blob", "blob.json"}};
    for (size_t i = 0; i < COUNT_OF(containers) && !*found; i++) {
        *found = put_about(req, directory, containers[i].kind, containers[i].file, object);
        if (!*found && !node_is_missing(&req->error))
            return false;
    }
    return true;
}

static const char *plain_kind(const struct node *directory)
{
    if (!directory->folder)
        return directory->ops->holds_videos ? "level" : "other";
    return tables_known(directory->context->tables, directory->folder) ? "table" : "folder";
}

bool summary_put(struct request *req, struct node *directory, json_t **object)
{
    if (node_is_video(directory))
        return put_video(req, directory, object);
    bool found = false;
    if (directory->source) {
        if (!put_container(req, directory, object, &found))
            return false;
    }
    if (!found)
        json_put(object, "kind", json_string(plain_kind(directory)));
    return true;
}

struct cover_search {
    struct request *req;
    struct node *directory; /* being listed */
    struct buffer path;     /* to that */
    int directories, entries;
    json_t *cover;
};

static void search_cover(struct cover_search *search, struct node *directory);

static bool see_entry(void *context, const struct node_entry *entry)
{
    struct cover_search *search = context;
    if (entry->type == NODE_DIRECTORY && entry->name[0] != '.') {
        struct node *node = node_lookup(search->req, search->directory, entry->name);
        size_t size = search->path.size;
        buffer_printf(&search->path, "%s/", entry->name);
        if (node)
            search_cover(search, node);
        node_release(node);
        search->path.size = size;
        search->directories++;
    }
    search->entries++;
    return !search->cover && search->directories < COVER_DIRECTORIES &&
           search->entries < COVER_ENTRIES;
}

/* A failure only means that there is no cover. */
static void search_cover(struct cover_search *search, struct node *directory)
{
    if (node_is_video(directory)) {
        search->cover = json_object();
        if (put_video(search->req, directory, &search->cover) && !search->path.failed)
            json_put(&search->cover, "path", link_of(buffer_text(&search->path)));
        return;
    }
    if (!directory->ops->holds_videos || search->path.size > PATH_MAX / 4)
        return;
    struct node *outer = search->directory;
    search->directory = directory;
    struct node_listing listing = {.visit = see_entry, .context = search, .for_walk = true};
    node_list(search->req, directory, &listing);
    search->directory = outer;
}

static void put_cover(struct request *req, struct node *directory, json_t **object)
{
    struct request attempt = request_child(req);
    struct cover_search search = {.req = &attempt};
    search_cover(&search, directory);
    buffer_free(&search.path);
    if (search.cover)
        json_put(object, "cover", search.cover);
}

bool summary_put_card(struct request *req, struct node *directory, json_t **object)
{
    if (!link_put_page(req, directory, object))
        return false;
    /* First, since listing a folder shows whether it is a table. */
    if (directory->ops->holds_videos)
        put_cover(req, directory, object);
    return summary_put(req, directory, object);
}

bool summary_has_task(struct request *req, struct node *directory, const char *name,
                      const char *text, bool *has)
{
    (void)req, (void)directory, (void)name, (void)text;
    *has = false;
    return true;
}
