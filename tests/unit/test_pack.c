#include "core/base/request.h"
#include "core/pack/index.h"
#include "core/pack/index_writer.h"
#include "core/pack/pack_writer.h"
#include "core/storage/storage.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

enum { VIDEO_LENGTH = 1 << 30 };

static const enum index_format formats[] = {INDEX_V1, INDEX_V2_RAW, INDEX_V2_DELTA_ZLIB};

/* A source with the given bytes, and a cache of its own. */
struct test_file {
    char path[32];
    struct io *io;
    struct region region;
};

static struct test_file file_of(const uint8_t *bytes, size_t size)
{
    struct request req = request_root();
    struct options options = options_default();
    options.cache_dir = "";
    struct test_file file = {"/tmp/gopfs-test-XXXXXX", io_new(&req, &options)};
    int descriptor = mkstemp(file.path);
    assert_int_equal(write(descriptor, bytes, size), size);
    close(descriptor);
    file.region =
        (struct region){source_new(file.io, file.path, NULL, &req.error), 0, (int64_t)size};
    assert_true(source_open(&req, file.region.source, SOURCE_TAIL));
    return file;
}

static void file_free(struct test_file *file)
{
    source_release(file->region.source);
    io_free(file->io);
    unlink(file->path);
}

static struct keyframe entry_of(int64_t gop)
{
    return (struct keyframe){gop * 10 + gop * gop % 7, gop * 999 - 5000 + gop % 11,
                             gop * 5003 + gop * gop % 4999};
}

static struct buffer index_of(int64_t count, enum index_format format)
{
    struct request req = request_root();
    struct keyframe *entries = allocate((size_t)count, sizeof *entries, &req.error);
    for (int64_t gop = 0; gop < count; gop++)
        entries[gop] = entry_of(gop);
    struct keyframes *array = keyframes_of_array(entries, count, NULL, 0, &req.error);
    struct buffer bytes = {0};
    assert_true(index_write(&req, array, VIDEO_LENGTH, format, &bytes));
    keyframes_free(array);
    return bytes;
}

static void assert_holds(const struct keyframes *index, int64_t count)
{
    struct request req = request_root();
    struct keyframe entry;
    int64_t found;
    assert_int_equal(index->count, count);
    for (int64_t gop = 0; gop < count; gop++) {
        struct keyframe expected = entry_of(gop);
        assert_true(keyframes_get(&req, index, gop, &entry));
        assert_memory_equal(&entry, &expected, sizeof entry);
        assert_true(keyframes_before(&req, index, expected.frame, &found));
        assert_int_equal(found, gop);
        assert_true(keyframes_before(&req, index, entry_of(gop + 1).frame - 1, &found));
        assert_int_equal(found, gop);
    }
    assert_false(keyframes_get(&req, index, count, &entry));
    assert_int_equal(req.error.code, ENOENT);
    assert_false(keyframes_before(&req, index, -1, &found));
    assert_int_equal(req.error.code, ENOENT);
}

static void indexes_give_back_their_keyframes(void **state)
{
    (void)state;
    static const int64_t counts[] = {1, 2, 4095, 4096, 4097, 8193, 65536};
    for (size_t i = 0; i < COUNT_OF(counts) * COUNT_OF(formats); i++) {
        int64_t count = counts[i / COUNT_OF(formats)];
        struct buffer bytes = index_of(count, formats[i % COUNT_OF(formats)]);
        struct test_file file = file_of(bytes.data, bytes.size);
        struct request req = request_root();
        struct keyframes *index = index_open(&req, &file.region, VIDEO_LENGTH);
        assert_non_null(index);
        assert_holds(index, count);
        if (index->version == 2)
            assert_in_range(index->heap, 1, INDEX_SMALL + 4096);
        keyframes_free(index);
        file_free(&file);
        buffer_free(&bytes);
    }
}

static void assert_refused_or_right(const uint8_t *bytes, size_t size, bool may_open)
{
    struct test_file file = file_of(bytes, size);
    struct request req = request_root();
    struct keyframes *index = index_open(&req, &file.region, VIDEO_LENGTH);
    if (index) {
        assert_true(may_open);
        assert_holds(index, 5);
    } else {
        assert_true(error_is_permanent(&req.error));
    }
    keyframes_free(index);
    file_free(&file);
}

/* A zlib stream has a few bits that mean nothing. */
static void no_flipped_bit_changes_a_keyframe(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct buffer bytes = index_of(5, formats[i]);
        for (size_t bit = 0; bit < bytes.size * 8; bit++) {
            bytes.data[bit / 8] ^= 1 << bit % 8;
            assert_refused_or_right(bytes.data, bytes.size, formats[i] != INDEX_V2_RAW);
            bytes.data[bit / 8] ^= 1 << bit % 8;
        }
        buffer_free(&bytes);
    }
}

static void an_index_of_any_other_length_is_damaged(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct buffer bytes = index_of(5, formats[i]);
        for (size_t size = 0; size < bytes.size; size++)
            assert_refused_or_right(bytes.data, size, false);
        buffer_put_zeros(&bytes, 1);
        assert_refused_or_right(bytes.data, bytes.size, false);
        buffer_free(&bytes);
    }
}

static void the_writer_refuses_what_readers_would(void **state)
{
    (void)state;
    struct request req = request_root();
    struct keyframe *entries = allocate(2, sizeof *entries, &req.error);
    entries[1] = (struct keyframe){1, 0, 1};
    struct keyframes *array = keyframes_of_array(entries, 2, NULL, 0, &req.error);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct buffer bytes = {0};
        assert_false(index_write(&req, array, VIDEO_LENGTH, formats[i], &bytes));
        assert_int_equal(req.error.code, EDAMAGED);
        buffer_free(&bytes);
    }
    keyframes_free(array);
}

