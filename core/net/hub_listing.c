#include "core/net/hub_listing.h"

#include "core/base/json.h"
#include "core/base/text.h"

#include <stdlib.h>

enum { LARGEST_PAGE = 8 << 20 };

void hub_page_free(struct hub_page *page)
{
    free(page->entries);
    free(page->next);
    buffer_free(&page->names);
    *page = (struct hub_page){0};
}

/* Leaves out what no directory could hold. The names get their places once all are there. */
static bool add_entry(struct hub_page *page, const json_t *listed, struct error *err)
{
    const char *type = json_get_text(listed, "type");
    const char *path = json_get_text(listed, "path");
    int64_t size = json_get_number(listed, "size", -1);
    size = json_get_number(json_object_get(listed, "lfs"), "size", size);
    bool is_file = text_is(type, "file");
    if (!type || !path || (is_file && size < 0))
        return error_set(err, EIO, "the listing has an entry without a type, a path or a size");
    const char *name = text_base_name(path);
    if (!text_is_file_name(name) || (!is_file && !text_is(type, "directory")))
        return true;
    buffer_put(&page->names, name, strlen(name) + 1);
    page->entries[page->count++].size = is_file ? size : -1;
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct hub_entry *)a)->name, ((const struct hub_entry *)b)->name);
}

static bool add_entries(struct hub_page *page, const json_t *array, struct error *err)
{
    if (!json_is_array(array))
        return error_set(err, EIO, "the reply is no listing of a repository; check HF_ENDPOINT");
    page->entries = allocate(json_array_size(array), sizeof *page->entries, err);
    if (!page->entries)
        return false;
    for (size_t i = 0; i < json_array_size(array); i++)
        if (!add_entry(page, json_array_get(array, i), err))
            return false;
    buffer_shrink(&page->names);
    if (!buffer_check(&page->names, err))
        return false;
    const char *name = buffer_text(&page->names);
    for (size_t i = 0; i < page->count; i++, name += strlen(name) + 1)
        page->entries[i].name = name;
    qsort(page->entries, page->count, sizeof *page->entries, compare_entries);
    return true;
}

/* From `<URL>; rel="next"`, among other links. A URL that starts with a slash is on `origin`. */
static bool find_next(const char *links, const char *origin, char **out, struct error *err)
{
    for (const char *start = links ? strchr(links, '<') : NULL; start;) {
        const char *end = strchr(start, '>');
        if (!end)
            return error_set(err, EIO, "the listing has an invalid Link header");
        if (memmem(end, strcspn(end, "<"), "next", strlen("next"))) {
            *out = text_format(err, "%s%.*s", start[1] == '/' ? origin : "", (int)(end - start - 1),
                               start + 1);
            return *out != NULL;
        }
        start = strchr(end, '<');
    }
    return true;
}

bool hub_page_read(const struct http_reply *reply, const char *origin, struct hub_page *out,
                   struct error *err)
{
    errno = 0;
    json_t *array = json_loadb(buffer_text(&reply->body), reply->body.size, 0, NULL);
    if (!array && errno == ENOMEM)
        return error_memory(err);
    bool ok = add_entries(out, array, err);
    json_decref(array);
    if (!ok)
        return false;
    return find_next(http_reply_header(reply, "Link"), origin, &out->next, err);
}

bool hub_list(struct request *req, struct io *io, const struct hub_uri *uri, const char *link,
              struct hub_page *out)
{
    *out = (struct hub_page){0};
    struct url first, later = {0};
    struct http_reply reply = {0};
    struct http_request request = {
        .url = &first,
        .shortcut = link ? &later : NULL,
        .quota = HTTP_QUOTA_API,
        .reply_limit = LARGEST_PAGE,
    };
    bool ok = false;
    if (!hub_url(req, io, uri, HUB_LISTING, &first))
        goto done;
    if (link && !url_parse(link, &later, &req->error)) {
        error_prefix(&req->error, "the listing's next page");
        goto done;
    }
    if (!hub_call(req, io, &request, &reply))
        goto done;
    ok = hub_page_read(&reply, first.origin, out, &req->error);
    if (ok && text_is(out->next, link))
        ok = error_set(&req->error, EIO, "a page of the listing names itself as the next");
done:
    http_reply_free(&reply);
    url_free(&first);
    url_free(&later);
    if (!ok)
        hub_page_free(out);
    return ok;
}
