#include "core/write/pack_inputs.h"

#include "core/base/pool.h"
#include "core/base/text.h"
#include "core/storage/folder.h"
#include "core/storage/storage.h"
#include "core/video/file_type.h"

#include <assert.h>
#include <dirent.h>
#include <libavutil/avstring.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPENED_AT_ONCE = 8, DEEPEST_FOLDER = 256 };
#define DIGITS "0123456789"

struct input_search {
    const struct pack_request *how;
    struct pack_inputs *inputs;
    struct place places[OPENED_AT_ONCE]; /* of the arguments in flight, which are consecutive */
};

/* The walk below one argument. */
struct input_walk {
    const struct pack_request *how;
    struct pack_inputs *inputs;
    int64_t left_out, images_left_out;
    char example[256]; /* of what was left out */
};

struct input_child {
    char *name;
    bool is_image;
    struct place place;
};

struct input_listing {
    struct request *req;
    struct input_walk *walk;
    struct folder *folder;
    struct input_child *children;
    size_t count, capacity;
    bool has_videos, failed;
};

static bool add_input(struct pack_inputs *inputs, enum pack_input_kind kind, const char *name,
                      struct error *err)
{
    if (!array_reserve(&inputs->items, &inputs->capacity, inputs->count, sizeof *inputs->items,
                       err))
        return false;
    char *copy = text_copy(name, err);
    if (!copy)
        return false;
    inputs->items[inputs->count++] =
        (struct pack_input){.kind = kind, .name = copy, .first_file = inputs->file_count};
    return true;
}

static struct pack_input *latest_input(const struct pack_inputs *inputs)
{
    assert(inputs->count > 0);
    return &inputs->items[inputs->count - 1];
}

/* Gives the latest input a further file. */
static bool add_file(struct request *req, struct pack_inputs *inputs, struct source *source)
{
    if (!request_check(req))
        return false;
    if (!source_open(req, source, SOURCE_HEAD))
        return error_wrap(&req->error, "%s", source->name);
    if (!array_reserve(&inputs->files, &inputs->file_capacity, inputs->file_count,
                       sizeof(struct source *), &req->error))
        return false;
    inputs->files[inputs->file_count++] = source_retain(source);
    struct pack_input *input = latest_input(inputs);
    input->file_count++;
    input->size += source->version.size;
    return true;
}

static bool add_video(struct request *req, struct pack_inputs *inputs, struct source *source)
{
    if (!add_input(inputs, INPUT_VIDEO, source->name, &req->error))
        return false;
    if (!add_file(req, inputs, source))
        return false;
    latest_input(inputs)->video = (struct region){source, 0, source->version.size};
    return true;
}

/* Numbers compare by value and letters without regard to case; 0 if that leaves a tie. */
static int compare_naturally(const char *a, const char *b)
{
    while (*a || *b) {
        if (!av_isdigit(*a) || !av_isdigit(*b)) {
            int order = av_tolower((uint8_t)*a++) - av_tolower((uint8_t)*b++);
            if (order)
                return order;
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t digits = strspn(a, DIGITS);
        size_t others = strspn(b, DIGITS);
        if (digits != others)
            return digits < others ? -1 : 1;
        int order = memcmp(a, b, digits);
        if (order)
            return order;
        a += digits;
        b += digits;
    }
    return 0;
}

static int compare_children(const void *a, const void *b)
{
    const struct input_child *first = a, *second = b;
    int order = compare_naturally(first->name, second->name);
    return order ? order : strcmp(first->name, second->name);
}

static void leave_out(struct input_walk *walk, const char *name, bool is_image)
{
    if (walk->left_out == 0)
        av_strlcpy(walk->example, name, sizeof walk->example);
    walk->left_out++;
    walk->images_left_out += is_image;
}

static bool is_wanted(const struct pack_request *how, const char *name)
{
    return file_type_of_name(name) == TYPE_VIDEO ||
           (pack_request_encodes(how) && stills_is_image_name(name));
}

static bool add_child(struct request *req, struct input_listing *listing,
                      const struct folder_entry *entry, bool is_image)
{
    if (!array_reserve(&listing->children, &listing->capacity, listing->count,
                       sizeof *listing->children, &req->error))
        return false;
    char *name = text_copy(entry->name, &req->error);
    if (!name)
        return false;
    struct input_child *child = &listing->children[listing->count++];
    *child = (struct input_child){.name = name, .is_image = is_image};
    if (!folder_enter(req, listing->folder, entry, &child->place))
        return error_wrap(&req->error, "%s", name);
    return true;
}

static bool note_entry(void *context, const struct folder_entry *entry)
{
    struct input_listing *listing = context;
    if (entry->name[0] == '.')
        return true;
    bool is_image = !entry->is_folder && stills_is_image_name(entry->name);
    listing->has_videos |= !entry->is_folder && file_type_of_name(entry->name) == TYPE_VIDEO;
    if (entry->is_folder || is_wanted(listing->walk->how, entry->name))
        listing->failed = !add_child(listing->req, listing, entry, is_image);
    else
        leave_out(listing->walk, entry->name, is_image);
    return !listing->failed;
}

static bool list_children(struct request *req, struct input_listing *listing, int depth)
{
    if (depth >= DEEPEST_FOLDER)
        return error_errno(&req->error, ELOOP);
    if (!folder_list(req, listing->folder, 0, note_entry, listing))
        return false;
    if (listing->failed)
        return false;
    if (listing->count)
        qsort(listing->children, listing->count, sizeof *listing->children, compare_children);
    return true;
}

static void free_children(struct input_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        place_release(&listing->children[i].place);
        free(listing->children[i].name);
    }
    free(listing->children);
}

