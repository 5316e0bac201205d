#include "core/pack/blob_writer.h"

#include "core/pack/blob_check.h"
#include "core/pack/blob_format.h"

static bool count_rows(struct blob_writer *writer, int64_t rows, struct error *err)
{
    assert(rows >= 0);
    if (rows > BLOB_MOST_ROWS - writer->row_count)
        return error_set(err, EREFUSED, "a blob file holds at most %d rows", BLOB_MOST_ROWS);
    writer->row_count += rows;
    return true;
}

struct blob_copy {
    struct output *output;
    bool output_failed;
};

static bool write_bytes(struct request *req, void *context, struct cursor bytes)
{
    struct blob_copy *copy = context;
    copy->output_failed = !output_write(req, copy->output, bytes.data, bytes.left);
    return !copy->output_failed;
}

bool blob_writer_append(struct request *req, struct blob_writer *writer, const struct blob *from,
                        int64_t first_row, int64_t rows)
{
    if (!count_rows(writer, rows, &req->error))
        return error_wrap(&req->error, "%s", from->source->name);
    struct blob_copy copy = {.output = writer->output};
    struct range span = {first_row, first_row + rows};
    if (!blob_check_rows(req, from, span, &(struct blob_tap){write_bytes, &copy})) {
        if (!copy.output_failed)
            error_prefix(&req->error, "%s", from->source->name);
        return false;
    }
    for (int64_t row = span.start; row < span.end; row++) {
        int64_t length = range_length(blob_span(&from->entries, row));
        varint_put(&writer->lengths, length ? length : -(int64_t)blob_kind_of(from, row));
    }
    return buffer_check(&writer->lengths.out, &req->error);
}

bool blob_writer_add_absent(struct blob_writer *writer, enum blob_kind kind, int64_t rows,
                            struct error *err)
{
    assert(kind == BLOB_NULL || kind == BLOB_PLACEHOLDER);
    if (!count_rows(writer, rows, err))
        return false;
    for (int64_t i = 0; i < rows; i++)
        varint_put(&writer->lengths, -(int64_t)kind);
    return buffer_check(&writer->lengths.out, err);
}

bool blob_writer_finish(struct request *req, struct blob_writer *writer)
{
    struct buffer *index = &writer->lengths.out;
    if (index->size > INT32_MAX)
        return error_set(&req->error, EREFUSED, "a blob file's index takes at most 2 GiB");
    buffer_put_le(index, index->size, 4);
    buffer_put_le(index, BLOB_VERSION, 1);
    if (!buffer_check(index, &req->error))
        return false;
    return output_write(req, writer->output, index->data, index->size);
}

void blob_writer_free(struct blob_writer *writer)
{
    buffer_free(&writer->lengths.out);
}
