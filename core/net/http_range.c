#include "core/net/http_range.h"

#include "core/base/text.h"

#include <assert.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <stdio.h>

struct http_range http_range_of(const struct source_version *version, struct range wanted,
                                void *out)
{
    assert(0 <= wanted.start && wanted.start < wanted.end && wanted.end <= version->size);
    return (struct http_range){.out = out, .version = version, .wanted = wanted};
}

struct http_range http_range_of_edge(enum source_edge edge, size_t size, void *out,
                                     struct remote_probe *probe)
{
    assert(size > 0);
    int64_t start = edge == SOURCE_TAIL ? -(int64_t)size : 0;
    return (struct http_range){
        .out = out, .wanted = {start, start + (int64_t)size}, .probe = probe};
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
static struct cursor bare_tag(const char *tag)
{
    text_take(&tag, "W/");
    size_t size = strlen(tag);
    if (size >= 2 && tag[0] == '"')
        return cursor_of(tag + 1, size - 2);
    return cursor_of(tag, size);
}

static bool same_tag(const char *a, const char *b)
{
    struct cursor first = bare_tag(a);
    struct cursor second = bare_tag(b);
    return first.left == second.left && memcmp(first.data, second.data, first.left) == 0;
}

void http_range_ask(const struct http_range *range, struct buffer *headers)
{
    if (range->wanted.start < 0)
        buffer_printf(headers, "Range: bytes=%" PRId64 "%c", range->wanted.start, 0);
    else
        buffer_printf(headers, "Range: bytes=%" PRId64 "-%" PRId64 "%c",
                      range->wanted.start + range->filled, range->wanted.end - 1, 0);
    if (range->version && is_strong(range->version->tag))
        buffer_printf(headers, "If-Match: %s%c", range->version->tag, 0);
}

/* "bytes 0-99/1000". The size is -1 if it is "*". */
static bool parse_content_range(const char *text, struct range *sent, int64_t *size)
{
    if (!text_take(&text, "bytes"))
        return false;
    if (*text != ' ' && *text != '=')
        return false;
    text++;
    int64_t last;
    if (!text_take_number(&text, &sent->start))
        return false;
    if (!text_take(&text, "-"))
        return false;
    if (!text_take_number(&text, &last))
        return false;
    if (*text != '/' || last < sent->start || last == INT64_MAX)
        return false;
    sent->end = last + 1;
    *size = -1;
    if (text_is(text + 1, "*"))
        return true;
    if (!text_to_number(text + 1, size))
        return false;
    return last < *size;
}

/* Or -1. */
static int64_t content_length(const struct http_reply *reply)
{
    const char *text = http_reply_header(reply, "Content-Length");
    int64_t length;
    if (!text || !text_to_number(text, &length))
        return -1;
    return length;
}

/* The bytes that a reply holds, and the object's size or -1. The status says nothing: some servers
 * send a part with 200. */
static bool read_extent(const struct http_reply *reply, struct range *sent, int64_t *size,
                        struct error *err)
{
    int64_t length = content_length(reply);
    *sent = (struct range){0, length};
    *size = length;
    const char *text = http_reply_header(reply, "Content-Range");
    if (!text && reply->status == 200)
        return true;
    if (!text)
        return error_set(err, EIO, "the reply (HTTP %d) has no Content-Range", reply->status);
    struct range named;
    if (!parse_content_range(text, &named, size))
        return error_set(err, EIO, "the reply has an invalid Content-Range");
    *sent = named;
    if (length >= 0 && length != range_length(named))
        return error_set(err, EIO, "the reply's Content-Length contradicts its Content-Range");
    return true;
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
    if (changed)
        return error_set(err, ESTALE, "changed since it was opened (it has another %s)", changed);
    return true;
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

static bool begin_probe(struct http_range *range, const struct http_reply *reply, int64_t size,
                        struct error *err)
{
    if (size < 0 && http_reply_header(reply, "Content-Range"))
        return error_set(err, EIO, "the server does not tell the file's size");
    int64_t length = clamp64(size, 0, range_length(range->wanted));
    int64_t start = range->wanted.start < 0 ? max64(size, 0) - length : 0;
    struct range wanted = {start, start + length};
    if (!check_extent(reply, range->coming, wanted, err))
        return false;
    range->probe->version = read_version(reply, size, range->probe->tag);
    range->probe->range = wanted;
    range->wanted = wanted;
    range->version = &range->probe->version;
    return true;
}

static bool begin_read(struct http_range *range, const struct http_reply *reply, int64_t size,
                       struct error *err)
{
    char tag[REMOTE_TAG_SIZE];
    struct source_version now = read_version(reply, size, tag);
    struct range wanted = {range->wanted.start + range->filled, range->wanted.end};
    if (!check_version(range->version, &now, err))
        return false;
    return check_extent(reply, range->coming, wanted, err);
}

static bool begin_reply(struct http_range *range, const struct http_reply *reply, struct error *err)
{
    int64_t size;
    if (!read_extent(reply, &range->coming, &size, err))
        return false;
    if (range->version)
        return begin_read(range, reply, size, err);
    return begin_probe(range, reply, size, err);
}

bool http_range_begin(struct http_range *range, const struct http_reply *reply, struct error *err)
{
    assert(http_reply_is_success(reply));
    bool ok = begin_reply(range, reply, err);
    range->unsupported = !ok && err->code == EIO;
    return ok;
}

bool http_range_write(struct http_range *range, const void *data, size_t size, struct error *err)
{
    assert(range->version);
    if ((int64_t)size > range_length(range->coming)) {
        range->filled = 0;
        return error_set(err, EIO, "the reply is longer than its Content-Range");
    }
    struct cursor in = cursor_of(data, size);
    int64_t next = range->wanted.start + range->filled;
    cursor_skip(&in, (uint64_t)clamp64(next - range->coming.start, 0, (int64_t)size));
    int64_t taken = min64((int64_t)in.left, range->wanted.end - next);
    if (taken)
        memcpy(range->out + range->filled, in.data, (size_t)taken);
    range->filled += taken;
    range->coming.start += (int64_t)size;
    return true;
}

bool http_range_is_full(const struct http_range *range)
{
    return range->version && range->filled == range_length(range->wanted);
}
