/* Finds and reads a dataset's files. Every path from its metadata becomes a source here, which
 * keeps it inside the dataset. Nothing is listed, so any server will do. Thread-safe. Errors name
 * the file. */
#pragma once

#include "core/base/json.h"
#include "core/storage/folder.h"

struct dataset_root {
    struct folder *folder;
    struct pins *pins; /* they keep each file at one version, and outlive every call */
    struct digest id;
};

/* It borrows both. No I/O. */
bool dataset_root_of(struct folder *folder, struct pins *pins, struct dataset_root *out,
                     struct error *err);

struct dataset_file {
    const char *path; /* from the root */
    enum source_edge edge;
    int64_t edge_size; /* as in struct source */
};

/* An open source, which the caller releases. ENOENT if the file is not there; a path that leaves
 * the dataset is EDAMAGED. */
struct source *dataset_file_open(struct request *req, const struct dataset_root *root,
                                 const struct dataset_file *file);

/* Reads all of a JSON file, as UTF-8 without a byte order mark, NaN or infinities. */
bool dataset_file_text(struct request *req, const struct dataset_root *root, const char *path,
                       struct buffer *out);

/* Shows the object of each line of a `.jsonl` file. */
typedef bool line_visitor(void *context, const json_t *object, struct error *err);
bool dataset_file_lines(struct request *req, const struct dataset_root *root, const char *path,
                        line_visitor *visit, void *context);

/* A member that is a whole number, also as pandas writes one: 7.0. Or else `otherwise`. */
int64_t dataset_json_number(const json_t *object, const char *key, int64_t otherwise);

/* Puts the name of that file before the error, and returns false. */
bool dataset_file_failed(const struct dataset_root *root, const char *path, struct error *err);

/* For a file that the dataset refers to: ENOENT would tell a reader that a row doesn't exist. */
static inline bool dataset_missing_is_damage(struct error *err)
{
    if (err->code == ENOENT)
        err->code = EIO;
    return false;
}
