#include "core/base/digest.h"

#include "core/base/clock.h"

#include <libavutil/mem.h>
#include <libavutil/sha.h>
#include <sys/random.h>

bool sha256_of(struct cursor content, uint8_t out[SHA256_SIZE])
{
    struct AVSHA *sha = av_sha_alloc();
    if (!sha)
        return false;
    av_sha_init(sha, 256);
    if (content.left)
        av_sha_update(sha, content.data, content.left);
    av_sha_final(sha, out);
    av_free(sha);
    return true;
}

bool digest_of(const struct buffer *content, struct digest *out, struct error *err)
{
    uint8_t hash[SHA256_SIZE];
    if (!buffer_check(content, err))
        return false;
    if (!sha256_of(buffer_cursor(content), hash))
        return error_memory(err);
    memcpy(out->words, hash, sizeof out->words);
    return true;
}

uint64_t random_bits(void)
{
    uint64_t bits;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
        bits = (uint64_t)clock_now() * UINT64_C(0x9e3779b97f4a7c15);
    return bits;
}
