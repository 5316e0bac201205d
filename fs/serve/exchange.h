/* One request of a client and its reply, on the thread of its connection. The functions that reply
 * return false if the connection has to be closed instead. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/numbers.h"
#include "fs/serve/hangups.h"
#include "fs/serve/serving.h"

#include <microhttpd.h>

/* The most of a body that is read and held at a time. */
enum { EXCHANGE_PIECE = 256 << 10 };

/* What all exchanges share. */
struct site {
    const struct serving *serving;
    gopfs_request *lifetime;
    struct hangups hangups;
    char prefix[1 + 32 + 1]; /* a slash and the secret */
    uint64_t run;            /* tells its ETags from those of another run */
};

struct exchange {
    struct site *site;
    struct MHD_Connection *connection;
    bool is_head;
    struct hangup_watch client; /* has the request for the library */

    gopfs_node *node; /* what the body is made of; owned */
    /* Puts the body's next bytes into the empty `piece`, which stays empty at the end. A failure is
     * the request's, or else one of `piece`. */
    bool (*fill)(struct exchange *exchange);
    struct range left; /* what remains: a file's bytes, or the positions of a listing */
    struct buffer piece;
    size_t sent; /* of `piece` */
};

/* A list of them ends with a zeroed one. One without a value is left out. */
struct reply_header {
    const char *name, *value;
};

/* NULL if the request has none. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Replies with a line of text. `headers` may be NULL. */
bool exchange_reply_text(struct MHD_Connection *connection, unsigned status, const char *text,
                         const struct reply_header *headers);
/* Replies with the status and the cause of the request's failure. */
bool exchange_reply_failure(struct exchange *exchange);
/* Replies with what `fill` gives: `size` bytes, or -1 if that is unknown. The first piece is made
 * before the status is sent. A later failure can only break the connection. */
bool exchange_reply_body(struct exchange *exchange, unsigned status, int64_t size,
                         const struct reply_header *headers);
