#include "core/net/hub_account.h"

#include "core/base/numbers.h"
#include "core/base/options.h"
#include "core/base/text.h"
#include "core/net/settings.h"

#include <stdlib.h>
#include <strings.h>

static bool is_token_disabled(void)
{
    static const char *const yes[] = {"1", "on", "yes", "true"};
    const char *value = settings_variable("HF_HUB_DISABLE_IMPLICIT_TOKEN");
    for (size_t i = 0; value && i < COUNT_OF(yes); i++)
        if (strcasecmp(value, yes[i]) == 0)
            return true;
    return false;
}

static bool find_token_file(struct hub_account *account, struct error *err)
{
    static const struct {
        const char *variable, *rest;
    } places[] = {
        {"HF_TOKEN_PATH", ""},
        {"HF_HOME", "/token"},
        {"XDG_CACHE_HOME", "/huggingface/token"},
        {"HOME", "/.cache/huggingface/token"},
    };
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *start = settings_variable(places[i].variable);
        if (!start)
            continue;
        char *path = text_format(err, "%s%s", start, places[i].rest);
        if (!path)
            return false;
        account->token_file = option_path(path, err);
        free(path);
        return account->token_file != NULL;
    }
    return true;
}

static bool find_token(struct hub_account *account, struct error *err)
{
    if (is_token_disabled())
        return true;
    const char *token = settings_variable("HF_TOKEN");
    if (!token)
        token = settings_variable("HUGGING_FACE_HUB_TOKEN");
    if (!token || !token[strspn(token, " \t\r\n")])
        return find_token_file(account, err);
    account->token = text_copy(token, err);
    return account->token != NULL;
}

struct hub_account *hub_account_load(struct error *err)
{
    struct hub_account *account = allocate(1, sizeof *account, err);
    if (!account)
        return NULL;
    const char *endpoint = settings_variable("HF_ENDPOINT");
    if (!url_parse_endpoint(endpoint ? endpoint : "huggingface.co", &account->endpoint, err))
        error_prefix(err, "HF_ENDPOINT");
    else if (find_token(account, err))
        return account;
    hub_account_free(account);
    return NULL;
}

void hub_account_free(struct hub_account *account)
{
    if (!account)
        return;
    url_free(&account->endpoint);
    free(account->token);
    free(account->token_file);
    free(account);
}

static char *read_token(struct request *req, const struct hub_account *account)
{
    if (account->token)
        return text_copy(account->token, &req->error);
    if (account->token_file) {
        char *text = settings_read(req, account->token_file);
        if (text || (req->error.code != ENOENT && req->error.code != ENOTDIR))
            return text;
    }
    return text_copy("", &req->error);
}

char *hub_account_token(struct request *req, const struct hub_account *account)
{
    char *text = read_token(req, account);
    if (!text) {
        error_prefix(&req->error, "the Hub's token");
        return NULL;
    }
    const char *token = text_trim(text);
    memmove(text, token, strlen(token) + 1);
    if (settings_fits_header(text))
        return text;
    free(text);
    error_format(&req->error, EACCES, "the Hub's token in %s is not one line of text",
                 account->token ? "the environment" : account->token_file);
    return NULL;
}
