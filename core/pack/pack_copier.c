#include "core/pack/pack_copier.h"

#include "core/pack/index.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#define LARGEST_BATCH MIB(16)

/* Rows may refer to videos in any order, so a pack's indexes are read all at once or one by one. */
static bool read_index(struct request *req, struct pack_copier *copier, const struct region *index,
                       struct cursor *out)
{
    const struct pack *pack = copier->pack;
    struct range range = {index->offset, index->offset + index->length};
    if (range.start < copier->held.start || range.end > copier->held.end) {
        struct range all = {pack->index_offsets[0], pack->index_offsets[pack->video_count]};
        copier->held = range_length(all) <= LARGEST_BATCH ? all : range;
        buffer_clear(&copier->indexes);
        uint8_t *to = buffer_extend(&copier->indexes, (size_t)range_length(copier->held));
        if (!buffer_check(&copier->indexes, &req->error))
            return false;
        if (!region_read_range(req, region_of(pack->source), &hint_metadata, copier->held, to))
            return false;
    }
    struct cursor rest =
        cursor_at(buffer_cursor(&copier->indexes), (uint64_t)(range.start - copier->held.start));
    *out = cursor_take(&rest, (uint64_t)index->length);
    return true;
}

static bool check_index(struct request *req, const struct region *index, struct cursor bytes,
                        int64_t video_length)
{
    struct keyframes *keyframes = index_open_bytes(req, index, bytes, video_length);
    if (!keyframes && req->error.code == EREFUSED) {
        log_warning(&index->source->io->log, "%s: %s; copied unchecked", index->source->name,
                    req->error.text);
        return true;
    }
    if (!keyframes)
        return false;
    /* Opening has checked all of a small one. */
    bool ok = true;
    if (index->length > INDEX_SMALL)
        ok = keyframes_check(req, keyframes);
    keyframes_free(keyframes);
    return ok;
}

/* Gives the checked bytes of an index, which last until the next call. */
static bool take_index(struct request *req, struct pack_copier *copier, const struct region *index,
                       int64_t video_length, struct cursor *bytes)
{
    *bytes = (struct cursor){0};
    if (!request_check(req))
        return false;
    if (index->length == 0)
        return true;
    if (!read_index(req, copier, index, bytes))
        return false;
    return check_index(req, index, *bytes, video_length);
}

/* Payloads that lie back to back gather in `due`, to be copied in one go. */
static bool take_video(struct request *req, struct pack_copier *copier, int64_t number,
                       struct region *due)
{
    struct region video = pack_video(copier->pack, number);
    struct region index = pack_index(copier->pack, number);
    struct cursor bytes;
    if (!take_index(req, copier, &index, video.length, &bytes))
        return error_wrap(&req->error, "%s: video %" PRId64, video.source->name, number);
    if (due->offset + due->length != video.offset) {
        if (!output_copy(req, copier->writer->output, due))
            return false;
        *due = (struct region){video.source, video.offset, 0};
    }
    due->length += video.length;
    copier->videos++;
    copier->bytes += video.length + index.length;
    copier->new_numbers[number] = copier->writer->video_count + 1;
    return pack_writer_list_video(copier->writer, video.length, bytes, &req->error);
}

/* The rows are those of one run. */
static bool take_rows(struct request *req, struct pack_copier *copier, const struct pack_run *run,
                      struct range rows, struct region *due)
{
    int64_t video = run->video;
    int64_t frame = 0;
    if (video >= 0) {
        if (!copier->new_numbers[video]) {
            if (!take_video(req, copier, video, due))
                return false;
        }
        video = copier->new_numbers[video] - 1;
        frame = pack_run_frame(run, rows.start);
    }
    if (!pack_writer_add_rows(copier->writer, video, frame, range_length(rows), &req->error))
        return error_wrap(&req->error, "%s", copier->pack->source->name);
    return true;
}

bool pack_copier_append(struct request *req, struct pack_copier *copier, int64_t first_row,
                        int64_t rows)
{
    const struct pack *pack = copier->pack;
    assert(first_row >= 0 && rows >= 0 && rows <= pack->row_count - first_row);
    if (!copier->new_numbers)
        copier->new_numbers =
            allocate((size_t)pack->video_count, sizeof *copier->new_numbers, &req->error);
    if (!copier->new_numbers)
        return false;
    struct region due = {.source = pack->source};
    int64_t end = first_row + rows;
    for (int64_t row = first_row; row < end;) {
        const struct pack_run *run = pack_run_of(pack, row);
        struct range part = {row, min64(run->first_row + run->rows, end)};
        if (!take_rows(req, copier, run, part, &due))
            return false;
        row = part.end;
    }
    return output_copy(req, copier->writer->output, &due);
}

void pack_copier_free(struct pack_copier *copier)
{
    free(copier->new_numbers);
    buffer_free(&copier->indexes);
}
