/* repack PACK OUT v1|raw|delta-zlib: sends a pack through the readers and then the writers, so that
 * tests can have indexes written for keyframes that no real video has. */
#include "core/base/text.h"
#include "core/pack/index.h"
#include "core/pack/index_writer.h"
#include "core/pack/pack_writer.h"

#include <stdio.h>

static bool copy_video(const struct pack *pack, int64_t number, enum index_format format,
                       struct pack_writer *writer, struct error *err)
{
    struct region video = pack_video(pack, number), stored = pack_index(pack, number);
    struct keyframes *index = stored.length ? index_open(&stored, video.length, err) : NULL;
    struct buffer bytes = {0};
    bool ok =
        (!stored.length || (index && index_write(index, video.length, format, &bytes, err))) &&
        pack_writer_add_video(writer, &video, buffer_cursor(&bytes), err);
    keyframes_free(index);
    buffer_free(&bytes);
    return ok;
}

static bool copy_pack(const struct pack *pack, enum index_format format, struct output *output,
                      struct error *err)
{
    struct pack_writer writer = {output};
    bool ok = true;
    for (int64_t video = 0; ok && video < pack->video_count; video++)
        ok = copy_video(pack, video, format, &writer, err);
    for (int64_t row = 0; ok && row < pack->row_count; row++) {
        const struct pack_run *run = pack_run_of(pack, row);
        ok = pack_writer_add_rows(&writer, run->video, run->first_frame + row - run->first_row, 1,
                                  err);
    }
    ok = ok && pack_writer_finish(&writer, err) && output_commit(output, err);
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
    struct error err;
    struct io_options options = io_default_options();
    struct io *io = io_new(&options, &err);
    struct source *source = io ? source_new(io, words[1], NULL, &err) : NULL;
    struct pack *pack = source ? pack_open(source, &err) : NULL;
    struct output *output = pack ? output_new(io, words[2], true, &err) : NULL;
    bool ok = output && copy_pack(pack, format, output, &err);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    output_free(output);
    cache_release(pack);
    source_release(source);
    io_free(io);
    return !ok;
}
