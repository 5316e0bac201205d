/* Sample tables and presentation order against a plain model, over seeded random tracks. */
#include "core/container/mp4/box.h"
#include "core/video/order.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MOST = 400, TRACKS = 300 };

struct model {
    int64_t count;
    struct sample samples[MOST];
    bool sync[MOST];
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
        int64_t run = pick(seed, 0, 4), value = shifts ? pick(seed, -30, 30) : pick(seed, 1, 20);
        buffer_put_be(&rows, (uint64_t)run << 32 | (uint32_t)value, 8);
        for (; run && i < model->count; run--, i++, dts += value) {
            struct sample *sample = &model->samples[i];
            sample->duration = shifts ? sample->duration : value;
            sample->dts = shifts ? sample->dts : dts;
            sample->pts = shifts ? sample->dts + value : dts;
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
        buffer_put_be(&offsets, (uint64_t)(offset += pick(seed, 0, 99)), width);
        for (int64_t end = min64(i + length, model->count); i < end; i++) {
            model->samples[i].offset = offset;
            model->samples[i].description = description;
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
        model->sync[i] = true;
        buffer_put_be(&syncs, (uint64_t)i + 1, 4);
    }
    put_table(&model->stbl, "stss", &syncs, 4);
    struct error err;
    assert_true(samples_parse(buffer_cursor(&model->stbl), 2, 1, out, &err));
}

static void samples_are_the_models_from_any_start(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < TRACKS; seed++) {
        struct model model;
        struct samples samples;
        struct sample rest[MOST];
        make_track(&model, seed, &samples);
        int64_t from = seed % model.count;
        samples_get(&samples, from, model.count - from, rest);
        for (int64_t i = 0; i < model.count; i++) {
            struct sample alone = samples_at(&samples, i);
            assert_memory_equal(&alone, &model.samples[i], offsetof(struct sample, alike));
            if (i >= from)
                assert_memory_equal(&rest[i - from], &alone, sizeof alone);
            assert_int_equal(samples_pts(&samples, i), model.samples[i].pts);
            assert_int_equal(samples_is_sync(&samples, i), model.sync[i]);
            assert_int_equal(samples_from_time(&samples, alone.dts), i);
        }
        samples_free(&samples);
        buffer_free(&model.stbl);
    }
}

static void ranks_are_those_of_a_stable_sort(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < TRACKS; seed++) {
        struct model model;
        struct samples samples;
        struct order order;
        struct error err;
        make_track(&model, seed, &samples);
        assert_true(order_build(&samples, &order, &err));
        for (int64_t i = 0; i < model.count; i++) {
            int64_t rank = 0;
            for (int64_t j = 0; j < model.count; j++)
                rank += model.samples[j].pts < model.samples[i].pts + (j < i);
            assert_int_equal(order_display_index(&order, i), rank);
            assert_int_equal(order_sample(&order, rank), i);
        }
        order_free(&order);
        samples_free(&samples);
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
        cmocka_unit_test(ranks_are_those_of_a_stable_sort),
        cmocka_unit_test(a_few_bytes_that_claim_billions_of_samples_cost_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
