/* A URI or a header's line, a zero byte, and the body of a page of a listing. */
#include "core/base/text.h"
#include "core/net/hub_listing.h"
#include "tests/fuzz/fuzz.h"

static void try_uri(const char *text)
{
    struct hub_uri uri;
    struct error err;
    (void)hub_is_file_url(text);
    if (!hub_split(text, &uri, &err))
        return;
    REQUIRE(strchr(uri.repository, '/') && *uri.revision && *uri.path != '/');
    REQUIRE(!strstr(uri.repository, "/.") && !strstr(uri.path, "/../"));
}

static void try_reply(const char *line, struct cursor body)
{
    struct http_reply reply = {0};
    struct hub_page page = {0};
    struct error err;
    (void)http_reply_add_line(&reply, line, strlen(line), &err);
    buffer_put(&reply.body, body.data, body.left);
    REQUIRE(http_reply_quota_wait(&reply) >= 0);
    if (hub_page_read(&reply, "http://127.0.0.1:1", &page, &err)) {
        for (size_t i = 0; i < page.count; i++) {
            const struct hub_entry *entry = &page.entries[i];
            REQUIRE(text_is_file_name(entry->name) && entry->size >= -1);
            REQUIRE(i == 0 || strcmp(entry[-1].name, entry->name) <= 0);
        }
    }
    hub_page_free(&page);
    http_reply_free(&reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_of(data, size);
    char *text = fuzz_text(in);
    try_uri(text);
    try_reply(text, cursor_at(in, strlen(text) + 1));
    free(text);
    return 0;
}
