/* One try at scanning a video: libavformat's packets, as frames, go into a record. */
#pragma once

#include "core/container/scan/record.h"

/* Goes on with `record`, which may be empty, to the end. The file `spill` holds the record's spill.
 * A remote video above `scan_limit=` is EREFUSED, unless its index says enough.
 *
 * A large local MKV or TS takes two threads.
 *
 * While a local scan advances, so does the request's deadline. A remote one ends by it, unless the
 * try before was stuck. If that or the source is why it fails, the record is `resumable`: a
 * checkpoint for the next try. `key` is the record's, in the cache directory. */
bool scan_pass(struct request *req, const struct region *video, struct digest key,
               struct scan_record *record, int spill, bool *resumable);