static bool check_links(const struct pack_request *how, DIR *stream, const char *directory,
                        struct error *err)
{
    for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream)) {
        const char *name = entry->d_name;
        if (entry->d_type == DT_REG || name[0] == '.' || !is_wanted(how, name))
            continue;
        if (faccessat(dirfd(stream), name, F_OK, 0) != 0) {
            error_from_errno(err, errno);
            return error_wrap(err, "%s/%s", directory, name);
        }
    }
    return true;
}

/* A folder leaves out a link that leads nowhere, and the frames after it would move up unseen. */
static bool refuse_broken_links(const struct pack_request *how, const char *directory,
                                struct error *err)
{
    if (directory[0] != '/')
        return true;
    DIR *stream = opendir(directory);
    if (!stream)
        return true;
    bool ok = check_links(how, stream, directory, err);
    closedir(stream);
    return ok;
}

/* Images beside videos are their thumbnails, not frames. */
static bool add_images(struct request *req, const struct input_listing *listing)
{
    struct pack_inputs *inputs = listing->walk->inputs;
    size_t before = inputs->count;
    for (size_t i = 0; i < listing->count; i++) {
        const struct input_child *child = &listing->children[i];
        if (!child->is_image || !child->place.source)
            continue;
        if (listing->has_videos) {
            leave_out(listing->walk, child->name, true);
            continue;
        }
        if (inputs->count == before) {
            if (!add_input(inputs, INPUT_IMAGES, folder_name(listing->folder), &req->error))
                return false;
        }
        if (!add_file(req, inputs, child->place.source))
            return false;
    }
    return true;
}

