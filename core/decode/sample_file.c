#include "core/decode/sample_file.h"

struct file_writer {
    const struct sample_file *file;
    int64_t place;
    struct buffer *out;
};

static bool write_frame(void *context, const struct decoded *decoded, struct error *err)
{
    const struct file_writer *writer = context;
    const struct picture_spec *spec = &writer->file->spec;
    if (writer->file->make)
        return converter_file(decoded->converter, decoded->frame, decoded->orientation, spec,
                              writer->out, err);
    size_t start = writer->out->size;
    buffer_extend(writer->out, (size_t)picture_pixel_bytes(spec));
    if (!buffer_check(writer->out, err))
        return false;
    return converter_pixels(decoded->converter, decoded->frame, decoded->orientation, spec,
                            writer->out->data + start, err);
}

static struct sample_frame only_frame(const void *context, int64_t place)
{
    const struct file_writer *writer = context;
    const struct sample *sample = &writer->file->sample;
    return sample->frame(sample->context, writer->place + place);
}

static bool put_frame(struct request *req, struct decoder_pool *pool, struct file_writer writer)
{
    struct sample one = {1, only_frame, &writer};
    return sample_decode(req, pool, &one, &(struct frame_sink){write_frame, &writer});
}

bool sample_file_make_picture(struct request *req, struct decoder_pool *pool,
                              const struct sample_file *file, struct buffer *out)
{
    return put_frame(req, pool, (struct file_writer){file, 0, out});
}

bool sample_file_size(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, int64_t *size)
{
    int64_t step = (int64_t)file->frame_mark.left + picture_pixel_bytes(&file->spec);
    *size = file->make ? file->made_size : (int64_t)file->header.left + file->sample.count * step;
    if (*size)
        return true;
    struct buffer bytes = {0};
    bool ok = file->make(req, pool, file, &bytes);
    *size = (int64_t)bytes.size;
    buffer_free(&bytes);
    return ok;
}

bool sample_file_read(struct request *req, struct decoder_pool *pool,
                      const struct sample_file *file, struct range range, void *out)
{
    int64_t header = (int64_t)file->header.left;
    int64_t step = (int64_t)file->frame_mark.left + picture_pixel_bytes(&file->spec);
    for (int64_t at = range.start; at < range.end;) {
        struct buffer bytes = {0};
        int64_t start = 0;
        bool ok = true;
        if (file->make) {
            ok = file->make(req, pool, file, &bytes);
        } else if (at < header) {
            buffer_put(&bytes, file->header.data, file->header.left);
        } else {
            start = at - (at - header) % step;
            buffer_put(&bytes, file->frame_mark.data, file->frame_mark.left);
            ok = put_frame(req, pool, (struct file_writer){file, (at - header) / step, &bytes});
        }
        int64_t end = min64(range.end, start + (int64_t)bytes.size);
        if (ok && end <= at)
            ok = error_memory(&req->error);
        if (ok)
            memcpy((uint8_t *)out + (at - range.start), bytes.data + (at - start), end - at);
        buffer_free(&bytes);
        if (!ok)
            return false;
        at = end;
    }
    return true;
}

void sample_file_start(struct decoder_pool *pool, const struct sample_file *file)
{
    (void)pool;
    (void)file;
}
