#include "core/net/s3_request.h"

#include "core/base/text.h"
#include "core/net/aws/credential_cache.h"
#include "core/net/s3_address.h"
#include "core/net/s3_message.h"
#include "core/net/xml.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_CORRECTIONS = 3 };

struct s3 {
    struct credential_cache *credentials;
    struct s3_address *_Atomic address;
    pthread_mutex_t lock; /* for the rest */
    json_t *regions;      /* by bucket, of those that are not in the configured one */
};

struct s3 *s3_new(struct io *io, struct error *err)
{
    struct s3 *s3 = allocate(1, sizeof *s3, err);
    if (!s3)
        return NULL;
    s3->regions = json_object();
    if (!s3->regions) {
        error_memory(err);
        goto fail;
    }
    s3->credentials = credential_cache_new(io, err);
    if (!s3->credentials)
        goto fail;
    return s3;
fail:
    s3_free(s3);
    return NULL;
}

void s3_free(struct s3 *s3)
{
    if (!s3)
        return;
    credential_cache_free(s3->credentials);
    s3_address_free(s3->address);
    json_decref(s3->regions);
    free(s3);
}

static const struct s3_address *address_of(struct request *req, struct s3 *s3)
{
    if (s3->address)
        return s3->address;
    struct s3_address *loaded = s3_address_load(req);
    if (!loaded)
        return s3->address;
    struct s3_address *none = NULL;
    if (!atomic_compare_exchange_strong(&s3->address, &none, loaded))
        s3_address_free(loaded);
    return s3->address;
}

struct s3_call {
    struct s3 *s3;
    const struct s3_address *address;
    const struct s3_request *request;
    char region[AWS_REGION_SIZE];
    bool signs;
    struct aws_credentials credentials;
};

static void recall_region(struct s3_call *call)
{
    mutex_lock(&call->s3->lock);
    const char *region = json_get_text(call->s3->regions, call->request->bucket);
    if (!region)
        region = call->address->region;
    memcpy(call->region, region, strlen(region) + 1);
    mutex_unlock(&call->s3->lock);
}

/* Whether the server named another region for the bucket. */
static bool correct_region(struct s3_call *call, const struct http_reply *reply)
{
    char in_body[AWS_REGION_SIZE];
    const char *region = http_reply_header(reply, "x-amz-bucket-region");
    if (!region && xml_find(buffer_cursor(&reply->body), "Region", in_body, sizeof in_body))
        region = in_body;
    if (reply->status < 301 || reply->status > 403 || !region || !aws_is_region(region) ||
        text_is(region, call->region))
        return false;
    memcpy(call->region, region, strlen(region) + 1);
    mutex_lock(&call->s3->lock);
    json_object_set_new(call->s3->regions, call->request->bucket, json_string(region));
    mutex_unlock(&call->s3->lock);
    return true;
}

static bool refuses_credentials(const struct http_reply *reply)
{
    return strstr(reply->code, "Token") || text_is(reply->code, "InvalidAccessKeyId") ||
           text_is(reply->code, "SignatureDoesNotMatch");
}

static bool same_credentials(const struct aws_credentials *a, const struct aws_credentials *b)
{
    return text_is(a->key, b->key) && text_is(a->secret, b->secret) && text_is(a->token, b->token);
}

/* Whether the server refused the credentials themselves, and there are other ones by now. */
static bool correct_credentials(struct request *req, struct s3_call *call,
                                const struct http_reply *reply)
{
    if (!call->signs || !refuses_credentials(reply))
        return false;
    struct aws_credentials refused = call->credentials;
    credential_cache_reject(call->s3->credentials, &refused);
    struct request search = request_child(req);
    if (credential_cache_get(&search, call->s3->credentials, &call->credentials))
        return !same_credentials(&call->credentials, &refused);
    /* The server's refusal stands, unless the search was not allowed to end. */
    if (search.error.code == ECANCELED)
        req->error = search.error;
    return false;
}

static bool send_request(struct request *req, struct io *io, const struct s3_call *call,
                         struct http_reply *reply)
{
    struct url url;
    bool in_doubt = reply->in_doubt;
    http_reply_free(reply);
    reply->in_doubt = in_doubt;
    struct s3_resource resource = {
        .region = call->region,
        .bucket = call->request->bucket,
        .key = call->request->key,
        .query = call->request->query,
        .store = call->request->store,
    };
    if (!s3_address_url(call->address, &resource, &url, &req->error))
        return false;
    struct http_signer signer = aws_signer(&call->credentials, "s3", call->region);
    struct http_request request = call->request->http;
    request.url = &url;
    request.audience = HTTP_AWS;
    request.ca_bundle = call->address->ca_bundle;
    request.signer = call->signs ? &signer : NULL;
    bool ok = http_call(req, io->http, &request, reply);
    /* A login, or the target of a redirect, has secrets that the message is not searched for. */
    if (!ok && !url.login && !reply->location)
        s3_message_append(buffer_cursor(&reply->body), &call->credentials, &req->error);
    reply->in_doubt |= in_doubt;
    url_free(&url);
    return ok;
}

static bool send_until_correct(struct request *req, struct io *io, struct s3_call *call,
                               struct http_reply *reply)
{
    call->address = address_of(req, call->s3);
    if (!call->address)
        return false;
    if (!s3_address_reaches(call->address, call->request->store, &req->error))
        return false;
    recall_region(call);
    if (call->signs) {
        if (!credential_cache_get(req, call->s3->credentials, &call->credentials))
            return false;
    }
    for (int corrections = 0;; corrections++) {
        if (send_request(req, io, call, reply))
            return true;
        if (corrections == MOST_CORRECTIONS)
            return false;
        if (correct_region(call, reply))
            continue;
        if (!correct_credentials(req, call, reply))
            return false;
    }
}

bool s3_call(struct request *req, struct io *io, const struct s3_request *request,
             struct http_reply *reply)
{
    assert(request->bucket && request->key);
    *reply = (struct http_reply){0};
    struct s3_call call = {.s3 = io->s3, .request = request, .signs = !io->options.no_sign_request};
    int64_t outer = request_limit(req, io->options.timeout);
    bool ok = send_until_correct(req, io, &call, reply);
    req->deadline = outer;
    return ok;
}
