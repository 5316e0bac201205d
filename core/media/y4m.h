/* YUV4MPEG2: one line of text, then each frame's planes. Thread-safe. */
#pragma once

#include "core/media/picture.h"

#define Y4M_FRAME_PREFIX "FRAME\n"

enum { Y4M_LONGEST_HEADER = 128 };

/* The pixel format in which a Y4M holds pictures of that one: the same, or the nearest. */
int y4m_format_for(int format);

/* Returns its length. The planes' format is one from y4m_format_for. */
int y4m_header(const struct picture_spec *spec, char out[Y4M_LONGEST_HEADER]);
