/* A stretch of a track's media that is played: see edit_list.h. */
#pragma once

#include "core/base/numbers.h"

struct edit {
    struct range media; /* an open end is INT64_MIN or INT64_MAX */
    int64_t shift;
};
