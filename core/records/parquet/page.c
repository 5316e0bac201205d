#include "core/records/parquet/page.h"

#include "core/base/numbers.h"
#include "core/records/parquet/levels.h"
#include "core/records/parquet/thrift.h"

#include <assert.h>
#include <libdeflate.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { PLAIN = 0, PLAIN_DICTIONARY = 2, RLE = 3, RLE_DICTIONARY = 8 };
enum { UNCOMPRESSED = 0, SNAPPY = 1, ZSTANDARD = 6 };

/* Clears `*ok` if it is absent or out of range. */
static int32_t get_count(const struct thrift_record *record, unsigned id, bool *ok)
{
    int64_t number = thrift_get_number(record, id, -1);
    if (number >= 0 && number <= INT32_MAX)
        return (int32_t)number;
    *ok = false;
    return 0;
}

bool page_header_read(struct cursor *in, struct page_header *out)
{
    static const int details_ids[] = {[PAGE_DATA] = 5, [PAGE_DICTIONARY] = 7, [PAGE_DATA_V2] = 8};
    struct thrift_record header, details;
    thrift_read(in, &header);
    bool ok = !in->failed;
    int32_t type = get_count(&header, 1, &ok);
    int64_t checksum = thrift_get_number(&header, 4, INT64_MAX);
    *out = (struct page_header){
        .type = type <= PAGE_DATA_V2 ? type : PAGE_OTHER,
        .is_compressed = true,
        .has_checksum = checksum != INT64_MAX,
        .checksum = (uint32_t)checksum,
    };
    out->size = get_count(&header, 2, &ok);
    out->stored_size = get_count(&header, 3, &ok);
    if (!ok || out->type == PAGE_OTHER)
        return ok;
    thrift_get_struct(&header, details_ids[out->type], &details);
    out->entries = get_count(&details, 1, &ok);
    out->encoding = get_count(&details, out->type == PAGE_DATA_V2 ? 4 : 2, &ok);
    if (out->type == PAGE_DATA) {
        out->definition_encoding = get_count(&details, 3, &ok);
        out->repetition_encoding = get_count(&details, 4, &ok);
    } else if (out->type == PAGE_DATA_V2) {
        out->definitions_size = get_count(&details, 5, &ok);
        out->repetitions_size = get_count(&details, 6, &ok);
        out->is_compressed = thrift_get_number(&details, 7, true);
    }
    return ok;
}

int64_t page_memory(const struct page_header *header, int64_t rows)
{
    enum { ENTRY_SIZE = 2 + sizeof(uint32_t), ROW_SIZE = sizeof(struct page_place) };
    int64_t inflated = header->size == header->stored_size ? 0 : header->size;
    return header->stored_size + inflated + (int64_t)header->entries * ENTRY_SIZE +
           min64(header->entries, rows) * ROW_SIZE;
}

struct page_decoder {
    const struct page_header *header;
    const struct parquet_field *leaf;
    struct parquet_page *page;
    struct error *err;
};

static bool fail_page(struct error *err, const char *part)
{
    return error_set(err, EDAMAGED, "a page's %s are damaged", part);
}

static bool refuse(struct error *err, const char *what, const char *const *names, size_t count,
                   int64_t number)
{
    if (number >= 0 && number < (int64_t)count)
        return error_set(err, EREFUSED, "the %s %s is not supported", what, names[number]);
    return error_set(err, EREFUSED, "%s number %lld is not supported", what, (long long)number);
}

static bool refuse_encoding(struct error *err, int32_t encoding)
{
    static const char *const names[] = {
        "PLAIN",
        "GROUP_VAR_INT",
        "PLAIN_DICTIONARY",
        "RLE",
        "BIT_PACKED",
        "DELTA_BINARY_PACKED",
        "DELTA_LENGTH_BYTE_ARRAY",
        "DELTA_BYTE_ARRAY",
        "RLE_DICTIONARY",
        "BYTE_STREAM_SPLIT",
        "ALP",
    };
    return refuse(err, "encoding", names, COUNT_OF(names), encoding);
}

static bool refuse_codec(struct error *err, int64_t codec)
{
    static const char *const names[] = {"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO",
                                        "BROTLI",       "LZ4",    "ZSTD", "LZ4_RAW"};
    return refuse(err, "codec", names, COUNT_OF(names), codec);
}

static bool inflate(int64_t codec, struct cursor in, uint8_t *out, size_t size, struct error *err)
{
    size_t written = size;
    if (codec == ZSTANDARD) {
        written = ZSTD_decompress(out, size, in.data, in.left);
        if (ZSTD_getErrorCode(written) == ZSTD_error_memory_allocation)
            return error_memory(err);
    } else if (snappy_uncompress((const char *)in.data, in.left, (char *)out, &written)) {
        written = SIZE_MAX;
    }
    if (written != size)
        return fail_page(err, "compressed bytes");
    return true;
}

