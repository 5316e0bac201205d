#include "core/pack/pack_writer.h"

#include <assert.h>

bool pack_writer_list_video(struct pack_writer *writer, int64_t length, struct cursor index,
                            struct error *err)
{
    if (length <= 0)
        return error_set(err, EINVAL, "a pack cannot hold an empty video");
    varint_put(&writer->arrays[ARRAY_VIDEO_LENGTHS], length);
    varint_put(&writer->arrays[ARRAY_INDEX_LENGTHS], (int64_t)index.left);
    buffer_put(&writer->indexes, index.data, index.left);
    writer->video_count++;
    return buffer_check(&writer->indexes, err);
}

bool pack_writer_add_video(struct request *req, struct pack_writer *writer,
                           const struct region *video, struct cursor index)
{
    if (!pack_writer_list_video(writer, video->length, index, &req->error))
        return false;
    return output_copy(req, writer->output, video);
}

static void close_run(struct pack_writer *writer)
{
    const struct pack_run *run = &writer->open_run;
    if (run->rows == 0)
        return;
    varint_put(&writer->arrays[ARRAY_RUN_LENGTHS], run->rows);
    varint_put(&writer->arrays[ARRAY_RUN_VIDEOS], run->video);
    varint_put(&writer->arrays[ARRAY_RUN_FRAMES], run->first_frame);
}

bool pack_writer_add_rows(struct pack_writer *writer, int64_t video, int64_t first_frame,
                          int64_t rows, struct error *err)
{
    assert(video >= PACK_PLACEHOLDER && video < writer->video_count && rows >= 0);
    if (rows > PACK_MOST_ROWS - writer->row_count)
        return error_set(err, EREFUSED, "a pack holds at most %d rows", PACK_MOST_ROWS);
    if (rows == 0)
        return true;
    struct pack_run *run = &writer->open_run;
    if (run->video != video || (video >= 0 && run->first_frame + run->rows != first_frame)) {
        close_run(writer);
        *run = (struct pack_run){.first_row = writer->row_count,
                                 .video = video,
                                 .first_frame = video >= 0 ? first_frame : 0};
    }
    run->rows += rows;
    writer->row_count += rows;
    return true;
}

static bool write_buffer(struct request *req, struct output *output, const struct buffer *buffer)
{
    if (!buffer_check(buffer, &req->error))
        return false;
    if (buffer->size == 0)
        return true;
    return output_write(req, output, buffer->data, buffer->size);
}

bool pack_writer_finish(struct request *req, struct pack_writer *writer)
{
    close_run(writer);
    if (!write_buffer(req, writer->output, &writer->indexes))
        return false;
    uint8_t footer[PACK_FOOTER_SIZE];
    for (size_t i = 0; i < PACK_ARRAYS; i++) {
        const struct buffer *array = &writer->arrays[i].out;
        if (array->size > INT32_MAX)
            return error_set(&req->error, EREFUSED, "too many videos or runs for one pack");
        if (!write_buffer(req, writer->output, array))
            return false;
        store_le(footer + 4 * i, array->size, 4);
    }
    store_le(footer + PACK_FOOTER_SIZE - PACK_MARK_SIZE, PACK_MAGIC, 4);
    footer[PACK_FOOTER_SIZE - 1] = PACK_VERSION;
    return output_write(req, writer->output, footer, sizeof footer);
}

void pack_writer_free(struct pack_writer *writer)
{
    buffer_free(&writer->indexes);
    for (size_t i = 0; i < PACK_ARRAYS; i++)
        buffer_free(&writer->arrays[i].out);
}
