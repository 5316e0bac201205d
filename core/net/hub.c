#include "core/net/hub.h"

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/net/aws/profile.h"
#include "core/net/hub_account.h"

#include <stdio.h>
#include <stdlib.h>

/* A Hub that ignores `expand` names every file of the repository. */
enum { LARGEST_INFO = 64 << 20, LONGEST_MESSAGE = 200 };

struct hub {
    struct hub_account *_Atomic account;
    pthread_mutex_t lock; /* for the rest */
    json_t *commits;      /* as hub_write_commits gives them */
    json_t *times;        /* in seconds, by the same keys, once the Hub has told them */
};

struct hub *hub_new(struct error *err)
{
    struct hub *hub = allocate(1, sizeof *hub, err);
    if (!hub)
        return NULL;
    hub->commits = json_object();
    hub->times = json_object();
    if (hub->commits && hub->times)
        return hub;
    error_from_errno(err, ENOMEM);
    hub_free(hub);
    return NULL;
}

void hub_free(struct hub *hub)
{
    if (!hub)
        return;
    hub_account_free(hub->account);
    json_decref(hub->commits);
    json_decref(hub->times);
    free(hub);
}

static const struct hub_account *account_of(struct hub *hub, struct error *err)
{
    if (hub->account)
        return hub->account;
    struct hub_account *loaded = hub_account_load(err);
    struct hub_account *none = NULL;
    if (loaded && !atomic_compare_exchange_strong(&hub->account, &none, loaded))
        hub_account_free(loaded);
    return hub->account;
}

static const char *meaning_of(const struct http_reply *reply, bool has_token)
{
    const char *code = http_reply_header(reply, "X-Error-Code");
    const char *message = http_reply_header(reply, "X-Error-Message");
    if (text_is(code, "RevisionNotFound"))
        return "the repository has no such branch, tag or commit";
    if (text_is(code, "EntryNotFound"))
        return "the repository has no such file or directory";
    if (text_is(code, "GatedRepo"))
        return has_token ? "the repository is gated: accept its terms on the Hub"
                         : "the repository is gated: accept its terms on the Hub, and set HF_TOKEN";
    if (reply->status == 401 && has_token && message && strstr(message, "Invalid credentials"))
        return "the Hub refuses the token: log in again, or set HF_TOKEN";
    if (reply->status != 401 && !text_is(code, "RepoNotFound"))
        return NULL;
    return has_token ? "there is no such dataset repository, or the token has no access to it"
                     : "there is no such dataset repository, or it is private and needs HF_TOKEN";
}

static void explain(const struct http_reply *reply, const char *token, struct error *err)
{
    const char *meaning = meaning_of(reply, *token);
    const char *message = http_reply_header(reply, "X-Error-Message");
    if (meaning)
        error_format(err, err->code, "%s (HTTP %d)", meaning, reply->status);
    /* It might repeat the token, or a signed URL. */
    if (!message || (*token && strstr(message, token)) || strchr(message, '?'))
        return;
    char shown[LONGEST_MESSAGE];
    text_escape(message, shown, sizeof shown);
    struct error cause = *err;
    error_format(err, cause.code, "%s; the Hub says: %s", cause.text, shown);
}

static bool is_from(const struct url *endpoint, const struct http_reply *reply)
{
    const char *rest = reply->location;
    return !rest || (text_take(&rest, endpoint->text) && *rest == '/');
}

static bool call_with_token(struct request *req, struct io *io, struct http_request request,
                            const char *token, struct http_reply *reply)
{
    char *authorization = text_format(&req->error, "Authorization: Bearer %s", token);
    if (!authorization)
        return false;
    const char *headers[] = {"Accept-Encoding: identity", *token ? authorization : NULL, NULL};
    request.headers = headers;
    bool ok = http_call(req, io->http, &request, reply);
    free(authorization);
    bool is_refusal = !ok && reply->status >= 400 && !http_reply_is_transient(reply);
    if (is_refusal && is_from(&io->hub->account->endpoint, reply))
        explain(reply, token, &req->error);
    return ok;
}