/* Makes the page's `values` all of its body, uncompressed. */
static bool inflate_body(struct page_decoder *decoder, int64_t codec)
{
    const struct page_header *header = decoder->header;
    struct parquet_page *page = decoder->page;
    struct cursor in = cursor_of(page->body, (size_t)header->stored_size);
    page->values = in;
    if (header->has_checksum && libdeflate_crc32(0, in.data, in.left) != header->checksum)
        return error_set(decoder->err, EDAMAGED, "a page has a wrong checksum");
    if (codec != UNCOMPRESSED && codec != SNAPPY && codec != ZSTANDARD)
        return refuse_codec(decoder->err, codec);
    size_t size = (size_t)header->size;
    struct cursor levels =
        cursor_take(&in, (uint64_t)header->repetitions_size + (uint64_t)header->definitions_size);
    bool is_stored = codec == UNCOMPRESSED || !header->is_compressed || in.left == 0;
    if (levels.failed || levels.left > size || (is_stored && header->size != header->stored_size))
        return fail_page(decoder->err, "sizes");
    if (is_stored)
        return true;
    uint8_t *stored = page->body;
    uint8_t *bytes = allocate(size, 1, decoder->err);
    if (!bytes)
        return false;
    memcpy(bytes, stored, levels.left);
    bool ok = inflate(codec, in, bytes + levels.left, size - levels.left, decoder->err);
    free(stored);
    page->body = bytes;
    page->values = cursor_of(bytes, size);
    return ok;
}

static void *allocate_part(struct page_decoder *decoder, size_t count, size_t size)
{
    decoder->page->cached.cost += count * size;
    return allocate(count, size, decoder->err);
}

/* `size` is for version 2, and `encoding` for version 1, where a length comes first. */
static bool read_levels(struct page_decoder *decoder, int highest, int32_t size, int32_t encoding,
                        uint8_t **out)
{
    struct parquet_page *page = decoder->page;
    bool has_length = decoder->header->type == PAGE_DATA && highest > 0;
    if (has_length && encoding != RLE)
        return refuse_encoding(decoder->err, encoding);
    uint64_t length = has_length ? cursor_le32(&page->values) : (uint64_t)size;
    struct cursor in = cursor_take(&page->values, length);
    if (highest == 0)
        return true;
    *out = allocate_part(decoder, page->entries, 1);
    if (!*out)
        return false;
    unsigned bits = 32 - (unsigned)__builtin_clz((unsigned)highest);
    if (!levels_read_bytes(in, bits, page->entries, *out))
        return fail_page(decoder->err, "levels");
    return true;
}

/* Counts rows and values, and notes where the rows start. */
static bool find_rows(struct page_decoder *decoder)
{
    struct parquet_page *page = decoder->page;
    const uint8_t *repetitions = page->repetitions, *definitions = page->definitions;
    int highest = decoder->leaf->definition;
    uint32_t rows = 0, values = 0;
    bool too_high = false;
    for (uint32_t i = 0; i < page->entries; i++) {
        rows += !repetitions || repetitions[i] == 0;
        values += definitions[i] == highest;
        too_high |= definitions[i] > highest;
    }
    if (too_high)
        return fail_page(decoder->err, "levels");
    page->rows = rows;
    page->value_count = values;
    if (values == page->entries) {
        free(page->definitions);
        page->definitions = NULL;
        page->cached.cost -= page->entries;
    }
    if (values == page->entries && rows == page->entries)
        return true;
    struct page_place *start = allocate_part(decoder, rows, sizeof *start);
    if (!start)
        return false;
    page->row_starts = start;
    for (struct page_place at = {0}; at.entry < page->entries; at.entry++) {
        if (!repetitions || repetitions[at.entry] == 0)
            *start++ = at;
        at.value += !page->definitions || page->definitions[at.entry] == highest;
    }
    return true;
}

static bool read_structure(struct page_decoder *decoder)
{
    const struct page_header *header = decoder->header;
    struct parquet_page *page = decoder->page;
    if (!read_levels(decoder, decoder->leaf->repetition, header->repetitions_size,
                     header->repetition_encoding, &page->repetitions))
        return false;
    if (!read_levels(decoder, decoder->leaf->definition, header->definitions_size,
                     header->definition_encoding, &page->definitions))
        return false;
    return page->definitions ? find_rows(decoder) : true;
}

/* The body is of no more use once the values have another form. */
static void replace_body(struct parquet_page *page, uint8_t *bytes, size_t size)
{
    free(page->body);
    page->body = bytes;
    page->values = cursor_of(bytes, size);
}

