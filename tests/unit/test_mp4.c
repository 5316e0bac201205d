/* Sample tables and presentation order against a plain model, over seeded random tracks. */
#include "core/container/mp4/box.h"
#include "core/container/mp4/samples.h"
#include "core/video/order.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MOST = 400, TRACKS = 300 };

struct model {
    int64_t count;
    struct packet samples[MOST];
    struct buffer stbl;
};

static int64_t pick(unsigned *seed, int64_t low, int64_t high)
{
    return low + rand_r(seed) % (high - low + 1);
}

static void put_table(struct buffer *out, const char *type, struct buffer *rows, size_t row_size)
{
    size_t mark = box_begin_full(out, type, 0, 0);
    buffer_put_be(out, rows->size / row_size, 4);
    buffer_put(out, rows->data, rows->size);
    box_end(out, mark);
    buffer_free(rows);
}

/* Runs may be empty, and the last may be longer than the track. */
static void make_times(struct model *model, unsigned *seed, bool shifts)
{
    struct buffer rows = {0};
    for (int64_t i = 0, dts = 0; i < model->count;) {
        int64_t run = pick(seed, 0, 4);
        int64_t value = shifts ? pick(seed, -30, 30) : pick(seed, 1, 20);
        buffer_put_be(&rows, (uint64_t)run << 32 | (uint32_t)value, 8);
        for (; run && i < model->count; run--, i++, dts += value) {
            struct packet *sample = &model->samples[i];
            if (shifts)
                sample->pts = sample->dts + value;
            else
                *sample = (struct packet){.dts = dts, .pts = dts, .duration = value};
        }
    }
    put_table(&model->stbl, shifts ? "ctts" : "stts", &rows, 8);
}

static void make_sizes(struct model *model, unsigned *seed)
{
    unsigned bits = 4U << pick(seed, 0, 3);
    int64_t common = pick(seed, 0, 4) ? 0 : pick(seed, 2, 9);
    size_t mark = box_begin_full(&model->stbl, common || bits == 32 ? "stsz" : "stz2", 0, 0);
    buffer_put_be(&model->stbl, common || bits == 32 ? (uint64_t)common : bits, 4);
    buffer_put_be(&model->stbl, (uint64_t)model->count, 4);
    for (int64_t i = 0; i < model->count; i++)
        model->samples[i].size = common ? common : pick(seed, 0, bits == 4 ? 15 : 255);
    for (int64_t i = 0; !common && i < model->count; i += bits == 4 ? 2 : 1) {
        int64_t size = model->samples[i].size;
        if (bits == 4)
            size = size << 4 | (i + 1 < model->count ? model->samples[i + 1].size : 0);
        buffer_put_be(&model->stbl, (uint64_t)size, bits == 4 ? 1 : bits / 8);
    }
    box_end(&model->stbl, mark);
}

static void make_chunks(struct model *model, unsigned *seed)
{
    struct buffer runs = {0}, offsets = {0};
    unsigned width = pick(seed, 0, 1) ? 4 : 8;
    int64_t longest = pick(seed, 0, 1) ? 3 : 150, length = 0, description = 0;
    for (int64_t i = 0, chunk = 1, offset = width == 8 ? GIB(5) : 0; i < model->count; chunk++) {
        if (chunk == 1 || pick(seed, 0, 1)) {
            length = pick(seed, 1, longest);
            description = pick(seed, 0, 1);
            buffer_put_be(&runs, (uint64_t)(chunk << 32 | length), 8);
            buffer_put_be(&runs, (uint64_t)description + 1, 4);
        }
        offset += pick(seed, 0, 99);
        buffer_put_be(&offsets, (uint64_t)offset, width);
        for (int64_t end = min64(i + length, model->count); i < end; i++) {
            model->samples[i].offset = offset;
            model->samples[i].number = i;
            model->samples[i].codec = (int)description;
            offset += model->samples[i].size;
        }
    }
    put_table(&model->stbl, "stsc", &runs, 12);
    put_table(&model->stbl, width == 4 ? "stco" : "co64", &offsets, width);
}

static void make_track(struct model *model, unsigned seed, struct samples *out)
{
    *model = (struct model){.count = pick(&seed, 1, MOST)};
    make_times(model, &seed, false);
    if (pick(&seed, 0, 3))
        make_times(model, &seed, true);
    make_sizes(model, &seed);
    make_chunks(model, &seed);
    struct buffer syncs = {0};
    for (int64_t i = 0; i < model->count; i += pick(&seed, 70, 90)) {
        model->samples[i].sync = true;
        buffer_put_be(&syncs, (uint64_t)i + 1, 4);
    }
    put_table(&model->stbl, "stss", &syncs, 4);
    struct error err;
    assert_true(samples_parse(buffer_cursor(&model->stbl), 2, 1, out, &err));
}

