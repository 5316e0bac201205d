/* Writes cuts as Matroska, with an alpha plane if the track has one. The request's description is
 * the body of the video's TrackEntry. There is no edit list: a packet whose pts is not shown must
 * be VP8, whose frames can say so themselves, and the sound must be PCM, which is cut to fit. */
#pragma once

#include "core/container/cut_plan.h"

extern const struct cut_writer matroska_cut_writer;
