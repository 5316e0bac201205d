#include "fs/cli/pack_job.h"

#include "core/base/text.h"
#include "core/storage/folder.h"
#include "core/storage/storage.h"
#include "fs/tree/names.h"

#include <dirent.h>
#include <libavutil/avstring.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPENED_AT_ONCE = 8, DEEPEST_FOLDER = 256 };
#define DIGITS "0123456789"

struct child {
    char *name;
    bool is_image;
    struct place place;
};

/* The walk below one argument. */
struct walk {
    struct job *job;
    int64_t left_out, images_left_out;
    char example[256]; /* of what was left out */
};

struct listing {
    struct walk *walk;
    struct folder *folder;
    struct child *children;
    size_t count, capacity;
    bool has_videos, failed;
    struct request *req;
};

static struct input *add_input(struct job *job, enum input_kind kind, const char *name,
                               struct error *err)
{
    if (!array_reserve(&job->inputs, &job->input_capacity, job->input_count, sizeof *job->inputs,
                       err))
        return NULL;
    struct input *input = &job->inputs[job->input_count++];
    *input = (struct input){kind, text_copy(name, err), job->file_count};
    return input->name ? input : NULL;
}

/* Gives the latest input a further file. */
static bool add_file(struct request *req, struct job *job, struct source *source)
{
    if (!source_open(req, source, SOURCE_HEAD))
        return error_wrap(&req->error, "%s", source->name);
    if (!array_reserve(&job->files, &job->file_capacity, job->file_count, sizeof(struct source *),
                       &req->error))
        return false;
    job->files[job->file_count++] = source_retain(source);
    struct input *input = &job->inputs[job->input_count - 1];
    input->file_count++;
    input->size += source->version.size;
    return true;
}

static bool add_video(struct request *req, struct job *job, struct source *source)
{
    struct input *input = add_input(job, INPUT_VIDEO, source->name, &req->error);
    if (!input || !add_file(req, job, source))
        return false;
    input->payload = (struct region){source, 0, source->version.size};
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
        size_t digits = strspn(a, DIGITS), others = strspn(b, DIGITS);
        int order = digits == others ? memcmp(a, b, digits) : digits < others ? -1 : 1;
        if (order)
            return order;
        a += digits;
        b += digits;
    }
    return 0;
}

static int compare_children(const void *a, const void *b)
{
    const char *first = ((const struct child *)a)->name, *second = ((const struct child *)b)->name;
    int order = compare_naturally(first, second);
    return order ? order : strcmp(first, second);
}

static void leave_out(struct walk *walk, const char *name, bool is_image)
{
    if (walk->left_out++ == 0)
        av_strlcpy(walk->example, name, sizeof walk->example);
    walk->images_left_out += is_image;
}

static bool add_child(struct listing *listing, const struct folder_entry *entry, bool is_image)
{
    struct request *req = listing->req;
    struct error *err = &req->error;
    if (!array_reserve(&listing->children, &listing->capacity, listing->count,
                       sizeof *listing->children, err))
        return false;
    struct child *child = &listing->children[listing->count++];
    *child = (struct child){text_copy(entry->name, err), is_image};
    return child->name && (folder_enter(req, listing->folder, entry, &child->place) ||
                           error_wrap(err, "%s", entry->name));
}

static bool is_wanted(const struct job *job, const char *name)
{
    return name_to_file_type(name) == TYPE_VIDEO ||
           (job->options.encoding.codec != AV_CODEC_ID_NONE && stills_is_image_name(name));
}

/* A folder leaves out a link that leads nowhere, and the frames after it would move up unseen. */
static bool refuse_broken_links(const struct job *job, const char *directory, struct error *err)
{
    DIR *stream = directory[0] == '/' ? opendir(directory) : NULL;
    bool ok = true;
    for (const struct dirent *entry; ok && stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (entry->d_type != DT_REG && name[0] != '.' && is_wanted(job, name) &&
            faccessat(dirfd(stream), name, F_OK, 0) != 0) {
            error_from_errno(err, errno);
            ok = error_wrap(err, "%s/%s", directory, name);
        }
    }
    if (stream)
        closedir(stream);
    return ok;
}

static bool note_entry(void *context, const struct folder_entry *entry)
{
    struct listing *listing = context;
    if (entry->name[0] == '.')
        return true;
    bool is_image = !entry->is_folder && stills_is_image_name(entry->name);
    listing->has_videos |= !entry->is_folder && name_to_file_type(entry->name) == TYPE_VIDEO;
    if (entry->is_folder || is_wanted(listing->walk->job, entry->name))
        listing->failed = !add_child(listing, entry, is_image);
    else
        leave_out(listing->walk, entry->name, is_image);
    return !listing->failed;
}

