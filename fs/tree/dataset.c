#include "fs/tree/dataset.h"

#include "core/base/text.h"
#include "core/lerobot/samples.h"
#include "core/storage/folder_http.h"
#include "core/storage/storage.h"
#include "fs/tree/blob_names.h"
#include "fs/tree/episode.h"
#include "fs/tree/files.h"
#include "fs/tree/json_rows.h"
#include "fs/tree/names.h"
#include "fs/tree/rows.h"

#include <stdio.h>

enum { MOST_MARKS = 16 };
enum member { EPISODES, ROWS };
static const char *const member_names[DATASET_MEMBERS] = {"episodes", "rows"};

struct member_name {
    char text[MOST_MARKS + 16];
};

struct entry_search {
    const char *name;
    bool found;
};

static bool match_entry(void *context, const struct folder_entry *entry)
{
    struct entry_search *search = context;
    search->found = text_is(entry->name, search->name);
    return !search->found;
}

/* Whether a failure says nothing of what the folder holds, so that asking again may do better. */
static bool is_passing(const struct request *req, const struct folder *folder)
{
    int code = req->error.code;
    if (code == ENOMEM || request_is_over(req))
        return true;
    return uri_is_remote(folder_name(folder)) && code != ENOENT && code != EACCES &&
           code != EFBIG && !error_is_permanent(&req->error);
}

/* A dataset has few entries, so the first page of a server's listing is enough, and is cached. */
static bool has_entry(struct request *req, struct folder *folder, const char *name, bool *has)
{
    if (folder_is_http(folder)) {
        *has = text_is(name, "meta");
        return true;
    }
    if (folder->ops->first_page) {
        struct entry_search search = {name};
        bool is_cut;
        bool ok = folder_first_page(req, folder, match_entry, &search, &is_cut);
        *has = search.found;
        return ok;
    }
    struct place place = {0};
    *has = folder_find(req, folder, name, NULL, &place);
    place_release(&place);
    return *has || !is_passing(req, folder);
}

static bool name_member(struct request *req, struct folder *folder, enum member member,
                        struct member_name *out)
{
    bool is_taken = true;
    for (int marks = 0; is_taken && marks < MOST_MARKS; marks++) {
        memset(out->text, '%', (size_t)marks);
        snprintf(out->text + marks, sizeof out->text - (size_t)marks, "%s", member_names[member]);
        if (!has_entry(req, folder, out->text, &is_taken))
            return false;
    }
    return true;
}

/* Of `rows/` and its directories. */
struct rows_data {
    struct dataset_root root;
    int64_t feature;             /* the number of the camera or the image column */
    struct member_name episodes; /* for a camera */
};

static struct dataset *dataset_of(struct request *req, const struct node *directory)
{
    const struct rows_data *data = node_data(directory);
    return dataset_open(req, &data->root);
}

struct camera_rows {
    const struct dataset *dataset;
    const struct rows_data *data;
};

static bool name_directory(const struct camera_rows *own, const struct episode *episode,
                           struct row_frames *out, struct error *err)
{
    const struct dataset_info *info = own->dataset->info;
    const char *camera = info->cameras.keys[own->data->feature];
    if (out->video.window.frames) {
        snprintf(out->directory, sizeof out->directory, "../%s/%s/%s", own->data->episodes.text,
                 episode_name(episode->index).text, camera);
        return true;
    }
    struct path_fields fields = {info->is_v3, episode->videos[own->data->feature].file, camera};
    struct buffer path = {0};
    bool ok = path_format(info->video_path, &fields, &path, err);
    int length = snprintf(out->directory, sizeof out->directory, "../%s" DIRECTORY_SUFFIX,
                          buffer_text(&path));
    buffer_free(&path);
    if (ok && length >= (int)sizeof out->directory)
        return error_set(err, EREFUSED, "the path of its video is too long");
    return ok;
}

static bool find_frames(struct request *req, const void *context, struct range rows,
                        struct row_frames *out)
{
    const struct camera_rows *own = context;
    const struct dataset *dataset = own->dataset;
    const struct episode *episode = dataset_locate_row(req, dataset, rows.start);
    if (!episode)
        return false;
    struct episode_camera of = {dataset, episode, own->data->feature};
    struct range wanted = {rows.start - episode->first_row,
                           min64(rows.end - episode->first_row, episode->length)};
    struct frame_stretch found;
    if (!episode_find_frames(req, &of, wanted, &found))
        return false;
    *out = (struct row_frames){found.count, found.first_frame, found.video};
    if (name_directory(own, episode, out, &req->error))
        return true;
    source_release(found.video.bytes.source);
    return episode_failed(episode, &req->error);
}

