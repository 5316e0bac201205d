#include "fs/tree/html/links.h"

#include "core/base/text.h"

#include <stdio.h>

json_t *link_of(const char *path)
{
    struct buffer url = {0};
    text_put_encoded(&url, path, strlen(path), "/");
    json_t *link = url.failed ? NULL : json_string(buffer_text(&url));
    buffer_free(&url);
    return link;
}

bool link_free_name(struct request *req, struct node *directory, const char *name,
                    struct free_name *out)
{
    for (size_t marks = 0; marks + strlen(name) <= NAME_MAX; marks++) {
        memset(out->text, '%', marks);
        snprintf(out->text + marks, sizeof out->text - marks, "%s", name);
        struct node *own = node_lookup_own(req, directory, out->text);
        if (!own)
            return node_is_missing(&req->error);
        node_release(own);
    }
    return error_set(&req->error, ENOENT, "no name is left for %s", name);
}

bool link_put_page(struct request *req, struct node *directory, json_t **object)
{
    struct free_name name;
    if (!link_free_name(req, directory, PAGE_NAME, &name))
        return false;
    json_put(object, "page", link_of(name.text));
    return true;
}
