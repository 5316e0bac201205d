/* Opens a video that is about to be packed as its readers will, so that `pack` refuses what they
 * would. Thread-safe. */
#pragma once

#include "core/io/source.h"
#include "core/video/scan.h"

/* `scan` is that of `payload`. `origin` is libavformat's name of the container that the packets
 * were copied from: if that can end in the middle of one, the last frames are decoded. A remote
 * video that takes more than `scan_limit=` to open passes unchecked. */
bool pack_check(struct request *req, const struct region *payload, const struct scan *scan,
                const char *origin);