bool hub_call(struct request *req, struct io *io, const struct http_request *request,
              struct http_reply *reply)
{
    *reply = (struct http_reply){0};
    struct http_request own = *request;
    own.audience = HTTP_HUB;
    if (own.shortcut && !text_is(own.shortcut->origin, own.url->origin))
        return http_call(req, io->http, &own, reply);
    char *token = hub_account_token(req, io->hub->account);
    if (!token)
        return false;
    bool ok = call_with_token(req, io, own, token, reply);
    free(token);
    return ok;
}

/* ENDPOINT/`group`/OWNER/NAME/`verb`/`revision`/`path``query` */
struct hub_address {
    const char *group, *repository, *verb, *revision, *path, *query;
};

static bool url_of(struct hub *hub, struct hub_address address, struct url *out, struct error *err)
{
    *out = (struct url){0};
    const struct hub_account *account = account_of(hub, err);
    if (!account)
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "%s/%s/%s/%s/", account->endpoint.text, address.group, address.repository,
                  address.verb);
    text_put_encoded(&text, address.revision, strlen(address.revision), "");
    size_t size = strlen(address.path);
    while (size && address.path[size - 1] == '/')
        size--;
    buffer_put_text(&text, size ? "/" : "");
    text_put_encoded(&text, address.path, size, "/");
    buffer_put_text(&text, address.query);
    bool ok = buffer_check(&text, err);
    if (ok)
        ok = url_parse(buffer_text(&text), out, err);
    buffer_free(&text);
    return ok;
}

struct hub_revision {
    struct io *io;
    const struct hub_uri *uri;
    const char *key;                                 /* of `commits` */
    char hash[sizeof(struct hub_commit){0}.tag - 2]; /* or empty */
    int64_t time;                                    /* or -1 */
};

static void recall(struct hub_revision *revision)
{
    struct hub *hub = revision->io->hub;
    mutex_lock(&hub->lock);
    const char *hash = json_get_text(hub->commits, revision->key);
    snprintf(revision->hash, sizeof revision->hash, "%s", hash ? hash : "");
    revision->time = json_get_number(hub->times, revision->key, -1);
    mutex_unlock(&hub->lock);
}

static bool remember(const struct hub_revision *revision, const json_t *info, struct error *err)
{
    const char *hash = json_get_text(info, "sha");
    if (!hash || !hub_is_commit(hash))
        return error_set(err, EIO, "the reply names no commit; check HF_ENDPOINT");
    const char *modified = json_get_text(info, "lastModified");
    int64_t time;
    if (!modified || !aws_parse_time(modified, &time))
        time = 0;
    struct hub *hub = revision->io->hub;
    int failure = 0;
    mutex_lock(&hub->lock);
    if (!json_object_get(hub->commits, revision->key))
        failure = json_object_set_new(hub->commits, revision->key, json_string(hash));
    if (!failure)
        failure = json_object_set_new(hub->times, revision->key, json_integer(max64(time, 0)));
    mutex_unlock(&hub->lock);
    if (failure)
        return error_memory(err);
    return true;
}

static bool read_info(const struct hub_revision *revision, struct cursor text, struct error *err)
{
    json_t *info = json_read(text, err);
    if (!info && err->code == ENOMEM)
        return false;
    bool ok = remember(revision, info, err);
    json_decref(info);
    return ok;
}

static bool ask_for_commit(struct request *req, const struct hub_revision *revision)
{
    struct hub_address address = {
        .group = "api/datasets",
        .repository = revision->uri->repository,
        .verb = "revision",
        .revision = *revision->hash ? revision->hash : revision->uri->revision,
        .path = "",
        .query = "?expand=sha&expand=lastModified",
    };
    struct url url;
    if (!url_of(revision->io->hub, address, &url, &req->error))
        return false;
    struct http_request request = {
        .url = &url, .quota = HTTP_QUOTA_API, .reply_limit = LARGEST_INFO};
    struct http_reply reply;
    bool ok = hub_call(req, revision->io, &request, &reply);
    if (ok)
        ok = read_info(revision, buffer_cursor(&reply.body), &req->error);
    http_reply_free(&reply);
    url_free(&url);
    return ok;
}

