#include "core/net/sigv4.h"

#include "core/base/digest.h"
#include "core/base/text.h"

#include <ctype.h>
#include <libavutil/hmac.h>
#include <stdlib.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
enum { HEX_SIZE = 2 * SHA256_SIZE + 1, DATE_LENGTH = 8 };

struct sigv4_pair {
    char *name;
    const char *value;
};

/* Headers or parameters, sorted. They point into `text`. */
struct sigv4_pairs {
    struct buffer text;
    struct sigv4_pair *items;
    size_t count, capacity;
};

struct sigv4_draft {
    const struct sigv4_request *request;
    char stamp[sizeof "20130524T000000Z"], body_hash[HEX_SIZE];
    struct sigv4_pairs headers, parameters;
    struct buffer names, scope, canonical, key, summary;
};

static void write_hex(const uint8_t hash[SHA256_SIZE], char out[HEX_SIZE])
{
    for (size_t i = 0; i < SHA256_SIZE; i++) {
        out[2 * i] = "0123456789abcdef"[hash[i] >> 4];
        out[2 * i + 1] = "0123456789abcdef"[hash[i] & 15];
    }
    out[HEX_SIZE - 1] = '\0';
}

static bool hash_in_hex(struct cursor content, char out[HEX_SIZE])
{
    uint8_t hash[SHA256_SIZE];
    if (!sha256_of(content, hash))
        return false;
    write_hex(hash, out);
    return true;
}

static int compare_pairs(const void *left, const void *right)
{
    const struct sigv4_pair *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

static void put_in_lower_case(char *text)
{
    for (; *text; text++)
        *text = (char)tolower((uint8_t)*text);
}

static bool sort_pairs(struct sigv4_pairs *pairs, struct cursor text, bool are_headers)
{
    if (!text.left)
        return true;
    buffer_put(&pairs->text, text.data, text.left);
    if (pairs->text.failed)
        return false;
    char *next = (char *)pairs->text.data;
    for (const char *end = next + text.left; next < end;) {
        char *value = next;
        next += strcspn(next, are_headers ? "" : "&");
        *next++ = '\0';
        char *name = strsep(&value, are_headers ? ":" : "=");
        if (are_headers)
            put_in_lower_case(name);
        struct error ignored;
        if (!array_reserve(&pairs->items, &pairs->capacity, pairs->count, sizeof *pairs->items,
                           &ignored))
            return false;
        pairs->items[pairs->count++] = (struct sigv4_pair){name, value ? text_trim(value) : ""};
    }
    if (pairs->count)
        qsort(pairs->items, pairs->count, sizeof *pairs->items, compare_pairs);
    return true;
}

/* Host is ours too, so that what is signed is what is sent. */
static void put_headers(const struct sigv4_draft *draft, struct buffer *headers)
{
    const struct url *url = draft->request->url;
    const char *host = url_authority(url);
    const char *port = strrchr(host, ':');
    bool usual = text_is(port, strncmp(url->origin, "https:", 6) == 0 ? ":443" : ":80");
    buffer_printf(headers, "Host: %.*s%s%c", (int)(port - host), host, usual ? "" : port, 0);
    buffer_printf(headers, "x-amz-date: %s%c", draft->stamp, 0);
    const struct http_signer *signer = draft->request->signer;
    if (text_is(signer->service, "s3"))
        buffer_printf(headers, "x-amz-content-sha256: %s%c", draft->body_hash, 0);
    if (*signer->token)
        buffer_printf(headers, "x-amz-security-token: %s%c", signer->token, 0);
}

static void put_with_single_spaces(struct buffer *out, const char *text)
{
    for (;;) {
        size_t length = strcspn(text, " \t");
        buffer_put(out, text, length);
        text += length + strspn(text + length, " \t");
        if (!*text)
            return;
        buffer_put_text(out, " ");
    }
}

static void write_canonical(struct sigv4_draft *draft, struct url_span path)
{
    struct buffer *out = &draft->canonical;
    buffer_printf(out, "%s\n%s", draft->request->method, path.size ? "" : "/");
    /* Every service but S3 has the path encoded a second time. */
    if (text_is(draft->request->signer->service, "s3"))
        buffer_put(out, path.text, path.size);
    else
        text_put_encoded(out, path.text, path.size, "/");
    buffer_put_text(out, "\n");
    for (size_t i = 0; i < draft->parameters.count; i++) {
        const struct sigv4_pair *pair = &draft->parameters.items[i];
        buffer_printf(out, "%s%s=%s", i ? "&" : "", pair->name, pair->value);
    }
    for (size_t i = 0; i < draft->headers.count; i++) {
        const struct sigv4_pair *pair = &draft->headers.items[i];
        buffer_printf(out, "\n%s:", pair->name);
        put_with_single_spaces(out, pair->value);
        buffer_printf(&draft->names, "%s%s", i ? ";" : "", pair->name);
    }
    buffer_printf(out, "\n\n%s\n%s", buffer_text(&draft->names), draft->body_hash);
}

/* Each step's HMAC is the key of the next: the parts of the scope, then the string to sign. */
static bool find_signature(const struct sigv4_draft *draft, char out[HEX_SIZE])
{
    AVHMAC *hmac = av_hmac_alloc(AV_HMAC_SHA256);
    if (!hmac)
        return false;
    const struct http_signer *signer = draft->request->signer;
    const char *steps[] = {signer->region, signer->service, "aws4_request",
                           buffer_text(&draft->summary)};
    uint8_t key[SHA256_SIZE];
    av_hmac_calc(hmac, (const uint8_t *)draft->stamp, DATE_LENGTH, draft->key.data,
                 (unsigned)draft->key.size, key, sizeof key);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        av_hmac_init(hmac, key, sizeof key);
        av_hmac_update(hmac, (const uint8_t *)steps[i], (unsigned)strlen(steps[i]));
        av_hmac_final(hmac, key, sizeof key);
    }
    av_hmac_free(hmac);
    write_hex(key, out);
    return true;
}