static bool walk_folder(struct request *req, struct input_walk *walk, struct folder *folder,
                        int depth);

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it. */
static bool add_children(struct request *req, struct input_listing *listing, int depth)
{
    struct input_walk *walk = listing->walk;
    const char *name = folder_name(listing->folder);
    if (!list_children(req, listing, depth))
        return error_wrap(&req->error, "%s", name);
    if (!refuse_broken_links(walk->how, name, &req->error))
        return false;
    if (!add_images(req, listing))
        return false;
    for (size_t i = 0; i < listing->count; i++) {
        struct input_child *child = &listing->children[i];
        if (child->place.folder) {
            if (!walk_folder(req, walk, child->place.folder, depth + 1))
                return false;
        } else if (!child->is_image) {
            if (!add_video(req, walk->inputs, child->place.source))
                return false;
        }
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it. */
static bool walk_folder(struct request *req, struct input_walk *walk, struct folder *folder,
                        int depth)
{
    if (!request_check(req))
        return false;
    struct input_listing listing = {.req = req, .walk = walk, .folder = folder};
    bool ok = add_children(req, &listing, depth);
    free_children(&listing);
    return ok;
}

static bool refuse_empty_folder(const struct input_walk *walk, const char *name, struct error *err)
{
    const char *ending = "";
    if (walk->images_left_out)
        ending = "; --codec encodes its images";
    else if (pack_request_encodes(walk->how))
        ending = " or images";
    return error_set(err, ENOENT, "%s: the directory holds no videos%s", name, ending);
}

static bool add_folder(struct request *req, const struct input_search *search,
                       struct folder *folder)
{
    struct input_walk walk = {.how = search->how, .inputs = search->inputs};
    size_t before = walk.inputs->count;
    if (!walk_folder(req, &walk, folder, 0))
        return false;
    if (walk.inputs->count == before)
        return refuse_empty_folder(&walk, folder_name(folder), &req->error);
    if (walk.left_out)
        log_warning(&walk.how->io->log, "%s: left out %lld other file%s %s", folder_name(folder),
                    (long long)walk.left_out, walk.left_out > 1 ? "s, such as" : ",", walk.example);
    return true;
}

static bool add_raw_frames(const struct input_search *search, struct error *err)
{
    assert(pack_request_encodes(search->how));
    char name[32] = "standard input";
    if (search->how->raw_descriptor != STDIN_FILENO)
        snprintf(name, sizeof name, "descriptor %d", search->how->raw_descriptor);
    return add_input(search->inputs, INPUT_RAW, name, err);
}

static bool open_argument(struct request *req, void *context, int64_t item)
{
    struct input_search *search = context;
    const char *uri = search->how->inputs[item];
    if (!uri)
        return true;
    return place_open(req, search->how->io, uri, file_type_edge(TYPE_VIDEO),
                      &search->places[item % OPENED_AT_ONCE]);
}

static bool add_place(struct request *req, const struct input_search *search,
                      const struct place *place)
{
    if (place->folder)
        return add_folder(req, search, place->folder);
    if (stills_is_image_name(place->source->name))
        return error_set(&req->error, EREFUSED,
                         "%s: it is an image: give its directory, and --codec",
                         place->source->name);
    return add_video(req, search->inputs, place->source);
}

static bool add_argument(struct request *req, void *context, int64_t item)
{
    struct input_search *search = context;
    if (!search->how->inputs[item])
        return add_raw_frames(search, &req->error);
    struct place *place = &search->places[item % OPENED_AT_ONCE];
    bool ok = add_place(req, search, place);
    place_release(place);
    return ok;
}

static bool add_packed_videos(struct request *req, struct pack_inputs *inputs,
                              struct source *source)
{
    inputs->old = pack_open(req, source);
    if (!inputs->old)
        return error_wrap(&req->error, "%s", source->name);
    for (int64_t video = 0; video < inputs->old->video_count; video++) {
        if (!add_input(inputs, INPUT_PACKED, source->name, &req->error))
            return false;
        struct pack_input *input = latest_input(inputs);
        input->video = pack_video(inputs->old, video);
        input->size = input->video.length;
    }
    return true;
}

static bool find_in_pack(struct request *req, const struct pack_request *how,
                         struct pack_inputs *out)
{
    assert(how->input_count == 1 && how->inputs[0]);
    struct source *source = source_new(how->io, how->inputs[0], NULL, &req->error);
    if (!source)
        return false;
    bool ok = add_packed_videos(req, out, source);
    source_release(source);
    return ok;
}

bool pack_inputs_find(struct request *req, const struct pack_request *how, struct pack_inputs *out)
{
    *out = (struct pack_inputs){0};
    if (how->reindex)
        return find_in_pack(req, how, out);
    struct input_search search = {.how = how, .inputs = out};
    struct parallel_loop loop = {.count = (int64_t)how->input_count,
                                 .threads = OPENED_AT_ONCE,
                                 .context = &search,
                                 .work = open_argument,
                                 .finish = add_argument};
    bool ok = parallel_run(req, &loop);
    for (size_t i = 0; i < OPENED_AT_ONCE; i++)
        place_release(&search.places[i]);
    return ok;
}

void pack_inputs_free(struct pack_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->items[i].name);
    for (size_t i = 0; i < inputs->file_count; i++)
        source_release(inputs->files[i]);
    free(inputs->items);
    free((void *)inputs->files);
    cache_release(inputs->old);
}
