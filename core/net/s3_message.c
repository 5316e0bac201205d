#include "core/net/s3_message.h"

#include "core/base/text.h"
#include "core/net/xml.h"

#include <ctype.h>
#include <stdio.h>

enum { LONGEST_QUOTE = 400, PIECE_LENGTH = 6, LONGEST_PLAIN_RUN = 31 };

static bool has_piece_of(const char *word, const char *secret)
{
    size_t length = strnlen(secret, PIECE_LENGTH), secret_length = strlen(secret);
    for (const char *at = word; length && strnlen(at, length) == length; at++)
        if (memmem(secret, secret_length, at, length))
            return true;
    return false;
}

static bool looks_encoded(const char *word)
{
    size_t run = 0;
    for (; *word && run <= LONGEST_PLAIN_RUN; word++)
        run = isalnum((uint8_t)*word) || strchr("+%", *word) ? run + 1 : 0;
    return run > LONGEST_PLAIN_RUN;
}

static bool may_be_secret(const char *word, const struct aws_credentials *credentials)
{
    return looks_encoded(word) || has_piece_of(word, credentials->key) ||
           has_piece_of(word, credentials->secret) || has_piece_of(word, credentials->token);
}

void s3_message_append(struct cursor body, const struct aws_credentials *credentials,
                       struct error *err)
{
    char message[4096];
    if (!xml_find(body, "Message", message, sizeof message))
        return;
    char *rest = text_trim(message);
    rest[strcspn(rest, "\r\n")] = '\0';
    if (!*rest)
        return;
    struct buffer quote = {0};
    while (rest) {
        const char *word = strsep(&rest, " ");
        bool fits = quote.size + strlen(word) <= LONGEST_QUOTE;
        buffer_put_text(&quote, " ");
        text_put_escaped(&quote, fits && !may_be_secret(word, credentials) ? word : "...");
        if (!fits)
            break;
    }
    size_t used = strlen(err->text);
    snprintf(err->text + used, sizeof err->text - used, ":%s", buffer_text(&quote));
    buffer_free(&quote);
}
