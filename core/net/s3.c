#include "core/net/s3.h"

#include "core/base/text.h"
#include "core/net/aws/profile.h"
#include "core/net/s3_request.h"
#include "core/net/xml.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* A key has up to 1,024 bytes, each of which may take three. */
enum { LARGEST_REPLY = 8 << 20, MOST_ENTRIES = 10 * S3_PAGE_SIZE };

static const struct s3_scheme {
    const char *prefix;
    struct s3_store store;
    const char *domain; /* of the endpoints that Hadoop's users write after the bucket's name */
} schemes[] = {
    {"s3://"},
    {"s3a://"},
    {"s3n://"},
    {"oss://", {"Aliyun OSS"}, ".aliyuncs.com"},
    {"gs://", {"Google Cloud Storage", "storage.googleapis.com"}},
};

static const struct s3_scheme *scheme_of(const char *uri)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(uri, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    return NULL;
}

bool uri_is_s3(const char *uri)
{
    return scheme_of(uri) != NULL;
}

/* BUCKET.oss-cn-hangzhou.aliyuncs.com */
static void split_off_host(struct s3_uri *uri, const char *domain)
{
    if (!domain || !text_ends_with_nocase(uri->bucket, domain))
        return;
    char *dot = strchr(uri->bucket, '.');
    if (strlen(dot) > sizeof uri->store.host)
        return;
    memcpy(uri->store.host, dot + 1, strlen(dot));
    *dot = '\0';
}

static bool is_bucket_name(struct url_span name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((uint8_t)name.text[i]) && (i == 0 || !strchr("._-", name.text[i])))
            return false;
    return name.size > 0;
}

bool s3_split(const char *uri, struct s3_uri *out, struct error *err)
{
    const struct s3_scheme *scheme = scheme_of(uri);
    if (!scheme)
        return error_set(err, EINVAL, "not an s3:// URI");
    struct url_parts parts = url_split(uri);
    if (!is_bucket_name(parts.host) || parts.host.size >= sizeof out->bucket)
        return error_set(err, EINVAL, "no valid bucket name; the form is %sbucket/key",
                         scheme->prefix);
    memcpy(out->bucket, parts.host.text, parts.host.size);
    out->bucket[parts.host.size] = '\0';
    out->store = scheme->store;
    split_off_host(out, scheme->domain);
    out->key = parts.path.text;
    text_take(&out->key, "/");
    return true;
}

struct s3_listing {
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
    if (*field || !*text)
        return true;
    *field = text_copy(text, err);
    return *field != NULL;
}

static bool keep_first_tag(struct source_version *version, const char *text, struct error *err)
{
    char tag[REMOTE_TAG_SIZE];
    if (version->tag || !http_tag(text, tag))
        return true;
    version->tag = text_copy(tag, err);
    return version->tag != NULL;
}

static bool add_entry(struct s3_listing *listing, bool is_prefix, struct error *err)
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

static bool read_object_field(struct s3_listing *listing, const char *name, const char *text,
                              struct error *err)
{
    struct source_version *version = &listing->entry.version;
    int64_t seconds;
    if (text_is(name, "Key"))
        return keep_first(&listing->entry.key, text, err);
    if (text_is(name, "ETag"))
        return keep_first_tag(version, text, err);
    if (text_is(name, "Size"))
        listing->sized = text_to_number(text, &version->size);
    /* Whole seconds, as in the reply to a GET, so that both tell the same version. */
    if (text_is(name, "LastModified") && aws_parse_time(text, &seconds))
        version->mtime.tv_sec = max64(seconds, 0);
    return true;
}

static bool visit(void *context, const char *path, const char *text, struct error *err)
{
    struct s3_listing *listing = context;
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
    if (text_is(path, "/IsTruncated") && text_is(text, "true"))
        listing->truncated = true;
    if (text_is(path, "/EncodingType") && text_is(text, "url"))
        listing->encoded = true;
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const struct s3_entry *)a)->key, ((const struct s3_entry *)b)->key);
}

static void decode_key(char *key)
{
    for (char *at = key; *at; at++)
        if (*at == '+')
            *at = ' ';
    text_decode(key);
}

static bool finish_page(const struct s3_listing *listing, const struct s3_query *query,
                        struct error *err)
{
    struct s3_page *page = listing->page;
    if (listing->truncated && (!page->next_token || text_is(page->next_token, query->token)))
        return error_set(err, EIO, "the server cuts the listing short and gives no way to go on");
    if (!listing->truncated) {
        free(page->next_token);
        page->next_token = NULL;
    }
    /* Keys come encoded as in a form, if the server knows encoding-type at all. */
    for (size_t i = 0; listing->encoded && i < page->count; i++)
        decode_key(page->entries[i].key);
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

static bool read_page(struct cursor xml, const struct s3_query *query, struct s3_page *out,
                      struct error *err)
{
    struct s3_listing listing = {.page = out};
    bool ok = xml_walk(xml, visit, &listing, err);
    entry_free(&listing.entry);
    if (!ok)
        return false;
    return finish_page(&listing, query, err);
}

bool s3_list(struct request *req, struct io *io, const struct s3_query *query, struct s3_page *out)
{
    assert(query->prefix && query->max_keys >= 0);
    *out = (struct s3_page){0};
    struct buffer text = {0};
    struct http_reply reply = {0};
    bool ok = false;
    write_query(query, &text);
    struct s3_request request = {
        .store = query->store,
        .bucket = query->bucket,
        .key = "",
        .query = buffer_text(&text),
        .http.reply_limit = LARGEST_REPLY,
    };
    if (!buffer_check(&text, &req->error))
        goto done;
    if (!s3_call(req, io, &request, &reply))
        goto done;
    ok = read_page(buffer_cursor(&reply.body), query, out, &req->error);
done:
    http_reply_free(&reply);
    buffer_free(&text);
    if (!ok)
        s3_page_free(out);
    return ok;
}
