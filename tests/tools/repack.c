/* repack PACK OUT v1|raw|delta-zlib: sends a pack through the readers and then the writers, so that
 * tests can have indexes written for keyframes that no real video has. */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/pack/index.h"
#include "core/pack/index_writer.h"
#include "core/pack/pack_writer.h"
#include "core/storage/storage.h"

#include <stdio.h>

static bool rewrite_index(struct request *req, const struct pack *pack, int64_t number,
                          enum index_format format, struct buffer *out)
{
    struct region stored = pack_index(pack, number);
    if (stored.length == 0)
        return true;
    int64_t video_length = pack_video(pack, number).length;
    struct keyframes *index = index_open(req, &stored, video_length);
    if (!index)
        return false;
    bool ok = index_write(req, index, video_length, format, out);
    keyframes_free(index);
    return ok;
}

static bool copy_video(struct request *req, const struct pack *pack, int64_t number,
                       enum index_format format, struct pack_writer *writer)
{
    struct region video = pack_video(pack, number);
    struct buffer index = {0};
    bool ok = rewrite_index(req, pack, number, format, &index);
    if (ok)
        ok = pack_writer_add_video(req, writer, &video, buffer_cursor(&index));
    buffer_free(&index);
    return ok;
}

static bool copy_pack(struct request *req, const struct pack *pack, enum index_format format,
                      struct pack_writer *writer)
{
    for (int64_t video = 0; video < pack->video_count; video++)
        if (!copy_video(req, pack, video, format, writer))
            return false;
    for (int64_t row = 0; row < pack->row_count; row++) {
        const struct pack_run *run = pack_run_of(pack, row);
        if (!pack_writer_add_rows(writer, run->video, run->first_frame + row - run->first_row, 1,
                                  &req->error))
            return false;
    }
    if (!pack_writer_finish(req, writer))
        return false;
    return output_commit(req, writer->output);
}

static bool repack(struct request *req, struct io *io, const char *from, const char *to,
                   enum index_format format)
{
    struct source *source = source_new(io, from, NULL, &req->error);
    if (!source)
        return false;
    struct pack *pack = pack_open(req, source);
    source_release(source);
    if (!pack)
        return false;
    struct pack_writer writer = {.output = output_new(req, io, to, true)};
    bool ok = false;
    if (writer.output)
        ok = copy_pack(req, pack, format, &writer);
    pack_writer_free(&writer);
    output_free(writer.output);
    cache_release(pack);
    return ok;
}

static enum index_format format_of(const char *name)
{
    if (text_is(name, "v1"))
        return INDEX_V1;
    return text_is(name, "raw") ? INDEX_V2_RAW : INDEX_V2_DELTA_ZLIB;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    struct request req = request_root();
    struct options options = options_default();
    struct io *io = io_new(&req, &options);
    bool ok = false;
    if (io)
        ok = repack(&req, io, words[1], words[2], format_of(words[3]));
    if (!ok)
        fprintf(stderr, "%s\n", req.error.text);
    io_free(io);
    return !ok;
}
