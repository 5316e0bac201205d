/* The small XML documents that S3 and STS answer with. */
#pragma once

#include "core/base/buffer.h"

/* Called at the end of each element. `path` is like "Error/Code". `text` is the content of an
 * element that has no children. */
typedef bool xml_visitor(void *context, const char *path, const char *text, struct error *err);

bool xml_walk(struct cursor document, xml_visitor *visit, void *context, struct error *err);

/* Copies the text of the first element whose path ends in `name`. Returns false, with `out` empty,
 * if there is none or it doesn't fit. */
bool xml_find(struct cursor document, const char *name, char *out, size_t size);
