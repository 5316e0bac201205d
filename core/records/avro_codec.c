#include "core/records/avro_codec.h"

#include "core/base/numbers.h"
#include "core/base/text.h"

#include <limits.h>
#include <snappy-c.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { LARGEST_BLOCK = 128 << 20, STEP = 16384 };

static bool check_size(size_t size, struct error *err)
{
    if (size > LARGEST_BLOCK)
        return error_set(err, EREFUSED, "a block holds more than %d MiB", LARGEST_BLOCK >> 20);
    return true;
}

static bool put(struct buffer *out, const uint8_t *bytes, size_t size, struct error *err)
{
    buffer_put(out, bytes, size);
    if (!buffer_check(out, err))
        return false;
    return check_size(out->size, err);
}

/* Some writers leave part of zlib's trailer after the stream. */
static bool drain_deflate(z_stream *stream, struct buffer *out, struct error *err)
{
    int status = Z_OK;
    while (status == Z_OK) {
        uint8_t bytes[STEP];
        stream->next_out = bytes;
        stream->avail_out = sizeof bytes;
        status = inflate(stream, Z_NO_FLUSH);
        if (!put(out, bytes, sizeof bytes - stream->avail_out, err))
            return false;
    }
    if (status == Z_MEM_ERROR)
        return error_memory(err);
    if (status != Z_STREAM_END)
        return error_set(err, EDAMAGED, "a deflate block is damaged");
    return true;
}

static bool inflate_deflate(struct cursor in, struct buffer *out, struct error *err)
{
    z_stream stream = {.next_in = in.data, .avail_in = (uInt)min64((int64_t)in.left, UINT_MAX)};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return error_memory(err);
    bool ok = drain_deflate(&stream, out, err);
    inflateEnd(&stream);
    return ok;
}

static bool drain_zstandard(ZSTD_DStream *stream, struct cursor in, struct buffer *out,
                            struct error *err)
{
    ZSTD_inBuffer from = {in.data, in.left, 0};
    for (size_t wanted = 1; wanted || from.pos < from.size;) {
        uint8_t bytes[STEP];
        ZSTD_outBuffer to = {bytes, sizeof bytes, 0};
        wanted = ZSTD_decompressStream(stream, &to, &from);
        if (ZSTD_isError(wanted))
            return error_set(err, EDAMAGED, "a zstandard block: %s", ZSTD_getErrorName(wanted));
        if (wanted && from.pos == from.size && to.pos < to.size)
            return error_set(err, EDAMAGED, "a zstandard block is cut short");
        if (!put(out, bytes, to.pos, err))
            return false;
    }
    return true;
}

static bool inflate_zstandard(struct cursor in, struct buffer *out, struct error *err)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        return error_memory(err);
    bool ok = drain_zstandard(stream, in, out, err);
    ZSTD_freeDStream(stream);
    return ok;
}

static bool measure_snappy(struct cursor in, size_t *size)
{
    const char *data = (const char *)in.data;
    if (in.failed || snappy_validate_compressed_buffer(data, in.left) != SNAPPY_OK)
        return false;
    return snappy_uncompressed_length(data, in.left, size) == SNAPPY_OK;
}

static bool inflate_snappy(struct cursor in, struct buffer *out, struct error *err)
{
    struct cursor trailer = cursor_take_last(&in, 4);
    uint32_t crc = cursor_be32(&trailer);
    size_t size;
    if (!measure_snappy(in, &size))
        return error_set(err, EDAMAGED, "a snappy block is damaged");
    if (!check_size(size, err))
        return false;
    uint8_t *bytes = buffer_extend(out, size);
    if (!buffer_check(out, err))
        return false;
    snappy_status status = snappy_uncompress((const char *)in.data, in.left, (char *)bytes, &size);
    if (status != SNAPPY_OK || crc32_z(0, bytes, size) != crc)
        return error_set(err, EDAMAGED, "a snappy block has a wrong checksum");
    return true;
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
