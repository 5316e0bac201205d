/* A request in libcurl's terms. */
#include "core/base/digest.h"
#include "core/base/text.h"
#include "core/net/http_state.h"
#include "core/net/settings.h"

#include <stdio.h>

static const struct {
    CURLoption option;
    long value;
} fixed_options[] = {
    {CURLOPT_NOSIGNAL, 1},
    /* Else giving up on a request waits for its name lookup. */
    {CURLOPT_QUICK_EXIT, 1},
    /* A connection for each request: stores limit the rate of each, and a stall stays alone. */
    {CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1},
    {CURLOPT_TCP_KEEPALIVE, 1},
    {CURLOPT_SUPPRESS_CONNECT_HEADERS, 1},
    /* Just below the size at which malloc maps memory anew for each request. */
    {CURLOPT_BUFFERSIZE, 120L * 1024},
};

static bool set_text(CURL *easy, CURLoption option, const char *text)
{
    return curl_easy_setopt(easy, option, text) == CURLE_OK;
}

static const char *ca_file_of(const struct http_hop *hop)
{
    const char *file = hop->http->io->options.ca_file;
    if (!file && hop->request->audience == HTTP_AWS)
        file = settings_variable("AWS_CA_BUNDLE");
    if (!file)
        file = settings_variable("CURL_CA_BUNDLE");
    return file ? file : settings_variable("SSL_CERT_FILE");
}

static bool set_certificates(const struct http_hop *hop, CURL *easy)
{
    const char *file = ca_file_of(hop), *directory = settings_variable("SSL_CERT_DIR");
    /* Without a directory, libcurl parses the file once for a channel, not for each connection. */
    if (file)
        return set_text(easy, CURLOPT_CAINFO, file) && set_text(easy, CURLOPT_PROXY_CAINFO, file) &&
               curl_easy_setopt(easy, CURLOPT_CAPATH, directory) != CURLE_OUT_OF_MEMORY;
    if (directory)
        return set_text(easy, CURLOPT_CAPATH, directory);
    /* The system's bundle costs each connection much time and memory. Its directory holds the same
     * certificates, and is read as needed. */
    curl_easy_getinfo(easy, CURLINFO_CAPATH, &directory);
    return !directory || hop->http->needs_bundle || set_text(easy, CURLOPT_CAINFO, NULL);
}

static bool set_body(const struct http_request *request, CURL *easy)
{
    if (!request->method)
        return true;
    if (text_is(request->method, "HEAD"))
        return curl_easy_setopt(easy, CURLOPT_NOBODY, 1L) == CURLE_OK;
    if (!text_is(request->method, "DELETE")) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.left);
        set_text(easy, CURLOPT_POSTFIELDS,
                 request->body.left ? (const char *)request->body.data : "");
    }
    return set_text(easy, CURLOPT_CUSTOMREQUEST, request->method);
}

/* S3 requires this header, which libcurl 7.88 does not send. */
static void put_body_hash(struct cursor body, struct buffer *lines)
{
    uint8_t hash[SHA256_SIZE];
    if (!sha256_of(body, hash)) {
        lines->failed = true;
        return;
    }
    buffer_put_text(lines, "x-amz-content-sha256: ");
    for (struct cursor in = cursor_of(hash, sizeof hash); in.left;)
        buffer_printf(lines, "%016llx", (unsigned long long)cursor_be(&in, 8));
    buffer_put_zeros(lines, 1);
}

static bool set_signer(const struct http_request *request, CURL *easy, struct buffer *lines)
{
    const struct http_signer *signer = request->signer;
    char scope[128];
    snprintf(scope, sizeof scope, "aws:amz:%s:%s", signer->region, signer->service);
    put_body_hash(request->body, lines);
    if (*signer->token)
        buffer_printf(lines, "x-amz-security-token: %s%c", signer->token, 0);
    return set_text(easy, CURLOPT_AWS_SIGV4, scope) &&
           set_text(easy, CURLOPT_USERNAME, signer->key) &&
           set_text(easy, CURLOPT_PASSWORD, signer->secret);
}

/* All that may be secret is set here, and only for the origin that the request names. */
static bool set_credentials(const struct http_hop *hop, CURL *easy, struct buffer *lines)
{
    const struct http_request *request = hop->request;
    if (!text_is(hop->url->origin, request->url->origin))
        return set_text(easy, CURLOPT_USERPWD, hop->url->login);
    for (const char *const *line = request->headers; line && *line; line++)
        buffer_put(lines, *line, strlen(*line) + 1);
    const struct buffer *user = &hop->http->user_headers;
    if (request->audience == HTTP_WEB && user->size && http_is_trusted(hop->http, hop->url))
        buffer_put(lines, user->data, user->size);
    return request->signer ? set_signer(request, easy, lines)
                           : set_text(easy, CURLOPT_USERPWD, request->url->login);
}

static bool set_headers(const struct buffer *lines, CURL *easy, struct curl_slist **headers)
{
    const char *line = buffer_text(lines), *end = line + lines->size;
    for (; !lines->failed && line < end; line += strlen(line) + 1) {
        struct curl_slist *longer = curl_slist_append(*headers, line);
        if (!longer)
            return false;
        *headers = longer;
    }
    return !lines->failed && curl_easy_setopt(easy, CURLOPT_HTTPHEADER, *headers) == CURLE_OK;
}

bool http_prepare(const struct http_hop *hop, CURL *easy, struct curl_slist **headers,
                  struct error *err)
{
    const struct http_request *request = hop->request;
    curl_easy_reset(easy);
    for (size_t i = 0; i < COUNT_OF(fixed_options); i++)
        curl_easy_setopt(easy, fixed_options[i].option, fixed_options[i].value);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, (long)(request->audience == HTTP_AWS));

    struct buffer lines = {0};
    if (request->slice)
        http_range_ask(request->slice, &lines);
    bool ok = set_text(easy, CURLOPT_URL, hop->url->text) &&
              set_text(easy, CURLOPT_USERAGENT, "gopfs/" GOPFS_VERSION) &&
              (request->audience != HTTP_METADATA || set_text(easy, CURLOPT_PROXY, "")) &&
              set_certificates(hop, easy) && set_body(request, easy) &&
              set_credentials(hop, easy, &lines) && set_headers(&lines, easy, headers);
    buffer_free(&lines);
    return ok || error_memory(err);
}
