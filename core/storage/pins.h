/* The versions that a tree has given out, so that a path keeps its bytes when its node has been
 * evicted. A source is pinned to the first version that is used, and any other is ESTALE from then
 * on. A use that fails its source_check pins nothing. A pin takes about 16 bytes of the budget, and
 * is never forgotten. Thread-safe. */
#pragma once

#include "core/io/source.h"

struct pins *pins_new(struct io *io, struct error *err);
/* Takes NULL too. No source that it has guarded may be opened afterwards. */
void pins_free(struct pins *pins);

/* Pins an open source, or fails with ESTALE if its URI is pinned to another version. */
bool pins_add(struct pins *pins, const struct source *source, struct error *err);
/* Whether pins_add would fail so. */
bool pins_refuse(struct pins *pins, const struct source *source);

/* Makes source_open pin a new source, which no other thread uses yet. If it is open at a version
 * that nobody has been given, it is closed again, since the file may change before its first use.
 * That use asks the server, unless it follows at once and the cache has the edge of that version.
 */
bool pins_guard(struct pins *pins, struct source *source, struct error *err);
/* Makes it ask in any case: for a source that was guarded for a listing, not on the way to a use.
 */
void pins_doubt(struct source *source);
