/* One video as its users see it: its frames and GOPs, and the files that are made of them. For
 * decoding there are packets.h and random_access.h.
 *
 * All functions are thread-safe, and what they return is immutable. Errors don't name the video:
 * callers add video_name(). A frame or GOP that is out of range is ENOENT. */
#pragma once

#include "core/video/cut.h"
#include "core/video/describe.h"
#include "core/video/gops.h"
#include "core/video/listing.h"
#include "core/video/location.h"
#include "core/video/open.h"
#include "core/video/properties.h"
#include "core/video/times.h"
