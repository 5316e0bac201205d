/* Writes cuts as MP4, or as QuickTime if the source is that or the request has a description: a
 * header, and then the packets. An edit list hides the frames that are not to be shown. */
#pragma once

#include "core/container/cut_plan.h"

extern const struct cut_writer mp4_cut_writer;
