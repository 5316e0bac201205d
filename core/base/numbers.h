/* Small arithmetic that every layer needs. */
#pragma once

#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB(n) ((int64_t)(n) << 10)
#define MIB(n) ((int64_t)(n) << 20)
#define GIB(n) ((int64_t)(n) << 30)

__extension__ typedef __int128 int128;

/* The bytes from `start` up to, not including, `end`. */
struct range {
    int64_t start, end;
};

static inline int64_t range_length(struct range range)
{
    return range.end - range.start;
}

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
    return max64(low, min64(value, high));
}

/* The shortest range that holds both. */
static inline struct range range_cover(struct range a, struct range b)
{
    return (struct range){min64(a.start, b.start), max64(a.end, b.end)};
}

/* Its length is 0 or less if they share nothing. */
static inline struct range range_overlap(struct range a, struct range b)
{
    return (struct range){max64(a.start, b.start), min64(a.end, b.end)};
}

static inline int compare64(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static inline int64_t divide_up(int64_t value, int64_t by)
{
    return (value + by - 1) / by;
}

/* value * to / from, rounded to nearest. It saturates where a few such results still add up. */
static inline int64_t rescale(int64_t value, int64_t to, int64_t from)
{
    const int64_t limit = INT64_C(1) << 60;
    int128 product = (int128)value * to;
    int128 result = (product + (product < 0 ? -from : from) / 2) / from;
    return result > limit ? limit : result < -limit ? -limit : (int64_t)result;
}

static inline int64_t greatest_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* The characters that `value` takes in decimal. */
static inline int decimal_width(int64_t value)
{
    int width = value < 0 ? 2 : 1;
    for (; value / 10 != 0; value /= 10)
        width++;
    return width;
}

/* Binary search. Sets `result` to the first `at` in [from, to) for which `passed` holds, else to
 * `to`. Once `passed` holds, it must hold for every later `at`. */
#define FIND_FIRST(result, from, to, passed)                   \
    do {                                                       \
        int64_t low_ = (int64_t)(from), high_ = (int64_t)(to); \
        while (low_ < high_) {                                 \
            int64_t at = low_ + (high_ - low_) / 2;            \
            if (passed)                                        \
                high_ = at;                                    \
            else                                               \
                low_ = at + 1;                                 \
        }                                                      \
        (result) = low_;                                       \
    } while (0)
