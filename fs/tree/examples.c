#include "fs/tree/examples.h"

#include "core/base/text.h"
#include "core/video/file_type.h"
#include "fs/tree/blob.h"
#include "fs/tree/names.h"
#include "fs/tree/video.h"
#include "fs/tree/walk.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#define LONGEST_SEARCH SECONDS(10)
enum { MOST_DIRECTORIES = 64, MOST_ENTRIES = 1000, MOST_ROWS = 16, PATH_COLUMN = 44 };

struct example_search {
    struct request req;
    struct buffer *out;
    size_t end; /* that `out` must not pass */
    int directories;
    bool has_blob, has_rows;
};

/* A directory, and its path: empty, or with a slash at the end. */
struct example_place {
    struct example_search *search;
    struct node *node;
    const char *path;
};

static bool exists(const struct example_place *place, const char *name, enum node_type type)
{
    struct node *node = node_resolve(&place->search->req, place->node, name);
    bool found = node && node_status(node).type == type;
    node_release(node);
    return found;
}

/* Returns whether there is such a file. */
PRINTF_LIKE(3)
static bool show(const struct example_place *place, const char *meaning, const char *format, ...)
{
    char name[PATH_MAX], line[2 * PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    if (!exists(place, name, NODE_FILE))
        return false;
    int width = (int)max64(PATH_COLUMN - (int64_t)strlen(place->path), 0);
    snprintf(line, sizeof line, "  %s%-*s  %s\n", place->path, width, name, meaning);
    struct example_search *search = place->search;
    if (search->out->size + strlen(line) <= search->end)
        buffer_put_text(search->out, line);
    return true;
}

static bool is_printable(const char *name)
{
    while (*name) {
        size_t size = text_character_size(name);
        if (size == 0 || (uint8_t)*name < ' ' || *name == '\x7f')
            return false;
        name += size;
    }
    return true;
}

/* Returns true once it has what it looks for. */
typedef bool example_finder(const struct example_place *place, const char *name,
                            enum node_type type);

struct example_listing {
    const struct example_place *place;
    example_finder *find;
    int entries;
    bool found;
};

static bool try_entry(void *context, const struct node_entry *entry)
{
    struct example_listing *listing = context;
    const struct example_search *search = listing->place->search;
    if (entry->name[0] != '.' && is_printable(entry->name))
        listing->found = listing->find(listing->place, entry->name, entry->type);
    listing->entries++;
    return !listing->found && listing->entries < MOST_ENTRIES &&
           search->directories < MOST_DIRECTORIES && !request_is_over(&search->req);
}

static bool find_among_entries(const struct example_place *place, example_finder *find)
{
    struct example_listing state = {place, find};
    struct node_listing listing = {.visit = try_entry, .context = &state};
    node_list(&place->search->req, place->node, &listing);
    return state.found;
}

static bool enter(const struct example_place *place, const char *name,
                  bool (*look)(const struct example_place *place))
{
    struct example_search *search = place->search;
    search->directories++;
    struct buffer path = {0};
    buffer_printf(&path, "%s%s/", place->path, name);
    struct node *node = node_resolve(&search->req, place->node, name);
    bool found = false;
    if (node && !path.failed)
        found = look(&(struct example_place){search, node, buffer_text(&path)});
    node_release(node);
    buffer_free(&path);
    return found;
}

static bool show_cuts(const struct example_place *video)
{
    static const char *const extensions[] = {"mp4", "mkv", "mov"};
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        const char *extension = extensions[i];
        if (!show(video, "the first GOP", "gops/0.%s", extension))
            continue;
        if (!show(video, "an exact clip, by time", "clips/1s-2s.%s", extension))
            show(video, "an exact clip, by frame", "clips/0-1.%s", extension);
        return true;
    }
    return false;
}

static bool show_video(const struct example_place *video)
{
    bool decodes = show(video, "the first frame", "frames/0.jpg");
    if (decodes) {
        show(video, "a contact sheet", "frames/sheet.jpg");
        show(video, "8 frames as a NumPy array", "clips/0-@count=8@224x224.npy");
    }
    bool cuts = show_cuts(video);
    if (!decodes && !cuts)
        return false;
    show(video, "codec, size and length", "meta.json");
    return true;
}

static bool show_value(const struct example_place *place, const char *name, enum node_type type);

static bool show_first_value(const struct example_place *place)
{
    return find_among_entries(place, show_value);
}

