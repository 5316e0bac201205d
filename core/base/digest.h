/* Identities for cache keys: the first half of a SHA-256, so that no name can be chosen to collide
 * with another, and no secret in a URL can be read back. */
#pragma once

#include "core/base/buffer.h"

struct digest {
    uint64_t words[2];
};

enum { SHA256_SIZE = 32 };

/* False for want of memory. */
bool sha256_of(struct cursor content, uint8_t out[SHA256_SIZE]);

/* Fails if `content` did. */
bool digest_of(const struct buffer *content, struct digest *out, struct error *err);

static inline bool digest_equal(struct digest a, struct digest b)
{
    return a.words[0] == b.words[0] && a.words[1] == b.words[1];
}

/* Unpredictable bits, for jitter and for the names of temporary files. */
uint64_t random_bits(void);
