#include "core/net/s3_request.h"

#include "core/base/request.h"
#include "core/base/text.h"
#include "core/net/aws/credentials.h"
#include "core/net/http_state.h"
#include "core/net/s3_address.h"
#include "core/net/xml.h"

#include <stdlib.h>

enum { MOST_CORRECTIONS = 3 };

struct s3 {
    struct credential_cache *keeper;
    struct s3_address *_Atomic address;
    pthread_mutex_t lock;
    json_t *regions; /* by bucket, of those that are not in the configured one */
};

struct s3 *s3_new(struct io *io, struct error *err)
{
    struct s3 *s3 = allocate(1, sizeof *s3, err);
    if (!s3)
        return NULL;
    pthread_mutex_init(&s3->lock, NULL);
    s3->regions = json_object();
    if ((s3->regions || error_memory(err)) && (s3->keeper = credential_cache_new(io, err)))
        return s3;
    s3_free(s3);
    return NULL;
}

void s3_free(struct s3 *s3)
{
    if (!s3)
        return;
    credential_cache_free(s3->keeper);
    s3_address_free(s3->address);
    json_decref(s3->regions);
    pthread_mutex_destroy(&s3->lock);
    free(s3);
}

static const struct s3_address *address_of(struct s3 *s3, struct error *err)
{
    if (s3->address)
        return s3->address;
    struct s3_address *loaded = s3_address_load(err), *none = NULL;
    if (loaded && !atomic_compare_exchange_strong(&s3->address, &none, loaded))
        s3_address_free(loaded);
    return s3->address;
}

struct call {
    struct s3 *s3;
    const struct s3_address *address;
    const struct s3_request *request;
    char region[AWS_REGION_SIZE];
    bool signs;
    struct aws_credentials credentials;
};

static void recall_region(struct call *call)
{
    mutex_lock(&call->s3->lock);
    const char *region = json_get_text(call->s3->regions, call->request->bucket);
    if (!region)
        region = call->address->region;
    memcpy(call->region, region, strlen(region) + 1);
    mutex_unlock(&call->s3->lock);
}

static bool correct_region(struct call *call, const struct http_reply *reply)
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

/* Whether the server refused the credentials themselves, and there are other ones by now. */
static bool correct_credentials(struct request *req, struct call *call,
                                const struct http_reply *reply)
{
    if (!call->signs ||
        !(strstr(reply->code, "Token") || text_is(reply->code, "InvalidAccessKeyId") ||
          text_is(reply->code, "SignatureDoesNotMatch")))
        return false;
    struct aws_credentials refused = call->credentials, *fresh = &call->credentials;
    struct request ignored = request_child(req);
    credential_cache_reject(call->s3->keeper, &refused);
    return credential_cache_get(&ignored, call->s3->keeper, fresh) &&
           !(text_is(fresh->key, refused.key) && text_is(fresh->secret, refused.secret) &&
             text_is(fresh->token, refused.token));
}

static bool send_request(struct request *req, struct io *io, const struct call *call,
                         struct http_reply *reply)
{
    struct url url;
    bool in_doubt = reply->in_doubt;
    http_reply_free(reply);
    reply->in_doubt = in_doubt;
    if (!s3_address_url(call->address, call->request, call->region, &url, &req->error))
        return false;
    struct http_signer signer = aws_signer(&call->credentials, "s3", call->region);
    struct http_request request = call->request->http;
    request.url = &url;
    request.audience = HTTP_AWS;
    request.signer = call->signs ? &signer : NULL;
    bool ok = http_call(req, io->http, &request, reply);
    reply->in_doubt |= in_doubt;
    url_free(&url);
    return ok;
}

bool s3_call(struct request *req, struct io *io, const struct s3_request *request,
             struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    struct s3 *s3 = io->http->s3;
    struct call call = {s3, address_of(s3, &req->error), request,
                        .signs = !io->options.no_sign_request};
    if (!call.address)
        return false;
    recall_region(&call);
    int64_t outer = request_limit(req, io->options.timeout);
    bool ok = !call.signs || credential_cache_get(req, s3->keeper, &call.credentials);
    for (int corrections = 0; ok && !send_request(req, io, &call, reply); corrections++)
        ok = corrections < MOST_CORRECTIONS &&
             (correct_region(&call, reply) || correct_credentials(req, &call, reply));
    req->deadline = outer;
    return ok;
}
