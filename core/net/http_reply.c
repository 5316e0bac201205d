#include "core/net/http_reply.h"

#include "core/base/numbers.h"
#include "core/base/text.h"
#include "core/net/xml.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { LARGEST_HEAD = 256 * 1024 };

static const struct http_meaning {
    int status, code;
    bool transient;
    const char *words;
} meanings[] = {
    {400, EIO, false, "bad request"},
    {401, EACCES, false, "not authorized"},
    {403, EACCES, false, "access denied"},
    {404, ENOENT, false, "not found"},
    {407, EACCES, false, "the proxy wants credentials"},
    {408, EIO, true, "the server gave up waiting"},
    {410, ENOENT, false, "gone"},
    {412, ESTALE, false, "changed since it was opened"},
    {416, EIO, false, "the server refuses the range"},
    {429, EIO, true, "too many requests"},
    {451, EACCES, false, "access denied"},
    {501, EIO, false, "the server does not support the request"},
    {505, EIO, false, "the server does not support HTTP/1.1"},
};

static struct http_meaning meaning_of(const struct http_reply *reply)
{
    bool broken = reply->status >= 500;
    /* S3 sends these with status 400. */
    if (strstr(reply->code, "Token") || strstr(reply->code, "Authorization"))
        return (struct http_meaning){.code = EACCES, .transient = broken, .words = "access denied"};
    if (text_is(reply->code, "RequestTimeout") || text_is(reply->code, "Throttling"))
        return (struct http_meaning){.code = EIO, .transient = true, .words = "the server is busy"};
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (meanings[i].status == reply->status)
            return meanings[i];
    const char *words = broken ? "server error" : "unexpected reply";
    return (struct http_meaning){.code = EIO, .transient = broken, .words = words};
}

void http_reply_free(struct http_reply *reply)
{
    buffer_free(&reply->headers);
    buffer_free(&reply->body);
    free(reply->location);
    *reply = (struct http_reply){0};
}

bool http_reply_add_line(struct http_reply *reply, const char *line, size_t size, struct error *err)
{
    while (size && isspace((uint8_t)line[size - 1]))
        size--;
    bool first = cursor_starts_with(cursor_of(line, size), "HTTP/", 5);
    if (first)
        buffer_clear(&reply->headers);
    if (reply->headers.size + size > LARGEST_HEAD)
        return error_set(err, EIO, "the reply's headers are longer than %d bytes", LARGEST_HEAD);
    buffer_put(&reply->headers, line, size);
    buffer_put_zeros(&reply->headers, 1);
    if (first) {
        const char *space = strchr(buffer_text(&reply->headers), ' ');
        reply->status = space ? (int)clamp64(strtol(space, NULL, 10), 0, 999) : 0;
    }
    return buffer_check(&reply->headers, err);
}

void http_reply_find_code(struct http_reply *reply)
{
    if (http_reply_is_success(reply))
        return;
    if (!xml_find(buffer_cursor(&reply->body), "Code", reply->code, sizeof reply->code))
        return;
    for (const char *at = reply->code; *at; at++)
        if (!isalnum((uint8_t)*at) && *at != '.')
            reply->code[0] = '\0';
}

const char *http_reply_header(const struct http_reply *reply, const char *name)
{
    size_t length = strlen(name);
    const char *first = buffer_text(&reply->headers);
    for (const char *line = first; line < first + reply->headers.size; line += strlen(line) + 1)
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    return NULL;
}

/* The number after ";r=" or ";t=" in one item of a list, or -1. */
static int64_t parameter_of(const char *item, const char *name)
{
    for (item += strcspn(item, ";,"); *item == ';'; item += strcspn(item, ";,")) {
        item += strspn(item, "; \t");
        int64_t number;
        if (text_take(&item, name))
            return text_take_number(&item, &number) ? number : -1;
    }
    return -1;
}

/* Such as `"resolvers";r=0;t=55`: the requests that are left, and the seconds to the reset. */
int64_t http_reply_quota_wait(const struct http_reply *reply)
{
    int64_t wait = 0;
    for (const char *item = http_reply_header(reply, "RateLimit"); item && *item;) {
        if (parameter_of(item, "r=") == 0)
            wait = max64(wait, parameter_of(item, "t="));
        item += strcspn(item, ",");
        item += strspn(item, ",");
    }
    return wait;
}

bool http_reply_is_transient(const struct http_reply *reply)
{
    return meaning_of(reply).transient;
}

bool http_reply_check(const struct http_reply *reply, struct error *err)
{
    if (http_reply_is_success(reply))
        return true;
    struct http_meaning meaning = meaning_of(reply);
    return error_set(err, meaning.code, "%s (HTTP %d%s%s)", meaning.words, reply->status,
                     reply->code[0] ? " " : "", reply->code);
}
