/* libavformat sends MPEG-1 through a parser that is one packet behind, so the mark that hides a
 * frame lands on the packet before. MPEG-2 it leaves alone, and every decoder of that takes MPEG-1
 * too. No I/O. */
#pragma once

#include "core/base/buffer.h"

/* Makes the descriptions of MPEG-1 in the first track of a file's header say MPEG-2. */
void relabel_mpeg1(struct buffer *header);