static struct node *lookup_frames(struct request *req, struct node *directory, const char *name)
{
    struct sample_name parsed;
    if (!sample_name_parse(name, IN_ROWS, &parsed, &req->error))
        return NULL;
    struct dataset *dataset = dataset_of(req, directory);
    if (!dataset)
        return NULL;
    struct camera_rows own = {dataset, node_data(directory)};
    struct row_finder finder = {.find = find_frames,
                                .context = &own,
                                .end = dataset->row_count,
                                .loads = dataset->info->remote};
    struct node *node = rows_node(req, node_slot_in(directory, name), &parsed, &finder);
    cache_release(dataset);
    return node;
}

struct image_lookup {
    struct node_slot slot;
    const char *extension;
    struct node *node;
};

/* `.png` names the stored file whatever its format, so that one pattern serves every dataset. */
static bool make_image(void *context, struct cursor bytes, struct error *err)
{
    struct image_lookup *lookup = context;
    struct cursor head = cursor_of(bytes.data, (size_t)min64((int64_t)bytes.left, VALUE_HEAD_SIZE));
    struct value_format format = value_format_of(head);
    const char *asked = text_is(lookup->extension, ".tiff") ? ".tif" : lookup->extension;
    if (!text_is(asked, ".png") && !text_is(asked, format.extension))
        return error_set(err, EMISNAMED, "an image column has only its stored files, as ROW%s",
                         format.extension);
    lookup->node = text_node(lookup->slot, bytes, err);
    return lookup->node != NULL;
}

static struct node *lookup_image(struct request *req, struct node *directory, const char *name)
{
    struct image_lookup lookup = {.slot = node_slot_in(directory, name), .extension = name};
    int64_t row;
    if (!text_take_number(&lookup.extension, &row))
        return node_absent(&req->error);
    struct dataset *dataset = dataset_of(req, directory);
    if (!dataset)
        return NULL;
    const struct rows_data *data = node_data(directory);
    dataset_visit_image(req, dataset, dataset->info->images.keys[data->feature], row, make_image,
                        &lookup);
    cache_release(dataset);
    return lookup.node;
}

static struct node *feature_node(struct request *req, struct node_slot slot,
                                 const struct dataset_info *info)
{
    static const struct node_ops camera_ops = {
        .type = NODE_DIRECTORY, .long_names = true, .lookup = lookup_frames};
    static const struct node_ops images_ops = {.type = NODE_DIRECTORY, .lookup = lookup_image};
    struct rows_data data = *(const struct rows_data *)node_data(slot.parent);
    struct node_parts parts = {.ops = &camera_ops, .data = &data, .data_size = sizeof data};
    data.feature = feature_keys_find(&info->cameras, slot.name);
    if (data.feature >= 0) {
        if (!name_member(req, data.root.folder, EPISODES, &data.episodes))
            return NULL;
        return node_new(slot, &parts, &req->error);
    }
    parts.ops = &images_ops;
    data.feature = feature_keys_find(&info->images, slot.name);
    if (data.feature >= 0)
        return node_new(slot, &parts, &req->error);
    if (*slot.name < '0' || *slot.name > '9')
        return node_absent(&req->error);
    if (info->cameras.count > 0)
        error_format(&req->error, EMISNAMED,
                     "rows/ has ROW.json and .jsonl; frames are in rows/CAMERA/, such as rows/%s/",
                     info->cameras.keys[0]);
    else
        error_format(&req->error, EMISNAMED, "rows/ has ROW.json and .jsonl");
    return NULL;
}

static bool put_rows(struct request *req, const struct dataset *dataset, struct range rows,
                     struct buffer *out)
{
    while (rows.start < rows.end) {
        const struct episode *episode = dataset_locate_row(req, dataset, rows.start);
        if (!episode)
            return false;
        struct range frames = {rows.start - episode->first_row,
                               min64(rows.end - episode->first_row, episode->length)};
        if (!episode_put_rows(req, dataset, episode, frames, out))
            return false;
        rows.start += range_length(frames);
    }
    return true;
}

