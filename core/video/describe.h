/* `meta.json`. Thread-safe. */
#pragma once

#include "core/base/json.h"
#include "core/video/location.h"

/* A video that is damaged or refused has `error` in it; any other failure fails. */
json_t *video_describe(struct request *req, const struct video_location *location);
