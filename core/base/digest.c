#include "core/base/digest.h"

#include "core/base/deadline.h"

#include <libavutil/mem.h>
#include <libavutil/sha.h>
#include <sys/random.h>

bool digest_of(const struct buffer *content, struct digest *out, struct error *err)
{
    struct AVSHA *sha = content->failed ? NULL : av_sha_alloc();
    if (!sha)
        return error_memory(err);
    uint8_t hash[32];
    av_sha_init(sha, 256);
    av_sha_update(sha, (const uint8_t *)buffer_text(content), content->size);
    av_sha_final(sha, hash);
    av_free(sha);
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
