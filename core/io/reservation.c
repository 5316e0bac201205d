#include "core/io/reservation.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>

#define WORTH_A_REQUEST KIB(256)

/* Reservations in the tree never overlap, so a search finds one that overlaps the range it is
 * given. */
static int compare_reservations(const void *left, const void *right)
{
    const struct reservation *a = left;
    const struct reservation *b = right;
    int order = memcmp(&a->id, &b->id, sizeof a->id);
    return order ? order : (a->range.start >= b->range.end) - (a->range.end <= b->range.start);
}

static struct reservation *any_in(struct reservations *table, struct digest id, struct range range)
{
    if (range.start >= range.end)
        return NULL;
    struct reservation key = {.id = id, .range = range};
    struct reservation **node = tfind(&key, &table->tree, compare_reservations);
    return node ? *node : NULL;
}

static struct reservation *reservation_at(struct reservations *table, struct digest id,
                                          int64_t position)
{
    return any_in(table, id, (struct range){position, position + 1});
}

static struct range first_gap(struct reservations *table, struct digest id, struct range range)
{
    while (range.start < range.end) {
        const struct reservation *first = reservation_at(table, id, range.start);
        if (!first)
            break;
        range.start = min64(first->range.end, range.end);
    }
    for (;;) {
        const struct reservation *inside = any_in(table, id, range);
        if (!inside)
            return range;
        range.end = inside->range.start;
    }
}

static struct reservation *add(struct reservations *table, struct digest id, struct range range)
{
    struct reservation *reservation = malloc(sizeof *reservation);
    if (!reservation)
        return NULL;
    *reservation = (struct reservation){
        .id = id,
        .range = range,
        .serial = table->made,
        .table = table,
        .references = 1,
        .listed = true,
    };
    table->made++;
    if (!tsearch(reservation, &table->tree, compare_reservations)) {
        free(reservation);
        return NULL;
    }
    return reservation;
}

static void unlist(struct reservation *reservation)
{
    if (reservation->listed)
        tdelete(reservation, &reservation->table->tree, compare_reservations);
    reservation->listed = false;
}

static void unlist_all_in(struct reservations *table, struct digest id, struct range range)
{
    for (;;) {
        struct reservation *inside = any_in(table, id, range);
        if (!inside)
            return;
        unlist(inside);
    }
}

struct range reservations_first_gap(struct reservations *table, struct digest id,
                                    struct range range)
{
    mutex_lock(&table->lock);
    struct range gap = first_gap(table, id, range);
    mutex_unlock(&table->lock);
    return gap;
}

struct reservation *reservations_find(struct reservations *table, struct digest id,
                                      int64_t position)
{
    mutex_lock(&table->lock);
    struct reservation *reservation = reservation_at(table, id, position);
    if (reservation)
        reservation->references++;
    mutex_unlock(&table->lock);
    return reservation;
}

struct reservation *reservations_take_gap(struct reservations *table, struct digest id,
                                          struct range range, int64_t chunk)
{
    assert(chunk > 0);
    mutex_lock(&table->lock);
    struct range gap = first_gap(table, id, range);
    gap.end = gap.start + range_length(gap) / max64(1, range_length(gap) / chunk);
    struct reservation *reservation = NULL;
    if (gap.start < gap.end)
        reservation = add(table, id, gap);
    mutex_unlock(&table->lock);
    return reservation;
}

static struct range choose_request(struct reservations *table, struct digest id, int64_t position,
                                   struct range wanted)
{
    struct range gap = first_gap(table, id, wanted);
    struct range all = gap;
    struct range needed = gap;
    int64_t missing = 0;
    while (gap.start < gap.end) {
        if (gap.start <= position)
            needed = gap;
        missing += range_length(gap);
        all.end = gap.end;
        gap = first_gap(table, id, (struct range){gap.end, wanted.end});
    }
    return range_length(all) - missing <= max64(missing, WORTH_A_REQUEST) ? all : needed;
}

struct reservation *reservations_cover(struct reservations *table, struct digest id,
                                       int64_t position, struct range wanted, struct error *err)
{
    assert(wanted.start <= position && position < wanted.end);
    mutex_lock(&table->lock);
    struct reservation *reservation = reservation_at(table, id, position);
    if (reservation) {
        reservation->references++;
    } else {
        struct range request = choose_request(table, id, position, wanted);
        unlist_all_in(table, id, request);
        reservation = add(table, id, request);
    }
    mutex_unlock(&table->lock);
    if (!reservation)
        error_memory(err);
    return reservation;
}

struct reservation *reservation_retain(struct reservation *reservation)
{
    mutex_lock(&reservation->table->lock);
    reservation->references++;
    mutex_unlock(&reservation->table->lock);
    return reservation;
}

void reservation_release(struct reservation *reservation)
{
    mutex_lock(&reservation->table->lock);
    assert(reservation->references > 0);
    reservation->references--;
    bool last = reservation->references == 0;
    if (last)
        unlist(reservation);
    mutex_unlock(&reservation->table->lock);
    if (last)
        free(reservation);
}
