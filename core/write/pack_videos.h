/* The engine of `gopfs pack`: writes videos into a pack, or into packs of a target size. Several
 * inputs are prepared at once, and written in order. */
#pragma once

#include "core/write/pack_request.h"

/* Each pack appears whole or not at all, and those that were committed stay after a failure. The
 * callbacks run one at a time, on any thread. */
bool pack_videos(struct request *req, const struct pack_request *how);
