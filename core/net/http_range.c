#include "core/net/http_range.h"

#include "core/base/text.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <stdio.h>

struct http_range http_range_of(const struct source_version *version, struct range range, void *out)
{
    return (struct http_range){.out = out, .version = version, .range = range};
}

struct http_range http_range_of_edge(enum source_edge edge, size_t size, void *out,
                                     struct remote_probe *probe)
{
    int64_t start = edge == SOURCE_TAIL ? -(int64_t)size : 0;
    return (struct http_range){.out = out, .range = {start, start + (int64_t)size}, .probe = probe};
}

const char *http_tag(const char *etag, char out[REMOTE_TAG_SIZE])
{
    if (!etag || !etag[strspn(etag, "\"")])
        return NULL;
    size_t plain = 0;
    while (etag[plain] >= ' ' && etag[plain] <= '~')
        plain++;
    if (etag[plain] || plain >= REMOTE_TAG_SIZE)
        snprintf(out, REMOTE_TAG_SIZE, "W/\"%" PRIx64 "\"", text_hash(etag, 0));
    else
        memcpy(out, etag, plain + 1);
    return out;
}

static bool is_strong(const char *tag)
{
    return tag && tag[0] == '"';
}

/* Listings and proxies differ from replies in quotes and in the mark of weakness. */
static bool same_tag(const char *a, const char *b)
{
    text_take(&a, "W/");
    text_take(&b, "W/");
    size_t a_size = strlen(a), b_size = strlen(b);
    if (a_size >= 2 && text_take(&a, "\""))
        a_size -= 2;
    if (b_size >= 2 && text_take(&b, "\""))
        b_size -= 2;
    return a_size == b_size && memcmp(a, b, a_size) == 0;
}

void http_range_ask(const struct http_range *slice, struct buffer *headers)
{
    if (slice->range.start < 0)
        buffer_printf(headers, "Range: bytes=%" PRId64 "%c", slice->range.start, 0);
    else
        buffer_printf(headers, "Range: bytes=%" PRId64 "-%" PRId64 "%c",
                      slice->range.start + slice->filled, slice->range.end - 1, 0);
    if (slice->version && is_strong(slice->version->tag))
        buffer_printf(headers, "If-Match: %s%c", slice->version->tag, 0);
}

/* The bytes that a reply holds, and the object's size or -1. The status says nothing: some servers
 * send a part with 200. */
static bool read_extent(const struct http_reply *reply, struct range *range, int64_t *size,
                        struct error *err)
{
    const char *text = http_reply_header(reply, "Content-Length");
    int64_t length = -1, last = 0;
    if (text && !text_to_number(text, &length))
        length = -1;
    *range = (struct range){0, length};
    *size = length;
    text = http_reply_header(reply, "Content-Range");
    if (!text)
        return reply->status == 200 ||
               error_set(err, EIO, "the reply (HTTP %d) has no Content-Range", reply->status);

    bool valid = (text_take(&text, "bytes ") || text_take(&text, "bytes=")) &&
                 text_take_number(&text, &range->start) && text_take(&text, "-") &&
                 text_take_number(&text, &last) && text_take(&text, "/") && range->start <= last &&
                 last < INT64_MAX;
    *size = -1;
    if (!valid || !(text_is(text, "*") || (text_to_number(text, size) && last < *size)))
        return error_set(err, EIO, "the reply has an invalid Content-Range");
    range->end = last + 1;
    return length < 0 || length == range_length(*range) ||
           error_set(err, EIO, "the reply's Content-Length contradicts its Content-Range");
}

static struct source_version read_version(const struct http_reply *reply, int64_t size,
                                          char tag[REMOTE_TAG_SIZE])
{
    const char *date = http_reply_header(reply, "Last-Modified");
    return (struct source_version){.size = size,
                                   .mtime.tv_sec = date ? max64(curl_getdate(date, NULL), 0) : 0,
                                   .tag = http_tag(http_reply_header(reply, "ETag"), tag)};
}

