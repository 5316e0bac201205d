#include "fs/tree/html/summary.h"

#include "core/base/text.h"
#include "core/video/video.h"
#include "fs/tree/dataset.h"
#include "fs/tree/episode.h"
#include "fs/tree/html/links.h"
#include "fs/tree/tables.h"
#include "fs/tree/video.h"
#include "fs/tree/walk.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum { LARGEST_ABOUT = 4 << 20 };
/* The search for a cover ends after so many of either. */
enum { COVER_DIRECTORIES = 12, COVER_ENTRIES = 900 };

/* The page can do without a file that it can't make sense of. */
static json_t *parse_about(struct cursor text, struct error *err)
{
    if (cursor_starts_with(text, UTF8_MARK, strlen(UTF8_MARK)))
        text = cursor_at(text, strlen(UTF8_MARK));
    json_t *object = json_read(text, err);
    if (object || err->code == ENOMEM)
        return object;
    object = json_object();
    if (!object)
        error_memory(err);
    return object;
}

static json_t *read_file(struct request *req, struct node *file)
{
    if (file->ops->type != NODE_FILE) {
        error_from_errno(&req->error, ENOENT);
        return NULL;
    }
    if (file->size > LARGEST_ABOUT)
        return parse_about(cursor_of("", 0), &req->error);
    struct buffer text = {0};
    json_t *object = NULL;
    if (!buffer_extend(&text, (size_t)file->size))
        error_memory(&req->error);
    else if (node_read(req, file, (struct range){0, file->size}, text.data))
        object = parse_about(buffer_cursor(&text), &req->error);
    buffer_free(&text);
    return object;
}

static json_t *read_about(struct request *req, struct node *directory, const char *path)
{
    struct node *file = node_resolve(req, directory, path);
    if (!file)
        return NULL;
    json_t *about = read_file(req, file);
    node_release(file);
    return about;
}

static bool put_about(struct request *req, struct node *directory, const char *kind,
                      const char *path, json_t **object)
{
    json_t *about = read_about(req, directory, path);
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

static bool put_episodes_path(void *object, const struct node_entry *entry)
{
    json_put(object, "episodes", link_of(entry->name));
    return false;
}

/* Sets `*found` unless the folder is none. Its first member is the directory of episodes. */
static bool put_dataset(struct request *req, struct node *directory, json_t **object, bool *found)
{
    struct node_listing listing = {.visit = put_episodes_path, .context = object};
    bool is_plain;
    if (!dataset_list(req, directory, &listing, &is_plain))
        return false;
    *found = !is_plain;
    if (is_plain)
        return true;
    return put_about(req, directory, "dataset", INFO_PATH, object);
}

static const char *plain_kind(const struct node *directory)
{
    if (node_is_episodes(directory))
        return "episodes";
    if (!directory->folder)
        return directory->ops->holds_videos ? "level" : "other";
    return tables_known(directory->context->tables, directory->folder) ? "table" : "folder";
}

bool summary_put(struct request *req, struct node *directory, json_t **object)
{
    if (node_is_video(directory))
        return put_video(req, directory, object);
    if (node_is_episode(directory))
        return put_about(req, directory, "episode", "episode.json", object);
    bool ok = true, found = false;
    if (directory->source)
        ok = put_container(req, directory, object, &found);
    else if (directory->folder)
        ok = put_dataset(req, directory, object, &found);
    if (!found)
        json_put(object, "kind", json_string(plain_kind(directory)));
    return ok;
}

struct cover_search {
    struct request *req;
    struct node *directory; /* being listed */
    struct buffer path;     /* to that */
    int directories, entries;
    json_t *cover;
};

static void search_cover(struct cover_search *search, struct node *directory);

static void put_failure(struct cover_search *search)
{
    if (!search->cover)
        search->cover = json_object();
    json_put(&search->cover, "error", json_text(search->req->error.text));
}

static bool see_entry(void *context, const struct node_entry *entry)
{
    struct cover_search *search = context;
    if (entry->type == NODE_DIRECTORY && entry->name[0] != '.') {
        struct node *node = node_lookup(search->req, search->directory, entry->name);
        size_t size = search->path.size;
        search->directories++;
        buffer_printf(&search->path, "%s/", entry->name);
        if (node)
            search_cover(search, node);
        else
            put_failure(search);
        node_release(node);
        search->path.size = size;
    }
    search->entries++;
    return !search->cover && search->directories < COVER_DIRECTORIES &&
           search->entries < COVER_ENTRIES;
}

static void search_cover(struct cover_search *search, struct node *directory)
{
    if (node_is_video(directory)) {
        search->cover = json_object();
        if (!put_video(search->req, directory, &search->cover))
            put_failure(search);
        json_put(&search->cover, "path",
                 search->path.failed ? NULL : link_of(buffer_text(&search->path)));
        return;
    }
    bool may_have_one =
        directory->ops->holds_videos || node_is_episodes(directory) || node_is_episode(directory);
    if (!may_have_one || search->directories >= COVER_DIRECTORIES)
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
    if (!node_is_video(directory))
        put_cover(req, directory, object);
    return summary_put(req, directory, object);
}

bool summary_has_task(struct request *req, struct node *directory, const char *name,
                      const char *text, bool *has)
{
    *has = false;
    if (!node_is_episodes(directory))
        return true;
    struct node *episode = node_lookup(req, directory, name);
    if (!episode)
        return false;
    json_t *about = read_about(req, episode, "episode.json");
    node_release(episode);
    if (!about)
        return false;
    const json_t *tasks = json_object_get(about, "tasks");
    for (size_t i = 0; i < json_array_size(tasks) && !*has; i++) {
        const char *task = json_string_value(json_array_get(tasks, i));
        *has = task && strcasestr(task, text);
    }
    json_decref(about);
    return true;
}
