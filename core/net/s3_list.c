/* ListObjectsV2. */
#include "core/base/text.h"
#include "core/net/aws/profile.h"
#include "core/net/s3.h"
#include "core/net/s3_request.h"
#include "core/net/xml.h"

#include <stdlib.h>

/* A key has up to 1,024 bytes, each of which may take three. */
enum { LARGEST_REPLY = 8 << 20, MOST_ENTRIES = 10 * S3_PAGE_SIZE };

struct listing {
    struct s3_page *page;
    size_t capacity;
    struct s3_entry entry; /* the one being read */
    bool sized, truncated, encoded;
};

static void entry_free(struct s3_entry *entry)
{
    free(entry->key);
    free((char *)entry->version.tag);
}

void s3_page_free(struct s3_page *page)
{
    for (size_t i = 0; i < page->count; i++)
        entry_free(&page->entries[i]);
    free(page->entries);
    free(page->next_token);
    *page = (struct s3_page){0};
}

static bool keep_first(char **field, const char *text, struct error *err)
{
    return *field || !text || !*text || (*field = text_copy(text, err));
}

static bool add_entry(struct listing *listing, bool is_prefix, struct error *err)
{
    struct s3_page *page = listing->page;
    if (!listing->entry.key || (!is_prefix && !listing->sized))
        return error_set(err, EIO, "the listing has an entry without a key or a size");
    if (page->count == MOST_ENTRIES)
        return error_set(err, EIO, "a page of the listing has more than %d entries", MOST_ENTRIES);
    if (!array_reserve(&page->entries, &listing->capacity, page->count, sizeof *page->entries, err))
        return false;
    listing->entry.is_prefix = is_prefix;
    page->entries[page->count++] = listing->entry;
    listing->entry = (struct s3_entry){0};
    listing->sized = false;
    return true;
}

static bool read_object_field(struct listing *listing, const char *name, const char *text,
                              struct error *err)
{
    struct source_version *version = &listing->entry.version;
    char tag[REMOTE_TAG_SIZE];
    int64_t seconds;
    if (text_is(name, "Key"))
        return keep_first(&listing->entry.key, text, err);
    if (text_is(name, "ETag") && !version->tag && http_tag(text, tag))
        return (version->tag = text_copy(tag, err)) != NULL;
    if (text_is(name, "Size"))
        listing->sized = text_to_number(text, &version->size);
    /* Whole seconds, as in the reply to a GET, so that both tell the same version. */
    if (text_is(name, "LastModified") && aws_parse_time(text, &seconds))
        version->mtime.tv_sec = max64(seconds, 0);
    return true;
}

static bool visit(void *context, const char *path, const char *text, struct error *err)
{
    struct listing *listing = context;
    if (!text_take(&path, "ListBucketResult"))
        return error_set(err, EIO, "the reply is no listing of a bucket; check the S3 endpoint");
    if (text_take(&path, "/Contents/"))
        return read_object_field(listing, path, text, err);
    if (text_is(path, "/Contents") || text_is(path, "/CommonPrefixes"))
        return add_entry(listing, text_is(path, "/CommonPrefixes"), err);
    if (text_is(path, "/CommonPrefixes/Prefix"))
        return keep_first(&listing->entry.key, text, err);
    if (text_is(path, "/NextContinuationToken"))
        return keep_first(&listing->page->next_token, text, err);
    listing->truncated |= text_is(path, "/IsTruncated") && text_is(text, "true");
    listing->encoded |= text_is(path, "/EncodingType") && text_is(text, "url");
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct s3_entry *)a)->key, ((const struct s3_entry *)b)->key);
}

static bool finish(const struct listing *listing, const struct s3_query *query, struct error *err)
{
    struct s3_page *page = listing->page;
    if (listing->truncated && (!page->next_token || text_is(page->next_token, query->token)))
        return error_set(err, EIO, "the server cuts the listing short and gives no way to go on");
    if (!listing->truncated) {
        free(page->next_token);
        page->next_token = NULL;
    }
    /* Keys come encoded as in a form, if the server knows encoding-type at all. */
    for (size_t i = 0; listing->encoded && i < page->count; i++) {
        for (char *plus = page->entries[i].key; (plus = strchr(plus, '+'));)
            *plus = ' ';
        text_decode(page->entries[i].key);
    }
    if (page->count)
        qsort(page->entries, page->count, sizeof *page->entries, compare_entries);
    return true;
}

static void write_query(const struct s3_query *query, struct buffer *out)
{
    if (query->token) {
        buffer_put_text(out, "continuation-token=");
        text_put_encoded(out, query->token, strlen(query->token), "");
        buffer_put_text(out, "&");
    }
    buffer_printf(out, "delimiter=%%2F&encoding-type=url&list-type=2&max-keys=%d&prefix=",
                  query->max_keys ? query->max_keys : S3_PAGE_SIZE);
    text_put_encoded(out, query->prefix, strlen(query->prefix), "");
}

bool s3_list(struct request *req, struct io *io, const struct s3_query *query, struct s3_page *out)
{
    *out = (struct s3_page){0};
    struct buffer text = {0};
    write_query(query, &text);
    struct s3_request request = {query->bucket, "", buffer_text(&text),
                                 .http.reply_limit = LARGEST_REPLY};
    struct http_reply reply = {0};
    struct listing listing = {.page = out};
    bool ok = buffer_check(&text, &req->error) && s3_call(req, io, &request, &reply) &&
              xml_walk(buffer_cursor(&reply.body), visit, &listing, &req->error) &&
              finish(&listing, query, &req->error);
    entry_free(&listing.entry);
    http_reply_free(&reply);
    buffer_free(&text);
    if (!ok)
        s3_page_free(out);
    return ok;
}
