/* An error carries an errno for the kernel and a sentence for the person, and gains context on its
 * way up. A function that can fail returns false or NULL, and fills the error of its request or, if
 * it never waits, its last argument. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* Faults of the data itself: trying again cannot help. Readers of a mount see EIO for both. */
enum { EDAMAGED = EBADMSG, EREFUSED = EMEDIUMTYPE };

/* A commit was sent, but not answered: the output may be there whole, or may yet appear. */
enum { EUNSURE = EINPROGRESS };

/* The caller asked wrongly, whatever the data: a command exits with status 2. */
enum { EUSAGE = EBADRQC };

struct error {
    int code;
    char text[1020];
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, format_at + 1)))

void error_format(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3);
void error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

static inline bool error_false(void)
{
    return false;
}

/* These evaluate to false, visibly to the compiler, so that a caller can return them. */
#define error_set(...) (error_format(__VA_ARGS__), error_false())
#define error_wrap(...) (error_prefix(__VA_ARGS__), error_false())
#define error_memory(err) error_set(err, ENOMEM, "out of memory")
#define error_errno(err, code) (error_from_errno(err, code), error_false())

void error_from_errno(struct error *err, int code);

static inline bool error_is_permanent(const struct error *err)
{
    return err->code == EDAMAGED || err->code == EREFUSED;
}

/* Zeroed memory for `count` items, or NULL and an error. A count of 0 succeeds. */
void *allocate(size_t count, size_t size, struct error *err);

/* Makes room for item number `count` in the array at `*items`. */
bool array_reserve(void *items, size_t *capacity, size_t count, size_t size, struct error *err);