static bool check_version(const struct source_version *known, const struct source_version *now,
                          struct error *err)
{
    /* Equal strong tags vouch for the bytes, and replicas of an object differ in their times. */
    bool vouched = is_strong(known->tag) && is_strong(now->tag);
    const char *changed = NULL;
    if (now->size >= 0 && now->size != known->size)
        changed = "size";
    else if (known->tag && now->tag && !same_tag(known->tag, now->tag))
        changed = "ETag";
    else if (!vouched && known->mtime.tv_sec && now->mtime.tv_sec &&
             known->mtime.tv_sec != now->mtime.tv_sec)
        changed = "Last-Modified";
    return !changed ||
           error_set(err, ESTALE, "changed since it was opened (it has another %s)", changed);
}

/* A reply may stop short of what was asked, and may hold a little more, as a small object does. */
static bool check_extent(const struct http_reply *reply, struct range sent, struct range wanted,
                         struct error *err)
{
    int64_t extra = wanted.start - sent.start + max64(sent.end - wanted.end, 0);
    bool useful = sent.start <= wanted.start && (sent.end > wanted.start || wanted.end == 0);
    if (sent.end >= 0 && useful && (extra == 0 || range_length(sent) <= SOURCE_EDGE_SIZE))
        return true;
    if (!http_reply_header(reply, "Content-Range"))
        return error_set(err, EIO,
                         "the server ignores range requests; use one that supports them, or "
                         "download the file");
    return error_set(err, EIO,
                     "the server sent bytes %" PRId64 " to %" PRId64 " when asked for %" PRId64
                     " to %" PRId64,
                     sent.start, sent.end, wanted.start, wanted.end);
}

static bool begin_probe(struct http_range *slice, const struct http_reply *reply, int64_t size,
                        struct error *err)
{
    if (size < 0 && http_reply_header(reply, "Content-Range"))
        return error_set(err, EIO, "the server does not tell the file's size");
    int64_t length = clamp64(size, 0, range_length(slice->range));
    int64_t start = slice->range.start < 0 ? max64(size, 0) - length : 0;
    struct range wanted = {start, start + length};
    if (!check_extent(reply, slice->coming, wanted, err))
        return false;
    slice->probe->version = read_version(reply, size, slice->probe->tag);
    slice->probe->range = slice->range = wanted;
    slice->version = &slice->probe->version;
    return true;
}

static bool begin_read(struct http_range *slice, const struct http_reply *reply, int64_t size,
                       struct error *err)
{
    char tag[REMOTE_TAG_SIZE];
    struct source_version now = read_version(reply, size, tag);
    struct range wanted = {slice->range.start + slice->filled, slice->range.end};
    return check_version(slice->version, &now, err) &&
           check_extent(reply, slice->coming, wanted, err);
}

bool http_range_begin(struct http_range *slice, const struct http_reply *reply, struct error *err)
{
    int64_t size;
    bool ok = read_extent(reply, &slice->coming, &size, err) &&
              (slice->version ? begin_read : begin_probe)(slice, reply, size, err);
    slice->unsupported = !ok && err->code == EIO;
    return ok;
}

bool http_range_write(struct http_range *slice, const void *data, size_t size, struct error *err)
{
    if ((int64_t)size > range_length(slice->coming)) {
        slice->filled = 0;
        return error_set(err, EIO, "the reply is longer than its Content-Range");
    }
    struct cursor in = cursor_of(data, size);
    int64_t next = slice->range.start + slice->filled;
    cursor_skip(&in, (uint64_t)clamp64(next - slice->coming.start, 0, (int64_t)size));
    int64_t taken = min64((int64_t)in.left, slice->range.end - next);
    if (taken)
        memcpy(slice->out + slice->filled, in.data, (size_t)taken);
    slice->filled += taken;
    slice->coming.start += (int64_t)size;
    return true;
}

bool http_range_is_full(const struct http_range *slice)
{
    return slice->version && slice->filled == range_length(slice->range);
}
