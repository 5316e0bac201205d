/* Decoded frames that wait for their reader, and the policy of decoding ahead of that reader.
 *
 * An array is read in pieces, which know nothing of frames. So its frames are decoded in windows:
 * runs of places that one thread sees to, each with a slot for every frame. A window's memory is
 * charged to the budget when it is added, and a frame goes once all of its bytes have been read.
 * Nobody depends on a window: a frame that fails to come is decoded anew by whoever needs it.
 *
 * No I/O and no decoding; thread-safe. A forked child forgets the windows that were in use. */
#pragma once

#include "core/base/numbers.h"
#include "core/io/io.h"

/* Up to so many frames, whoever reads the start of an array will read all of it. */
enum { SHORT_ARRAY = 256 };

struct shelf *shelf_new(struct io *io, int cores, struct error *err);
/* Cancels the windows that are being filled, and waits for them. Takes NULL too. */
void shelf_free(struct shelf *shelf);

struct shelf_array {
    struct shelf *shelf;
    struct digest id;
    int64_t count, frame_size;
};

/* The first of these places whose frame is there or coming, or their end. */
int64_t shelf_first_held(const struct shelf_array *array, struct range places);

/* These return a window that the caller releases. */

/* The window that has the first of the places that a read needs. If it must be added, `added` is
 * set, and the caller has it filled. It then reaches further if the read is one of a run, unless
 * that is to be read `alone`. */
struct window *shelf_take(const struct shelf_array *array, struct range needed, bool alone,
                          bool *added, struct error *err);
/* These add a window for the caller to have filled, if one is due and there is room; else NULL. The
 * first is for an array that is about to be read, the second for a reader who is at `place`. */
struct window *shelf_add_first(const struct shelf_array *array);
struct window *shelf_add_ahead(const struct shelf_array *array, struct window *window,
                               int64_t place);

void window_release(struct window *window);

enum window_outcome { WINDOW_READ, WINDOW_LACKS_IT, WINDOW_REQUEST_OVER };

/* Waits for a frame, and copies `part` of it. A cancellation ends the work on the array, unless
 * somebody else waits for it. */
enum window_outcome window_read(struct request *req, struct window *window, int64_t place,
                                struct range part, void *out);

/* The rest is for whoever fills a window: call window_begin, and in any case window_end. */

struct range window_places(const struct window *window);
/* Cuts the window at `end`, and returns the request to fill it under. That is a child of `parent`,
 * or with NULL the shelf's to cancel. */
struct request *window_begin(struct window *window, int64_t end, struct request *parent);
/* Waits until the window that ends at this one's start is not being filled. */
bool window_await_previous(struct window *window);
/* Takes over `pixels`, which come from malloc. */
void window_put(struct window *window, int64_t place, uint8_t *pixels);
/* `failure` is NULL after a success. */
void window_end(struct window *window, const struct error *failure);