static bool cancel_on_visit(struct request *req, void *visits, const struct keyframe_span *span)
{
    (void)span;
    ++*(int *)visits;
    request_cancel(req);
    return true;
}

static void a_cancellation_ends_a_visit_before_the_next_page(void **state)
{
    (void)state;
    enum { COUNT = 3 * KEYFRAMES_PER_PAGE };
    struct request req = request_root();
    struct keyframe *entries = allocate(COUNT, sizeof *entries, &req.error);
    struct keyframes *array = keyframes_of_array(entries, COUNT, NULL, 0, &req.error);
    int visits = 0;
    assert_false(keyframes_visit(&req, array, cancel_on_visit, &visits));
    assert_int_equal(req.error.code, ECANCELED);
    assert_int_equal(visits, 1);
    keyframes_free(array);
}

/* Two videos and two runs, in ten bytes before the footer. */
static struct buffer pack_of(const int64_t values[PACK_ARRAYS][2])
{
    struct buffer bytes = {0};
    size_t sizes[PACK_ARRAYS];
    buffer_put_zeros(&bytes, 10);
    for (size_t i = 0; i < PACK_ARRAYS; i++) {
        struct varint_writer array = {0};
        varint_put(&array, values[i][0]);
        varint_put(&array, values[i][1]);
        sizes[i] = array.out.size;
        buffer_put(&bytes, array.out.data, sizes[i]);
        buffer_free(&array.out);
    }
    for (size_t i = 0; i < PACK_ARRAYS; i++)
        buffer_put_le(&bytes, sizes[i], 4);
    buffer_put_text(&bytes, "IDEO\1");
    return bytes;
}

/* Whether it opens. One that does stays within its file and its videos. */
static bool opens(const uint8_t *bytes, size_t size)
{
    struct test_file file = file_of(bytes, size);
    struct request req = request_root();
    struct pack *pack = pack_open(&req, file.region.source);
    assert_true(pack || error_is_permanent(&req.error));
    for (int64_t video = 0; pack && video < pack->video_count; video++) {
        struct region payload = pack_video(pack, video);
        struct region index = pack_index(pack, video);
        assert_in_range(payload.offset + payload.length, 1, index.offset);
        assert_in_range(index.offset + index.length, index.offset, size - PACK_FOOTER_SIZE);
    }
    for (int64_t row = 0; pack && row < pack->row_count; row++) {
        const struct pack_run *run = pack_run_of(pack, row);
        assert_in_range(row - run->first_row, 0, run->rows - 1);
        assert_true(run->video >= PACK_PLACEHOLDER && run->video < pack->video_count);
    }
    bool opened = pack != NULL;
    cache_release(pack);
    file_free(&file);
    return opened;
}

static void a_damaged_footer_stays_in_bounds(void **state)
{
    (void)state;
    const int64_t values[PACK_ARRAYS][2] = {{3, 4}, {3, 0}, {200, 1}, {1, PACK_NULL}, {7, 0}};
    struct buffer bytes = pack_of(values);
    assert_true(opens(bytes.data, bytes.size));
    for (size_t bit = 0; bit < bytes.size * 8; bit++) {
        bytes.data[bit / 8] ^= 1 << bit % 8;
        opens(bytes.data, bytes.size);
        bytes.data[bit / 8] ^= 1 << bit % 8;
    }
    for (size_t lost = 1; lost <= bytes.size; lost++) {
        assert_false(opens(bytes.data, bytes.size - lost));
        assert_false(opens(bytes.data + lost, bytes.size - lost));
    }
    buffer_free(&bytes);
}

static void impossible_footers_are_refused(void **state)
{
    (void)state;
    static const int64_t cases[][PACK_ARRAYS][2] = {
        {{0, 7}, {3, 0}, {1, 1}, {0, 1}, {0, 0}},
        {{3, 4}, {4, -1}, {1, 1}, {0, 1}, {0, 0}},
        {{3, 4}, {2, 0}, {1, 1}, {0, 1}, {0, 0}},
        {{INT64_MAX, INT64_MAX}, {12, 0}, {1, 1}, {0, 1}, {0, 0}},
        {{3, 4}, {3, 0}, {1, 0}, {0, 1}, {0, 0}},
        {{3, 4}, {3, 0}, {1, INT32_MAX}, {0, 1}, {0, 0}},
        {{3, 4}, {3, 0}, {1, 1}, {0, 2}, {0, 0}},
        {{3, 4}, {3, 0}, {1, 1}, {0, -3}, {0, 0}},
        {{3, 4}, {3, 0}, {1, 1}, {0, 1}, {0, -1}},
        {{3, 4}, {3, 0}, {1, 2}, {0, 1}, {0, INT64_MAX}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer bytes = pack_of(cases[i]);
        assert_false(opens(bytes.data, bytes.size));
        buffer_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indexes_give_back_their_keyframes),
        cmocka_unit_test(no_flipped_bit_changes_a_keyframe),
        cmocka_unit_test(an_index_of_any_other_length_is_damaged),
        cmocka_unit_test(the_writer_refuses_what_readers_would),
        cmocka_unit_test(a_cancellation_ends_a_visit_before_the_next_page),
        cmocka_unit_test(a_damaged_footer_stays_in_bounds),
        cmocka_unit_test(impossible_footers_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