static bool write_rows(struct request *req, struct node *directory, struct range rows,
                       struct buffer *out)
{
    struct dataset *dataset = dataset_of(req, directory);
    if (!dataset)
        return false;
    bool ok = put_rows(req, dataset, rows, out);
    cache_release(dataset);
    return ok;
}

static struct node *lookup_in_rows(struct request *req, struct node *directory, const char *name)
{
    struct dataset *dataset = dataset_of(req, directory);
    if (!dataset)
        return NULL;
    struct node_slot slot = node_slot_in(directory, name);
    struct node *node = feature_node(req, slot, dataset->info);
    if (!node && node_is_missing(&req->error) && json_rows_is_name(name)) {
        struct json_rows table = {write_rows, dataset->row_count, dataset->info->remote};
        node = json_rows_lookup(req, slot, &table);
    }
    cache_release(dataset);
    return node;
}

static bool list_features(struct request *req, struct node *directory,
                          const struct node_listing *listing)
{
    const struct rows_data *data = node_data(directory);
    struct dataset_info *info = dataset_info_open(req, &data->root);
    if (!info)
        return false;
    int64_t cameras = info->cameras.count;
    for (int64_t i = listing->position; i < cameras + info->images.count; i++) {
        const char *key = i < cameras ? info->cameras.keys[i] : info->images.keys[i - cameras];
        if (!node_listing_show(listing, &(struct node_entry){key, NODE_DIRECTORY, i + 1}))
            break;
    }
    cache_release(info);
    return true;
}

static struct node *member_node(struct node_slot slot, enum member member,
                                const struct dataset_root *root, struct error *err)
{
    static const struct node_ops rows_ops = {
        .type = NODE_DIRECTORY,
        .long_names = true,
        .lookup = lookup_in_rows,
        .list = list_features,
    };
    if (member == EPISODES)
        return episodes_node(slot, root, err);
    struct rows_data data = {.root = *root};
    struct node_parts parts = {.ops = &rows_ops, .data = &data, .data_size = sizeof data};
    return node_new(slot, &parts, err);
}

/* The members of a dataset that is at fault tell the cause. If it is refused, they aren't listed.
 */
enum detection { NO_DATASET, REFUSED_DATASET, DATASET };

static bool detect(struct request *req, const struct node *directory, struct dataset_root *root,
                   enum detection *out)
{
    *out = NO_DATASET;
    bool has_meta;
    if (!has_entry(req, directory->folder, "meta", &has_meta))
        return false;
    if (!has_meta)
        return true;
    if (!dataset_root_of(directory->folder, directory->context->pins, root, &req->error))
        return false;
    struct dataset_info *info = dataset_info_open(req, root);
    if (info || req->error.code == EDAMAGED || req->error.code == ESTALE)
        *out = DATASET;
    else if (req->error.code == EREFUSED)
        *out = REFUSED_DATASET;
    cache_release(info);
    return *out != NO_DATASET || !is_passing(req, directory->folder);
}

bool dataset_lookup(struct request *req, struct node *directory, const char *name,
                    struct node **out)
{
    *out = NULL;
    const char *bare = name + strspn(name, "%");
    enum member member = text_is(bare, member_names[EPISODES]) ? EPISODES : ROWS;
    if (!text_is(bare, member_names[member]))
        return true;
    struct dataset_root root;
    enum detection found;
    if (!detect(req, directory, &root, &found))
        return false;
    if (found == NO_DATASET)
        return true;
    struct member_name ours;
    if (!name_member(req, directory->folder, member, &ours))
        return false;
    if (!text_is(name, ours.text))
        return true;
    *out = member_node(node_slot_in(directory, name), member, &root, &req->error);
    return *out != NULL;
}

bool dataset_list(struct request *req, struct node *directory, const struct node_listing *listing,
                  bool *more)
{
    *more = true;
    struct dataset_root root;
    enum detection found = NO_DATASET;
    if (listing->position < DATASET_MEMBERS && !detect(req, directory, &root, &found))
        return false;
    if (found == REFUSED_DATASET)
        log_warning(&node_io(directory)->log, "%s; showing its files as they are", req->error.text);
    for (int64_t at = listing->position; found == DATASET && *more && at < DATASET_MEMBERS; at++) {
        struct member_name name;
        if (!name_member(req, directory->folder, (enum member)at, &name))
            return false;
        *more = node_listing_show(listing, &(struct node_entry){name.text, NODE_DIRECTORY, at + 1});
    }
    return true;
}