static bool sign_draft(struct sigv4_draft *draft, struct buffer *headers)
{
    const struct http_signer *signer = draft->request->signer;
    if (!hash_in_hex(draft->request->body, draft->body_hash))
        return false;
    put_headers(draft, headers);
    if (!sort_pairs(&draft->headers, buffer_cursor(headers), true))
        return false;
    struct url_parts parts = url_split(draft->request->url->text);
    size_t mark = parts.query.size > 0;
    struct cursor query = cursor_of(parts.query.text + mark, parts.query.size - mark);
    if (!sort_pairs(&draft->parameters, query, false))
        return false;
    write_canonical(draft, parts.path);
    char hex[HEX_SIZE];
    if (!hash_in_hex(buffer_cursor(&draft->canonical), hex))
        return false;
    buffer_printf(&draft->scope, "%.*s/%s/%s/aws4_request", DATE_LENGTH, draft->stamp,
                  signer->region, signer->service);
    const char *scope = buffer_text(&draft->scope);
    buffer_printf(&draft->summary, ALGORITHM "\n%s\n%s\n%s", draft->stamp, scope, hex);
    buffer_printf(&draft->key, "AWS4%s", signer->secret);
    if (draft->names.failed || draft->canonical.failed || draft->scope.failed ||
        draft->summary.failed || draft->key.failed)
        return false;
    if (!find_signature(draft, hex))
        return false;
    buffer_printf(headers,
                  "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s%c",
                  signer->key, scope, buffer_text(&draft->names), hex, 0);
    return !headers->failed;
}

static void free_pairs(struct sigv4_pairs *pairs)
{
    buffer_free(&pairs->text);
    free(pairs->items);
}

bool sigv4_sign(const struct sigv4_request *request, struct buffer *headers)
{
    struct sigv4_draft draft = {.request = request};
    struct tm time = {0};
    gmtime_r(&request->time, &time);
    strftime(draft.stamp, sizeof draft.stamp, "%Y%m%dT%H%M%SZ", &time);
    bool ok = sign_draft(&draft, headers);
    free_pairs(&draft.headers);
    free_pairs(&draft.parameters);
    buffer_free(&draft.names);
    buffer_free(&draft.scope);
    buffer_free(&draft.canonical);
    buffer_free(&draft.key);
    buffer_free(&draft.summary);
    return ok;
}
