#include "fs/tree/html/episode_rows.h"

#include "fs/tree/episode.h"

#include <stdlib.h>

enum { BYTES_A_PART = 256 << 10 };

static bool put_part(struct request *req, struct node *file, int64_t start, json_t **object)
{
    if (start > file->size)
        return error_errno(&req->error, ENOENT);
    struct range range = {start, min64(start + BYTES_A_PART, file->size)};
    size_t size = (size_t)range_length(range);
    char *text = allocate(size + 1, 1, &req->error);
    if (!text)
        return false;
    bool ok = node_read(req, file, range, text);
    if (ok && range.end < file->size) {
        /* The last character may be cut off. */
        size--;
        while (size > 1 && (text[size] & 0xc0) == 0x80)
            size--;
        text[size] = '\0';
        json_put(object, "next", json_integer(start + (int64_t)size));
    }
    if (ok)
        json_put(object, "text", json_text(text));
    free(text);
    return ok;
}

bool episode_rows_put(struct request *req, struct node *directory, int64_t start, json_t **object)
{
    if (!node_is_episode(directory))
        return error_errno(&req->error, ENOENT);
    struct node *file = node_lookup(req, directory, "data.jsonl");
    if (!file)
        return false;
    bool ok = put_part(req, file, start, object);
    node_release(file);
    return ok;
}
