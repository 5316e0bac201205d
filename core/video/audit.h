/* Puts what a container says of a video to the test of its packets, while the video opens. Tables
 * that fail are EREFUSED, and a scan then takes their place. A scanned track passes untested.
 *
 * The tables pick the packets that are read. So an ordinary remote video costs a request or none,
 * and a local one a few small reads. */
#pragma once

#include "core/io/read.h"

struct video;

/* Whether decoding starts where the first mark is, and has all that it needs. `first_bytes` is what
 * is at hand of that packet.
 */
bool audit_start(struct request *req, struct video *video, struct cursor first_bytes);

/* Whether each packet is one frame, in the order that their times say. Sets `order_unproven`. It
 * needs the video's order. */
bool audit_packets(struct request *req, struct video *video);