/* The value is empty: it only lets those who meet a revision at once wait for one request. */
static void *load_revision(struct request *req, void *context)
{
    struct hub_revision *revision = context;
    recall(revision);
    if (revision->time < 0) {
        if (!ask_for_commit(req, revision))
            return NULL;
    }
    return allocate(1, sizeof(struct cached), &req->error);
}

static bool fix_revision(struct request *req, struct hub_revision *revision,
                         const struct buffer *name)
{
    static const struct cache_kind kind = {CACHE_METADATA, load_revision, free};
    recall(revision);
    if (revision->time >= 0)
        return true;
    struct cache_key key = {.kind = &kind};
    if (!digest_of(name, &key.id, &req->error))
        return false;
    void *done = cache_get(req, revision->io->cache, &key, revision);
    if (!done)
        return false;
    cache_forget(done);
    cache_release(done);
    recall(revision);
    return true;
}

static bool find_revision(struct request *req, struct io *io, const struct hub_uri *uri,
                          struct hub_revision *out)
{
    struct buffer name = {0};
    buffer_printf(&name, "hf://datasets/%s@", uri->repository);
    text_put_encoded(&name, uri->revision, strlen(uri->revision), "");
    *out = (struct hub_revision){.io = io, .uri = uri, .key = buffer_text(&name)};
    bool ok = buffer_check(&name, &req->error);
    if (ok)
        ok = fix_revision(req, out, &name);
    buffer_free(&name);
    out->key = NULL;
    return ok;
}

bool hub_commit(struct request *req, struct io *io, const struct hub_uri *uri,
                struct hub_commit *out)
{
    struct hub_revision revision;
    if (!find_revision(req, io, uri, &revision))
        return false;
    snprintf(out->tag, sizeof out->tag, "\"%s\"", revision.hash);
    out->time = (struct timespec){.tv_sec = revision.time};
    return true;
}

bool hub_url(struct request *req, struct io *io, const struct hub_uri *uri, enum hub_route route,
             struct url *out)
{
    *out = (struct url){0};
    struct hub_revision revision;
    if (!find_revision(req, io, uri, &revision))
        return false;
    struct hub_address address = {
        .group = route == HUB_FILE ? "datasets" : "api/datasets",
        .repository = uri->repository,
        .verb = route == HUB_FILE ? "resolve" : "tree",
        .revision = revision.hash,
        .path = uri->path,
        .query = "",
    };
    return url_of(io->hub, address, out, &req->error);
}

bool hub_write_commits(struct hub *hub, struct buffer *text, struct error *err)
{
    json_t *object = json_read(buffer_cursor(text), err);
    if (!object)
        return false;
    const char *key;
    json_t *hash;
    mutex_lock(&hub->lock);
    json_object_foreach(hub->commits, key, hash)
        json_put(&object, key, json_string(json_string_value(hash)));
    mutex_unlock(&hub->lock);
    buffer_clear(text);
    return json_write(object, true, text, err);
}

static bool take_commits(struct hub *hub, json_t *given, struct error *err)
{
    const char *key;
    json_t *hash;
    json_object_foreach(given, key, hash)
    {
        if (!uri_is_hub(key) || !json_is_string(hash))
            continue;
        if (!hub_is_commit(json_string_value(hash)))
            return error_set(err, EUSAGE, "latest gives no commit for %s", key);
        if (json_object_set(hub->commits, key, hash) != 0)
            return error_memory(err);
    }
    return true;
}

bool hub_set_commits(struct hub *hub, const char *text, struct error *err)
{
    json_t *given = json_read(cursor_of(text, strlen(text)), err);
    if (!given && err->code == ENOMEM)
        return false;
    if (!given)
        return error_set(err, EUSAGE, "latest must be the text of a .gopfs/latest.json");
    bool ok = take_commits(hub, given, err);
    json_decref(given);
    return ok;
}