static bool show_value(const struct example_place *place, const char *name, enum node_type type)
{
    if (type == NODE_DIRECTORY)
        return enter(place, name, show_first_value);
    if (!node_is_blob(place->node))
        return show(place, "an element of a value", "%s", name);
    if (text_is(name, "blob.json"))
        return false;
    if (!show(place, "a stored value", "%s", name))
        return false;
    /* Without its extension it is a directory, if it is a video. */
    char row[NAME_MAX + 1];
    snprintf(row, sizeof row, "%.*s", (int)strcspn(name, "."), name);
    enter(place, row, show_video);
    return true;
}

static void show_blob(const struct example_place *blob)
{
    blob->search->has_blob = show(blob, "counts of rows and values", "blob.json");
    show_first_value(blob);
}

/* In the directory above `rows`. The first rows may be NULL or deleted. */
static bool show_frame_rows(const struct example_place *place, const char *rows)
{
    for (int row = 0; row < MOST_ROWS; row++) {
        if (!show(place, "a row's frame", "%s/%d.png", rows, row))
            continue;
        show(place, "a batch of rows", "%s/%d,%d@224x224.npy", rows, row + 1, row);
        return true;
    }
    return false;
}

/* Of a pack, or of a table's column or snapshot. */
static void show_rows(const struct example_place *place)
{
    if (!exists(place, "rows", NODE_DIRECTORY))
        return;
    show(place, "what a row is", "rows/0.json");
    if (show(place, "a row's value", "rows/0"))
        return;
    place->search->has_rows = show_frame_rows(place, "rows");
}

static bool show_camera(const struct example_place *episode, const char *name, enum node_type type)
{
    if (type != NODE_DIRECTORY)
        return false;
    if (!enter(episode, name, show_video))
        return false;
    char rows[PATH_MAX], path[PATH_MAX];
    snprintf(rows, sizeof rows, "rows/%s", name);
    size_t below = strlen("episodes/") + strlen(node_name(episode->node)) + 1;
    snprintf(path, sizeof path, "%.*s", (int)(strlen(episode->path) - below), episode->path);
    struct node *dataset = node_parent(node_parent(episode->node));
    show_frame_rows(&(struct example_place){episode->search, dataset, path}, rows);
    return true;
}

static bool show_episode(const struct example_place *episode)
{
    if (!show(episode, "an episode's task and cameras", "episode.json"))
        return false;
    show(episode, "its rows, one a line", "data.jsonl");
    find_among_entries(episode, show_camera);
    return true;
}

static bool try_episode(const struct example_place *episodes, const char *name, enum node_type type)
{
    if (type != NODE_DIRECTORY)
        return false;
    return enter(episodes, name, show_episode);
}

static bool show_episodes(const struct example_place *episodes)
{
    return find_among_entries(episodes, try_episode);
}

static bool show_dataset(const struct example_place *folder)
{
    if (!exists(folder, "meta/info.json", NODE_FILE))
        return false;
    show(folder, "a row of the dataset", "rows/0.json");
    return enter(folder, "episodes", show_episodes);
}

static bool search_directory(const struct example_place *place);

static bool search_entry(const struct example_place *place, const char *name, enum node_type type)
{
    enum file_type content = file_type_of_name(name);
    if (content == TYPE_BLOB && place->search->has_blob)
        return false;
    if (content == TYPE_OTHER && type == NODE_FILE)
        return false;
    /* With videos=files, the directory is beside the file. */
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%s%s", name, type == NODE_FILE ? DIRECTORY_SUFFIX : "");
    bool found = enter(place, directory, search_directory);
    /* The only link is a table's `latest`, and its other snapshots would show nothing new. */
    return found || type == NODE_LINK;
}

/* Returns true once there are enough. */
static bool search_directory(const struct example_place *place)
{
    struct example_search *search = place->search;
    if (node_is_video(place->node))
        return show_video(place);
    if (node_is_blob(place->node)) {
        show_blob(place);
        return false;
    }
    if (place->node->folder) {
        if (show_dataset(place))
            return true;
    } else if (!search->has_rows) {
        show_rows(place);
    }
    return find_among_entries(place, search_entry);
}

static bool show_file(const struct example_place *place, const char *name, enum node_type type)
{
    if (type != NODE_FILE)
        return false;
    return show(place, "stored bytes", "%s", name);
}

void examples_write(struct request *req, struct node *root, size_t room, struct buffer *out)
{
    struct example_search search = {.req = request_child(req), .out = out, .end = out->size + room};
    request_limit(&search.req, min64(LONGEST_SEARCH, node_io(root)->options.timeout / 2));
    struct example_place place = {&search, root, ""};
    show(&place, "a page for a browser", "index.html");
    size_t size = out->size;
    search_directory(&place);
    if (out->size == size)
        find_among_entries(&place, show_file);
}
