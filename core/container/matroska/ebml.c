#include "core/container/matroska/ebml.h"

enum { WIDEST = 8 };

static unsigned width_of_number(uint64_t value)
{
    unsigned width = 1;
    while (width < WIDEST && value >> 8 * width)
        width++;
    return width;
}

/* A size of all ones would mean an unknown one. */
static unsigned width_of_size(int64_t size)
{
    unsigned width = 1;
    while (width < WIDEST && (size + 1) >> 7 * width)
        width++;
    return width;
}

static uint64_t coded_size(int64_t size, unsigned width)
{
    return UINT64_C(1) << 7 * width | (uint64_t)size;
}

void ebml_put_head(struct buffer *out, enum ebml_id id, int64_t size)
{
    unsigned width = width_of_size(size);
    buffer_put_be(out, id, width_of_number(id));
    buffer_put_be(out, coded_size(size, width), width);
}

int64_t ebml_size(enum ebml_id id, int64_t size)
{
    return size + width_of_number(id) + width_of_size(size);
}

void ebml_put_bytes(struct buffer *out, enum ebml_id id, struct cursor bytes)
{
    ebml_put_head(out, id, (int64_t)bytes.left);
    buffer_put(out, bytes.data, bytes.left);
}

void ebml_put_text(struct buffer *out, enum ebml_id id, const char *text)
{
    ebml_put_bytes(out, id, cursor_of(text, strlen(text)));
}

void ebml_put_float(struct buffer *out, enum ebml_id id, double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    ebml_put_wide(out, id, bits);
}

void ebml_put_number(struct buffer *out, enum ebml_id id, int64_t value)
{
    unsigned width = width_of_number((uint64_t)value);
    ebml_put_head(out, id, width);
    buffer_put_be(out, (uint64_t)value, width);
}

void ebml_put_wide(struct buffer *out, enum ebml_id id, int64_t value)
{
    ebml_put_head(out, id, WIDEST);
    buffer_put_be(out, (uint64_t)value, WIDEST);
}

size_t ebml_begin(struct buffer *out, enum ebml_id id)
{
    buffer_put_be(out, id, width_of_number(id));
    buffer_put_zeros(out, WIDEST);
    return out->size;
}

void ebml_set_size(struct buffer *out, size_t body, int64_t size)
{
    if (!out->failed)
        buffer_patch_be(out, body - WIDEST, coded_size(size, WIDEST), WIDEST);
}

void ebml_end(struct buffer *out, size_t body)
{
    ebml_set_size(out, body, (int64_t)(out->size - body));
}

size_t ebml_begin_segment(struct buffer *out)
{
    struct buffer header = {0};
    ebml_put_text(&header, ID_DOC_TYPE, "matroska");
    ebml_put_number(&header, ID_DOC_TYPE_VERSION, 4);
    ebml_put_number(&header, ID_DOC_TYPE_READ_VERSION, 2);
    ebml_put_bytes(out, ID_EBML, buffer_cursor(&header));
    out->failed |= header.failed;
    buffer_free(&header);
    return ebml_begin(out, ID_SEGMENT);
}
