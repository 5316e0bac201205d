#include "core/records/avro_codec.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <limits.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { LARGEST_BLOCK = 128 << 20, STEP = 16384 };

static bool fits(size_t size, struct error *err)
{
    return size <= LARGEST_BLOCK ||
           error_set(err, EREFUSED, "a block holds more than %d MiB", LARGEST_BLOCK >> 20);
}

static bool put(struct buffer *out, const uint8_t *bytes, size_t size, struct error *err)
{
    buffer_put(out, bytes, size);
    return buffer_check(out, err) && fits(out->size, err);
}

/* Some writers leave part of zlib's trailer after the stream. */
static bool inflate_deflate(struct cursor in, struct buffer *out, struct error *err)
{
    z_stream stream = {.next_in = in.data, .avail_in = (uInt)min64((int64_t)in.left, UINT_MAX)};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return error_memory(err);
    bool ok = true;
    int status = Z_OK;
    while (ok && status == Z_OK) {
        uint8_t bytes[STEP];
        stream.next_out = bytes;
        stream.avail_out = sizeof bytes;
        status = inflate(&stream, Z_NO_FLUSH);
        ok = put(out, bytes, sizeof bytes - stream.avail_out, err);
    }
    inflateEnd(&stream);
    if (status == Z_MEM_ERROR)
        return error_memory(err);
    return ok && (status == Z_STREAM_END || error_set(err, EDAMAGED, "a deflate block is damaged"));
}

static bool inflate_zstandard(struct cursor in, struct buffer *out, struct error *err)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        return error_memory(err);
    ZSTD_inBuffer from = {in.data, in.left, 0};
    bool ok = true;
    for (size_t wanted = 1; ok && (wanted || from.pos < from.size);) {
        uint8_t bytes[STEP];
        ZSTD_outBuffer to = {bytes, sizeof bytes, 0};
        wanted = ZSTD_decompressStream(stream, &to, &from);
        if (ZSTD_isError(wanted))
            ok = error_set(err, EDAMAGED, "a zstandard block: %s", ZSTD_getErrorName(wanted));
        else if (wanted && from.pos == from.size && to.pos < to.size)
            ok = error_set(err, EDAMAGED, "a zstandard block is cut short");
        else
            ok = put(out, bytes, to.pos, err);
    }
    ZSTD_freeDStream(stream);
    return ok;
}

static bool inflate_snappy(struct cursor in, struct buffer *out, struct error *err)
{
    struct cursor trailer = cursor_take_last(&in, 4);
    const char *data = (const char *)in.data;
    size_t size;
    if (in.failed || snappy_validate_compressed_buffer(data, in.left) != SNAPPY_OK ||
        snappy_uncompressed_length(data, in.left, &size) != SNAPPY_OK)
        return error_set(err, EDAMAGED, "a snappy block is damaged");
    if (!fits(size, err))
        return false;
    uint8_t *bytes = buffer_extend(out, size);
    if (!buffer_check(out, err))
        return false;
    return (snappy_uncompress(data, in.left, (char *)bytes, &size) == SNAPPY_OK &&
            crc32_z(0, bytes, size) == cursor_be32(&trailer)) ||
           error_set(err, EDAMAGED, "a snappy block has a wrong checksum");
}

const struct avro_codec *avro_codec_named(const char *name)
{
    static const struct avro_codec codecs[] = {
        {"null", NULL},
        {"deflate", inflate_deflate},
        {"snappy", inflate_snappy},
        {"zstandard", inflate_zstandard},
    };
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        if (text_is(codecs[i].name, name))
            return &codecs[i];
    return NULL;
}
