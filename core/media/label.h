/* Short labels on pictures, in a font of 5 by 7 dots. Thread-safe. */
#pragma once

#include <stdint.h>

/* Writes white on black at the bottom left of 8-bit RGB pixels, as large as suits the picture and
 * as far as it fits. It knows digits, '.', ':' and 's'; anything else is a space. */
void label_draw(const char *text, uint8_t *pixels, int width, int height);