static void assert_packet(struct packet found, struct packet expected)
{
    assert_int_equal(found.number, expected.number);
    assert_int_equal(found.offset, expected.offset);
    assert_int_equal(found.size, expected.size);
    assert_int_equal(found.dts, expected.dts);
    assert_int_equal(found.pts, expected.pts);
    assert_int_equal(found.duration, expected.duration);
    assert_int_equal(found.codec, expected.codec);
    assert_int_equal(found.sync, expected.sync);
}

static void assert_alike(const struct model *model, int64_t first, int64_t count)
{
    assert_in_range(count, 1, model->count - first);
    const struct packet *run = &model->samples[first];
    for (int64_t i = 1; i < count; i++) {
        assert_int_equal(run[i].offset, run->offset + i * run->size);
        assert_int_equal(run[i].size, run->size);
        assert_int_equal(run[i].duration, run->duration);
        assert_int_equal(run[i].codec, run->codec);
    }
}

static void samples_are_the_models_from_any_start(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < TRACKS; seed++) {
        struct model model;
        struct samples samples;
        struct packet rest[MOST];
        make_track(&model, seed, &samples);
        int64_t from = seed % model.count;
        samples_get(&samples, from, model.count - from, rest);
        for (int64_t i = 0; i < model.count; i++) {
            assert_packet(samples_at(&samples, i), model.samples[i]);
            if (i >= from)
                assert_packet(rest[i - from], model.samples[i]);
            int64_t pts;
            samples_get_pts(&samples, i, 1, &pts);
            assert_int_equal(pts, model.samples[i].pts);
            assert_alike(&model, i, samples_alike(&samples, i));
            assert_int_equal(samples_from_time(&samples, model.samples[i].dts), i);
        }
        samples_free(&samples);
        buffer_free(&model.stbl);
    }
}

/* As much of a track as an order needs. */
struct table_track {
    struct track track;
    struct samples samples;
};

static void table_pts(const struct track *track, int64_t first, int64_t count, int64_t *out)
{
    samples_get_pts(&((const struct table_track *)track)->samples, first, count, out);
}

static int64_t table_size(const struct track *track, int64_t packet)
{
    return samples_size(&((const struct table_track *)track)->samples, packet);
}

static int64_t table_sync(const struct track *track, int64_t sync)
{
    return samples_sync(&((const struct table_track *)track)->samples, sync);
}

static void display_indexes_are_those_of_a_stable_sort(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < TRACKS; seed++) {
        struct model model;
        struct table_track table;
        struct order order;
        struct error err;
        make_track(&model, seed, &table.samples);
        table.track = (struct track){
            .ops = &(struct track_ops){.pts = table_pts, .size = table_size, .sync = table_sync},
            .count = model.count,
            .sync_count = table.samples.sync_count,
            .in_order = samples_have_steady_rate(&table.samples)};
        assert_true(order_build(&table.track, &order, &err));
        for (int64_t i = 0; i < model.count; i++) {
            int64_t index = 0;
            for (int64_t j = 0; j < model.count; j++)
                index += model.samples[j].pts < model.samples[i].pts + (j < i);
            assert_int_equal(order_display_index(&order, i), index);
            assert_int_equal(order_packet(&order, index), i);
        }
        order_free(&order);
        samples_free(&table.samples);
        buffer_free(&model.stbl);
    }
}

static void a_few_bytes_that_claim_billions_of_samples_cost_nothing(void **state)
{
    (void)state;
    static const char stbl[] = "\0\0\0\x18stts\0\0\0\0\0\0\0\1\xf0\0\0\0\0\0\0\1"
                               "\0\0\0\x1cstsc\0\0\0\0\0\0\0\1\0\0\0\1\xf0\0\0\0\0\0\0\1"
                               "\0\0\0\x14stsz\0\0\0\0\0\0\0\4\xf0\0\0\0"
                               "\0\0\0\x14stco\0\0\0\0\0\0\0\1\0\0\0\x08";
    struct samples samples;
    struct error err;
    assert_true(samples_parse(cursor_of(stbl, sizeof stbl - 1), 1, 1, &samples, &err));
    assert_in_range(samples.heap, 1, 100);
    assert_int_equal(samples_at(&samples, 0xefffffff).offset, 8 + 4 * INT64_C(0xefffffff));
    samples_free(&samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_are_the_models_from_any_start),
        cmocka_unit_test(display_indexes_are_those_of_a_stable_sort),
        cmocka_unit_test(a_few_bytes_that_claim_billions_of_samples_cost_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