static bool read_indices(struct page_decoder *decoder)
{
    struct parquet_page *page = decoder->page;
    page->indices = allocate_part(decoder, page->value_count, sizeof *page->indices);
    if (!page->indices)
        return false;
    unsigned bits = page->value_count ? cursor_u8(&page->values) : 0;
    if (bits > 32)
        return fail_page(decoder->err, "indices");
    if (!levels_read_words(page->values, bits, page->value_count, page->indices))
        return fail_page(decoder->err, "indices");
    replace_body(page, NULL, 0);
    return true;
}

static bool read_booleans(struct page_decoder *decoder, bool has_runs)
{
    struct parquet_page *page = decoder->page;
    size_t count = page->value_count;
    uint8_t *bytes = allocate(count, 1, decoder->err);
    if (!bytes)
        return false;
    struct cursor in = page->values;
    bool ok = count <= 8 * in.left;
    if (has_runs && count) {
        uint32_t length = cursor_le32(&in);
        ok = levels_read_bytes(cursor_take(&in, length), 1, count, bytes);
    }
    for (size_t i = 0; !has_runs && i < count; i++)
        bytes[i] = cursor_peek_be(in, i / 8, 1) >> i % 8 & 1;
    replace_body(page, bytes, count);
    return ok ? true : fail_page(decoder->err, "values");
}

static bool read_plain(struct page_decoder *decoder)
{
    struct parquet_page *page = decoder->page;
    struct cursor in = page->values;
    size_t width = decoder->leaf->width;
    if (in.failed || page->value_count > in.left / (width ? width : 4))
        return fail_page(decoder->err, "values");
    if (width)
        return true;
    page->offsets = allocate_part(decoder, page->value_count, sizeof *page->offsets);
    if (!page->offsets)
        return false;
    for (uint32_t i = 0; i < page->value_count; i++) {
        page->offsets[i] = (uint32_t)(page->values.left - in.left);
        cursor_skip(&in, cursor_le32(&in));
    }
    return in.failed ? fail_page(decoder->err, "values") : true;
}

static bool read_values(struct page_decoder *decoder)
{
    int32_t encoding = decoder->header->encoding;
    bool is_dictionary = decoder->header->type == PAGE_DICTIONARY;
    if (encoding == PLAIN_DICTIONARY)
        encoding = is_dictionary ? PLAIN : RLE_DICTIONARY;
    if (encoding == RLE_DICTIONARY && !is_dictionary)
        return read_indices(decoder);
    if (decoder->leaf->storage == STORED_BOOLEAN && (encoding == PLAIN || encoding == RLE))
        return read_booleans(decoder, encoding == RLE);
    if (encoding != PLAIN)
        return refuse_encoding(decoder->err, encoding);
    return read_plain(decoder);
}

static bool decode(struct page_decoder *decoder, int64_t codec)
{
    struct parquet_page *page = decoder->page;
    if (!inflate_body(decoder, codec))
        return false;
    if (decoder->header->type != PAGE_DICTIONARY) {
        if (!read_structure(decoder))
            return false;
    }
    if (!read_values(decoder))
        return false;
    if (page->body)
        page->cached.cost += (size_t)(page->values.data - page->body) + page->values.left;
    return true;
}

struct parquet_page *page_decode(const struct page_header *header, const struct parquet_field *leaf,
                                 int64_t codec, uint8_t *body, struct error *err)
{
    enum { HEAP_OVERHEAD = 96 }; /* what malloc adds to the parts */
    struct parquet_page *page = allocate(1, sizeof *page, err);
    if (!page) {
        free(body);
        return NULL;
    }
    page->cached.cost = sizeof *page + HEAP_OVERHEAD;
    page->body = body;
    page->entries = (uint32_t)header->entries;
    page->rows = page->entries;
    page->value_count = page->entries;
    if (decode(&(struct page_decoder){header, leaf, page, err}, codec))
        return page;
    page_free(page);
    return NULL;
}

void page_free(void *value)
{
    struct parquet_page *page = value;
    free(page->repetitions);
    free(page->definitions);
    free(page->row_starts);
    free(page->indices);
    free(page->offsets);
    free(page->body);
    free(page);
}

struct cursor page_value(const struct parquet_page *page, const struct parquet_field *leaf,
                         uint32_t number)
{
    assert(!page->indices && number < page->value_count);
    size_t offset = page->offsets ? page->offsets[number] : number * leaf->width;
    struct cursor in = cursor_at(page->values, offset);
    size_t size = page->offsets ? cursor_le32(&in) : leaf->width;
    return cursor_take(&in, size);
}