/* Images beside videos are their thumbnails, not frames. */
static bool add_images(struct request *req, const struct listing *listing)
{
    struct job *job = listing->walk->job;
    size_t before = job->input_count;
    for (size_t i = 0; i < listing->count; i++) {
        const struct child *child = &listing->children[i];
        if (!child->is_image || !child->place.source)
            continue;
        if (listing->has_videos)
            leave_out(listing->walk, child->name, true);
        else if ((job->input_count == before &&
                  !add_input(job, INPUT_IMAGES, folder_name(listing->folder), &req->error)) ||
                 !add_file(req, job, child->place.source))
            return false;
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FOLDER bounds it. */
static bool walk_folder(struct request *req, struct walk *walk, struct folder *folder, int depth)
{
    struct listing listing = {walk, folder, .req = req};
    bool ok = (depth < DEEPEST_FOLDER || error_errno(&req->error, ELOOP)) &&
              folder_list(req, folder, 0, note_entry, &listing) && !listing.failed;
    if (!ok)
        error_prefix(&req->error, "%s", folder_name(folder));
    else if (listing.count)
        qsort(listing.children, listing.count, sizeof *listing.children, compare_children);
    ok = ok && refuse_broken_links(walk->job, folder_name(folder), &req->error) &&
         add_images(req, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        struct child *child = &listing.children[i];
        if (child->place.folder)
            ok = ok && walk_folder(req, walk, child->place.folder, depth + 1);
        else if (!child->is_image)
            ok = ok && add_video(req, walk->job, child->place.source);
        place_release(&child->place);
        free(child->name);
    }
    free(listing.children);
    return ok;
}

static bool add_folder(struct request *req, struct job *job, struct folder *folder)
{
    struct walk walk = {job};
    size_t before = job->input_count;
    if (!walk_folder(req, &walk, folder, 0))
        return false;
    if (job->input_count == before)
        return error_set(&req->error, ENOENT, "%s: the directory holds no videos%s",
                         folder_name(folder),
                         walk.images_left_out ? "; --codec encodes its images"
                         : job->options.encoding.codec != AV_CODEC_ID_NONE ? " or images"
                                                                           : "");
    if (walk.left_out)
        log_warning(&job->call->io->log, "%s: left out %lld other file%s %s", folder_name(folder),
                    (long long)walk.left_out, walk.left_out > 1 ? "s, such as" : ",", walk.example);
    return true;
}

struct arguments {
    struct job *job;
    struct place places[OPENED_AT_ONCE]; /* of those in flight, which are consecutive */
};

static bool open_argument(struct request *req, void *context, int64_t item)
{
    struct arguments *arguments = context;
    const struct call *call = arguments->job->call;
    return text_is(call->arguments[item], "-") ||
           place_open(req, call->io, call->arguments[item], SOURCE_HEAD,
                      &arguments->places[item % OPENED_AT_ONCE]);
}

static bool add_argument(struct request *req, void *context, int64_t item)
{
    struct arguments *arguments = context;
    struct job *job = arguments->job;
    struct place *place = &arguments->places[item % OPENED_AT_ONCE];
    bool ok;
    if (place->folder)
        ok = add_folder(req, job, place->folder);
    else if (!place->source)
        ok = add_input(job, INPUT_RAW, "standard input", &req->error) != NULL;
    else if (stills_is_image_name(place->source->name))
        ok = error_set(&req->error, EREFUSED, "%s: it is an image: give its directory, and --codec",
                       place->source->name);
    else
        ok = add_video(req, job, place->source);
    place_release(place);
    return ok;
}

static bool add_packed_videos(struct request *req, struct job *job)
{
    struct source *source = source_new(job->call->io, job->call->arguments[0], NULL, &req->error);
    if (!source)
        return false;
    job->old = pack_open(req, source);
    bool ok = job->old || error_wrap(&req->error, "%s", source->name);
    for (int64_t video = 0; ok && video < job->old->video_count; video++) {
        struct input *input = add_input(job, INPUT_PACKED, source->name, &req->error);
        if ((ok = input != NULL)) {
            input->payload = pack_video(job->old, video);
            input->size = input->payload.length;
        }
    }
    source_release(source);
    return ok;
}

bool pack_find_inputs(struct request *req, struct job *job)
{
    if (job->options.reindex)
        return add_packed_videos(req, job);
    struct arguments arguments = {job};
    struct parallel_loop loop = {job->call->argument_count, OPENED_AT_ONCE, &arguments,
                                 open_argument, add_argument};
    bool ok = parallel_run(req, &loop);
    for (size_t i = 0; i < OPENED_AT_ONCE; i++)
        place_release(&arguments.places[i]);
    return ok;
}

void pack_free_inputs(struct job *job)
{
    for (size_t i = 0; i < job->input_count; i++) {
        free(job->inputs[i].name);
        scratch_free(job->inputs[i].scratch);
        buffer_free(&job->inputs[i].index);
    }
    for (size_t i = 0; i < job->file_count; i++)
        source_release(job->files[i]);
    free(job->inputs);
    free(job->files);
    cache_release(job->old);
}
