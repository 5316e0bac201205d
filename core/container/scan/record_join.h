/* Joins the records of two scans of one video, of which the second began in its middle. No I/O. */
#pragma once

#include "core/container/scan/record.h"

/* `second` reaches the video's end. If it has the last packets of `first` just as that has them,
 * `first` gets all that follow, and is complete. Otherwise nothing changes. */
void record_join(struct scan_record *first, const struct scan_record *second);
