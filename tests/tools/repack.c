/* repack PACK OUT v1|raw|delta-zlib: sends a pack through the readers and then the writers, so that
 * tests can have indexes written for keyframes that no real video has. */
#include "core/base/request.h"
#include "core/base/text.h"
#include "core/pack/index.h"
#include "core/pack/index_writer.h"
#include "core/pack/pack_writer.h"
#include "core/storage/storage.h"

#include <stdio.h>

static bool copy_video(struct request *req, const struct pack *pack, int64_t number,
                       enum index_format format, struct pack_writer *writer)
{
    struct region video = pack_video(pack, number), stored = pack_index(pack, number);
    struct keyframes *index = stored.length ? index_open(req, &stored, video.length) : NULL;
    struct buffer bytes = {0};
    bool ok =
        (!stored.length || (index && index_write(req, index, video.length, format, &bytes))) &&
        pack_writer_add_video(req, writer, &video, buffer_cursor(&bytes));
    keyframes_free(index);
    buffer_free(&bytes);
    return ok;
}

static bool copy_pack(struct request *req, const struct pack *pack, enum index_format format,
                      struct output *output)
{
    struct pack_writer writer = {output};
    bool ok = true;
    for (int64_t video = 0; ok && video < pack->video_count; video++)
        ok = copy_video(req, pack, video, format, &writer);
    for (int64_t row = 0; ok && row < pack->row_count; row++) {
        const struct pack_run *run = pack_run_of(pack, row);
        ok = pack_writer_add_rows(&writer, run->video, run->first_frame + row - run->first_row, 1,
                                  &req->error);
    }
    ok = ok && pack_writer_finish(req, &writer) && output_commit(req, output);
    pack_writer_free(&writer);
    return ok;
}

int main(int count, char **words)
{
    if (count != 4)
        return 2;
    enum index_format format = text_is(words[3], "v1")    ? INDEX_V1
                               : text_is(words[3], "raw") ? INDEX_V2_RAW
                                                          : INDEX_V2_DELTA_ZLIB;
    struct request attempt = {.deadline = NO_DEADLINE};
    struct io_options options = io_default_options();
    struct io *io = io_new(&options, &attempt.error);
    struct source *source = io ? source_new(io, words[1], NULL, &attempt.error) : NULL;
    struct pack *pack = source ? pack_open(&attempt, source) : NULL;
    struct output *output = pack ? output_new(&attempt, io, words[2], true) : NULL;
    bool ok = output && copy_pack(&attempt, pack, format, output);
    if (!ok)
        fprintf(stderr, "%s\n", attempt.error.text);
    output_free(output);
    cache_release(pack);
    source_release(source);
    io_free(io);
    return !ok;
}
